"""What outlives rollouts is a service, and what is generated is one of its members."""

import numpy as np
import pytest

from monitor.core.batch import Batch
from monitor.detect.series import families
from monitor.state.pages import restore_engine, take_pages
from tests.support.detection import START, engine, policy
from tests.support.fleets import Life, follow, readings, service, shares

END, STOP = 1800, 1540
CLOCK = [Life("clock", 0, END)]
POD = "cpu{pod=api-<pod>}"
NAMINGS = [
    POD,
    "cpu{node=<word>,pod=api-<pod>}",
    "cpu{pod=api-<pod>,version=1.<release>}",
    "cpu{pid=<number>,pod=api-<pod>}",
    "cpu{pod=api-<colour>-<pod>}",
    "cpu{pod=api-v0<release>-<suffix>}",
    "cpu{host=gke-prod-pool-1a2b3c4d-<any4>}",
    "cpu{host=i-<hex17>}",
    "cpu{container=api.<number>.<any25>}",
    "cpu{instance=<ip>:80}",
    "worker-<number>",
    "cpu{id=/kubepods/burstable/pod<uuid>/<hex17>,pod=api-<pod>}",
    f"cpu{{pod={'long-' * 9}checkouts-<three><suffix>}}",
    "cpu{instance=api-mig-<three>x}",
    "cpu{instance=[2001:db8::<number>]:9100}",
]


def said(lives, **how):
    alerts = follow(readings(lives, **how), every=180)[1]
    return sorted((each.series, each.reason or each.status) for each in alerts)


def last_pods(lives):
    end = max(life.end for life in lives)
    return sorted((life.name, "firing") for life in lives if life.end == end)


@pytest.mark.parametrize("rollouts", [0, 4])
@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("cpu{pod=%s-<pod>}", "checkout-v1", "checkout-v2"),
        ("cpu{pod=%s-<pod>}", "api-v2", "api"),
        ("cpu{pod=%s-<pod>}", "api-us-east-1", "api-us-east-2"),
        ("cpu{pod=%s-<suffix>}", "s3-proxy", "k8s-proxy"),
        ("cpu{pod=api-<pod>,region=%s}", "us-east-1", "us-east-2"),
        ("cpu{pod=api-<pod>,tenant=%s}", "t1", "t2"),
        ("cpu{pod=api-<pod>,zone=%s}", "z1", "z2"),
        ("cpu{env=%s,instance=<ip>:80}", "prod1", "prod2"),
        ("cpu{instance=<ip>:%s}", "8001", "8002"),
        ("%s-<pod>.cpu", "shop1", "shop2"),
        ("%s-<number>", "shop1", "shop2"),
    ],
)
def test_a_service_that_stops_pages_beside_a_numbered_sibling(template, one, other, rollouts):
    """Nor does the sibling's next rollout resolve that."""
    stopped = service(template % other, 1, rollouts=rollouts, stop=1200)
    assert said(service(template % one, 1) + stopped) == last_pods(stopped)


@pytest.mark.parametrize(("count", "stop"), [(1, STOP), (20, STOP), (20, 1480)])
def test_nor_does_a_siblings_new_version_take_its_place(count, stop):
    template = "cpu{pod=shop-v%d-<pod>,version=1.<release>}"
    stopped = service(template % 2, 2, count=count, stagger=0, stop=stop)
    sibling = [
        life._replace(start=life.start and life.start + 40, end=life.end + 40)
        for life in service(template % 1, 2)
    ]
    paged = said(sibling + stopped)
    if stop != STOP:  # Of two groups that end at once, either may be the one that was replaced.
        paged = [each for each in paged if "shop-v2" in each[0]]
    assert paged == last_pods(stopped)


def test_a_service_that_is_launched_hides_no_other_that_stops():
    stopped = service("cpu{pod=shop-2-<pod>}", 2, stop=1200)
    launched = [
        life._replace(start=start)
        for start in (1140, 1400)
        for life in service(f"cpu{{pod=shop-{start}-<pod>}}", 2, rollouts=0, stop=END)
    ]
    assert said(service("cpu{pod=shop-1-<pod>}", 2) + stopped + launched) == last_pods(stopped)


@pytest.mark.parametrize("template", NAMINGS)
@pytest.mark.parametrize(("stagger", "overlap"), [(1, 1), (0, 30)])
def test_rollouts_are_no_news_and_the_stop_after_them_is(template, stagger, overlap):
    lives = service(template, 3, stagger=stagger, overlap=overlap, stop=STOP)
    assert said(lives + CLOCK) == last_pods(lives)


