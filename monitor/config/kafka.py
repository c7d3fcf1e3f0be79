"""Settings for Kafka, as an input or as a target."""

from typing import Annotated, Literal

from msgspec import Meta

from monitor.config.section import Duration, Section


class KafkaSettings(Section, frozen=True, kw_only=True):
    group: Annotated[str, Meta(min_length=1)] = "monitor"
    partitioning: Literal["auto", "keyed", "merged", "rekey"] = "auto"
    """How partitions become shards. `auto` finds out whether the feed is keyed by series."""
    merge_wait: Duration = Duration(0.5)
    """How long a merged reading waits for earlier ones on partitions that are quiet."""
    rekey_partitions: Annotated[int, Meta(ge=1, le=1000)] = 12
    state_topic: str | None = None
    kafka: dict[str, str | int | float | bool] = {}
    """Passed to librdkafka. May hold secrets, so never print it."""

    def __repr__(self) -> str:
        return f"KafkaSettings(group={self.group!r}, ...)"
