"""librdkafka's clients, configured, and with errors that name their remedy."""
