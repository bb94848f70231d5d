"""The pages that were new, changed or gone, and those with minor changes, as records and as text."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from crawler.archive.storage.storage import Storage
from crawler.config import Config
from crawler.errors import Withheld
from crawler.parse.content.diff import Passage
from crawler.report.history import History
from crawler.store.database import Database
from crawler.store.reporting.changes import PageChange
from crawler.store.store import Store
from crawler.text import iso_seconds, printable

KINDS = ("new", "changed", "gone", "minor")
_MANY = 3  # pages that share a difference
_NAMED = 10  # of them


class Group(NamedTuple):
    """One page's change, or one difference that many pages share."""

    pages: list[PageChange]  # the first few
    total: int


class Differences:
    """Says what differs in changed pages, from the archive."""

    def __init__(self, db: Database, config: Config) -> None:
        self._db = db
        self._config = config
        self._storage = Storage(config)

    def of(self, change: PageChange) -> list[Passage] | None:
        """None for a page that is withheld or gone, or new for the first time. Raises CrawlError."""
        if change.change == "gone":
            return None
        row = Store(self._db).by_key(change.key)
        if row is None or (change.change == "new" and not row.page.content):
            return None
        with suppress(Withheld):
            return History(self._db, self._config, self._storage, row).change_in(change.run, change.change) or None
        return None

    def shared_by(self, group: Group) -> list[Passage] | None:
        """Those of the first page that may be shown. Raises CrawlError."""
        return next(filter(None, map(self.of, group.pages)), None)

    def remark(self, change: PageChange) -> str:
        """Why a page is gone, as long as it still is."""
        row = Store(self._db).by_key(change.key) if change.change == "gone" else None
        if row is None or not row.page.lost:
            return ""
        return f"it redirects to {row.last.redirect_to}" if row.last.redirect_to else row.reason or ""


def record(change: PageChange) -> dict[str, Any]:
    """A change as data. docs/formats.md lists the keys."""
    return {"url": change.url, "run": change.run, "at": iso_seconds(change.at), "change": change.change}


def grouped(changes: Iterable[PageChange]) -> Iterator[Group]:
    """Changes of one kind, with the differences that many pages share first."""
    by_difference: dict[object, Group] = {}
    for change in changes:
        key = (change.run, change.key if change.difference is None else change.difference)
        pages, total = by_difference.get(key) or ([], 0)
        by_difference[key] = Group([*pages, change][:_NAMED], total + 1)
    yield from sorted((each for each in by_difference.values() if each.total >= _MANY), key=lambda each: -each.total)
    alone = (page for each in by_difference.values() if each.total < _MANY for page in each.pages)
    yield from (Group([page], 1) for page in sorted(alone, key=lambda page: (-page.run, page.url)))


def counts_text(counts: dict[str, int]) -> str:
    """Such as "new 2, changed 1"."""
    return ", ".join(f"{kind} {counts[kind]:,}" for kind in KINDS if counts.get(kind))


def changes_text(
    changes: Iterable[PageChange], nothing: str, details: Callable[[Group], list[str]], with_diffs: bool
) -> Iterator[str]:
    """The list for a terminal. `details` gives the lines under a group, and `nothing` is said if there is no change."""
    counts = Counter[str]()
    for run, of_run in groupby(changes, lambda change: change.run):
        yield f"Run {run}"
        for kind, of_kind in groupby(of_run, lambda change: change.change):
            is_folded = kind == "minor" or (kind == "changed" and with_diffs)
            for group in grouped(of_kind) if is_folded else (Group([change], 1) for change in of_kind):
                counts[kind] += group.total
                yield from _group_text(group, details(group) if with_diffs or group.total > 1 else [])
    yield f"In all: {counts_text(counts)}." if counts else nothing


def _group_text(group: Group, details: list[str]) -> Iterator[str]:
    first = group.pages[0]
    subject = printable(first.url) if group.total == 1 else f"{group.total:,} pages with the same difference"
    yield f"  {first.change:<7}  {iso_seconds(first.at)}  {subject}"
    yield from (f"      {printable(line)}" for line in details)
    if group.total > 1:
        yield from (f"        on {printable(page.url)}" for page in group.pages)
    if more := group.total - len(group.pages):
        yield f"        and {more:,} more, which --format jsonl lists"
