"""Faults of the place where files are kept."""

from crawler.errors import CrawlError


class Unreadable(CrawlError):
    """The bucket answers, but will not hand out this one object. Others may still be readable.

    Credentials that may not list the bucket get a 403 for a missing key too, so the file may or may not be there.
    An object in an archival storage class, such as Glacier, has to be restored first.
    """
