"""Messages to the owner's phone or chat."""
