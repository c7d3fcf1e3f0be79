"""Each is a `Scorer`, imported when a series first needs it."""
