"""Bytes to batches: every format, from every kind of input."""

from monitor.formats.cells.times import parse_times
from monitor.formats.decoders.messages import MessageDecoder
from monitor.formats.decoders.stream import StreamDecoder
from monitor.formats.decoders.topic import Message, TopicReader
from monitor.formats.files import Table, read_batches, read_table
from monitor.formats.paths import expand, is_sealed

__all__ = [
    "Message",
    "MessageDecoder",
    "StreamDecoder",
    "Table",
    "TopicReader",
    "expand",
    "is_sealed",
    "parse_times",
    "read_batches",
    "read_table",
]
