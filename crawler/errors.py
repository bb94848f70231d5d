"""Faults that end a command with one line and an exit status."""


class CrawlError(Exception):
    """The archive or the state cannot be written or read."""

    status = 1


class BadInput(CrawlError):
    """A setting, an argument or the seed list cannot be used."""

    status = 2


class Busy(CrawlError):
    """Another process holds this crawl."""

    status = 75
