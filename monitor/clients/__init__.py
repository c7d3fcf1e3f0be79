"""Talking to other services."""
