from tests.contract.driver import SERIES, Run, feed, minutes
from tests.contract.kafka_harness import KafkaHarness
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
        assert "has workers" in monitor("state", "reset", *where, "pump-é", status=1).err
    monitor("state", "reset", *where, "pump-é")
    harness.append(minutes(RECORDS, 851))
    with Run(harness.flags) as run:
        run.take(9 * 3)
        assert [run.engine.explain(name)["readings"] for name in SERIES] == [9, 860, 860]
    assert [alert["status"] for alert in harness.alerts()] == ["firing", "resolved"]
