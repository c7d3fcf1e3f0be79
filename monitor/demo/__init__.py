"""Simulated sensors with planted faults, for `monitor demo`."""
