"""Reading text in the ways that must agree, for the tests and the fuzzer."""

import math
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from monitor.config.reading import ReadSettings
from monitor.core.errors import MonitorError
from monitor.formats import MessageDecoder, StreamDecoder, TopicReader, read_batches
from monitor.formats.fast import scanner


@dataclass
class Read:
    readings: list = field(default_factory=list)
    """(name, time, value), with None for NaN."""
    identities: list = field(default_factory=list)
    labels: list = field(default_factory=list)
    label_keys: list = field(default_factory=list)
    places: list = field(default_factory=list)
    rejects: list = field(default_factory=list)
    """(reason, line or offset)."""
    details: list = field(default_factory=list)

    @classmethod
    def of(cls, batches):
        read = cls()
        for batch in batches:
            times, values = ([_none(x) for x in xs.tolist()] for xs in (batch.time, batch.value))
            read.readings += zip(batch.series.to_list(), times, values, strict=True)
            read.identities += map(batch.identify, range(len(batch)))
            read.labels += [] if batch.label is None else batch.label.tolist()
            read.label_keys += [] if batch.label_key is None else batch.label_key.tolist()
            read.places += [_place(batch.locate(record)) for record in batch.record.tolist()]
            read.rejects += [(reject.reason, _place(reject.position)) for reject in batch.rejects]
            read.details += [reject.detail for reject in batch.rejects]
        return read

    @property
    def names(self):
        return [reading[0] for reading in self.readings]

    @property
    def times(self):
        return [reading[1] for reading in self.readings]

    @property
    def values(self):
        return [reading[2] for reading in self.readings]


def _none(number):
    return None if math.isnan(number) else number


def _place(position):
    return position.get("line", position.get("offset"))


@dataclass
class Message:
    content: bytes | None
    name: bytes | None = None
    place: int = 0
    milliseconds: int = 5000

    def value(self):
        return self.content

    def key(self):
        return self.name

    def offset(self):
        return self.place

    def timestamp(self):
        return (0, -1) if self.milliseconds < 0 else (1, self.milliseconds)


@contextmanager
def kernel(used):
    """Use the kernel from the first line on, or not at all."""
    usual, scanner.BYTES_BEFORE_KERNEL = scanner.BYTES_BEFORE_KERNEL, 0 if used else math.inf
    try:
        yield
    finally:
        scanner.BYTES_BEFORE_KERNEL = usual


def _fed(data, settings, source, cuts, restart):
    decoder = StreamDecoder(settings, source)
    for start, end in pairwise([0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]):
        yield decoder.feed(data[start:end])
        if restart:
            decoder = StreamDecoder(settings, source, decoder.snapshot())
    yield decoder.feed(b"", final=True)


def _outcome(batches):
    try:
        return Read.of(batches)
    except MonitorError as error:
        assert "\n" not in str(error)
        return error


def read_text(text, cuts=(7, 31), **settings):
    """Read a file in Python, and check that the kernel, splits and restarts change nothing."""
    data, chosen = text.encode() if isinstance(text, str) else text, ReadSettings(**settings)
    with tempfile.TemporaryDirectory() as folder:
        Path(source := f"{folder}/data").write_bytes(data)
        with kernel(used=False):
            plain = _outcome(_fed(data, chosen, source, (), restart=False))
        with kernel(used=True):
            for restart in (False, True):
                other = _outcome(_fed(data, chosen, source, cuts, restart))
                assert repr(other).replace("-0.0", "0.0") == repr(plain).replace("-0.0", "0.0")
    if isinstance(plain, MonitorError):
        raise plain
    return plain


def read_messages(values, keys=(), **settings):
    """Read a topic one message at a time in Python, and check that the kernel agrees on all."""
    chosen, keys = ReadSettings(**settings), [*keys, *[None] * len(values)]
    messages = [
        Message(value.encode() if isinstance(value, str) else value, keys[place], place)
        for place, value in enumerate(values)
    ]

    def twice(batches):
        decoder = MessageDecoder(chosen, "t", 0, TopicReader(chosen, "t", lambda: {0: messages}))
        return [Read.of(map(decoder.decode, batches)) for _ in range(2)]

    with kernel(used=False):
        plain, again = twice([[one] for one in messages])
    with kernel(used=True):
        assert twice([messages]) == [plain, again]
    return plain


def read_files(*inputs, **settings):
    return Read.of(read_batches(ReadSettings(**settings), [str(path) for path in inputs]))
