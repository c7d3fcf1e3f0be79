"""Fitting a model for each series in recorded data."""
