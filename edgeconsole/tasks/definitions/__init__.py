"""What a task is, and every change to one."""
