"""The series that an engine knows."""
