"""When a URL is fetched again."""
