"""Waiting for a service on a thread that nobody has to wait for."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


def in_background(task: Callable[[], Any]) -> Future[Any]:
    """An executor would not do, since Python joins its threads at exit."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(task())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="background", daemon=True).start()
    return outcome
