"""Time to a limit, for the series that have `warn_before`. docs/machines.md has the method."""
