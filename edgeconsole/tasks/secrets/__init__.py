"""Secrets, and how tasks refer to them."""
