"""The seeds that need attention: those that lead to no whole page, to far fewer than before, or to ever more."""

from collections.abc import Iterator
from typing import NamedTuple

from crawler.parse import urls
from crawler.report.url.url_details import redirect_chain
from crawler.store.database import Database
from crawler.store.reporting import attention
from crawler.store.rows import Status
from crawler.store.store import Store

_FAILED = (Status.RETRY, Status.GONE, Status.BLOCKED)
_LEAST_YIELD = 4  # below it, a page or two is half of all
_LEAST_GAIN = 10  # pages, over three runs
_LEAST_GROWTH = 1.05  # from each run to the next


class FailedSeed(NamedTuple):
    url: str
    reason: str
    at: str | None  # where its redirects end
    last_good: float | None


class Drop(NamedTuple):
    url: str
    before: int
    now: int


class Growth(NamedTuple):
    site: str
    pages: list[int]  # run by run, the oldest first


def failed(db: Database) -> Iterator[FailedSeed]:
    """Those that once worked come first: they are the news."""
    store = Store(db)
    for seed in attention.seeds_without_a_page(db):
        *hops, end = redirect_chain(store, seed)
        if end.status in (*_FAILED, Status.REDIRECT) or end.last.truncated:
            looped = any(hop.key == end.key for hop in hops)
            reason = "redirect loop" if looped else end.reason or "the redirect was not followed"
            last_good = max(filter(None, (attention.last_good_at(db, row) for row in (*hops, end))), default=None)
            yield FailedSeed(seed.url, reason, None if end.key == seed.key else end.url, last_good)


def dropped(db: Database) -> Iterator[Drop]:
    """Seeds that lead to at most half the live pages that they did after the run before; the greatest loss first."""
    return map(Drop._make, attention.halved_seeds(db, _LEAST_YIELD))


def growing(db: Database) -> Iterator[Growth]:
    """Sites that had markedly more live pages after each of the last two runs; the greatest gain first."""
    for seed, one, two, three in attention.grown_sites(db, _LEAST_GAIN):
        if two >= one * _LEAST_GROWTH and three >= two * _LEAST_GROWTH:
            yield Growth(urls.site_of(seed), [one, two, three])
