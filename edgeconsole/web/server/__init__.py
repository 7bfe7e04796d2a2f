"""Connections: Waitress's channels, driven by our loop."""
