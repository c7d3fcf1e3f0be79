"""What outlasts a run: the backends that commit it, its formats and their migrations."""
