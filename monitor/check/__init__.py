"""Finding out whether `monitor run` would work, without changing anything or paging anyone."""
