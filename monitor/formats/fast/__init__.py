"""The compiled path, for lines that are shaped like an earlier one."""
