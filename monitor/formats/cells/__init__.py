"""Reading one cell: a number, a time or a label."""
