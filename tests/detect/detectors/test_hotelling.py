import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2

from monitor.config.policy import Policy
from monitor.detect.engine import Engine
from monitor.detect.scorer import SCORERS
from monitor.state.pages import restore_engine, take_pages
from tests.support.command import monitor
from tests.support.detection import engine, fired, policy, timeline, wide


def correlated(count, width=4, seed=0):
    random = np.random.default_rng(seed)
    return 100 + 10 * random.normal(size=(count, 1)) + random.normal(size=(count, width))


def run(table, **settings):
    return engine(detector="hotelling", **settings).process(wide(table))


def test_there_is_one_row_a_record_judged_on_as_many_degrees_of_freedom_as_it_has_channels():
    table = correlated(200)
    table[150, 1] = np.nan
    rows = run(table).rows
    assert len(rows) == 200
    np.testing.assert_allclose(rows["threshold"][149:151], chi2.isf(1e-6, [4, 3]))


@pytest.mark.parametrize("alpha", [0.05, 0.001])
def test_the_exceedance_rate_on_gaussian_data_is_near_alpha(alpha):
    assert 0.4 * alpha < run(correlated(100_000), alpha=alpha).rows["anomaly"].mean() < 1.3 * alpha


def test_a_broken_correlation_alerts_and_names_the_channel():
    table = correlated(1000)
    table[800] = [100, 100, 115, 100]
    firing, _ = run(table).alerts
    assert (firing.position["index"], firing.channels, firing.value) == (800, ["c2"], None)
    assert firing.summary == "all is unusual in c2 since 13:20 UTC"


def test_a_small_lasting_shift_is_caught_by_smoothing():
    table = correlated(1000)
    table[800:, 0] += 3.5
    assert 800 < fired(run(table))[0] < 815


def test_channels_that_wander_together_are_quiet_until_one_leaves():
    table = correlated(6000) / 100 + 5 * np.sin(np.arange(6000) / 40)[:, None]
    table[5000:5010, 3] += 0.3
    assert [index for index in fired(run(table)) if index > 2000] == [5000]


def test_constant_and_collinear_channels_are_quiet_until_they_move():
    table = correlated(2000)
    table[:, 1], table[:, 3] = 7, 2 * table[:, 0] + 1
    table[1000, 1] += 1
    table[1500, 3] += 0.5
    alerts = [alert for alert in run(table).alerts if alert.status == "firing"]
    assert [alert.position["index"] for alert in alerts] == [1000, 1500]
    assert alerts[0].channels == ["c1"]


@pytest.mark.parametrize("missing", [0.05, 0.5])
def test_missing_channels_neither_alert_nor_blind(missing):
    table = correlated(3000)
    table[np.random.default_rng(1).random(table.shape) < missing] = np.nan
    table[2500] = [100, 100, 300, 100]
    assert fired(run(table)) == [2500]


def test_a_channel_that_appears_later_joins_the_model():
    table = correlated(1000)
    table[:400, 3], table[900, 3] = np.nan, 200
    assert run(table).alerts[0].channels == ["c3"]


def test_a_fit_needs_no_warm_up():
    table = correlated(500)
    table[402, 2] += 15
    fitter = Engine(Policy(policy(detector="hotelling").settings, fitting=True))
    fitter.process(wide(table[:400]))
    fit = fitter.export().series["all"]
    assert (fit.n, fit.state["channels"]) == (400, ["c0", "c1", "c2", "c3"])
    assert fired(engine(fitter.export(), detector="hotelling").process(wide(table[400:], 400))) == [
        402
    ]


def test_a_second_fault_supersedes_the_first_and_the_incident_ends_with_the_last():
    table = correlated(1500)
    table[800:1100, 0] += 20
    table[1000:1200, 3] -= 20
    outcome = run(table)
    *opening, (end, reason) = timeline(outcome)
    assert opening == [(800, "firing"), (1000, "superseded"), (1000, "firing")]
    assert (outcome.alerts[2].channels, reason) == (["c3"], "recovered")
    assert 1200 <= end < 1216


