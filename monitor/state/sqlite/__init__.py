"""The backend for every input but Kafka: positions, models and an outbox in SQLite."""
