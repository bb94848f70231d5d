"""Faults that end a command with one line and an exit status, and faults that must not."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


class CrawlError(Exception):
    """The archive or the state cannot be written or read."""

    status = 1


class BadInput(CrawlError):
    """A setting, an argument or the seed list cannot be used."""

    status = 2


class Withheld(CrawlError):
    """WITHHOLD keeps a URL's content from being handed out."""


class Busy(CrawlError):
    """Another process holds this crawl."""

    status = 75


@contextmanager
def confined_to(url: str) -> Iterator[None]:
    """Log a parser's fault and go on. Otherwise one page would end this run, and every later one that meets it."""
    try:
        yield
    except (CrawlError, OSError):
        raise
    except Exception:
        logging.getLogger(__name__).exception("cannot parse %s", url)
