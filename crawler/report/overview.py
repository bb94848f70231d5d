"""The crawl as it stands, in figures: by status, by due time, by host and by site."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from crawler.crawl.dedup.learned_rules import state_of
from crawler.parse import urls
from crawler.report.freshness import delay
from crawler.store.database import Database
from crawler.store.reporting import overview as stored
from crawler.store.rows import Status
from crawler.text import iso_or_none

_HORIZONS = {"now": 0, "hour": 3600, "day": 86400, "week": 7 * 86400}


class Site(NamedTuple):
    name: str
    statuses: Counter[str]

    @property
    def failed(self) -> int:
        return self.statuses[Status.RETRY] + self.statuses[Status.GONE]


def census(db: Database, now: float) -> dict[str, Any]:
    """The URLs by status, and how many a run would fetch that started now, or within an hour, a day and a week."""
    found = stored.census(db, [now + seconds for seconds in _HORIZONS.values()])
    due = dict(zip(_HORIZONS, found.due, strict=True)) | {"next_at": iso_or_none(found.next_at)}
    return {"urls": found.statuses, "dropped": found.dropped, "due": due, "delay": delay(found.waits)}


def archive(db: Database) -> dict[str, int]:
    files = dict.fromkeys(("open", "closed", "uploaded", "lost"), (0, 0)) | stored.files_by_state(db)
    kept = [figures for state, figures in files.items() if state != "lost"]
    counts = {state: count for state, (count, _) in files.items()}
    return {"files": sum(count for count, _ in kept), "bytes": sum(size for _, size in kept), **counts}


def worst_hosts(db: Database, limit: int) -> list[dict[str, Any]]:
    return [
        {"host": urls.origin_of(host.url), "failing": host.failing, "urls": host.urls, "reason": host.reason}
        for host in stored.worst_hosts(db, limit)
    ]


def rules(db: Database, limit: int) -> list[dict[str, Any]]:
    """Those that skipped most come first."""
    shown = ("site", "path", "parameter", "pairs", "skipped", "retired_by")
    return [
        {name: getattr(rule, name) for name in shown} | {"state": state_of(rule)} for rule in stored.rules(db, limit)
    ]


def sites(db: Database, limit: int) -> tuple[int, list[Site]]:
    """How many there are, and those with the most failures, then the most URLs."""
    count = 0

    def each() -> Iterator[Site]:
        nonlocal count
        for _, rows in groupby(stored.statuses_by_origin(db), itemgetter(0)):
            by_name: defaultdict[str, Counter[str]] = defaultdict(Counter)  # two sites may share a number
            for _, url, status, number in rows:
                by_name[urls.site_of(url)][status] += number
            count += len(by_name)
            yield from map(Site._make, by_name.items())

    first = heapq.nsmallest(limit, each(), key=lambda site: (-site.failed, -site.statuses.total(), site.name))
    return count, first
