"""CDXJ indexes, line for line as `cdxj-indexer --post-append` writes them. Where pywb differs, they follow pywb."""

import heapq
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import surt

from crawler.parse.http.head import Head
from crawler.text import iso
from crawler.warc.queries import MAX_REQUEST, Query, is_get, query_of
from crawler.warc.reader import Readable, Record, read_records
from crawler.warc.records import Conversion, Entry, label

_PLAIN_URL = re.compile(r"(https?://[a-z0-9.-]++(?::[0-9]++)?)((?:/[\w~-][\w.~-]*+)*/?)", re.ASCII)
_LINES_IN_MEMORY = 10_000
_MIME_END = re.compile(r"[;\s]")
_NOT_DIGITS = str.maketrans("", "", "-T:")


class Listed(NamedTuple):
    """What a line says of a record."""

    url: str
    second: float
    revisit: bool
    digest: str
    start: int
    length: int


def index_name(warc_name: str) -> str:
    """Give the name of the index beside a WARC file."""
    return warc_name.removesuffix(".warc.gz") + ".cdxj"


def parse_line(line: str | bytes) -> Listed:
    """Read a line of an index. Raises ValueError."""
    _, stamp, rest = (line.decode() if isinstance(line, bytes) else line).split(" ", 2)
    fields, second = json.loads(rest), datetime.fromisoformat(f"{stamp[:8]}T{stamp[8:]}").replace(tzinfo=UTC)
    try:
        revisit, place = fields.get("mime") == "warc/revisit", (int(fields["offset"]), int(fields["length"]))
        return Listed(fields["url"], second.timestamp(), revisit, fields["digest"], *place)
    except (AttributeError, KeyError, TypeError):
        raise ValueError("not a line of an index") from None


def line_of_entry(entry: Entry | Conversion, name: str, offset: int, length: int) -> str:
    """Make the line of a record as it is written. Empty for a conversion, which must not pass for a capture."""
    if isinstance(entry, Conversion):
        return ""
    capture, revisit = entry.capture, entry.revisits is not None
    head = None if revisit and capture.confirms else capture.head
    facts = (capture.url, iso(capture.started_at), head, revisit, label(entry.digest))
    return _line(*facts, query_of(capture.request), name, offset, length)


class Indexer:
    """Makes the lines of a file's records. It must see them in order, since a request can be part of the next line."""

    def __init__(self) -> None:
        self._request_id: str | None = None
        self._request = b""

    def note_request(self, record: Record) -> None:
        """Read a request record, for the line of the response that follows it."""
        block = bytearray()
        while len(block) < MAX_REQUEST and (piece := next(record.block, b"")):
            block += piece
        self._request_id = record.id
        self._request = bytes(block)

    def lacks_request(self, record: Record) -> bool:
        """Tell whether the line of this response depends on a request that was not seen."""
        return record.fields.get("warc-concurrent-to") not in (None, self._request_id)

    def request_of(self, record: Record) -> bytes | None:
        """Give the request that a response names, which it does unless that is a GET."""
        named = record.fields.get("warc-concurrent-to")
        return self._request if named and named == self._request_id and not is_get(self._request) else None

    def line(self, record: Record, head: Head | None, name: str, offset: int) -> str:
        """Make the line of a response or revisit that has been read to its end."""
        request = self.request_of(record)
        facts = (record.url, record.date, head, record.type == "revisit", record.payload_digest)
        return _line(*facts, None if request is None else query_of(request), name, offset, record.length)


def index_lines(source: Readable, name: str) -> Iterator[str]:
    """Read a whole WARC file and give its lines, unsorted. Raises BrokenRecord."""
    indexer = Indexer()
    for record in read_records(source):
        if record.type == "request":
            indexer.note_request(record)
        elif record.is_capture:
            head, _ = record.http()
            record.finish()
            yield indexer.line(record, head, name, record.offset)


def _line(
    url: str,
    date: str,
    head: Head | None,
    revisit: bool,
    digest: str,
    query: Query | None,
    name: str,
    offset: int,
    length: int,
) -> str:
    fields = {"url": url}
    if revisit:
        fields["mime"] = "warc/revisit"
    elif head and (content_type := head.first(b"content-type")) is not None:
        fields["mime"] = _MIME_END.split(_text(content_type), 1)[0]
    if head:
        fields["status"] = f"{head.status:03}"
    fields.update(digest=digest, length=str(length), offset=str(offset), filename=name)
    if query:
        fields.update(requestBody=query.body, method=query.method)
        url = query.appended_to(url)
    return f"{_sort_key(url)} {date[:19].translate(_NOT_DIGITS)} {json.dumps(fields)}\n"


def _text(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")


def _sort_key(url: str) -> str:
    if plain := _PLAIN_URL.fullmatch(url):  # the library takes a fifth of a record's time, and would only do this
        return _origin_key(plain[1]) + (plain[2].lower().removesuffix("/") or "/")
    return _surt(url)


@lru_cache(maxsize=4096)
def _origin_key(origin: str) -> str:
    return _surt(f"{origin}/").removesuffix("/")


def _surt(url: str) -> str:
    try:
        return str(surt.surt(url))
    except Exception:  # its faults on odd URLs are of many types; other indexers fall back alike
        return re.sub(r"\s", lambda blank: quote(blank[0]), url)  # a request's body may have put them there


def sort_lines(lines: Iterable[str], scratch: Path | None = None) -> Iterator[str]:
    """Sort lines in bounded memory: sorted runs go to temporary files, and are merged."""
    with ExitStack() as stack:
        runs: list[Iterable[str]] = []
        pending: list[str] = []
        for line in lines:
            pending.append(line)
            # Runs grow with their number, so that a huge index needs few files.
            if len(pending) >= _LINES_IN_MEMORY * (1 + len(runs) // 16):
                run = stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", dir=scratch))
                run.writelines(sorted(pending))
                run.seek(0)
                runs.append(run)
                pending = []
        yield from heapq.merge(*runs, sorted(pending))
