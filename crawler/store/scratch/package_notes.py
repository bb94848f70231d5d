"""What `wacz` remembers while it fills a package. IDs and dates are in their WARC form."""

from collections.abc import Iterator

from crawler.store.scratch.scratch import Scratch
from crawler.warc.package import PageEntry
from crawler.warc.reader import Record


class PackageNotes(Scratch):
    tables = """
    CREATE TABLE captures (id PRIMARY KEY, url, date, get, chosen, title, original) WITHOUT ROWID;
    CREATE INDEX captures_url ON captures (url);
    CREATE TABLE originals (id PRIMARY KEY, url, date, digest) WITHOUT ROWID;
    CREATE INDEX originals_digest ON originals (digest);
    CREATE TABLE requisites (url UNIQUE);
    CREATE TABLE places (file, start, length, PRIMARY KEY (file, start)) WITHOUT ROWID;
    CREATE TABLE lines (line);
    CREATE TABLE pages (main, id, url, ts, title);
    """

    def add_capture(self, record: Record, line: str, chosen: bool, title: str | None) -> None:
        """`chosen` is False for one that is there for another's sake. `title` is None for all but HTML pages."""
        original, get = record.fields.get("warc-refers-to"), "warc-concurrent-to" not in record.fields
        facts = (record.id, record.url, record.date, get, chosen, title, original)
        self._sql("INSERT OR IGNORE INTO captures VALUES (?, ?, ?, ?, ?, ?, ?)", facts)
        self._sql("INSERT INTO lines VALUES (?)", [line])
        if original:
            url, date = record.fields["warc-refers-to-target-uri"], record.fields["warc-refers-to-date"]
            self._sql(
                "INSERT OR IGNORE INTO originals VALUES (?, ?, ?, ?)", [original, url, date, record.payload_digest]
            )

    def count_captures(self, chosen: bool) -> int:
        return int(self._sql("SELECT COUNT(*) FROM captures WHERE chosen = ?", [chosen]).fetchone()[0])

    def sorted_lines(self) -> Iterator[str]:
        return (line for (line,) in self._sql("SELECT line FROM lines ORDER BY line"))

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
