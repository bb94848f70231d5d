"""warc-crawler. docs/architecture.md is the map of this package."""

__version__ = "0.1.0"
SOFTWARE = f"warc-crawler/{__version__}"
