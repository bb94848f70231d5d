"""A response's content: what its reader came for. It decides what is a change, a duplicate and an empty shell."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

from crawler.parse.content import noise
from crawler.parse.content.copies import difference
from crawler.parse.content.rules import DEFAULT, Rules
from crawler.parse.content.shell import is_shell
from crawler.parse.content.stand_ins import StandIn, stand_in
from crawler.parse.content.watched import Watched, watch
from crawler.parse.html.page import Document
from crawler.parse.http.charset import ascii_compatible, decode

__all__ = ["Content", "content_hash", "content_of", "difference", "is_pdf", "is_shell", "text_content", "text_hash"]

_FEED = re.compile(rb"<(?:rss|feed|rdf:RDF)[\s>]")
_FIRST_ENTRY = re.compile(rb"<(?:item|entry)[\s>]")
_BUILD_NOTE = re.compile(rb"<(lastBuildDate|pubDate|updated|dc:date|generator)\b[^<]*</\1>")
_MAKING_OF_PDF = re.compile(
    rb"/(?:CreationDate|ModDate) ?\([^)]{0,40}\)|/ID ?\[[^\]]{0,200}\]|<(xmp\w*:\w+(?:Date|ID))>[^<]{0,80}</\1>"
)
_TEXT_TYPES = ("json", "xml", "javascript")  # beside text/*, by how their names end
_PDF_SECONDS = 5.0  # of processor time, for which other large pages wait


@dataclass(slots=True)
class Content:
    """One capture, as it is compared."""

    hash: bytes  # equal for equal content
    lines: list[Watched] | None = None  # None for a type that has no words, and for JSON
    data: Any = None  # JSON's values, as the one item of a list
    rest: list[Watched] = field(default_factory=list)  # what else a visitor can meet
    words: list[str] = field(default_factory=list)  # a page's plain lines, whatever the user's rules
    looks: StandIn = StandIn.NONE
    unmatched: bool = False  # CONTENT_SELECTOR found nothing


def content_of(doc: Document, rules: Rules = DEFAULT, with_data: bool = True) -> Content | None:
    """Read a capture. None if a part is unread, since that may hold a change. A PDF blocks the thread.

    Without `with_data`, inline data is no content even of a page that has next to no words.
    """
    if not doc.complete or (doc.page and not doc.page.whole):
        return None
    if not doc.content[:1024].strip() and not doc.content.strip():
        return Content(_hash([]), [], looks=StandIn.EMPTY)
    if is_pdf(doc):
        return _of_pdf(doc, rules)
    if doc.page:
        lines, rest, reading, unmatched = watch(doc.page, rules, with_data)
        words = [line.text for line in reading.shown]
        return Content(_hash(lines), lines, None, rest, words, stand_in(doc, doc.page, reading), unmatched)
    media = doc.head.media_type or ""
    if not (media.startswith("text/") or media.endswith(_TEXT_TYPES)):
        return Content(_digest(_without_build_date(doc.content)))
    return _of_text(doc, rules)


def content_hash(doc: Document, rules: Rules = DEFAULT) -> bytes | None:
    """Equal for two captures with the same content. None if a part is unread."""
    content = content_of(doc, rules)
    return content.hash if content else None


def text_content(text: str, rules: Rules = DEFAULT) -> Content:
    """The content of words that were taken from a PDF or a browser."""
    steady = (rules.without_ignored(noise.steady_line(" ".join(line.split()))) for line in text.splitlines())
    lines = [Watched(line) for line in steady if line]
    return Content(_hash(lines), lines)


def text_hash(text: str) -> bytes:
    """Equal for two texts with the same words, clocks and tokens aside."""
    return text_content(text).hash


def is_pdf(doc: Document) -> bool:
    """Whether reading the content means running the PDF library."""
    return doc.content.startswith(b"%PDF-") or doc.head.media_type == "application/pdf"


def _of_pdf(doc: Document, rules: Rules) -> Content:
    """A scan, and a PDF that cannot be read, is its bytes less the notes on when it was made."""
    from crawler.parse.pdf import pdf_text

    found = pdf_text(doc.content, _PDF_SECONDS)
    if found.fault or not found.text.strip():
        return Content(_digest(_MAKING_OF_PDF.sub(b"", doc.content)))
    return text_content(found.text, rules)


def _of_text(doc: Document, rules: Rules) -> Content:
    steady = _without_build_date(doc.content)
    content, codec = ascii_compatible(steady, doc.head.content_type)
    text = decode(content, codec or "utf-8")
    if text[:100].lstrip().startswith(("{", "[")):
        try:
            data = json.loads(text)
            data = _without_ignored(data, "", rules) if rules.ignore_text else data
            return Content(_digest(json.dumps(data, sort_keys=True).encode()), data=[data])
        except (ValueError, RecursionError):
            pass
    lines = [Watched(kept) for line in text.splitlines() if (kept := rules.without_ignored(line))]
    return Content(_hash(lines) if rules.ignore_text else _digest(steady), lines)


def _without_ignored(value: Any, path: str, rules: Rules) -> Any:
    """The patterns see each value as a diff shows it, after its path. They leave what they do not match of both."""
    if isinstance(value, dict):
        return {key: _without_ignored(each, f"{path}.{key}" if path else key, rules) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_ignored(each, f"{path}[]", rules) for each in value]
    line = f"{path}: {json.dumps(value, ensure_ascii=False)}"
    return rules.without_ignored(line) if any(pattern.search(line) for pattern in rules.ignore_text) else value


def _hash(lines: Iterable[Watched]) -> bytes:
    """Where a line ends is a matter of markup."""
    return _digest(" ".join([line.text for line in lines if line.text]).encode(errors="replace"))


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


def _without_build_date(content: bytes) -> bytes:
    """A feed says before its entries when, and by what, it was last built."""
    if not content[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") or not _FEED.search(content, 0, 1024):
        return content
    entry = _FIRST_ENTRY.search(content)
    end = entry.start() if entry else len(content)
    return _BUILD_NOTE.sub(b"", content[:end]) + content[end:]
