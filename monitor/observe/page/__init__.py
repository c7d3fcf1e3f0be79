"""The data behind the live page, and the commands that it sends."""
