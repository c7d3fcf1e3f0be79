"""Metrics, health checks, the live page and logs."""
