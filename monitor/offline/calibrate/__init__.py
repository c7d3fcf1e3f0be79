"""Choosing thresholds from labelled data."""
