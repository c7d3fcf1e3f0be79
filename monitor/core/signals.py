"""Handling signals for a while."""

import os
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

Handler = Callable[..., object] | signal.Handlers


@contextmanager
def handling(handlers: Mapping[int, Handler]) -> Iterator[None]:
    """Put the earlier handlers back when the block ends."""
    with ExitStack() as restore:
        for number, handler in handlers.items():
            restore.callback(signal.signal, number, signal.signal(number, handler))
        yield


def exit_at_once(*_: object) -> None:
    """For a start. An exception would be lost if it struck a finalizer, as in any import."""
    os._exit(0)
