"""What verdicts, mutes and accepted levels do to alerts."""

import numpy as np
import pytest

from monitor.core.alert import event_time
from monitor.core.errors import MonitorError
from tests.history.desk import Desk
from tests.support.detection import START, batch, noise, wide

LEARNERS = pytest.mark.parametrize("detector", ["normal", "auto"])


def warm(**settings):
    desk = Desk(**settings)
    desk.read(1500)
    desk.alerts.clear()
    return desk


def fault(desk, count, moved, **how):
    return desk.read(count, moved, **how) + desk.read(200, **how)


@LEARNERS
@pytest.mark.parametrize(
    ("count", "moved", "pages"),
    [(2, 13, False), (1, 9, False), (2, 60, True), (2, -12, True), (200, 12, True)],
    ids=["alike", "milder", "larger", "other side", "longer"],
)
def test_a_false_alarm_excuses_its_like_alone(detector, count, moved, pages):
    desk = warm(detector=detector)
    assert fault(desk, 2, 12) == ["fires", "recovered"]
    desk.history.judge(desk.alerts[0].id, False)
    desk.take()
    desk.restart()
    assert fault(desk, count, moved) == ["fires", "recovered"] * pages


def test_a_gross_false_alarm_does_not_excuse_everything_below_it():
    desk = warm()
    fault(desk, 1, 9999)
    desk.history.judge(desk.alerts[0].id, False)
    assert (fault(desk, 1, 9999), fault(desk, 1, 20)) == ([], ["fires", "recovered"])


def test_a_true_verdict_replaces_a_false_one():
    desk = warm()
    fault(desk, 2, 12)
    for is_real in (False, True):
        desk.history.judge(desk.alerts[0].id, is_real)
        desk.take()
    assert [verdict.is_real for verdict in desk.history.verdicts()] == [True]
    assert fault(desk, 2, 12) == ["fires", "recovered"]


@LEARNERS
def test_an_open_false_alarm_stays_quiet_until_it_grows(detector):
    desk = warm(detector=detector)
    desk.read(10, 12)
    desk.history.judge(desk.alerts[0].id, False)
    assert desk.read(300, 12) == ["false_alarm"]
    assert desk.read(100, np.linspace(12, 60, 100)) == ["fires"]
    assert 65 < desk.alerts[-1].value < 90 and desk.alerts[-1].supersedes is None
    assert desk.engine.open_alerts() == desk.alerts[-1:]


def test_held_incidents_fire_alike_in_any_batches_and_across_restarts():
    def story(size):
        desk, chance = warm(), np.random.default_rng(3)
        fault(desk, 2, 12)
        desk.history.judge(desk.alerts[0].id, False)
        for _ in range(8):
            moved = np.repeat(chance.choice([0, 0, 10, 20, 40, 200], 12), 20)
            desk.read(len(moved), moved, size)
            if size:
                desk.restart()
        return [(each.id, each.reason, each.value, each.supersedes) for each in desk.alerts]

    whole = story(None)
    assert len(whole) > 20 and story(7) == whole
    for at, (id, reason, _, earlier) in enumerate(whole):
        told = [each[0] for each in whole[:at]]
        assert told.count(id) == bool(reason) and earlier in (None, *told)


def test_a_limit_holds_whatever_the_verdict():
    desk = warm(max=60, threshold=1e9)
    fault(desk, 2, 12)
    desk.history.judge(desk.alerts[0].id, False)
    assert fault(desk, 2, 12) == ["fires", "recovered"]


def test_a_silence_that_was_a_false_alarm_may_last_twice_as_long():
    desk = warm()
    desk.commit(desk.engine.sweep(3600.0))
    desk.history.judge(desk.alerts[0].id, False)
    desk.minute += 60
    assert desk.read(1500) == ["false_alarm"]
    assert desk.engine.sweep(30_000.0) == desk.engine.release(7000.0) == []
    assert [alert.kind for alert in desk.engine.release(7500.0)] == ["silent"]


def test_a_fault_that_has_just_ended_does_not_page_when_its_mute_does():
    desk = warm(max=60)
    mute = desk.history.mute("p*", 3600)
    assert desk.read(20, 30) + desk.read(3) == []
    desk.history.undo(mute.id)
    assert desk.take() + desk.engine.release(0.0) + desk.read(50) == []


def test_a_mute_covers_lone_exceedances():
    desk = warm(every_exceedance=True)
    assert desk.read(2, 30) == ["fires", "fires"]
    desk.history.mute("pump", 3600)
    assert desk.read(2, 30) == []
    assert [each.is_open for each in desk.history.incidents().items] == [False, False]


@pytest.mark.parametrize("detector", ["normal", "auto", "river:GaussianScorer"])
@pytest.mark.parametrize("before", [[30], [30] * 40, np.linspace(10, 30, 200)], ids=len)
def test_an_accepted_level_is_quiet_and_watched(detector, before):
    desk = warm(detector=detector)
    desk.read(len(before), np.array(before))
    desk.history.accept(desk.engine.open_alerts()[0].id)
    assert desk.read(5, 30) == ["new_normal"]
    desk.restart()
    assert desk.read(500, 30) == []
    assert desk.read(1, 45) == ["fires"] and abs(desk.alerts[-1].expected - 80) < 1


@pytest.mark.parametrize("settings", [{"frozen": True}, {"accept_after": "never"}], ids=str)
def test_a_person_may_accept_what_the_monitor_never_would(settings):
    desk = warm(**settings)
    desk.read(30, -50)
    desk.history.accept(desk.alerts[0].id)
    assert desk.read(300, -50) + desk.read(1, -70) == ["new_normal", "fires"]


