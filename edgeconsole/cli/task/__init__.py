"""`edgeconsole task`."""
