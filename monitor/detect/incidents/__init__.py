"""From scores, limits and clocks to incidents and their alerts."""
