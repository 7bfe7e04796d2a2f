"""The schedules and events that start tasks."""
