"""What `wacz` remembers while it fills a package. IDs and dates are in their WARC form."""

import json
from collections.abc import Iterator

from crawler.parse.http.head import Head
from crawler.store.scratch.scratch import Scratch
from crawler.warc.browser_index import SHORT_STRETCH, BrowserLine, Stretch
from crawler.warc.package import PageEntry
from crawler.warc.reader import Record


class PackageNotes(Scratch):
    """Keeps the captures, index lines and pages of a package on disk until they are written."""

    tables = """
    CREATE TABLE captures (id PRIMARY KEY, url, date, get, chosen, title, original, chunked) WITHOUT ROWID;
    CREATE INDEX captures_url ON captures (url);
    CREATE TABLE originals (id PRIMARY KEY, url, date, digest) WITHOUT ROWID;
    CREATE INDEX originals_digest ON originals (digest);
    CREATE TABLE requisites (url UNIQUE);
    CREATE TABLE places (file, start, length, PRIMARY KEY (file, start)) WITHOUT ROWID;
    CREATE TABLE revisits_with_head (id, run, fields);
    CREATE TABLE lines (id PRIMARY KEY, line);
    CREATE TABLE browser_lines (id PRIMARY KEY, key, stamp, fields, url, run, status);
    CREATE INDEX browser_lines_key ON browser_lines (key, stamp);
    CREATE TABLE pages (main, id, url, ts, title);
    """

    def add_capture(self, record: Record, head: Head | None, run: int, chosen: bool, title: str | None) -> None:
        """Note a response or revisit that was copied.

        `chosen` is False for one that is there for another's sake. `title` is None for all but HTML pages.
        """
        original = record.fields.get("warc-refers-to")
        get = "warc-concurrent-to" not in record.fields
        chunked = head and b"chunked" in head.tokens(b"transfer-encoding")
        facts = (record.id, record.url, record.date, get, chosen, title, original, chunked)
        self._sql("INSERT OR IGNORE INTO captures VALUES (?, ?, ?, ?, ?, ?, ?, ?)", facts)
        if original and head:
            self._sql("INSERT INTO revisits_with_head VALUES (?, ?, ?)", [record.id, run, json.dumps(record.fields)])
        if original:
            url, date = record.fields["warc-refers-to-target-uri"], record.fields["warc-refers-to-date"]
            self._sql(
                "INSERT OR IGNORE INTO originals VALUES (?, ?, ?, ?)", [original, url, date, record.payload_digest]
            )

    def count_captures(self, chosen: bool) -> int:
        return int(self._sql("SELECT COUNT(*) FROM captures WHERE chosen = ?", [chosen]).fetchone()[0])

    def misframed_revisits(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Give the run and fields of each revisit whose head is wrong about its original's chunk framing."""
        rows = self._sql(
            """SELECT r.run, r.fields FROM revisits_with_head AS r JOIN captures AS c ON c.id = r.id
            JOIN captures AS o ON o.id = c.original WHERE o.chunked != c.chunked"""
        )
        return ((run, json.loads(fields)) for run, fields in rows)

    def set_lines(
        self, capture: str, line: str, for_browser: BrowserLine | None, url: str, run: int, status: int
    ) -> None:
        """Note a capture's lines in the two indexes, in place of any that it had."""
        self._sql("REPLACE INTO lines VALUES (?, ?)", [capture, line])
        if for_browser:
            facts = [capture, *for_browser, url, run, status]
            self._sql("REPLACE INTO browser_lines VALUES (?, ?, ?, ?, ?, ?, ?)", facts)

    def sorted_lines(self) -> Iterator[str]:
        """Give the standard index."""
        return (line for (line,) in self._sql("SELECT line FROM lines ORDER BY line"))

    def sorted_browser_lines(self) -> Iterator[BrowserLine]:
        """Give ReplayWeb.page's index, without what would hide a page that came after it.

        That tool asks by the second, so it would stop at an error of the same second. And it keeps its time through
        redirects, so it would go round for ever at one that led back to the page in the same run.
        """
        rows = self._sql(
            """SELECT key, stamp, fields FROM browser_lines AS l WHERE status < 300 OR NOT EXISTS (
                SELECT 1 FROM browser_lines AS page WHERE page.key = l.key AND page.stamp >= l.stamp
                AND page.url = l.url AND page.status < 300
                AND (substr(page.stamp, 1, 14) = substr(l.stamp, 1, 14) OR (l.status < 400 AND page.run = l.run))
            ) ORDER BY key, stamp"""
        )
        return map(BrowserLine._make, rows)

    def long_stretches(self) -> list[Stretch]:
        """Find the stretches of ReplayWeb.page's index that need larger blocks than usual."""
        rows = self._sql(
            """SELECT path, last, (SELECT COUNT(*) FROM browser_lines WHERE key BETWEEN path AND last) AS count FROM (
                SELECT substr(key, 1, instr(key, '?') - 1) AS path, MAX(key) AS last FROM browser_lines
                WHERE instr(key, '?') GROUP BY path
            ) WHERE count > ?""",
            [SHORT_STRETCH],
        )
        return list(map(Stretch._make, rows))

    def captured_urls(self) -> Iterator[str]:
        return (url for (url,) in self._sql("SELECT DISTINCT url FROM captures"))

    def forget_requisites(self) -> None:
        self._sql("DELETE FROM requisites")

    def add_requisite(self, url: str) -> bool:
        """Whether it is new."""
        return bool(self._sql("INSERT OR IGNORE INTO requisites VALUES (?)", [url]).rowcount)

    def is_requisite(self, url: str) -> bool:
        return self._has("requisites WHERE url = ?", url)

    def absent_requisites(self) -> Iterator[str]:
        return (url for (url,) in self._sql("SELECT url FROM requisites WHERE url NOT IN (SELECT url FROM captures)"))

    def absent_originals(self) -> Iterator[tuple[str, str]]:
        """The ID and URL of each."""
        return self._sql("SELECT id, url FROM originals WHERE id NOT IN (SELECT id FROM captures)")

    def lacks_original(self, url: str, second: str, digest: str) -> bool:
        """By what an index says of a response. `second` is its date, without the fraction and the zone."""
        rows = "originals WHERE (digest, url, substr(date, 1, 19)) = (?, ?, ?) AND id NOT IN (SELECT id FROM captures)"
        return self._has(rows, digest, url, second)

    def count_orphans(self) -> int:
        sql = "SELECT COUNT(*) FROM captures WHERE original NOT IN (SELECT id FROM captures)"
        return int(self._sql(sql).fetchone()[0])

    def add_place(self, file: int, start: int, length: int) -> None:
        self._sql("INSERT OR IGNORE INTO places VALUES (?, ?, ?)", [file, start, length])

    def take_places(self) -> Iterator[tuple[int, int, int]]:
        """The records that are still to be copied, in the order in which they lie."""
        yield from self._sql("SELECT file, start, length FROM places ORDER BY file, start")
        self._sql("DELETE FROM places")

    def chosen_gets(self) -> Iterator[tuple[str, str, str, str | None]]:
        """The ID, URL, date and title of each. A revisit has its original's title."""
        return self._sql(
            """SELECT c.id, c.url, c.date, COALESCE(c.title, o.title) FROM captures AS c
            LEFT JOIN captures AS o ON o.id = c.original WHERE c.chosen AND c.get"""
        )

    def add_page(self, page: PageEntry, main: bool) -> None:
        self._sql("INSERT INTO pages VALUES (?, ?, ?, ?, ?)", [main, *page])

    def has_main_pages(self) -> bool:
        return self._has("pages WHERE main")

    def pages(self, main: bool) -> Iterator[PageEntry]:
        return map(
            PageEntry._make, self._sql("SELECT id, url, ts, title FROM pages WHERE main = ? ORDER BY url, ts", [main])
        )
