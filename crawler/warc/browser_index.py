"""The index that ReplayWeb.page reads in a package. No one index can serve both it and pywb.

It loads the index in blocks, which it chooses by warcio.js's key for a URL, and then takes the first capture of exactly
that URL from the wanted time on. It finds a revisit's original in the same way, from `WARC-Refers-To-Date`. So this
index has those keys, and times to the millisecond: with whole seconds, an original would lie just before its own date.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from math import ceil
from typing import NamedTuple

import ada_url

from crawler.parse.http.head import Head
from crawler.warc.browser_queries import lookup_url

BLOCK_LINES = 1024
# For a URL with a query that is not opened as a page, it loads no more than the first seven blocks from the one before
# the URL's path on. So a long stretch from a path to its last query needs larger blocks, up to what a browser can bear.
_BLOCKS_PER_STRETCH = 6
_MAX_BLOCK_LINES = 20_000
SHORT_STRETCH = _BLOCKS_PER_STRETCH * BLOCK_LINES
MAX_STRETCH = _BLOCKS_PER_STRETCH * _MAX_BLOCK_LINES

_WWW = re.compile(r"^(https?://)www\d*\.")
_NOT_DIGIT = re.compile(r"\D")


class BrowserLine(NamedTuple):
    """A line of the index, in its three parts."""

    key: str
    stamp: str
    fields: str


class Stretch(NamedTuple):
    """The lines from a path's key to the last key that has that path and a query."""

    path: str
    last: str
    lines: int


def browser_line(standard: str, date: str, head: Head | None, request: bytes | None) -> BrowserLine | None:
    """Turn a capture's line in the standard index into its line in this one. `request` is None for a GET.

    A capture has none if ReplayWeb.page cannot show it, as it would hide one that can be shown.
    """
    if head and (head.status == 304 or (head.status == 206 and not _is_whole_range(head))):
        return None
    fields = json.loads(standard.split(" ", 2)[2])
    if request is not None:
        if (url := lookup_url(fields["url"], request)) is None:
            return None
        # Given a POST and its `requestBody`, it would cut the URL or leave it unescaped, and then miss it. A line with
        # the method GET it takes as it is, and it still accepts a record whose URL is only the start of the line's.
        fields.update(url=url, method="GET")
        del fields["requestBody"]
    return BrowserLine(browser_key(fields["url"]), _NOT_DIGIT.sub("", date)[:17], json.dumps(fields))


def _is_whole_range(head: Head) -> bool:
    length = head.first(b"content-length") or b""
    return length.isdigit() and head.first(b"content-range") == b"bytes 0-%d/%b" % (int(length[:20]) - 1, length)


def browser_key(url: str) -> str:
    """Give warcio.js's SURT of a URL. Unlike pywb's, it keeps a closing slash, escapes and session IDs."""
    url = _WWW.sub(r"\1", url)
    try:
        parts = ada_url.parse_url(url.lower(), ("hostname", "port", "pathname", "search"))
    except ValueError:  # no host is left without its `www.`
        return url.split()[0]
    host = ",".join(reversed(parts["hostname"].split(".")))
    port = f":{parts['port']}" if parts["port"] else ""
    query = "?" + "&".join(sorted(parts["search"][1:].split("&"))) if parts["search"] else ""
    return f"{host}{port}){parts['pathname']}{query}"


def blocks_of(lines: Iterable[BrowserLine], stretches: Sequence[Stretch]) -> Iterator[list[BrowserLine]]:
    """Cut the sorted lines into blocks, so that few of them start within any one of the `stretches`."""
    rest = iter(lines)
    for first in rest:
        around = [each.lines for each in stretches if each.path <= first.key <= each.last and each.lines <= MAX_STRETCH]
        size = ceil(max(around, default=SHORT_STRETCH) / _BLOCKS_PER_STRETCH)
        yield [first, *islice(rest, size - 1)]
