"""Waiting for the cluster on a thread that nobody has to wait for."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


def start_errand(errand: Callable[[], Any]) -> Future[Any]:
    """An executor would not do, since Python joins its threads at exit."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(errand())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="kafka-errand", daemon=True).start()
    return outcome
