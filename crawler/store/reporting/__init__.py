"""The queries of the commands that only read."""
