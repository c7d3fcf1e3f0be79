"""Reading many lines."""

from typing import Generic, Protocol, TypeVar

from monitor.formats.collector import Collector


class Reader(Protocol):
    def read(self, line: bytes, number: int, out: Collector) -> None: ...


R = TypeVar("R", bound=Reader)


class Scanner(Generic[R]):
    def __init__(self, reader: R) -> None:
        self.reader = reader

    def scan(self, lines: bytes, number: int, out: Collector) -> int:
        for line in lines.splitlines():
            self.reader.read(line, number, out)
            number += 1
        return number
