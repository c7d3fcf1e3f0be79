import numba
import pytest

from monitor.core.batch import Reject
from monitor.observe import health, snapshot
from tests.support.detection import batch


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    for module in (health, snapshot):
        monkeypatch.setattr(module, "monotonic", lambda: now[0])
    return now


def statuses(rig):
    (live, body), (ready, _) = rig.health("/healthz"), rig.health("/readyz")
    assert rig.metrics()["healthy"][""] == (live == 200)
    assert rig.metrics()["ready"][""] == (ready == 200)
    return body["status"], live, ready


def test_a_worker_from_its_start_to_a_stall(observed, clock):
    rig = observed()
    clock[0] += 100
    assert statuses(rig) == ("starting", 200, 503)
    rig.turn(ready=False)
    assert statuses(rig) == ("restoring", 200, 503)
    rig.turn()
    clock[0] += 59
    assert statuses(rig) == ("ok", 200, 200)
    clock[0] += 2
    assert statuses(rig) == ("stalled", 503, 503)
    assert rig.health()[1]["problems"] == ["the loop has not turned for 61 s"]
    rig.turn()
    assert statuses(rig) == ("ok", 200, 200)


def test_a_start_that_never_ends_is_a_stall(observed, clock):
    rig = observed()
    clock[0] += 301
    assert statuses(rig) == ("stalled", 503, 503)


def test_alerts_that_cannot_reach_their_readers_fail_both_checks(observed):
    rig = observed()
    rig.turn(problems=["a transaction stays open"], blocked=True, ready=False)
    assert statuses(rig) == ("blocked", 503, 503)


def test_what_a_restart_cannot_cure_is_shown_without_failing(observed):
    rig = observed()
    rig.observer.reloaded("unknown setting")
    rig.turn(problems=["the webhook is down"])
    assert statuses(rig) == ("degraded", 200, 200)
    down, reload = rig.health()[1]["problems"]
    assert (
        down == "the webhook is down" and "reload failed" in reload and "unknown setting" in reload
    )
    assert rig.metrics()["last_reload_successful"] == {"": 0}


def test_input_that_is_all_rejected_is_a_problem_until_a_reading_comes(observed):
    rig, junk = observed(), batch([])
    junk.rejects += [Reject("syntax", "not JSON", {})] * 60
    seen = []
    for each in (batch([1.0]), junk, junk, batch([1.0])):
        rig.feed(each)
        seen.append(statuses(rig)[0])
    assert seen == ["ok", "ok", "degraded", "ok"]


def test_a_slow_compile_is_no_stall(observed, clock):
    rig, seen = observed(stall_after="5s"), []
    rig.turn()

    def slow_to_compile():
        pass

    @numba.extending.overload(slow_to_compile)
    def _():
        clock[0] += 40
        seen.append(statuses(rig))
        return lambda: None

    numba.njit(lambda: slow_to_compile())()
    assert {*seen, statuses(rig)} == {("ok", 200, 200)}
    assert seen
    clock[0] += 6
    assert statuses(rig)[0] == "stalled"


def test_snapshots_follow_news_at_once_within_their_share_of_the_time(clock):
    pace, spent = snapshot.SnapshotSchedule(), 0.0
    pace.note(0.001)
    assert not pace.is_due()
    pace.has_news = True
    assert pace.is_due()
    while clock[0] < 100:
        clock[0], pace.has_news = clock[0] + 0.01, True
        if pace.is_due():
            pace.note(0.002)
            spent += 0.002
    assert spent / 100 == pytest.approx(snapshot.CPU_SHARE, rel=0.15)
