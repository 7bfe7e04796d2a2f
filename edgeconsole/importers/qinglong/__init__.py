"""QingLong 2 data folders and backups."""
