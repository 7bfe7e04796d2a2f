"""Runs: starting and stopping them, their history and their logs."""
