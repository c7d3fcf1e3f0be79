"""Bytes to batches: every format, from every kind of input."""

from monitor.formats.files import Table, read_batches, read_table
from monitor.formats.messages import Message, MessageDecoder
from monitor.formats.paths import expand, is_sealed
from monitor.formats.stream import StreamDecoder
from monitor.formats.times import parse_times

__all__ = [
    "Message",
    "MessageDecoder",
    "StreamDecoder",
    "Table",
    "expand",
    "is_sealed",
    "parse_times",
    "read_batches",
    "read_table",
]
