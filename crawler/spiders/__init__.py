"""The one spider, `seeds`."""
