"""A response's canonical link: from the `Link` header, or else from the start of its HTML."""

from collections.abc import Iterable
from typing import NamedTuple

from crawler.parse.html.html_scan import scan
from crawler.parse.http.charset import HTML_TYPES, is_html
from crawler.parse.http.codings import growing_start
from crawler.parse.http.head import Head
from crawler.parse.http.link_header import canonical_in_header

DEFAULT_WINDOW = 65536
_FIRST_LOOK = 8192  # inflating costs more than scanning, and most canonicals stand this early


class Canonical(NamedTuple):
    url: str | None = None
    source: str | None = None
    conflict: bool = False


def detect(url: str, head: Head, body: Iterable[bytes], window: int) -> Canonical:
    """`body` is in its content encoding, and no more of it is read than the window needs."""
    if head.status // 100 != 2:
        return Canonical()
    in_header = canonical_in_header(head.fields.get(b"link", ()), url)
    in_html = _in_html(url, head, body, window)
    if in_header:
        return Canonical(in_header, "header", conflict=in_html not in (None, in_header))
    return Canonical(in_html, "html") if in_html else Canonical()


def _in_html(url: str, head: Head, body: Iterable[bytes], window: int) -> str | None:
    media_type, found, xml = head.media_type, None, head.media_type == "application/xhtml+xml"
    if media_type is None or media_type in HTML_TYPES:
        passed_over = None
        for start in growing_start(body, head.codings, window, _FIRST_LOOK):
            if not is_html(media_type, start):
                return None
            # Without either word, a longer start will be scanned in its place.
            passed_over = None if b"canonical" in start or b"<body" in start else start
            if not passed_over:
                found, sure = scan(start, url, head.content_type, xml)
                if sure:
                    break
        if passed_over:  # the word may be spelt in another way
            found = scan(passed_over, url, head.content_type, xml)[0]
    return found
