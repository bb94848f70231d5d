"""Which URL is fetched next, and when its host is ready for it."""
