"""An audit of the whole archive against itself, its indexes and the store. It may run beside a crawl.

The store need not list every capture, since STATE_HISTORY_RUNS drops old ones. It must list those that a row names.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crawler.archive.faults import Unreadable
from crawler.archive.gauge import Track, gauge
from crawler.archive.storage.storage import Storage
from crawler.errors import CrawlError
from crawler.parse import urls
from crawler.store.crawling.files import all_files
from crawler.store.database import Database
from crawler.store.reporting import archive_contents
from crawler.store.rows import File
from crawler.store.scratch.audit_notes import AuditNotes
from crawler.warc.checks import check_record
from crawler.warc.index import Indexer, index_name, parse_line
from crawler.warc.reader import BrokenRecord, Limited, Record, read_records
from crawler.warc.records import label, urn

_MAX_LINE = 2**20


class Fault(NamedTuple):
    """Something that is wrong in a file or in the store, and where."""

    file: str
    offset: int | None
    cause: str
    url: str | None = None

    def __str__(self) -> str:
        place = self.file if self.offset is None else f"{self.file}: offset {self.offset}"
        return f"{place}: {self.cause}" + (f" ({self.url})" if self.url else "")


class Audit:
    """Checks every file, index and pointer of a crawl. Its figures are complete once `faults` is exhausted."""

    def __init__(self, db: Database, notes: AuditNotes, storage: Storage, folder: Path) -> None:
        self.files = self.records = self.bytes = 0
        self.lost = 0  # files that were given up earlier
        self.strays = 0  # files in the folder that the store does not know
        self.affected = 0  # URLs that rest on a faulty record
        self.missing: list[File] = []
        self.unreadable: list[File] = []  # their records are neither sound nor faulty, as far as anyone knows
        self._db = db
        self._notes = notes
        self._storage = storage
        self._folder = folder
        self._by_id: dict[int, File] = {}

    def faults(self, track: Track) -> Generator[Fault, None, None]:
        """Read the whole archive, and give each fault as it is found."""
        self._take_stock()
        with gauge(track, sum(file.length for file in self._by_id.values() if file.state != "lost")) as advance:
            for file in self._by_id.values():
                yield from self._file(file, advance)
        yield from self._revisits()
        yield from self._rows()
        for record in archive_contents.shared_payloads(self._db):
            if self._notes.is_faulty(urn(record)):
                self._notes.add_relied_on(record)

    def unsound_records(self) -> Iterator[bytes]:
        """Give the faulty records on which some URL rests, or on which a new revisit could."""
        return self._notes.relied_on()

    def _take_stock(self) -> None:
        """In this order, so that what a running crawl adds meanwhile is left out whole."""
        here = sorted(self._folder.glob("*.warc.gz"))
        known = all_files(self._db)
        self._by_id = {file.id: file for file in known if file.length}
        for number, start, length, record, url in archive_contents.listed_records(self._db):
            if (file := self._by_id.get(number)) and (file.state != "open" or start < file.length):
                self._notes.add_pointer(number, start, length, urn(record), url)
        names = {file.name for file in known}
        for path in (path for path in here if path.name not in names):
            self.strays += 1
            self._by_id[-self.strays] = File(-self.strays, path.name, 0, 0, 1, "closed", path.stat().st_size, None)

    def _file(self, file: File, advance: Callable[[int], None]) -> Iterator[Fault]:
        self._notes.begin_file()
        try:
            if file.state == "lost":
                self.lost += 1
            else:
                yield from self._read(file, advance)
        except Unreadable as error:
            self.unreadable.append(file)
            yield Fault(file.name, None, str(error))
            return
        except FileNotFoundError:
            self.missing.append(file)
            yield Fault(file.name, None, f"the file is missing from {file.store or self._folder}")
        except OSError as error:
            raise CrawlError(f"cannot read {file.name}: {error.strerror or error}") from None
        self._notes.fail_unmatched_pointers(file.id)

    def _read(self, file: File, advance: Callable[[int], None]) -> Iterator[Fault]:
        intact, end = True, 0
        for end, cause in self._walk(file, advance):
            if cause:
                if intact:
                    self._notes.add_starts(file.id, self._indexed_starts(file))
                intact = False
                yield Fault(file.name, end, cause, self._notes.report(end))
        if end != file.length and intact:
            intact = False
            self._notes.report(end)
            yield Fault(file.name, end, f"the file ends here, but {file.length} bytes were written")
        self.files += 1
        for start, url in self._notes.unreported_pointers(file.id):
            cause = "the record is gone" if start >= end else "the state points here, but that record is not here"
            yield Fault(file.name, start, cause, url)
        if file.state != "open":
            yield from self._index(file, intact)

    def _walk(self, file: File, advance: Callable[[int], None]) -> Iterator[tuple[int, str | None]]:
        """The offset and cause of each fault; and last, with no cause, the offset at which reading ended."""
        offset = 0
        while True:
            try:
                with self._storage.open(file, offset=offset) as source:
                    counting = Limited(source, file.length - offset) if file.state == "open" else source
                    indexer = Indexer()
                    for record in read_records(counting, offset):
                        if cause := self._record(file, record, indexer):
                            indexer = Indexer()  # a damaged request says nothing about the next line
                            yield offset, cause
                        advance(record.length)
                        offset += record.length
            except BrokenRecord as error:
                yield offset, error.cause
                # The store and the index know where later records start, so damage hides nothing behind it.
                if following := self._notes.next_start(offset):
                    offset = following
                    continue
            yield offset, None
            return

    def _indexed_starts(self, file: File) -> Iterator[tuple[int, str]]:
        """As far as the index can be read. Its own faults are found later."""
        with suppress(FileNotFoundError, Unreadable), self._storage.open(file, index_name(file.name)) as source:
            while line := source.readline(_MAX_LINE):
                with suppress(ValueError):
                    if (listed := parse_line(line)).start in range(file.length):
                        yield listed.start, listed.url

    def _record(self, file: File, record: Record, indexer: Indexer) -> str | None:
        fault, head, _ = check_record(record, indexer)
        self.records += 1
        self.bytes += record.length
        if not fault and (record.is_capture or record.type == "conversion"):
            self._notes.add_sound(file.id, record)
            if record.is_capture and not indexer.lacks_request(record):
                self._notes.expect_line(indexer.line(record, head, file.name, record.offset).encode(), record.offset)
        return fault

    def _index(self, file: File, intact: bool) -> Iterator[Fault]:
        """The lines of damaged records are not the index's fault."""
        name, offset, previous = index_name(file.name), 0, b""
        try:
            with self._storage.open(file, name) as source:
                while line := source.readline(_MAX_LINE):
                    if self._notes.tick_line(line):
                        if line < previous:
                            yield Fault(name, offset, "this line is out of order")
                        previous = line
                    elif intact:
                        yield Fault(name, offset, "this line matches no record")
                    offset += len(line)
        except (FileNotFoundError, Unreadable) as error:
            yield Fault(name, None, str(error) if isinstance(error, Unreadable) else "the index is missing")
            return
        for start in self._notes.unindexed_starts():
            yield Fault(file.name, start, f"the record is not in {name}")

    def _revisits(self) -> Iterator[Fault]:
        lost = [file for file in self._by_id.values() if file.state == "lost"]
        for number, start, identity, url, original, home in self._notes.orphans():
            file = self._by_id[number]
            if _may_hold(self.unreadable, home, file):
                continue
            self._notes.fail(identity)
            if not _may_hold(lost, home, file):
                cause = f"the revisit's original {original} is missing, damaged or not as described"
                yield Fault(file.name, start, cause, url)

    def _rows(self) -> Iterator[Fault]:
        for row in archive_contents.reliances(self._db):
            listed = {row.capture: row.capture_listed, row.rendering: row.rendering_listed}
            listed[row.original] = row.original_listed or self._listed_elsewhere(row)
            unsound = []
            for record in filter(None, listed):
                if not listed[record]:
                    unsound.append(record)
                    yield Fault(self._db.name, None, f"the state has no place for record {urn(record)}", row.url)
                elif self._notes.is_faulty(urn(record)):
                    unsound.append(record)
            if (
                row.original
                and row.digest
                and not unsound
                and (place := self._notes.with_other_digest(urn(row.original), label(row.digest)))
            ):
                unsound.append(row.original)
                yield Fault(self._by_id[place[0]].name, place[1], "the state has another digest for it", row.url)
            self.affected += bool(unsound)
            for record in unsound:
                self._notes.add_relied_on(record)

    def _listed_elsewhere(self, row: archive_contents.Reliance) -> bool:
        """An original that is another URL's is listed under that URL."""
        if not row.original or not row.original_url:
            return False
        return archive_contents.place_of(self._db, urls.key_of(row.original_url), row.original) is not None


def _may_hold(files: list[File], home: int | None, revisits: File) -> bool:
    """Whether an original may be in one of the files. If its `home` is not known, it can be in any that is no newer."""
    return any(file.run <= revisits.run if home is None else file.id == home for file in files)
