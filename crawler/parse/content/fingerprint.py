"""What the store keeps of a capture's content, so that the next one can be judged without reading the archive."""

import heapq
import struct
from collections.abc import Iterable
from typing import NamedTuple
from zlib import crc32

from crawler.parse.content.content import Content
from crawler.parse.content.rules import Rules
from crawler.parse.content.stand_ins import StandIn
from crawler.parse.content.watched import Watched

_LAYOUT = struct.Struct(">4s12sIIB")
_MARKS = 4
_MODULUS = 2**31  # Differences must fit in an INTEGER column.


class Fingerprint(NamedTuple):
    """The sums are of the lines' checksums. So the same edit moves a sum by the same amount, on whatever page."""

    rules: bytes
    content: bytes
    content_sum: int
    rest_sum: int
    looks: int  # a StandIn
    marks: bytes  # two bytes for each of the page's longest lines

    @classmethod
    def of(cls, content: Content, rules: Rules) -> "Fingerprint":
        """Make the fingerprint of content that was read under these rules."""
        marks = b"".join(map(_mark, heapq.nlargest(_MARKS, dict.fromkeys(content.words), key=len)))
        return cls(rules.id, content.hash[:12], _sum(content.lines or ()), _sum(content.rest), content.looks, marks)

    @classmethod
    def unpacked(cls, stored: bytes | None, rules: Rules) -> "Fingerprint | None":
        """None if it was made under other rules, or by a release with other ones, and so cannot be compared."""
        if not stored or len(stored) < _LAYOUT.size or not stored.startswith(rules.id):
            return None
        return cls._make((*_LAYOUT.unpack_from(stored), stored[_LAYOUT.size :]))

    def packed(self) -> bytes:
        """The form that is stored."""
        return _LAYOUT.pack(*self[:-1]) + self.marks


class Verdict(NamedTuple):
    """How a capture differs from the one before it."""

    change: str | None = None  # changed, minor, or None
    difference: int | None = None  # equal for pages that differ in the same lines
    lost: StandIn = StandIn.NONE  # what stands in the page's place


def judge(before: Fingerprint, now: Fingerprint, content: Content) -> Verdict:
    """Compare two fingerprints of the same rules. `content` is that of the later one."""
    if now.looks and now.looks != before.looks and not _words_remain(before, content):
        return Verdict(lost=content.looks)
    if now.content != before.content:
        return Verdict("changed", (now.content_sum - before.content_sum) % _MODULUS or None)
    if now.rest_sum != before.rest_sum:
        return Verdict("minor", (now.rest_sum - before.rest_sum) % _MODULUS)
    return Verdict()


def _words_remain(before: Fingerprint, content: Content) -> bool:
    if content.looks == StandIn.EMPTY:
        return False
    present = set(map(_mark, content.words))
    marks = [before.marks[at : at + 2] for at in range(0, len(before.marks), 2)]
    return 2 * sum(mark in present for mark in marks) > len(marks)


def _mark(line: str) -> bytes:
    return crc32(line.encode(errors="replace")).to_bytes(4)[:2]


def _sum(lines: Iterable[Watched]) -> int:
    return sum([crc32(line.text.encode(errors="replace")) for line in lines]) % _MODULUS
