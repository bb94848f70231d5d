"""Opening a crawl's files wherever they are: finished, still being written, or uploaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from crawler.config import Config
from crawler.errors import BadInput, CrawlError, Withheld
from crawler.parse import urls
from crawler.store.rows import File, Pointer, Rendering
from crawler.store.store import Store
from crawler.warc.files import open_path
from crawler.warc.reader import BrokenRecord, Record, read_records
from crawler.warc.records import id_of

if TYPE_CHECKING:
    from crawler.archive.storage.bucket import Bucket


class Storage:
    """Opens a crawl's files and records, on the disk or in a bucket."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._buckets: dict[str, Bucket] = {}

    def bucket(self, url: str) -> "Bucket":
        """Give the client of a bucket, which is made once. Raises BadInput without the `s3` extra."""
        if url not in self._buckets:
            try:
                from crawler.archive.storage.bucket import Bucket
            except ImportError:
                raise BadInput("WARC_STORE needs botocore: install warc-crawler with its `s3` extra") from None
            self._buckets[url] = Bucket(url, self._config)
        return self._buckets[url]

    def open(self, file: File, name: str | None = None, offset: int = 0, length: int | None = None) -> IO[bytes]:
        """Open the WARC file, or with `name` its index, at `offset`. Raises FileNotFoundError."""
        name = name or file.name
        # In the order in which a running crawl moves it.
        for path in (open_path(self._config.warc_dir, name), self._config.warc_dir / name):
            try:
                local = path.open("rb")
            except FileNotFoundError:
                continue
            local.seek(offset)
            return local
        if url := file.store or self._config.warc_store:
            return self.bucket(url).open(name, offset, length)
        raise FileNotFoundError(f"{name} is not in {self._config.warc_dir}")

    @contextmanager
    def record(self, file: File, pointer: Pointer | Rendering) -> Iterator[Record]:
        """Open the record that a pointer names. Raises CrawlError.

        All that quotes or replays a page reads it here, so this is where WITHHOLD keeps its content back.
        """
        with self._any_record(file, pointer) as record:
            if self._config.withholds(record.url):
                raise Withheld(f"the content of {record.url} is withheld (WITHHOLD)")
            yield record

    @contextmanager
    def _any_record(self, file: File, pointer: Pointer | Rendering) -> Iterator[Record]:
        try:
            source = self.open(file, offset=pointer.start, length=pointer.length)
        except OSError as error:
            raise CrawlError(f"cannot read {file.name}: {error}") from None
        with source:
            try:
                record = next(read_records(source, pointer.start), None)
                if record is None:
                    raise BrokenRecord(pointer.start, "the file ends before the record")
                yield record
            except BrokenRecord as error:
                raise CrawlError(f"{file.name} is damaged at {error}") from None

    @contextmanager
    def response(self, store: Store, key: bytes, record_id: bytes) -> Iterator[Record]:
        """Open the record with a capture's payload: its own, or the one that it revisits. Raises CrawlError."""
        with self.record(*_located(store, key, record_id)) as record:
            if record.type != "revisit":
                yield record
                return
        with self._any_record(*_located(store, *original_of(key, record))) as original:
            yield original


def original_of(key: bytes, revisit: Record) -> tuple[bytes, bytes]:
    """Give the key and ID under which the store lists the original of a revisit that is listed under `key`."""
    url = revisit.fields["warc-refers-to-target-uri"]
    return key if url == revisit.url else urls.key_of(url), id_of(revisit.fields["warc-refers-to"])


def _located(store: Store, key: bytes, record: bytes) -> tuple[File, Pointer]:
    if (found := store.locate(key, record)) is None:
        raise CrawlError("the state store does not say where a record is: run `verify`")
    return found
