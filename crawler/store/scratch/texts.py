"""The scratch database of `text`, which sorts pages and finds their copies on disk and not in memory.

SQLite unlinks its file at once, so nothing is left however the process ends. A page's details are opaque here.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from crawler.errors import CrawlError

_TABLES = """
PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE;
CREATE TABLE unread (file TEXT, start INTEGER, details BLOB);
CREATE TABLE details (signature BLOB, details BLOB);
CREATE TABLE pages (
    key BLOB, url TEXT, text_id TEXT, duplicate_of BLOB, canonical TEXT, claimed INTEGER, live INTEGER,
    withheld INTEGER, opt_outs TEXT, licences TEXT, fetched_at REAL, changed_at REAL, details INTEGER,
    folded INTEGER DEFAULT 0
);
"""
_INDEXES = """
CREATE INDEX pages_key ON pages (key);
CREATE INDEX pages_canonical ON pages (canonical, url) WHERE canonical IS NOT NULL;
CREATE TABLE texts (
    url TEXT, text_id TEXT, details INTEGER, rank INTEGER, pages INTEGER, withheld INTEGER, opt_outs TEXT,
    changed_at REAL
);
CREATE TABLE compared (turn INTEGER PRIMARY KEY, text_id TEXT, signature BLOB);
CREATE TABLE bands (band INTEGER, turn INTEGER, PRIMARY KEY (band, turn)) WITHOUT ROWID;
CREATE TABLE near_copies (text_id TEXT PRIMARY KEY, original TEXT) WITHOUT ROWID;
"""
# A duplicate may add a line to its target's text, or be an older capture of it. It counts as that text.
_OF_TARGET = "(SELECT text_id FROM pages target WHERE target.key = pages.duplicate_of)"
_FOLD = f"UPDATE pages SET folded = 1, text_id = {_OF_TARGET} WHERE text_id <> {_OF_TARGET}"
_LONGEST_CHAIN = 5  # of duplicates whose targets are duplicates
# The lower its rank, the better a URL. Each test weighs more than all that follow it.
_BEST_FIRST = """SELECT text_id, url, details, 8 * folded + 4 * (NOT live) + 2 * (NOT (
        claimed OR EXISTS (SELECT 1 FROM pages other WHERE other.canonical = pages.url AND other.url <> pages.url)
    )) + (canonical IS NOT url) AS rank, withheld, opt_outs, changed_at, folded
    FROM pages ORDER BY text_id, rank, length(url), url, key"""
_TO_COMPARE = """SELECT text_id, details FROM texts WHERE NOT withheld AND (? OR opt_outs = '')
    ORDER BY rank, length(url), url, text_id"""
_IN_BAND = "SELECT turn FROM bands WHERE band = ? ORDER BY turn LIMIT ?"
_MOST_IN_BAND = 4  # Thousands of pages from one template may share a band. A true copy shares others too.


class PageWithText(NamedTuple):
    """A page whose text has been extracted."""

    key: bytes
    url: str
    text_id: str
    duplicate_of: bytes | None  # the key of the page that the crawl has shown it to be a duplicate of
    canonical: str | None
    claimed: bool  # the crawl knows it as another page's canonical, which holds even if that page is not read
    live: bool  # its latest answer was the page
    withheld: bool
    opt_outs: str  # with spaces between them
    licences: str  # the URLs of those that it names, likewise
    fetched_at: float
    changed_at: float
    signature: bytes  # by which near copies are found
    details: bytes


class _Ranked(NamedTuple):
    text_id: str
    url: str
    details: int
    rank: int
    withheld: bool
    opt_outs: str
    changed_at: float
    folded: bool


class Text(NamedTuple):
    """A distinct text, and what holds for all its pages."""

    id: str
    details: bytes  # of the best of its pages
    pages: int
    withheld: bool  # under any of its URLs
    opt_outs: list[str]  # of all its pages
    changed_at: float  # since when one of its pages has had it
    near_copy_of: str | None


class Texts:
    """The pages of one dataset, from their listing to their output."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._db.executescript(_TABLES)

    def add_unread(self, pages: Iterable[tuple[str, int, bytes]]) -> int:
        """Add pages, each as its file, offset and details. Returns their number."""
        return max(0, self._db.executemany("INSERT INTO unread VALUES (?, ?, ?)", pages).rowcount)

    def unread_in_file_order(self) -> Iterator[bytes]:
        """Give the details of the listed pages, in the order in which the archive is cheapest to read."""
        return (details for (details,) in self._db.execute("SELECT details FROM unread ORDER BY file, start"))

    def add(self, page: PageWithText) -> None:
        """Add a page with its text."""
        details = self._db.execute("INSERT INTO details VALUES (?, ?)", page[-2:]).lastrowid
        self._db.execute("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", [*page[:-2], details])

    def add_opt_outs(self, refusals: Callable[[list[str], str, float], Iterable[str]]) -> None:
        """Give each page that names licences the opt-outs that follow from them, its URL and its time."""
        found = self._db.execute(
            "SELECT rowid, licences, url, fetched_at FROM pages WHERE licences <> '' ORDER BY 2, 1"
        )
        for page, licences, url, fetched_at in found:
            more = " ".join(refusals(licences.split(), url, fetched_at))
            self._db.execute("UPDATE pages SET opt_outs = opt_outs || ' ' || ? WHERE rowid = ?", [more, page])

    def group(self) -> int:
        """Once all pages are added, choose the best for each text. Returns the number of texts."""
        self._db.executescript(_INDEXES)
        for _ in range(_LONGEST_CHAIN):
            if not self._db.execute(_FOLD).rowcount:
                break
        return max(
            0, self._db.executemany("INSERT INTO texts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", self._groups()).rowcount
        )

    def _groups(self) -> Iterator[tuple[object, ...]]:
        for text_id, pages in groupby(map(_Ranked._make, self._db.execute(_BEST_FIRST)), attrgetter("text_id")):
            best = next(pages)
            count, withheld, changed_at = 1, best.withheld, best.changed_at
            opt_outs = set(best.opt_outs.split())
            for page in pages:  # noqa: B031 (the first was taken above)
                count += 1
                withheld = withheld or page.withheld
                opt_outs.update(page.opt_outs.split())
                if not page.folded:
                    changed_at = min(changed_at, page.changed_at)
            yield best.url, text_id, best.details, best.rank, count, withheld, " ".join(sorted(opt_outs)), changed_at

    def find_near_copies(
        self, with_opted_out: bool, bands_of: Callable[[bytes], list[int]], are_near: Callable[[bytes, bytes], bool]
    ) -> None:
        """Compare each text that is given out with those that have a better URL and share a band with it."""
        run = self._db.execute
        for turn, (text_id, place) in enumerate(run(_TO_COMPARE, [with_opted_out])):
            (signature,) = run("SELECT signature FROM details WHERE rowid = ?", [place]).fetchone()
            bands = set(bands_of(signature))
            for earlier in sorted({each for band in bands for (each,) in run(_IN_BAND, [band, _MOST_IN_BAND])}):
                original, theirs = run("SELECT text_id, signature FROM compared WHERE turn = ?", [earlier]).fetchone()
                if are_near(signature, theirs):
                    run("INSERT INTO near_copies VALUES (?, ?)", [text_id, original])
                    break
            run("INSERT INTO compared VALUES (?, ?, ?)", [turn, text_id, signature])
            self._db.executemany("INSERT INTO bands VALUES (?, ?)", [(band, turn) for band in bands])

    def in_url_order(self) -> Iterator[Text]:
        """Give the texts, sorted by their best URL."""
        found = self._db.execute(
            "SELECT text_id, details, pages, withheld, opt_outs, changed_at, original"
            " FROM texts LEFT JOIN near_copies USING (text_id) ORDER BY url, text_id"
        )
        for text_id, place, pages, withheld, opt_outs, changed_at, original in found:
            (details,) = self._db.execute("SELECT details FROM details WHERE rowid = ?", [place]).fetchone()
            yield Text(text_id, details, pages, bool(withheld), opt_outs.split(), changed_at, original)


@contextmanager
def scratch() -> Iterator[Texts]:
    """Open an empty scratch database."""
    try:
        with closing(sqlite3.connect("")) as connection:
            yield Texts(connection)
    except sqlite3.Error as error:
        raise CrawlError(
            f"cannot keep the texts in a temporary file ({error}): set TMPDIR to a disk with room"
        ) from None
