"""What the state topic holds."""
