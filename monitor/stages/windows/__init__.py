"""Statistics of each window of event time, in place of single readings."""
