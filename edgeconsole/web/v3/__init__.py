"""/api/v3: tasks, runs and secrets."""
