"""Filling a WACZ file. Every record is checked on its way in, and the index is made from what was read."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import IO, NamedTuple

from crawler import SOFTWARE
from crawler.archive.gauge import Track, gauge
from crawler.archive.storage.storage import Storage
from crawler.archive.wacz.page_lists import add_pages, title_in
from crawler.archive.wacz.selection import Selection, earlier_requisites, note_requisites_of_host
from crawler.errors import BadInput, CrawlError
from crawler.parse import urls
from crawler.parse.http.head import Head
from crawler.store.crawling.files import all_files
from crawler.store.database import Database
from crawler.store.reporting import archive_contents
from crawler.store.rows import File, Pointer
from crawler.store.scratch.package_notes import PackageNotes
from crawler.store.store import Store
from crawler.text import iso, parse_iso
from crawler.warc.browser_index import MAX_STRETCH, blocks_of, browser_line
from crawler.warc.checks import Checked, check_record
from crawler.warc.index import Indexer, Listed, index_lines, index_name, parse_line
from crawler.warc.package import Package
from crawler.warc.reader import BrokenRecord, Limited, Record, read_records
from crawler.warc.records import id_of, new_id
from crawler.warc.writer import RecordWriter

_ORIGINALS = "originals.warc.gz"


class Contents(NamedTuple):
    """What went into a package, and what did not."""

    captures: int
    others: int  # originals and requisites, which are there for the captures' sake
    orphans: int  # revisits whose original is lost
    withheld: int  # captures of withheld URLs that were left out
    copies: int  # revisits under other URLs that were left out, since their originals are withheld
    crowded: list[str]  # the keys of paths under which ReplayWeb.page cannot search all the queries


class _Warc:
    """A WARC file in the package, while it is written."""

    def __init__(self, name: str, write: Callable[[bytes], None]) -> None:
        self.name = name
        self.length = 0
        self.indexer = Indexer()
        self._write = write

    def write(self, data: bytes) -> None:
        try:
            self._write(data)
        except OSError as error:  # it must not pass for a fault of the file that is being read
            raise CrawlError(f"cannot write the package: {error.strerror or error}") from None
        self.length += len(data)


class Packaging:
    """Copies the selected records into a package, with all that they need in order to replay."""

    def __init__(self, db: Database, notes: PackageNotes, storage: Storage, selection: Selection) -> None:
        self._db = db
        self._notes = notes
        self._storage = storage
        self._selection = selection
        self._files = {file.id: file for file in all_files(db) if file.length and file.state != "lost"}
        self._withheld = self._copies = 0

    def write(self, out: IO[bytes], title: str, description: str | None, track: Track) -> Contents:
        """Write the package to `out`. Raises CrawlError."""
        notes, files = self._notes, self._choose_files()
        with zipfile.ZipFile(out, "w") as archive:
            package = Package(archive)
            with gauge(track, sum(file.length for file in files)) as advance:
                for file in files:
                    self._add_file(package, file, advance)
            if not (captures := notes.count_captures(chosen=True)):
                raise BadInput(self._why_empty())
            self._add_others(package)
            package.add_index(notes.sorted_lines())
            stretches = notes.long_stretches()
            package.add_browser_index(blocks_of(notes.sorted_browser_lines(), stretches))
            add_pages(package, self._db, notes)
            package.finish(title, description)
        others = notes.count_captures(chosen=False)
        crowded = [stretch.path for stretch in stretches if stretch.lines > MAX_STRETCH]
        return Contents(captures, others, notes.count_orphans(), self._withheld, self._copies, crowded)

    def _choose_files(self) -> list[File]:
        files, selection = list(self._files.values()), self._selection
        if (run := selection.run) is not None:
            if not 0 < run <= (last := archive_contents.latest_run(self._db)):
                raise BadInput(f"there is no run {run}: the latest is {last}")
            of_run = archive_contents.files_of_run(self._db, run)
            files = [file for file in files if file.id in of_run]
        if selection.host:
            note_requisites_of_host(Store(self._db), selection.host, self._notes)
        if selection.narrows_files:
            files = [file for file in files if any(map(self._may_take, self._listing(file)))]
        return files

    def _may_take(self, listed: Listed) -> bool:
        """An index has only the second of a capture, so this tries the moment within it that is likeliest to count."""
        at = min(max(listed.second, self._selection.since), listed.second + 0.9999)
        return self._selection.covers(listed.url, at, self._notes)

    def _why_empty(self) -> str:
        selection = self._selection
        whose = "the crawl" if selection.run is None else f"run {selection.run}"
        host = f" of {selection.host}" if selection.host else ""
        time = " in that time" if selection.has_window else ""
        return f"{whose} has archived nothing{host}{time}{' that is not withheld' if selection.withholds else ''}"

    def _listing(self, file: File) -> Iterator[Listed]:
        """A file's captures, by its index. One that is being written has none yet, and is read."""
        name = index_name(file.name)
        if file.state != "open":
            with _reading(name), suppress(FileNotFoundError), self._storage.open(file, name) as index:
                try:
                    yield from map(parse_line, index)
                except ValueError:
                    raise CrawlError(f"{name} is damaged: run `verify`") from None
                return
        with _reading(file.name), self._storage.open(file, length=file.length) as source:
            yield from map(parse_line, index_lines(Limited(source, file.length), file.name))

    def _records(self, file: File, start: int, length: int) -> Iterator[Record]:
        with self._storage.open(file, offset=start, length=length) as source:
            end = start
            for record in read_records(Limited(source, length), start):
                yield record
                record.finish()
                end += record.length
        if end != start + length:
            raise BrokenRecord(end, "the file ends too early")

    def _add_file(self, package: Package, file: File, advance: Callable[[int], None]) -> None:
        # A file that may lack records must not be taken for the crawl's file of that name.
        whole = not (self._selection.narrows_files or self._selection.withholds)
        name = file.name if whole else file.name.removesuffix(".warc.gz") + "-part.warc.gz"
        with package.member(f"archive/{name}") as write, _reading(file.name):
            warc, request, taken = _Warc(name, write), bytearray(), True
            for record in self._records(file, 0, file.length):
                if record.type == "request":  # it waits, since it goes or stays with the response that follows it
                    record.copy_to(request.extend)
                    _checked(record, warc.indexer)
                else:
                    if record.type != "metadata":  # that shares the fate of the response before it
                        taken = record.type == "warcinfo" or self._takes(record)
                    if taken:
                        warc.write(bytes(request))
                        self._copy(record, warc, file.run, chosen=True)
                    request.clear()
                record.finish()
                advance(record.length)

    def _takes(self, record: Record) -> bool:
        try:
            at = parse_iso(record.date)
        except ValueError:  # gzip tells of damage only at a record's end
            raise BrokenRecord(record.offset, "the record has no date") from None
        if not self._selection.covers(record.url, at, self._notes):
            return False
        if self._selection.withheld(record.url):
            self._withheld += record.is_capture
            return False
        self._copies += (copy := self._withholds_payload(record))
        return not copy

    def _withholds_payload(self, record: Record) -> bool:
        """A revisit cannot replay without its original, so it is left out with it."""
        return record.type == "revisit" and self._selection.withheld(record.fields.get("warc-refers-to-target-uri", ""))

    def _copy(self, record: Record, warc: _Warc, run: int, chosen: bool) -> None:
        start = warc.length
        record.copy_to(warc.write)
        checked = _checked(record, warc.indexer)
        if record.is_capture:
            self._notes.add_capture(record, checked.head, run, chosen, title_in(record, checked))
            self._index(record.id, record, checked.head, warc, start, run)

    def _index(self, capture: str, record: Record, head: Head | None, warc: _Warc, start: int, run: int) -> None:
        """Have both indexes answer for the capture with this record."""
        line = warc.indexer.line(record, head, warc.name, start)
        for_browser = browser_line(line, record.date, head, warc.indexer.request_of(record))
        self._notes.set_lines(capture, line, for_browser, record.url, run, head.status if head else 200)

    def _add_others(self, package: Package) -> None:
        """Requisites come first, since their captures may be revisits too."""
        info = new_id()
        with ExitStack() as stack:

            @cache
            def warc() -> _Warc:
                """The file is begun when the first record needs it."""
                begun = _Warc(_ORIGINALS, stack.enter_context(package.member(f"archive/{_ORIGINALS}")))
                about = "what the package's revisits need, and earlier captures of its pages' requisites"
                RecordWriter(begun.write, info).warcinfo(_ORIGINALS, [("software", SOFTWARE), ("description", about)])
                return begun

            for file, start, length in self._other_records():
                with _reading(file.name):
                    for record in self._records(file, start, length):
                        if not self._withholds_payload(record):
                            self._copy(record, warc(), file.run, chosen=False)
            for run, fields in self._notes.misframed_revisits():
                self._add_bare_twin(fields, warc(), info, run)

    def _add_bare_twin(self, revisit: dict[str, str], warc: _Warc, info: bytes, run: int) -> None:
        """Replay tools put a revisit's head on its original's block, and would show that block's chunk framing."""
        start = warc.length
        pieces: list[bytes] = []
        RecordWriter(pieces.append, info).bare_revisit(revisit)
        twin = next(read_records(io.BytesIO(b"".join(pieces))))
        twin.copy_to(warc.write)
        twin.finish()
        self._index(revisit["warc-record-id"], twin, None, warc, start, run)

    def _other_records(self) -> Iterator[tuple[File, int, int]]:
        """Each search starts when all that the last one found has been copied."""
        for search in (self._requisites, self._listed_originals, self._unlisted_originals):
            for number, start, length in search():
                if number in self._files:
                    self._notes.add_place(number, start, length)
            for number, start, length in self._notes.take_places():
                yield self._files[number], start, length

    def _requisites(self) -> Iterator[tuple[int, int, int]]:
        if self._selection.skips_earlier_runs:
            yield from map(_place, earlier_requisites(Store(self._db), self._selection, self._notes))

    def _listed_originals(self) -> Iterator[tuple[int, int, int]]:
        """A capture of anything but a plain GET is not listed under its URL's key, and is left to the next search."""
        for record, url in self._notes.absent_originals():
            if pointer := archive_contents.place_of(self._db, urls.key_of(url), id_of(record)):
                yield _place(pointer)

    def _unlisted_originals(self) -> Iterator[tuple[int, int, int]]:
        """The store may have dropped old captures from its list, but the files' indexes have them all."""
        if self._notes.count_orphans():
            for file in self._files.values():
                for each in self._listing(file):
                    if not each.revisit and self._notes.lacks_original(each.url, iso(each.second)[:19], each.digest):
                        yield file.id, each.start, each.length


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenRecord as error:
        raise CrawlError(f"{name} is damaged at offset {error.offset}: run `verify`") from None
    except FileNotFoundError:
        raise CrawlError(f"cannot read {name}: it is missing; run `verify`") from None
    except OSError as error:
        raise CrawlError(f"cannot read {name}: {error.strerror or error}") from None


def _checked(record: Record, indexer: Indexer) -> Checked:
    if (checked := check_record(record, indexer)).fault:
        raise BrokenRecord(record.offset, checked.fault)
    return checked


def _place(pointer: Pointer) -> tuple[int, int, int]:
    return pointer.file, pointer.start, pointer.length
