"""From a stream of bytes, or a topic's messages, to batches."""
