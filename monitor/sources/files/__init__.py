"""Following files from stored positions, through rotations."""
