"""Sitemaps, sitemap indexes, feeds, plain lists, and the robots.txt that names them, told apart by content.

Many of these are not well-formed XML, so they are scanned for the few tags that matter. No entity is ever defined.
"""

import re
from collections.abc import Iterator
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from w3lib.encoding import html_body_declared_encoding, to_unicode

from crawler.parse import urls
from crawler.parse.html.html_tags import attributes, resolve_references
from crawler.parse.http import robots
from crawler.parse.http.charset import ascii_compatible
from crawler.parse.http.codings import GZIP_MAGIC, decode_start
from crawler.parse.link import Kind, Link
from crawler.text import parse_iso

MAX_URLS = 50_000
MAX_BYTES = 50 * 2**20
_START = 65536  # the bytes that tell what a file is
_MAX_VALUE = 32768
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_ROOT = re.compile(rb"<((?:\w{1,20}:)?)(urlset|sitemapindex|rss|feed|rdf)(?=[\s>])([^<>]*)", re.IGNORECASE)
# A server's warning may stand before the root, but not the start of a page.
_PAGE = re.compile(rb"<(?:!doctype\s+html|html|head|body|title|script|div|p|pre|h1)[\s>]", re.IGNORECASE)
_VALUE = re.compile(rb"\s*+(?:<!\[CDATA\[(.*?)\]\]>|([^<]*+)(?=<))", re.DOTALL)
_SITEMAP_LINE = re.compile(rb"^[ \t]*+site-?map[ \t]*+:[ \t]*+([^\s#]+)", re.IGNORECASE | re.MULTILINE)
_LINE = re.compile(rb"[^\r\n]+")
_URL = re.compile(rb"\s*https?://", re.IGNORECASE)

Entry = tuple[str, float | None]


class _Format(NamedTuple):
    kind: Kind
    entries: tuple[bytes, ...]
    urls: tuple[bytes, ...]  # the tags that may give an entry's URL, best first
    dates: tuple[bytes, ...]


_SITEMAP_ENTRIES = (b"url", b"sitemap")  # people mix them up
_RSS = _Format(Kind.LISTED, (b"item",), (b"link", b"guid"), (b"atom:updated", b"pubdate", b"dc:date"))
_FORMATS = {
    b"urlset": _Format(Kind.LISTED, _SITEMAP_ENTRIES, (b"loc",), (b"lastmod",)),
    b"sitemapindex": _Format(Kind.SITEMAP, _SITEMAP_ENTRIES, (b"loc",), (b"lastmod",)),
    b"feed": _Format(Kind.LISTED, (b"entry",), (b"link",), (b"updated", b"published")),
    b"rss": _RSS,
    b"rdf": _RSS,
}


class Listing(NamedTuple):
    links: list[Link]
    too_many: bool  # it has over MAX_URLS entries
    too_long: bool  # it is over MAX_BYTES long


def listing(url: str, content: bytes, plain_too: bool) -> Listing | None:
    """None if the content is no list. Plain lists and robots.txt count only with `plain_too`."""
    if content.startswith(GZIP_MAGIC):  # a .gz file, which is no content coding
        content = decode_start([content], [b"gzip"], MAX_BYTES + 1)
    too_long = len(content) > MAX_BYTES
    content, codec = ascii_compatible(content[:MAX_BYTES], None)
    start = _COMMENT.sub(b"", content[:_START]).lstrip()
    root = _ROOT.search(start) if start.startswith(b"<") or b"<?xml" in start else None
    if root and not _PAGE.search(start, 0, root.start()):
        form = _FORMATS[root[2].lower()]
        codec = codec or html_body_declared_encoding(start[:1024]) or "utf-8"
        url = urls.normalize(_text(attributes(root[3]).get(b"xml:base", b""), codec), url) or url
        kind, entries = form.kind, _entries(content, form, b"" if form is _RSS else root[1].lower(), codec)
    elif not plain_too or start.startswith(b"<"):
        return None
    elif _mostly_urls(start):
        lines = (line[0] for line in _LINE.finditer(content) if _URL.match(line[0]))
        kind, entries = Kind.LISTED, ((_text(line[: _MAX_VALUE + 1]), None) for line in lines)
    elif named := _SITEMAP_LINE.findall(robots.readable_part(content).replace(b"\r", b"\n")):
        kind, entries = Kind.SITEMAP, ((_text(each), None) for each in named)
    else:
        return None
    links = [
        Link(kind, target, modified)
        for reference, modified in islice(entries, MAX_URLS)
        if len(reference) <= _MAX_VALUE and (target := urls.normalize(reference, url))
    ]
    return Listing(links, next(entries, None) is not None, too_long)


