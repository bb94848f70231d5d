"""What can be told from a URL alone: its host, its scope, and whether it is a trap or machinery."""
