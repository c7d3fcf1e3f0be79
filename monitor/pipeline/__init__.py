"""The one loop: poll, detect, commit."""