def _mostly_urls(start: bytes) -> bool:
    """Notes and a heading are allowed, but a text that quotes some URLs is no list."""
    lines = [line for line in _LINE.findall(start) if line.lstrip()[:1] not in (b"", b"#")]
    listed = sum(bool(_URL.match(line)) for line in lines)
    return 2 * listed > len(lines) and len(lines) - listed <= 1 + len(lines) // 10


@lru_cache(maxsize=32)
def _to_next_tag(names: tuple[bytes, ...]) -> re.Pattern[bytes]:
    """A pattern that runs to the next of these tags. It stops now and then, so that other threads get their turn."""
    wanted = rb"(?:%b)(?=[\s/>])" % b"|".join(names)
    return re.compile(
        rb"[^<]*+(?>(?:<(?!!--|!\[CDATA\[|/?%b)[^<]*+){0,2000})(?:<(!--|!\[CDATA\[)|<(/?%b)([^<>]*+)>?)?"
        % (wanted, wanted),
        re.IGNORECASE,
    )


def _tags(content: bytes, names: tuple[bytes, ...]) -> Iterator[tuple[bytes, bytes, int]]:
    """The name, attribute text and end of each such tag. An end tag's name starts with a slash."""
    pattern, at = _to_next_tag(names), 0
    while at < len(content) and (found := pattern.match(content, at)):
        at = found.end()
        if found[1]:
            if (at := content.find(b"-->" if found[1] == b"!--" else b"]]>", at)) < 0:
                return
        elif found[2]:
            yield found[2].lower(), found[3], at


def _entries(content: bytes, form: _Format, prefix: bytes, codec: str) -> Iterator[Entry]:
    """Only tags with the root's prefix count: `image:loc` is no page."""
    names = tuple(prefix + name for name in (*form.entries, *form.urls, *form.dates, b"source"))
    values: dict[bytes, str] = {}
    inside = b"loc" in form.urls  # a feed has a link and a date of its own, outside its entries
    for tag, text, end in chain(_tags(content, names), [(b"/" + names[0], b"", 0)]):
        name, closes = tag.lstrip(b"/").removeprefix(prefix), tag.startswith(b"/")
        if name in form.entries:
            if reference := next(filter(None, map(values.get, form.urls)), None):
                yield reference, _moment(next(filter(None, map(values.get, form.dates)), ""))
            values, inside = {}, not closes
        elif name == b"source":  # it describes the feed that an entry was copied from
            inside = closes or text.endswith(b"/")
        elif inside and not closes and not values.get(name):
            values[name] = _value(name, attributes(text[:_MAX_VALUE]) if text else {}, content, end, codec)


def _value(name: bytes, given: dict[bytes, bytes], content: bytes, at: int, codec: str) -> str:
    if b"href" in given:  # Atom
        is_the_entry = given.get(b"rel", b"alternate") == b"alternate"
        return resolve_references(_text(given[b"href"], codec)) if is_the_entry else ""
    found = _VALUE.match(content, at, at + _MAX_VALUE)
    if not found:
        return ""
    literal, text = found.groups(b"")
    if name == b"guid" and (given.get(b"ispermalink") == b"false" or not _URL.match(literal or text)):
        return ""
    return _text(literal, codec) if literal else resolve_references(_text(text, codec))


def _text(data: bytes, codec: str = "utf-8") -> str:
    return to_unicode(data, codec).strip()


def _moment(text: str) -> float | None:
    try:
        if not text[:4].isdigit():  # RSS writes dates as mail does
            parts = parsedate_tz(text[:100])
            return float(mktime_tz(parts)) if parts else None
        return parse_iso(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    except (ValueError, OverflowError, IndexError):
        return None
