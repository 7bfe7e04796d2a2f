"""Looking after a whole box: its status, backups, alerts and fleet files."""
