"""Sending recorded data to a file or topic, at a chosen speed."""
