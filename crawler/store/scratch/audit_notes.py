"""What `verify` remembers of the store's pointers and of the records that it has read. IDs are in their WARC form."""

from collections.abc import Iterable, Iterator

from crawler.store.scratch.scratch import Scratch
from crawler.warc.reader import Record

_UNMATCHED = """FROM pointers AS p WHERE file = ? AND NOT EXISTS (SELECT 1 FROM sound AS s
    WHERE (s.file, s.start, s.length, s.id, s.url) = (p.file, p.start, p.length, p.id, p.url))"""


class AuditNotes(Scratch):
    tables = """
    CREATE TABLE pointers (file, start, length, id, url, PRIMARY KEY (file, start, id)) WITHOUT ROWID;
    CREATE INDEX pointers_id ON pointers (id);
    CREATE TABLE sound (file, start, length, id, type, url, date, digest, PRIMARY KEY (file, start)) WITHOUT ROWID;
    CREATE INDEX sound_id ON sound (id);
    CREATE TABLE revisits (file, start, id, url, original, original_url, original_date, digest);
    CREATE TABLE faulty (id PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE relied_on (record PRIMARY KEY) WITHOUT ROWID;
    -- These three are about the file that is being read.
    CREATE TABLE lines (line PRIMARY KEY, start) WITHOUT ROWID;
    CREATE TABLE reported (start PRIMARY KEY);
    CREATE TABLE starts (start PRIMARY KEY, url);
    """

    def add_pointer(self, file: int, start: int, length: int, record: str, url: str) -> None:
        self._sql("INSERT INTO pointers VALUES (?, ?, ?, ?, ?)", [file, start, length, record, url])

    def begin_file(self) -> None:
        for table in ("lines", "reported", "starts"):
            self._sql(f"DELETE FROM {table}")

    def add_sound(self, file: int, record: Record) -> None:
        place, digest = (file, record.offset), record.payload_digest
        facts = (*place, record.length, record.id, record.type, record.url, record.date, digest)
        self._sql("INSERT INTO sound VALUES (?, ?, ?, ?, ?, ?, ?, ?)", facts)
        if record.type == "revisit":
            original = (record.fields.get(f"warc-refers-to{part}") for part in ("", "-target-uri", "-date"))
            revisit = (*place, record.id, record.url, *original, digest)
            self._sql("INSERT INTO revisits VALUES (?, ?, ?, ?, ?, ?, ?, ?)", revisit)

    def expect_line(self, line: bytes, start: int) -> None:
        self._sql("INSERT INTO lines VALUES (?, ?)", [line, start])

    def tick_line(self, line: bytes) -> bool:
        """Whether it was expected."""
        return bool(self._sql("DELETE FROM lines WHERE line = ?", [line]).rowcount)

    def unindexed_starts(self) -> Iterator[int]:
        return (start for (start,) in self._sql("SELECT start FROM lines ORDER BY start"))

    def add_starts(self, file: int, indexed: Iterable[tuple[int, str]]) -> None:
        """Note where the file's records start, and their URLs, by the store and by the file's index."""
        self._sql("INSERT OR IGNORE INTO starts SELECT start, url FROM pointers WHERE file = ?", [file])
        for each in indexed:
            self._sql("INSERT OR IGNORE INTO starts VALUES (?, ?)", each)

    def next_start(self, after: int) -> int | None:
        start: int | None = self._sql("SELECT MIN(start) FROM starts WHERE start > ?", [after]).fetchone()[0]
        return start

    def report(self, start: int) -> str | None:
        """Note a fault at this offset. Returns the URL of the record there, if that is known."""
        self._sql("INSERT OR IGNORE INTO reported VALUES (?)", [start])
        return next((url for (url,) in self._sql("SELECT url FROM starts WHERE start = ?", [start])), None)

    def unreported_pointers(self, file: int) -> Iterator[tuple[int, str]]:
        """The start and URL of each that leads to no sound record, where no fault has been reported."""
        return self._sql(f"SELECT start, url {_UNMATCHED} AND start NOT IN reported", [file])

    def fail_unmatched_pointers(self, file: int) -> None:
        self._sql(f"INSERT OR IGNORE INTO faulty SELECT id {_UNMATCHED}", [file])

    def orphans(self) -> Iterator[tuple[int, int, str, str, str, int | None]]:
        """Each revisit with no sound original: file, start, ID, URL, the original's ID, and its file if it is known."""
        return self._sql(
            """SELECT file, start, id, url, original, COALESCE(
                (SELECT file FROM pointers WHERE id = original), (SELECT file FROM sound WHERE id = original))
            FROM revisits AS r WHERE NOT EXISTS (SELECT 1 FROM sound AS s WHERE s.id = original
            AND (s.type, s.url, s.date, s.digest) = ('response', original_url, original_date, r.digest))"""
        )

    def fail(self, record: str) -> None:
        self._sql("INSERT OR IGNORE INTO faulty VALUES (?)", [record])

    def is_faulty(self, record: str) -> bool:
        return self._has("faulty WHERE id = ?", record)

    def with_other_digest(self, record: str, digest: str) -> tuple[int, int] | None:
        """The file and start of the record, if it is sound and its payload digest is not this one."""
        return next(self._sql("SELECT file, start FROM sound WHERE id = ? AND digest <> ?", [record, digest]), None)

    def add_relied_on(self, record: bytes) -> None:
        self._sql("INSERT OR IGNORE INTO relied_on VALUES (?)", [record])

    def relied_on(self) -> Iterator[bytes]:
        return (record for (record,) in self._sql("SELECT record FROM relied_on"))
