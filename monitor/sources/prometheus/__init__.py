"""A Prometheus server, or one with its HTTP API, as an input."""
