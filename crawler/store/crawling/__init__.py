"""The queries of a crawl: its queue, what is due, its seeds, runs and files."""
