"""What a page says to its reader, and how two versions differ."""
