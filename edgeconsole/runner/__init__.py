"""The only way in which a run starts. Each wake loads it, so it needs no SQLite, msgspec or `typing`."""
