"""A page's content: what its reader came for. It decides what is a change, a duplicate and an empty shell."""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b

from crawler.parse.content import noise
from crawler.parse.content.copies import difference
from crawler.parse.content.page_text import FEW_CHARACTERS, inline_data, read, title_of
from crawler.parse.content.shell import is_shell
from crawler.parse.html.page import Document, Page
from crawler.parse.http.charset import ascii_compatible, decode

__all__ = ["content_hash", "content_lines", "difference", "is_shell", "text_hash"]

_FEED = re.compile(rb"<(?:rss|feed|rdf:RDF)[\s>]")
_FIRST_ENTRY = re.compile(rb"<(?:item|entry)[\s>]")
_BUILD_NOTE = re.compile(rb"<(lastBuildDate|pubDate|updated|dc:date|generator)\b[^<]*</\1>")


def content_hash(doc: Document) -> bytes | None:
    """Equal for two captures with the same content. None if a part is unread, since that may hold a change."""
    if not doc.complete or (doc.page and not doc.page.whole):
        return None
    if doc.page is None:
        return blake2b(_without_build_date(doc.content), digest_size=16).digest()
    return _hash(text if is_picture else _steady(text) for text, is_picture in _lines(doc.page, doc.url))


def text_hash(text: str) -> bytes:
    """Equal for two texts with the same words, clocks and tokens aside."""
    return _hash(_steady(" ".join(line.split())) for line in text.splitlines())


def content_lines(doc: Document) -> list[str]:
    """The content in reading order, with each picture as `[address description]`."""
    if doc.page:
        return [text for text, _ in _lines(doc.page, doc.url)]
    content, codec = ascii_compatible(doc.content, doc.head.content_type)
    if b"\0" in content[:1024] or content.startswith(b"%PDF"):
        return [f"[{len(doc.content)} bytes, checksum {blake2b(doc.content, digest_size=8).hexdigest()}]"]
    return decode(content, codec or "utf-8").splitlines()


def _lines(page: Page, url: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is a picture."""
    reading = read(page, url)
    if title := title_of(page):
        yield title, False
    yield from ((line.text, line.is_picture) for line in reading.lines)
    if reading.characters < FEW_CHARACTERS:
        yield from ((data, False) for data in inline_data(page, url, reading))


def _steady(line: str) -> str:
    return noise.without_tokens(noise.without_clocks(line))


def _hash(lines: Iterable[str]) -> bytes:
    """Where a line ends is a matter of markup."""
    return blake2b(" ".join(filter(None, lines)).encode(errors="replace"), digest_size=16).digest()


def _without_build_date(content: bytes) -> bytes:
    """A feed says before its entries when, and by what, it was last built."""
    if not content[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") or not _FEED.search(content, 0, 1024):
        return content
    entry = _FIRST_ENTRY.search(content)
    end = entry.start() if entry else len(content)
    return _BUILD_NOTE.sub(b"", content[:end]) + content[end:]
