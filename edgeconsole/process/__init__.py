"""The server process: listeners, the main loop and dozing."""
