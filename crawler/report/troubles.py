"""Troubles that end no run, and would otherwise be found only at replay: challenges, cuts, shells and shrinkage."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

from crawler.parse import urls
from crawler.store.database import Database
from crawler.store.reporting import attention
from crawler.store.reporting.attention import Affected
from crawler.store.store import read_meta
from crawler.text import iso_seconds

_CAUSES = 3
_TRUNCATED = {
    "length": "the body is longer than DOWNLOAD_MAXSIZE",
    "time": "the body took longer than DOWNLOAD_TIMEOUT, or stalled for DOWNLOAD_IDLE_TIMEOUT",
}


class Troubled(NamedTuple):
    site: str
    urls: int
    causes: list[str]
    example: str


def challenged(db: Database, since: float) -> list[Troubled]:
    return _by_site(attention.challenged(db, since))


def cut(db: Database, since: float) -> list[Troubled]:
    truncated = (each._replace(cause=_TRUNCATED[each.cause]) for each in attention.truncated(db, since))
    return _by_site(chain(attention.cut(db, since), truncated))


def shells(db: Database, since: float) -> list[Troubled]:
    return _by_site(attention.shells(db, since))


# By the name under which a run counts them. Each gives the sites with such a URL that was fetched since a moment.
BY_TALLY = {"challenged": challenged, "cut": cut, "shells": shells}


def shrinkage(db: Database) -> dict[str, Any] | None:
    """The last time that a change of settings or seeds made URLs leave the crawl."""
    shrunk = read_meta(db, "shrinkage")
    return shrunk | {"at": iso_seconds(shrunk["at"])} if shrunk else None


def _by_site(found: Iterable[Affected]) -> list[Troubled]:
    """Those with the most URLs come first."""
    groups: defaultdict[str, list[Affected]] = defaultdict(list)
    for each in found:
        groups[urls.site_of(each.example)].append(each)
    sites = []
    for site, group in groups.items():
        causes = list(dict.fromkeys(each.cause for each in group if each.cause))
        sites.append(Troubled(site, sum(each.urls for each in group), causes[:_CAUSES], group[0].example))
    return sorted(sites, key=lambda site: (-site.urls, site.site))
