"""What a URL is to a reader: a page, something that a page needs, or neither."""

from crawler.parse.link import Hint, Kind
from crawler.store.rows import Row

_REQUISITE_HINTS = (Hint.IMAGE, Hint.STYLE, Hint.SCRIPT, Hint.FRAME, Hint.OTHER)


def is_requisite(row: Row) -> bool:
    """Whether it was found as something that a page needs to display."""
    return row.reach.kind == Kind.REQUISITE or row.reach.hint in _REQUISITE_HINTS


def is_page(row: Row) -> bool:
    """A page or a document: what a reader comes for."""
    return not (is_requisite(row) or row.reach.sitemap or row.reach.kind == Kind.ROBOTS or row.method)
