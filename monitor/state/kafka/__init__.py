"""Kafka as the input, the store and the coordinator. docs/kafka.md describes the design."""
