"""The rule keys `when`, `settle` and `ignore`."""
