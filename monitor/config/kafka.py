"""Settings for Kafka, as an input or as a target."""

from monitor.config.section import Section


class KafkaSettings(Section, frozen=True, kw_only=True):
    group: str = "monitor"
    kafka: dict[str, str | int | float | bool] = {}
    """Passed to librdkafka. May hold secrets, so never print it."""
