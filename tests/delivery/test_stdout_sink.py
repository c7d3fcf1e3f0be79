import io
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from monitor.delivery.outbox import Message
from monitor.delivery.sinks.lines import StdoutSink


class Sipping(io.BytesIO):
    """As an unbuffered pipe is when a signal interrupts a write."""

    def write(self, text):
        return super().write(text[:3])


def test_a_short_write_loses_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(Sipping()))
    StdoutSink().send([Message("", b"first"), Message("", b"second")])
    assert output.buffer.getvalue() == b"first\nsecond\n"


def test_a_reader_that_stalls_does_not_block_the_flush_at_exit(monkeypatch):
    reading, writing = os.pipe()
    with (
        os.fdopen(writing, "w") as output,
        ThreadPoolExecutor() as pool,
        os.fdopen(reading, "rb") as reader,
    ):
        monkeypatch.setattr(sys, "stdout", output)
        sending = pool.submit(StdoutSink().send, [Message("", b"x" * (4 << 20))])
        reader.read(1)
        pool.submit(output.flush).result(timeout=60)
        assert not sending.done()
