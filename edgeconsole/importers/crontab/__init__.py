"""Crontabs in the BusyBox, Debian and Debian system dialects."""
