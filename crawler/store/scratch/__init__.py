"""Temporary databases, for commands that must remember more than fits in memory."""
