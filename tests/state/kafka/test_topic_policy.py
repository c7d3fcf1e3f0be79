"""Clusters that limit what topics may be created, as managed ones do."""

import pytest

from monitor.core.errors import MonitorError
from tests.state.kafka.scene import Scene, readings
from tests.support.broker import Broker, or_skip

# The limits of a topic are in its name.
POLICY = """
import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;

public class Limits implements org.apache.kafka.server.policy.CreateTopicPolicy {
    public void configure(Map<String, ?> settings) {}
    public void close() {}
    public void validate(RequestMetadata asked) {
        String[] words = asked.topic().split("-");
        if (!words[0].equals("most")) return;
        if (asked.numPartitions() > Integer.parseInt(words[1]))
            throw new PolicyViolationException("too many partitions");
        if (words[2].equals("plain") && asked.configs().containsKey("segment.ms"))
            throw new PolicyViolationException("segment.ms may not be set");
    }
}
"""


@pytest.fixture(scope="module")
def strict_broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("broker")
    (folder / "Limits.java").write_text(POLICY)
    settings = {"create.topic.policy.class.name": "Limits"}
    with or_skip(), Broker(folder, settings=settings, plugins=folder) as started:
        yield started


@pytest.mark.parametrize(("most", "segments"), [(4, "plain"), (3, "any"), (2, "plain")])
def test_the_state_topic_gets_as_much_as_the_policy_allows(strict_broker, tmp_path, most, segments):
    name = f"most-{most}-{segments}"
    with Scene(strict_broker, tmp_path, state_topic=name) as scene:
        scene.send(readings(minutes=200))
        cluster = scene.run().backend._cluster
        scene.assert_as_if_uninterrupted()
        assert cluster.require([name])[0].size == most
        assert (cluster.setting(name, "segment.ms") == "600000") == (segments == "any")


def test_a_policy_that_allows_too_little_is_quoted_with_what_is_needed(strict_broker, tmp_path):
    with (
        Scene(strict_broker, tmp_path, state_topic="most-1-any") as scene,
        pytest.raises(MonitorError, match=r"too many partitions; it needs .* at least 2"),
    ):
        scene.worker()


def test_too_many_shards_to_rekey_into_are_named_and_can_be_lowered(strict_broker, tmp_path):
    with Scene(strict_broker, tmp_path, state_topic="most-6-any", partitioning="rekey") as scene:
        scene.scatter(readings(minutes=200))
        with pytest.raises(MonitorError, match=r"too many partitions; .* rekey_partitions"):
            scene.worker()
        with scene.worker(rekey_partitions=5) as worker:
            scene.read_all(worker)
            assert worker.commit(checkpoint=True)
        scene.assert_as_if_uninterrupted()
