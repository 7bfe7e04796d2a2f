"""Bringing jobs over from other schedulers."""
