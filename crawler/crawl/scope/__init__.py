"""Which URLs are in the crawl, and which of those are left out."""
