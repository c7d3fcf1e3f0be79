"""How long a former level, or a window's former reference, may be gone back to without a page."""

LEAST_MEMORY = 30 * 86400.0
MEMORY_PER_AGE = 4.0
"""A level that was held only briefly, as at start-up, must not excuse an outage for ever."""
