"""What QingLong's scripts need in order to run here: its `task` command, its folders and their libraries."""