@pytest.mark.parametrize("template", NAMINGS)
def test_a_service_that_is_halved_is_no_news(template):
    lives = service(template, 4)
    lives[-10:] = [life._replace(end=STOP) for life in lives[-10:]]
    assert said(lives) == []


def test_a_pod_that_dies_pages_where_none_was_ever_replaced():
    dead, *others = service("cpu{pod=api-v2-<pod>}", 5, rollouts=0, stop=END)
    lives = [dead._replace(end=STOP), *others, *service("cpu{pod=api-v1-<pod>}", 5)]
    assert said(lives) == [(dead.name, "firing")]


@pytest.mark.parametrize("template", NAMINGS[:3] + NAMINGS[7:11])
@pytest.mark.parametrize("minutes", [2, 10, 25, 35])
def test_a_release_that_dies_young_pages(template, minutes):
    lives = service(template, 14, stagger=0, stop=1440 + minutes)
    paged = said(lives + CLOCK)
    assert len(paged) >= 20
    assert {what for _, what in paged} == {"firing"}


def test_a_sensor_that_is_added_neither_ends_anothers_outage_nor_costs_its_model():
    lives = [Life(f"sensor-{number}", 0, END) for number in range(4, 20)]
    for number in range(3):
        swapped = 200 * (number + 1)
        lives += [Life(f"sensor-{number}", 0, swapped), Life(f"sensor-10{number}", swapped, END)]
    lives += [Life("sensor-3", 0, 1000), Life("sensor-500", 1060, END), Life("sensor-3", 1300, END)]
    watcher, alerts = follow(readings(lives))
    own = [each.reason or each.status for each in alerts if each.series == "sensor-3"]
    assert own == ["firing", "recovered"]
    assert watcher.explain("sensor-3")["readings"] == 1500


@pytest.mark.parametrize("template", ["load{instance=<ip>:9100}", "load{host=i-<hex17>}"])
def test_a_host_that_outlives_the_rollouts_pages_and_keeps_its_model(template):
    name = template.replace("<ip>", "10.9.0.5").replace("<hex17>", "0a1b2c3d4e5f60718")
    lives = [*service(template, 15), Life(name, 0, 1200), Life(name, 1500, END)]
    watcher, alerts = follow(readings(lives))
    assert [(each.series, each.status) for each in alerts] == [(name, "firing"), (name, "resolved")]
    assert watcher.explain(name)["readings"] == 1500


def test_the_pods_of_a_cron_job_end_without_a_page():
    names = [f"cpu{{pod=backup-{29453760 + start}-x9z4q}}" for start in range(0, END, 60)]
    lives = [Life(name, 60 * run, 60 * run + 40) for run, name in enumerate(names)]
    watcher, alerts = follow(readings(lives + CLOCK))
    assert (alerts, len(watcher) <= 3) == ([], True)


@pytest.mark.parametrize(
    "name",
    [
        "meter-20250314-00017",
        "meter-28032025-00017",
        "temp{sensor=sn-30112024-00042}",
        "cpu{host=web-20251201-00003}",
        "cpu{pod=api-20260104-x2k4q}",
    ],
)
def test_a_date_in_a_name_is_not_the_time_of_a_cron_job(name):
    _, alerts = follow(readings([Life(name, 0, 300), *CLOCK]))
    assert [(each.series, each.status) for each in alerts] == [(name, "firing")]


@pytest.mark.parametrize("days", [1, 3, 7])
def test_jobs_with_fixed_names_keep_their_models_once_one_has_returned(days):
    starts = [(job, 1440 * days * run + 45 * job) for run in range(6) for job in range(10)]
    lives = [Life(f"seconds{{worker=etl-{job}}}", start, start + 40) for job, start in starts]
    names, times, values = readings([*lives, Life("clock", 0, lives[-1].end)])
    watcher, _ = follow((names, times, values), every=240)
    assert min(watcher.explain(life.name)["readings"] for life in lives) >= 5 * 40


def test_a_release_that_ends_an_outage_resolves_it():
    lives = service("cpu{pod=api-<pod>,version=1.<release>}", 6, stagger=0, overlap=-120)
    outcomes = [what for _, what in said(lives + CLOCK)]
    assert outcomes.count("firing") == outcomes.count("expired") == 80


@pytest.mark.parametrize("partitions", [6, 12])
def test_a_partitions_few_pods_are_judged_by_their_names(partitions):
    for share in shares(service(POD, 7), partitions, 7):
        assert said(share) == []
    stopped = service(POD, 7, stop=STOP)
    paged = {each for share in shares(stopped, partitions, 7) for each in said(share + CLOCK)}
    assert paged >= set(last_pods(stopped))


