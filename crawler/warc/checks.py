"""Holding each record to its own digests."""

from collections.abc import Iterator
from hashlib import sha1
from itertools import chain
from typing import NamedTuple

from crawler.parse.http.head import Head
from crawler.warc.index import Indexer
from crawler.warc.reader import Record
from crawler.warc.records import digest_of, label

_START = 2**20


class Checked(NamedTuple):
    """What checking a record found."""

    fault: str | None
    head: Head | None  # of a response or revisit
    start: list[bytes]  # of its payload, about a mebibyte at most


def check_record(record: Record, indexer: Indexer) -> Checked:
    """Read a record to its end and check its digests. A request is shown to `indexer`. Raises BrokenRecord."""
    hasher, block = sha1(usedforsecurity=False), record.block

    def hashed() -> Iterator[bytes]:
        for piece in block:
            hasher.update(piece)
            yield piece

    record.block = hashed()
    if record.type == "request":
        indexer.note_request(record)
    head, payload = record.http() if record.is_capture else (None, iter(()))
    start, size = [], 0
    for piece in payload:
        start.append(piece)
        if (size := size + len(piece)) >= _START:
            break
    payload_digest = label(digest_of(chain(start, payload)))
    record.finish()
    fault = None
    if record.fields.get("warc-block-digest") != label(hasher.digest()):
        fault = "the block does not match its digest"
    elif record.type == "response" and record.payload_digest != payload_digest:
        fault = "the payload does not match its digest"
    return Checked(fault, head, start)
