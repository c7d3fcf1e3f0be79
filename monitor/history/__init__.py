"""Incidents with their evidence, and the commands with which people answer them."""

from monitor.history.history import History
from monitor.history.records import Group, Incident, Listing, NotFoundError, Query

__all__ = ["Group", "History", "Incident", "Listing", "NotFoundError", "Query"]
