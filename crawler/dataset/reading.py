"""Reading the records that a dataset is made from, from disk or bucket."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

from crawler.archive.faults import Unreadable
from crawler.archive.storage.storage import Storage, original_of
from crawler.config import Config
from crawler.parse import urls
from crawler.parse.html.page import Document
from crawler.parse.http.codings import Undecodable, decode
from crawler.parse.http.head import BadResponse, Fields, Head, parse_head
from crawler.parse.pdf import is_pdf
from crawler.store.reporting.listing import Location
from crawler.store.rows import File
from crawler.warc.reader import BrokenRecord, Record, read_records

LARGEST_PDF = 128 * 2**20  # A PDF cannot be read from its start alone, so PARSE_MAX_SIZE is no limit for it.
_METADATA_ROOM = 2**21  # bytes after a revisit in which its metadata record ends
_VIEW_PREFIX = "urn:dom:"


class Missing(Exception):
    """A record cannot be read, while others may be."""


class Archive:
    """The WARC files. Each method raises Missing for a fault of one record or file.

    It raises CrawlError if the bucket is out of reach.
    """

    def __init__(self, config: Config, files: dict[str, File]) -> None:
        self._storage = Storage(config)
        self._files = files
        self._limit = config.parse_max_size
        self.uses_bucket = bool(config.warc_store) or any(file.store for file in files.values())

    def document(self, url: str, payload: Location, identical: Location | None = None) -> Document:
        """Read a payload, decoded, under the head of the revisit `identical` or else its own."""
        with self._records(payload) as records:
            head, pieces = _response(record := next(records))
            content, complete = _decoded(pieces, head, self._limit)
            if complete or len(content) < self._limit:
                record.finish()  # the checksum stands at its end
        if identical:
            with self._records(identical) as records:
                head = _response(next(records))[0]
        return Document(url, head, content, complete)

    def fields_of_304(self, revisit: Location) -> Fields:
        """Read a 304's header fields. Its revisit is empty, and the record after it keeps the head."""
        with self._records(revisit, _METADATA_ROOM) as records:
            next(records)
            for line in b"".join(next(records).block).splitlines():
                name, _, value = line.partition(b":")
                if name == b"responseHeadBase64":
                    return parse_head(b64decode(value)).fields
        return {}

    def original_of(self, revisit: Location) -> tuple[bytes, bytes]:
        """Read the key and the record ID of the response that a revisit refers to."""
        with self._records(revisit) as records:
            record = next(records)
            return original_of(urls.key_of(record.url), record)

    def rendering(self, conversion: Location) -> tuple[str, list[tuple[str, str]]]:
        """Read the words that a browser showed, and the URL and markup of each view. Older renderings have no views."""
        with self._records(conversion, 4 * self._limit + _METADATA_ROOM) as records:
            first = next(records)
            words = b"".join(first.block).decode(errors="replace")
            views = takewhile(lambda record: record.fields.get("warc-concurrent-to") == first.id, records)
            return words, [
                (view.url.removeprefix(_VIEW_PREFIX), b"".join(view.block).decode(errors="replace"))
                for view in views
                if view.url.startswith(_VIEW_PREFIX)
            ]

    @contextmanager
    def _records(self, place: Location, beyond: int = 0) -> Iterator[Iterator[Record]]:
        file = self._files[place.file]
        length = max(place.length, min(place.length + beyond, file.length - place.start))
        try:
            with self._storage.open(file, offset=place.start, length=length) as source:
                yield read_records(source, place.start)
        except StopIteration:
            raise Missing(f"{place.file} ends before offset {place.start}") from None
        except (BrokenRecord, BadResponse) as error:
            raise Missing(f"{place.file} is damaged: {error}") from None
        except (OSError, Unreadable) as error:
            raise Missing(str(error)) from None


def _response(record: Record) -> tuple[Head, Iterator[bytes]]:
    head, payload = record.http()
    if head is None:
        raise BrokenRecord(record.offset, "the record holds no response")
    return head, payload


def _decoded(payload: Iterator[bytes], head: Head, limit: int) -> tuple[bytes, bool]:
    """Give up to `limit` bytes, or more of a PDF, and whether that is all."""
    content = bytearray()
    try:
        for piece in decode(payload, head.codings):
            content += piece
            if len(content) > limit and is_pdf(head.media_type, bytes(content[:1024])):
                limit = max(limit, LARGEST_PDF)
            if len(content) > limit:
                return bytes(content[:limit]), False
    except Undecodable:
        return bytes(content), False
    return bytes(content), True
