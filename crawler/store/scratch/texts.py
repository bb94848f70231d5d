"""The scratch database of `text`, which sorts pages and finds their copies on disk and not in memory.

SQLite unlinks its file at once, so nothing is left however the process ends. A page's details are opaque here.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from crawler.errors import CrawlError

_TABLES = """
PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE;
CREATE TABLE unread (file TEXT, start INTEGER, details BLOB);
CREATE TABLE details (details BLOB);
CREATE TABLE pages (
    key BLOB, url TEXT, text_id TEXT, duplicate_of BLOB, canonical TEXT, claimed INTEGER, live INTEGER,
    withheld INTEGER, opt_outs TEXT, details INTEGER, folded INTEGER DEFAULT 0
);
"""
_INDEXES = """
CREATE INDEX pages_key ON pages (key);
CREATE INDEX pages_canonical ON pages (canonical, url) WHERE canonical IS NOT NULL;
CREATE TABLE texts (url TEXT, text_id TEXT, details INTEGER, pages INTEGER, withheld INTEGER, opt_outs TEXT);
"""
# A duplicate may add a line to its target's text, or be an older capture of it. It counts as that text.
_OF_TARGET = "(SELECT text_id FROM pages target WHERE target.key = pages.duplicate_of)"
_FOLD = f"UPDATE pages SET folded = 1, text_id = {_OF_TARGET} WHERE text_id <> {_OF_TARGET}"
_LONGEST_CHAIN = 5  # of duplicates whose targets are duplicates
_BEST_FIRST = """SELECT text_id, url, details, withheld, opt_outs FROM pages ORDER BY text_id, folded, live DESC,
    claimed OR EXISTS (SELECT 1 FROM pages other WHERE other.canonical = pages.url AND other.url <> pages.url) DESC,
    canonical IS url DESC, length(url), url, key"""


class PageWithText(NamedTuple):
    key: bytes
    url: str
    text_id: str
    duplicate_of: bytes | None  # the key of the page that the crawl has shown it to be a duplicate of
    canonical: str | None
    claimed: bool  # the crawl knows it as another page's canonical, which holds even if that page is not read
    live: bool  # its latest answer was the page
    withheld: bool
    opt_outs: str  # with spaces between them
    details: bytes


class Text(NamedTuple):
    id: str
    details: bytes  # of the best of its pages
    pages: int
    withheld: bool  # under any of its URLs
    opt_outs: list[str]  # of all its pages


class Texts:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._db.executescript(_TABLES)

    def add_unread(self, pages: Iterable[tuple[str, int, bytes]]) -> int:
        """Each page as its file, offset and details. Returns their number."""
        return max(0, self._db.executemany("INSERT INTO unread VALUES (?, ?, ?)", pages).rowcount)

    def unread_in_file_order(self) -> Iterator[bytes]:
        return (details for (details,) in self._db.execute("SELECT details FROM unread ORDER BY file, start"))

    def add(self, page: PageWithText) -> None:
        details = self._db.execute("INSERT INTO details VALUES (?)", [page.details]).lastrowid
        self._db.execute("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", [*page[:-1], details])

    def group(self) -> int:
        """Once all pages are added, choose the best for each text. Returns the number of texts."""
        self._db.executescript(_INDEXES)
        for _ in range(_LONGEST_CHAIN):
            if not self._db.execute(_FOLD).rowcount:
                break
        return max(0, self._db.executemany("INSERT INTO texts VALUES (?, ?, ?, ?, ?, ?)", self._groups()).rowcount)

    def _groups(self) -> Iterator[tuple[object, ...]]:
        for text_id, pages in groupby(self._db.execute(_BEST_FIRST), itemgetter(0)):
            _, url, details, withheld, first = next(pages)
            count, opt_outs = 1, set(first.split())
            for *_, also_withheld, more in pages:  # noqa: B031 (the first was taken above)
                count, withheld = count + 1, withheld or also_withheld
                opt_outs.update(more.split())
            yield url, text_id, details, count, withheld, " ".join(sorted(opt_outs))

    def in_url_order(self) -> Iterator[Text]:
        found = self._db.execute("SELECT text_id, details, pages, withheld, opt_outs FROM texts ORDER BY url, text_id")
        for text_id, place, pages, withheld, opt_outs in found:
            (details,) = self._db.execute("SELECT details FROM details WHERE rowid = ?", [place]).fetchone()
            yield Text(text_id, details, pages, bool(withheld), opt_outs.split())


@contextmanager
def scratch() -> Iterator[Texts]:
    try:
        with closing(sqlite3.connect("")) as connection:
            yield Texts(connection)
    except sqlite3.Error as error:
        raise CrawlError(
            f"cannot keep the texts in a temporary file ({error}): set TMPDIR to a disk with room"
        ) from None
