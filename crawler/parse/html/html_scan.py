"""The canonical link in the start of an HTML page. Only the attribute values that matter are decoded."""

import re

from w3lib.encoding import html_body_declared_encoding, to_unicode

from crawler.parse import urls
from crawler.parse.html.html_tags import attributes, resolve_references, skipper, tags
from crawler.parse.http import charset

_OTHER_LINK = (
    rb"""link(?>(?: (?!rel=)[a-z-]++=(?:"[^"]*+"|'[^']*+'))*)"""
    rb""" rel=(?:"(?:%b)*"|'(?:%b)*')""" % ((rb"(?!canonical)[a-z0-9:/.-]++ ?",) * 2)
)
_TO_LINK_OR_BASE = skipper(b"link", b"base", unless=_OTHER_LINK)
_USUAL_CANONICAL = re.compile(rb' rel="canonical" href="(h[^"]*+)"')
_ABSOLUTE = re.compile(rb"\s*https?://", re.IGNORECASE)
_NOTHING_TO_DECODE = re.compile(rb"https?://[!-%'-~]*+")  # printable ASCII, but for &
_TOKEN = re.compile("[^\t\n\f\r ]+")


def canonical_in_html(window: bytes, url: str, content_type: bytes | None = None, xml: bool = False) -> str | None:
    return scan(window, url, content_type, xml)[0]


def scan(window: bytes, url: str, content_type: bytes | None, xml: bool) -> tuple[str | None, bool]:
    """The canonical, and whether it is sure that a longer window would give the same."""
    page, codec = charset.ascii_compatible(window, content_type)
    href, base, is_final = _first_link_and_base(page, xml)
    if href is None:
        return None, is_final
    if _NOTHING_TO_DECODE.fullmatch(href):
        return urls.normalize(href.decode()), True
    both = href + b" " + (base or b"")
    if codec is None and both.isascii() and resolve_references(both.decode()).isascii():
        codec = "utf-8"
    codec = codec or html_body_declared_encoding(page)
    sure = codec is not None and is_final
    codec = codec or charset.codec_of(page, None, url)
    if base is not None:
        url = urls.base_from_page(_text(base, codec), url, charset.query_codec(codec))
    return urls.from_page(_text(href, codec), url, charset.query_codec(codec)), sure


def _first_link_and_base(page: bytes, xml: bool) -> tuple[bytes | None, bytes | None, bool]:
    """Returns the two references, and whether no more of the page could change what they come to.

    The first `base` counts wherever it stands, so the scan goes on past a relative link.
    """
    href = base = None
    for name, text in tags(page, _TO_LINK_OR_BASE, xml):
        if name == b"base":
            base = attributes(text).get(b"href") if base is None else base
        elif href is None and (usual := _USUAL_CANONICAL.fullmatch(text)):
            href = usual[1]
        elif href is None and (b"canonical" in text.lower() or b"&#" in text):
            found = attributes(text)
            relations = _TOKEN.findall(_text(found.get(b"rel", b""), "latin-1").lower())
            if "canonical" in relations and _TOKEN.search(_text(found.get(b"href", b""), "latin-1")):
                href = found[b"href"]
        if name == b"body" or (href is not None and (base is not None or _ABSOLUTE.match(href))):
            return href, base, True
    return href, base, False


def _text(value: bytes, codec: str) -> str:
    return resolve_references(to_unicode(value, codec).replace("\0", "\ufffd"))
