"""`monitor run`, killed at a chosen point of the first commit that has alerts.

python -m tests.contract.victim COMMIT before|after FUNCTION FLAGS_AS_JSON [FUNCTION_TO_CALL_FIRST]
"""

import json
import os
import pkgutil
import signal
import sys
import threading

from monitor.config import load_settings
from monitor.pipeline.loop import Pipeline
from monitor.state.backend import Shards, open_backend
from monitor.state.model_file import load_policy


def wrap(target, before=None, after=None):
    place, _, name = target.replace(":", ".").rpartition(".")
    owner = pkgutil.resolve_name(place)
    original = getattr(owner, name)

    def wrapper(*args, **named):
        if before:
            before(*args, **named)
        result = original(*args, **named)
        if after:
            after()
        return result

    setattr(owner, name, wrapper)


def main(commit, moment, function, flags, *setups):
    for setup in setups:
        pkgutil.resolve_name(setup)()
    armed = threading.Event()

    def arm(backend, output, checkpoint):
        if any(part.alerts for part in output):
            armed.set()

    def die(*_, **__):
        if armed.is_set():
            os.kill(os.getpid(), signal.SIGKILL)

    wrap(function, **{moment: die})
    wrap(commit, before=arm)
    settings = load_settings(json.loads(flags))
    Pipeline(open_backend(settings, Shards(load_policy(settings)))).run()


if __name__ == "__main__":
    main(*sys.argv[1:])
