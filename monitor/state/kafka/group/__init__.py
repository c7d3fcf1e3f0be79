"""What a group's workers share, and which shards each holds."""
