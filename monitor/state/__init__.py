"""Looking into a monitor's stored state from outside, for `monitor state`."""
