"""Fetching a page once, although redirects and canonicals give it many URLs."""
