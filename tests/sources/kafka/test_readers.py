"""What was judged of a topic's fields outlasts the messages that showed it."""

from kafka import TopicPartition

from tests.support.command import monitor

START = 1767225600


def test_names_hold_after_a_restart_that_finds_one_sensor_left(broker, monkeypatch):
    monkeypatch.setenv("MONITOR_LISTEN", "127.0.0.1:0")
    topic = broker.create()
    flags = ["--group", topic, "--until-idle", 0.3, "--alerts", "-", "--detector", "normal"]

    def run(turns, places):
        records = [
            {"when": START + 60 * turn, "Ort": place, "temp": 900 if turn == 250 else turn % 3}
            for turn in turns
            for place in places
        ]
        broker.produce(topic, records)
        return {alert["series"] for alert in monitor("run", broker.url(topic), *flags).lines}

    assert run(range(200), ["Nord", "Süd"]) == set()
    broker.admin.delete_records({TopicPartition(topic, 0): 400})
    assert "Nord.temp" in run(range(200, 300), ["Nord"])