def test_accepting_a_joint_incident_moves_its_channel():
    desk, table = Desk(detector="hotelling"), noise((1500, 3))
    table[900:, 1] += 40
    table[-1, 2] += 40
    assert desk.take(wide(table[:930])) == ["fires"]
    assert len(desk.history.evidence(desk.alerts[0].id)) == 64 + 29
    desk.history.accept(desk.alerts[0].id)
    assert desk.take(wide(table[930:], 930)) == ["new_normal", "fires"]
    assert desk.alerts[-1].channels == ["c2"]


def test_an_accepted_score_pages_when_it_rises_further():
    desk = Desk(detector="score", threshold=0.5)
    desk.take(batch([0.1, 0.6]))
    desk.history.accept(desk.alerts[0].id)
    assert desk.take(batch([0.6] * 99, first=2)) == ["new_normal"]
    assert desk.take(batch([0.9], first=101)) == ["fires"]
    with pytest.raises(MonitorError, match="is over"):
        desk.history.accept(desk.alerts[0].id)


def test_a_windows_statistics_share_their_mute_and_their_acceptance():
    desk = Desk(window="30m")
    desk.read(9000)
    assert desk.read(150, 30) == ["fires"]
    mute = desk.history.mute("pump", 3600)
    assert desk.read(150, 30) == ["muted"]
    desk.history.undo(mute.id)
    assert desk.read(150, 30) + desk.commit(desk.engine.release(0.0)) == ["fires"]
    desk.restart()
    desk.history.accept(desk.alerts[-1].id)
    assert desk.read(3000, 30) == ["new_normal"]


@pytest.mark.parametrize("fault", ["none", "traffic", "spread"])
def test_a_tolerated_statistic_does_not_hide_the_others_of_its_window(fault):
    desk = Desk(window="30m", stats=["count", "mean", "max"])
    desk.read(9000)
    assert desk.read(30, 6) + desk.read(900) == ["fires", "recovered"]
    assert desk.alerts[0].series == "pump.mean"
    desk.history.judge(desk.alerts[0].id, False)
    sent = desk.read(30, 6)
    for _ in range(4):
        if fault == "traffic":
            sent += desk.read(6)
            desk.minute += 24
        else:
            sent += desk.read(30, np.tile([6, -6], 15) * (fault == "spread"))
        sent += desk.commit(desk.engine.release(0.0))
    assert sent == ["fires"] * (fault != "none")


def test_a_statistic_that_took_part_in_a_false_alarm_still_pages_by_itself():
    desk = Desk(window="30m", stats=["mean", "max"])
    desk.read(9000)
    assert desk.read(30, 6) + desk.read(900) == ["fires", "recovered"]
    desk.history.judge(desk.alerts[0].id, False)
    assert desk.read(60, np.tile([6, -6], 30)) == ["fires"]


def test_a_faint_false_alarm_excuses_a_like_that_moves_more_statistics():
    desk = Desk(window="30m")
    desk.read(9000)
    assert desk.read(30, 1.5) + desk.read(1470) == ["fires", "recovered"]
    assert "pump.p95" not in str(desk.history.judge(desk.alerts[0].id, False).peaks)
    assert [each for _ in range(8) for each in desk.read(30, 1.8) + desk.read(1470)] == []


@pytest.mark.parametrize("reason", ["new_normal", "false_alarm"])
def test_a_faint_shift_that_was_answered_does_not_page_by_another_statistic(reason):
    desk = Desk(window="30m", stats=["mean", "p95", "p99"])
    desk.read(9015)
    assert desk.read(50, 1.3) == ["fires"]
    id = desk.alerts[0].id
    desk.history.accept(id) if reason == "new_normal" else desk.history.judge(id, False)
    assert desk.read(450, 1.8) == [reason]
    assert desk.read(60, 1.8 + np.tile([40, -40], 30)).count("fires") == 1


@pytest.mark.parametrize("judged", ["while open", "later", "once muted"])
@pytest.mark.parametrize("size", [7, 300])
def test_each_statistic_is_held_to_what_it_did_in_the_false_alarm(judged, size):
    desk = Desk(window="30m", stats=["mean", "max", "min"])
    desk.read(9000)
    assert desk.read(90, 8) == ["fires"]
    id = desk.alerts[0].id
    if judged == "once muted":
        mute = desk.history.mute("pump", 3600)
        assert desk.take() == ["muted"]
        desk.history.undo(mute.id)
    if judged == "later":  # After a milder one, whose peaks are all that the engine still has.
        assert desk.read(900) + desk.read(30, 4) == ["recovered"]
        assert desk.read(900) == ["fires", "recovered"]
    desk.history.judge(id, False)
    desk.read(900)
    desk.restart()
    assert desk.read(90, 8, size) + desk.read(900, 0, size) == []

    # The mean is as in the false alarm, but the readings are spread far wider.
    wide = 8 + np.tile([60, -60], 30)
    assert desk.read(120, np.r_[np.full(60, 8), wide], size) == ["fires"]
    fired = desk.alerts[-1]
    assert fired.series == "pump.max" and fired.value > 110
    assert event_time(fired) == START + 60 * (desk.minute - 30)
    desk.restart()
    assert desk.read(900) == ["recovered"]
    assert (desk.alerts[-1].id, desk.alerts[-1].series) == (fired.id, "pump.max")
