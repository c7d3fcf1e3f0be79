"""Looking at a few messages, to judge a feed's fields and whether it is keyed by series."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial

from confluent_kafka import Message

from monitor.clients.kafka.cluster import Cluster, Partition
from monitor.clients.kafka.scan import Scan
from monitor.config.policy import Policy
from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch
from monitor.formats import MessageDecoder, TopicReader
from monitor.stages import home_of, needs_of

Sample = dict[Partition, list[Message]]


def first_messages(
    cluster: Cluster, partitions: Sequence[Partition], count: int, *, newest: bool = False
) -> Sample:
    """Up to `count` messages from each partition that has any, without joining the group."""
    firsts, ends = cluster.offsets(partitions, first=True), cluster.offsets(partitions, stable=True)
    starts = {
        at: max(first, ends[at] - count) if newest else first
        for at, first in firsts.items()
        if first < ends[at]
    }
    sample: Sample = {}
    if starts:
        with closing(Scan(cluster, starts)) as scan:
            for message in scan.until({at: min(ends[at], starts[at] + count) for at in starts}):
                found = sample.setdefault(partition := Partition.of(message), [])
                if len(found) < count:
                    found.append(message)
                    if len(found) == count:
                        scan.pause(partition)
    return sample


def by_number(sample: Mapping[Partition, list[Message]], topic: str) -> dict[int, list[Message]]:
    return {number: messages for (name, number), messages in sample.items() if name == topic}


def decode_sample(
    sample: Mapping[Partition, list[Message]], how: ReadSettings
) -> Iterator[tuple[Partition, Batch]]:
    topics = {partition.topic for partition in sample}
    readers = {name: TopicReader(how, name, partial(by_number, sample, name)) for name in topics}
    for at in sorted(sample):
        yield at, MessageDecoder(how, *at, readers[at.topic]).decode(sample[at])


def why_not_keyed(samples: Iterable[Mapping[Partition, list[Message]]], policy: Policy) -> str:
    """Evidence that a series may be on more than one partition, or "" if there is none."""
    homes: dict[str, Partition] = {}
    keys: dict[str, bytes] = {}
    first_use: dict[bytes, tuple[Partition, int | None]] = {}
    vouched: list[bool] = []
    needs: dict[str, list[list[str]]] = {}
    for sample in samples:
        for partition, batch in decode_sample(sample, policy.settings.reading):
            messages = sample[partition]
            if why := _why_apart(batch, messages, policy):
                return why
            for first in batch.series.arg_unique():
                name = batch.series[first]
                needs[name] = needs_of(policy, name, batch.identify(first))
            for name, record in zip(batch.series, batch.record.tolist(), strict=True):
                if not (key := messages[record].key()):
                    return "messages have no key"
                if (home := homes.setdefault(name, partition)) != partition:
                    return f"the series {name!r} is on both {home} and {partition}"
                if keys.setdefault(name, key) != key:
                    return f"the series {name!r} has more than one key"
                place = (partition, messages[record].offset())
                repeated = first_use.setdefault(key, place) != place
                vouched.append(repeated or key.decode(errors="replace") in name)
    for name, needed in needs.items():
        for state in (next(filter(homes.__contains__, names), name) for names in needed):
            if homes[state] != homes[name]:
                return f"the `when` of {name!r} needs {state!r}, which is on another partition"
    # Among many series, random keys look like good ones until a series comes round again.
    return "the keys do not seem to name the series" if 3 * sum(vouched) < len(vouched) else ""


def _why_apart(batch: Batch, messages: list[Message], policy: Policy) -> str:
    """Series that are judged together, as by `by`, need a key that names what they share."""
    for first in batch.series.arg_unique():
        name, identity = batch.series[first], batch.identify(first)
        key = (messages[batch.record[first]].key() or b"").decode(errors="replace")
        home = home_of(policy, name, identity)
        if home is not None and key not in home and (home != identity.entity or name in key):
            return f"the key {key!r} does not keep together the series of {home!r}"
    return ""
