"""Handling signals for a while."""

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
