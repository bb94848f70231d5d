"""What is to be written as WARC records, and the forms of their IDs and digests."""

import os
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha1
from typing import NamedTuple

from crawler.fetch.capture import Capture

_BASE32_PAIRS = [a + b for a in "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567" for b in "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"]


class Original(NamedTuple):
    """The response that a revisit refers to."""

    record: bytes
    at: float
    url: str | None = None  # if it is not the revisit's own


# Asking the system for each ID would hand the interpreter to the other thread three times a capture. This generator is
# seeded by the system, and is not the shared one, which a user's component may seed.
_ids = random.Random()
os.register_at_fork(after_in_child=_ids.seed)


def new_id() -> bytes:
    """Make a random ID for a record."""
    raw = bytearray(_ids.randbytes(16))
    raw[6], raw[8] = raw[6] & 0x0F | 0x40, raw[8] & 0x3F | 0x80  # a version 4 UUID
    return bytes(raw)


@dataclass(slots=True, eq=False)
class Entry:
    """A capture that is to be written."""

    capture: Capture
    key: bytes
    run: int
    digest: bytes  # of the payload, or of the one that a 304 confirms
    lost: list[int] = field(default_factory=list)  # the statuses of the URL's captures that are not written
    revisits: Original | None = None
    id: bytes = field(default_factory=new_id)

    @property
    def in_memory(self) -> bool:
        """Whether no part of it is spooled to a file."""
        return self.capture.body.in_memory and (self.capture.framed or self.capture.body).in_memory

    @property
    def size(self) -> int:
        """The size of the body, which is what it costs to hold."""
        return (self.capture.framed or self.capture.body).size


@dataclass(slots=True, eq=False)
class Conversion:
    """The words that a browser showed for a capture, which are to be written."""

    url: str
    at: float
    refers_to: bytes  # the ID of the capture's record
    text: str
    key: bytes
    run: int
    views: Sequence[tuple[str, str]] = ()  # the URL and the HTML of each view that the browser built
    id: bytes = field(default_factory=new_id)

    @property
    def in_memory(self) -> bool:
        """Always true: it is never spooled to a file."""
        return True

    @property
    def size(self) -> int:
        """The length of its texts, which is what it costs to hold."""
        return len(self.text) + sum(len(html) for _, html in self.views)


def urn(record: bytes) -> str:
    """Spell an ID as a record's header does."""
    text = record.hex()
    return f"<urn:uuid:{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:]}>"


def id_of(record_urn: str) -> bytes:
    """Read an ID from a record's header. Raises ValueError."""
    return bytes.fromhex(record_urn.strip("<>").removeprefix("urn:uuid:").replace("-", ""))


def label(digest: bytes) -> str:
    """Spell a SHA-1 digest as a record's header does."""
    # Four times as fast as base64.b32encode, and needed for each record.
    number = int.from_bytes(digest)
    return "sha1:" + "".join([_BASE32_PAIRS[number >> shift & 1023] for shift in range(150, -1, -10)])


def digest_of(pieces: Iterable[bytes]) -> bytes:
    """Compute the SHA-1 digest of the pieces, as of one whole."""
    hasher = sha1(usedforsecurity=False)
    for piece in pieces:
        hasher.update(piece)
    return hasher.digest()
