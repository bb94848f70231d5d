"""What the archive lacks: finding it, grouping it, and telling what would fetch it."""
