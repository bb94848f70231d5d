"""The crawl-state store, on SQLite or PostgreSQL."""
