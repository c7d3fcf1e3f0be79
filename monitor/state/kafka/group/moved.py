"""Telling a series that has stopped from one that has moved to a partition that was just added.

Claims would show the move, but only once the group has assigned that partition, seconds later.
"""

from collections.abc import Mapping

from monitor.clients.kafka.cluster import Partition
from monitor.config.policy import Policy
from monitor.sources.kafka.feed import offset_of
from monitor.sources.kafka.sample import decode_sample, first_messages
from monitor.stages import claims_of
from monitor.state.kafka.group.claims import Claims, claimants
from monitor.state.kafka.group.topology import SAMPLE, Topology


def find_moved(topology: Topology, own: Mapping[str, Claims], policy: Policy) -> str | None:
    """Say which series of the shards `own` comes on a partition that no shard has read yet."""
    known = claimants(topology.plan) | own.keys()
    unread = [at for at in topology.partitions if str(at) not in known]

    def is_input(at: Partition, offset: int) -> bool:
        return offset >= topology.layout.starts.get(str(at), 0)

    newest = first_messages(topology.cluster, unread, SAMPLE, newest=True)
    sample = {
        at: wanted
        for at, messages in newest.items()
        if (wanted := [each for each in messages if is_input(at, offset_of(each))])
    }
    names = set[str]()
    for _, batch in decode_sample(sample, policy.settings.reading):
        for first in batch.series.arg_unique():
            name = batch.series[first]
            names |= {name, *claims_of(policy, name, batch.identify(first))}
    found = (claims.first_of(names) for claims in own.values()) if names else ()
    return next((f"the series {name!r}" for name in found if name), None)
