from tests.contract.driver import SERIES, Run, feed, minutes
from tests.contract.kafka_harness import KafkaHarness
from tests.contract.live import Live
from tests.support.command import monitor

RECORDS = feed(860)


def test_show_export_and_reset_for_a_kafka_group(broker):
    harness = KafkaHarness(broker)
    where = (harness.flags["input"], "--group", harness.flags["group"])
    harness.append(minutes(RECORDS, 0, 851))
    with Run(harness.flags) as run:
        run.take(851 * 3)
        run.finish()
        assert "so it alerted" in monitor("state", "show", *where, "pump-é").out
        assert set(monitor("state", "export", *where).lines[0]["series"]) == set(SERIES)
    monitor("state", "reset", *where, "pump-é")
    with Live(harness) as run:
        run.feed(minutes(RECORDS, 851))
        assert [run.engine.explain(name)["readings"] for name in SERIES] == [9, 860, 860]
    assert [alert["status"] for alert in harness.alerts()] == ["firing", "resolved"]
