"""Questions to the store, for the commands that only read."""
