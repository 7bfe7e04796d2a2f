"""A project's scripts: their folder, their history, and the subscriptions that keep them up to date."""
