"""Commands on a schedule, with their runs, logs and secrets."""
