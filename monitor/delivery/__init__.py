"""Carrying committed alerts and rejects to where they are read."""
