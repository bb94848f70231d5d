"""Whether the dates in a host's sitemaps and feeds tell the truth.

A newer date claims that a page has changed, and the fetch that it causes shows whether that was so. Many sites stamp
every page with the time of their last build. So a run acts at once on only some of a host's newer dates, and on a few
more for each that proves right. A host whose dates have proved false gets two tries in each run, which is enough to
notice when they are right again.
"""

from crawler.store.rows import Origin, Row

TRIES, TRIES_IN_DOUBT = 20, 2
_TRIES_PER_RIGHT = 4
_MEMORY = 0.9  # what is left of the record after one more verdict
_LEAST_WRONG = 4.0  # five verdicts
_MOST_KEPT_IN_DOUBT = 1000


def is_doubted(origin: Origin) -> bool:
    """Tell whether the host's dates have lately been wrong far more often than right."""
    return origin.dates_wrong >= max(_LEAST_WRONG, (_TRIES_PER_RIGHT - 1) * origin.dates_right)


def is_proven(origin: Origin) -> bool:
    """Tell whether the host's dates have lately told of edits, and are believed."""
    return origin.dates_right >= 1 and not is_doubted(origin)


def judge(origin: Origin, right: bool) -> None:
    """Record whether a page that had a newer date had changed."""
    origin.dates_right = origin.dates_right * _MEMORY + right
    origin.dates_wrong = origin.dates_wrong * _MEMORY + (not right)


def note_missed(origin: Origin) -> None:
    """Record that a page changed and no date told of it."""
    origin.dates_right *= _MEMORY


def share_untold(origin: Origin) -> float:
    """Return the share of the host's edits that only a fetch by the schedule can be expected to find."""
    return 1.0 if is_doubted(origin) else 1 / (1 + origin.dates_right)


def take_date(row: Row, date: float, now: float) -> bool:
    """Keep the latest date that any list gives the URL, and return whether this one claims a change that is news.

    A sitemap and a feed may disagree, so an earlier date is passed over. But a date in the future gives way to one
    since the last fetch, or it would hide every edit until then.
    """
    known, fetched_at = row.reach.lastmod, row.last.fetched_at or 0
    if known is None or date > known or fetched_at < date <= now < known:
        row.reach.lastmod = date
        return known is not None or date > fetched_at
    return False


class Claims:
    """One host's URLs that have newer dates in one run, and how many of them may be fetched so far."""

    def __init__(self, origin: Origin) -> None:
        self.waiting: list[bytes] = []  # their keys
        self.tries = TRIES_IN_DOUBT if is_doubted(origin) else TRIES

    def proved_right(self) -> None:
        """Allow more fetches."""
        self.tries += _TRIES_PER_RIGHT

    def has_room(self, origin: Origin) -> bool:
        """Tell whether one more URL is worth keeping in line."""
        return not is_doubted(origin) or len(self.waiting) < _MOST_KEPT_IN_DOUBT
