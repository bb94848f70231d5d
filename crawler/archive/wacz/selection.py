"""Which captures someone asks a package for, and what else their pages need in order to replay."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import inf

from crawler.parse import urls
from crawler.parse.link import Kind
from crawler.parse.url.hosts import on_host
from crawler.store.reporting import archive_contents
from crawler.store.rows import Pointer
from crawler.store.scratch.package_notes import PackageNotes
from crawler.store.store import RENDERED, Store


@dataclass(frozen=True)
class Selection:
    """The part of an archive that a package is to hold."""

    run: int | None = None
    host: str | None = None
    since: float = -inf
    until: float = inf  # a capture of this very moment is left out
    withholds: Callable[[str], bool] | None = None

    @property
    def has_window(self) -> bool:
        """Whether a time limits it."""
        return self.since > -inf or self.until < inf

    @property
    def narrows_files(self) -> bool:
        """Whether a file may have nothing that is wanted, whatever its run."""
        return bool(self.host) or self.has_window

    @property
    def skips_earlier_runs(self) -> bool:
        """Whether a requisite may have been captured only before it."""
        return self.run is not None or self.since > -inf

    def withheld(self, url: str) -> bool:
        """Tell whether WITHHOLD keeps the URL out."""
        return bool(self.withholds and self.withholds(url))

    def covers(self, url: str, at: float, notes: PackageNotes) -> bool:
        """Tell whether a record is of the host and the time. It may be withheld all the same."""
        return self.since <= at < self.until and (not self.host or on_host(url, self.host) or notes.is_requisite(url))


def note_requisites_of_host(store: Store, host: str, notes: PackageNotes) -> None:
    """Note the requisites that a host's pages have now, and those that were first found on them."""
    note_requisites(store, (url for url in archive_contents.urls_with_links(store.db) if on_host(url, host)), notes)
    found_there = (url for url, finder in archive_contents.requisites_and_finders(store.db) if on_host(finder, host))
    _follow(store, found_there, notes)


def note_requisites(store: Store, pages: Iterable[str], notes: PackageNotes) -> None:
    """Note all that these pages need in order to display."""
    _follow(store, (url for page in pages for url in _requisites(store, page)), notes)


def _follow(store: Store, requisites: Iterable[str], notes: PackageNotes) -> None:
    """A requisite may redirect, and a style sheet or frame has requisites of its own."""
    for first in requisites:
        waiting = [first]
        while waiting:
            if notes.add_requisite(url := waiting.pop()) and (row := store.by_key(urls.key_of(url))):
                waiting += _requisites(store, url)
                waiting += filter(None, [row.last.redirect_to])


def _requisites(store: Store, url: str) -> list[str]:
    """Those in its markup, and those that a browser loaded for it."""
    links = store.links(key := urls.key_of(url)) + store.links(key + RENDERED)
    return [link.url for link in links if link.kind in (Kind.REQUISITE, Kind.FRAME, Kind.REQUESTED)]


def earlier_requisites(store: Store, selection: Selection, notes: PackageNotes) -> Iterator[Pointer]:
    """Find the last earlier capture of each requisite that the package's pages have and the package lacks.

    A style sheet is seldom due in the same run as the page that needs it.
    """
    notes.forget_requisites()
    note_requisites(store, notes.captured_urls(), notes)
    for url in notes.absent_requisites():
        if not selection.withheld(url):
            captures = archive_contents.captures_under(store.db, urls.key_of(url))
            yield from [each for each in captures if each.at < selection.until and each.run <= (selection.run or inf)][
                :1
            ]
