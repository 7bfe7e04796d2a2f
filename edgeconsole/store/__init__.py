"""The data folder: its database, keys and files."""
