"""The bits of `Batch.revision`, by which a stage takes back readings that it gave too soon."""

PROVISIONAL = 1
"""This reading, and the series' next ones, may be given again with other values."""
REVISED = 2
"""They are, from this one on. The series goes back to where it stood before the first."""
CONFIRMED = 4
"""They will not be."""
REPEATED = 8
"""The series has had a reading with this time."""