def test_a_partition_with_nothing_else_pages_for_the_stop_by_the_wall_clock():
    stopped = service(POD, 7, stop=STOP)
    watchers = [follow(readings(share))[0] for share in shares(stopped, 12, 7)]
    wanted = set(last_pods(stopped))
    paged = {(each.series, each.status) for watcher in watchers for each in watcher.sweep(660.0)}
    assert len(paged & wanted) > len(wanted) / 2
    # Where the partition's only pod had just changed, a rollout might be under way.
    paged |= {(each.series, each.status) for watcher in watchers for each in watcher.sweep(1860.0)}
    assert paged >= wanted


@pytest.mark.parametrize(
    ("template", "rolled", "read"),
    [
        (POD, {}, {"step": 15}),
        (POD, {}, {"share": 0.4}),
        (POD, {"period": 20, "rollouts": 20}, {}),
        ("cpu{pod=api-<number>}", {}, {"step": 15}),
        ("cpu{instance=<ip>:80}", {}, {"share": 0.4}),
    ],
)
def test_models_go_with_pods_that_never_had_a_rhythm(template, rolled, read):
    lives = service(template, 8, stagger=0, overlap=0, **rolled)
    assert len(follow(readings(lives, **read))[0]) == 20


@pytest.mark.parametrize("name", ["cpu{pod=api-7d9f8b6c5-x2k4q}", "worker-999"])
@pytest.mark.parametrize("gap", [10, 120, 600])
def test_a_sparse_series_keeps_its_model_among_pods_that_are_replaced(name, gap):
    minutes = 365 + np.cumsum(np.random.default_rng(gap).exponential(gap, 400))
    sparse = [Life(name, minute, minute + 1) for minute in minutes[minutes < 3600].tolist()]
    others = service(POD if "pod" in name else "worker-<number>", 9, count=5, rollouts=9)
    watcher, _ = follow(readings(sparse + others))
    assert watcher.explain(name)["readings"] == len(sparse)


def test_pods_that_report_in_bursts_keep_their_models_once_one_has_returned():
    pods = service(POD, 10, rollouts=0)
    bursts = [
        Life(pod.name, start, start + 15)
        for number, pod in enumerate(pods)
        for start in range(9 * number, 9 * number + 1800, 180)
    ]
    watcher, _ = follow(readings(bursts), every=10)
    assert min(watcher.explain(pod.name)["readings"] for pod in pods) >= 9 * 15


def test_batches_restarts_and_expiry_change_no_alert():
    lives = service("cpu{pod=api-<colour>-<pod>}", 11, count=4, stagger=0, overlap=30, stop=STOP)
    lives += service("cpu{pod=api-v2-<pod>}", 11, count=3, period=20, rollouts=80)
    stream, stored, alerts = readings(lives + CLOCK), {}, []
    for start in range(0, len(stream[0]), 397):
        watcher = restore_engine(policy(), stored)
        part = [column[start : start + 397] for column in stream]
        alerts += follow(part, watcher=watcher)[1]
        stored |= dict(take_pages(watcher))
    whole = [each for each in engine().process(Batch.of(*stream)).alerts if each.kind == "silent"]
    assert sorted(each.id for each in alerts) == sorted(each.id for each in whole)
    assert len(whole) == 4


def siblings():
    return service("shop1-<number>", 12, count=8), service("shop2-<number>", 12, count=8, stop=STOP)


def halves(lives, minute):
    stream = readings(lives)
    cut = stream[1].searchsorted(START + 60 * minute)
    return [column[:cut] for column in stream], [column[cut:] for column in stream]


def test_turnover_carries_over_to_another_engine():
    going_on, stopped = siblings()
    going_on[-4:] = [life._replace(end=STOP) for life in going_on[-4:]]
    before, after = halves(going_on + stopped, 1500)
    other = follow(before)[0]
    watcher = other.part(other._catalog.slots()[::-1])
    alerts = follow(after, watcher=watcher)[1]
    assert sorted((each.series, each.status) for each in alerts) == last_pods(stopped)


def test_a_family_with_a_group_for_each_series_leaves_room_for_others(monkeypatch):
    monkeypatch.setattr(families, "CROWDED", 10)
    monkeypatch.setattr(families, "MOST_GROUPS", 13)
    lives = service("cpu{pid=<number>,pod=api-<pod>}", 13)
    late = [life for life in service("cpu{pod=web-<pod>}", 13) if life.start]
    assert said(lives + late) == []
