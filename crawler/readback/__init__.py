"""Reading archives back: verifying ours, packaging them, and scanning other writers' files."""
