import os
import time
from functools import partial

import pytest

from monitor.clients.isolation import call_isolated
from monitor.config import load_settings
from monitor.core.errors import ConfigError, MonitorError

FAILURE = MonitorError("no answer")


def test_a_result_or_an_error_comes_back_from_another_process():
    assert call_isolated(os.getppid, 60, FAILURE) == os.getpid()
    with pytest.raises(ConfigError, match="unknown setting"):
        call_isolated(partial(load_settings, {"nonsense": 1}), 60, FAILURE)


@pytest.mark.parametrize(("task", "timeout"), [(os.abort, 60), (partial(time.sleep, 60), 0.2)])
def test_a_call_that_aborts_or_hangs_is_an_error(task, timeout):
    with pytest.raises(MonitorError, match="no answer"):
        call_isolated(task, timeout, FAILURE)
