"""Detection. No I/O and no clock: results depend on the readings and their order alone."""