def test_one_channels_steady_change_is_accepted_and_going_back_is_no_news():
    table = correlated(7000)
    table[1000:5000, 1] += 20
    table[4000, 1] += 15
    start, (accepted, reason), blip, _ = timeline(run(table))
    assert (start, reason, blip) == ((1000, "firing"), "new_normal", (4000, "firing"))
    assert 1440 <= accepted - 1000 < 1500


def test_a_channel_with_heavy_tails_neither_storms_nor_hides_the_others():
    table = correlated(30_000)
    table[:, 0] += 2 * np.random.default_rng(2).standard_t(3, len(table))
    table[29_000, 2] += 15
    *noise, last = [index for index in fired(run(table)) if index > 10_000]
    assert len(noise) <= 2
    assert last == 29_000


def test_a_coarsely_rounded_channel_is_not_taken_for_a_machine_that_switches():
    table = correlated(3000)
    table[:, 3] = np.random.default_rng(3).normal(31.6, 0.4, len(table)).round()
    table[2500:2700, 3] -= 3
    (start,) = fired(run(table))
    assert 2500 <= start < 2505


stretches = st.tuples(
    st.integers(1, 150),
    st.lists(
        st.sampled_from([0.0, 1.0, -30.0, 1e-200, 1e9, 1e300, np.nan]), min_size=3, max_size=3
    ),
    st.sampled_from([0.0, 1e-9, 1.0, 1e6]),
)


@settings(max_examples=60)
@given(st.lists(stretches, min_size=1, max_size=6), st.integers(1, 12))
def test_any_input_gives_finite_scores(parts, repeats):
    counts, *columns = zip(*parts * repeats, strict=True)
    levels, stds = (np.repeat(column, counts, axis=0) for column in columns)
    table = levels + stds[:, None] * np.random.default_rng(0).normal(size=levels.shape)
    scores = run(np.vstack([table, correlated(400, 3)])).rows["score"]
    assert not np.isinf(scores).any()
    assert np.isfinite(scores[-200:]).any()


@settings(max_examples=15)
@given(cut=st.integers(1, 599))
def test_a_restart_and_a_reload_change_nothing(cut):
    table, rules = correlated(600), [{"match": "pump.*", "detector": "hotelling"}]
    table[[200, 400], 1] += 30
    whole, first = engine(rules=rules), engine(rules=rules)
    expected = whole.process(wide(table, entity="pump")).rows["score"]
    before = first.process(wide(table[:cut], entity="pump")).rows["score"]
    second = restore_engine(policy(rules=rules), dict(take_pages(first)))
    second.adopt(policy(rules=rules, labels={"team": "plant"}))
    after = second.process(wide(table[cut:], cut, "pump")).rows["score"]
    np.testing.assert_array_equal(np.append(before, after), expected)


def test_a_channels_limit_marks_its_records_row():
    table = correlated(100)
    table[10, 0] = 999
    outcome = run(table, rules=[{"match": "c0", "max": 500}])
    assert (outcome.alerts[0].series, outcome.alerts[0].kind) == ("c0", "limit")
    assert np.flatnonzero(outcome.rows["alert"]).tolist() == [10]


def test_a_very_wide_record_is_split_among_models():
    watcher, table = engine(detector="hotelling"), correlated(600, width=70)
    table[[500, 550], [63, 69]] += 500
    alerts = watcher.process(wide(table)).alerts
    named = [(alert.series, alert.channels) for alert in alerts if alert.status == "firing"]
    assert named == [("all", ["c63"]), ("all+", ["c69"])]


def test_a_multivariate_detector_needs_no_particular_name(tmp_path, monkeypatch):
    monkeypatch.setitem(SCORERS, "elliptical", SCORERS["hotelling"])
    table = np.random.default_rng(0).normal(50, 1, (600, 3))
    table[500, 0] += 30
    data = tmp_path / "data.csv"
    np.savetxt(data, table, "%.3f", ",", header="a,b,c", comments="")
    for command in (["run"], ["score"], ["fit", "--json"], ["check"]):
        usual, other = (
            monitor(*command, data, "--detector", name).out.replace(name, "").split()
            for name in ("hotelling", "elliptical")
        )
        assert usual == other != []
