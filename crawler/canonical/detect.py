"""A response's canonical link: from the `Link` header, or else from the start of its HTML."""

from collections.abc import Iterable
from typing import NamedTuple

from crawler.canonical.charset import HTML_TYPES, is_html
from crawler.canonical.html_scan import canonical_in_html
from crawler.canonical.link_header import canonical_in_header
from crawler.http.codings import decode_start
from crawler.http.head import Head

DEFAULT_WINDOW = 65536


class Canonical(NamedTuple):
    url: str | None = None
    source: str | None = None
    conflict: bool = False


def detect(url: str, head: Head, body: Iterable[bytes], window: int) -> Canonical:
    """`body` is in its content encoding, and no more of it is read than the window needs."""
    if head.status // 100 != 2:
        return Canonical()
    in_header = canonical_in_header(head.fields.get(b"link", ()), url)
    in_html = None
    media_type = head.media_type
    if media_type is None or media_type in HTML_TYPES:
        start = decode_start(body, head.codings, window)
        if is_html(media_type, start):
            in_html = canonical_in_html(start, url, head.content_type, xml=media_type == "application/xhtml+xml")
    if in_header:
        return Canonical(in_header, "header", conflict=in_html not in (None, in_header))
    return Canonical(in_html, "html") if in_html else Canonical()
