"""A response's type and text. Encodings are left to w3lib, which finds them as a browser does."""

import re
from functools import lru_cache

from w3lib.encoding import html_encoding, http_content_type_encoding, read_bom, to_unicode

HTML_TYPES = ("text/html", "application/xhtml+xml")
_GUESSED_FROM = 2**20  # guessing takes a quarter of a second for this many bytes
_LOOKS_LIKE_HTML = re.compile(
    rb"\s*(?:<\?xml[^>]*>\s*)?<(?:!--|(?:!doctype\s+html|html|head|body|title|meta|link|base|script|style|div|p|a|h1)[\s/>])",
    re.IGNORECASE,
)


def is_html(media_type: str | None, start: bytes) -> bool:
    if media_type is not None:
        return media_type in HTML_TYPES
    return bool(_LOOKS_LIKE_HTML.match(ascii_compatible(start[:1024], None)[0]))


def ascii_compatible(page: bytes, content_type: bytes | None) -> tuple[bytes, str | None]:
    """The page without its byte order mark, UTF-16 made UTF-8; and its codec, if the mark or the header gives it."""
    codec, mark = read_bom(page)
    if mark:
        page = page[len(mark) :]
    elif not codec and content_type:
        codec = _codec_in_header(content_type)
    if codec and codec.startswith("utf-16"):
        return to_unicode(page, codec).encode(), "utf-8"
    return page, codec


@lru_cache(64)
def _codec_in_header(content_type: bytes) -> str | None:
    return http_content_type_encoding(content_type.decode("latin-1"))


def codec_of(page: bytes, content_type: bytes | None, url: str | None) -> str:
    return html_encoding((content_type or b"").decode("latin-1"), page[:_GUESSED_FROM], url=url)


def page_text(page: bytes, content_type: bytes | None, url: str | None = None) -> tuple[str, str]:
    """The whole page as text, and the codec of the queries in its links."""
    codec = codec_of(page, content_type, url)
    return to_unicode(page, codec).removeprefix("\ufeff"), query_codec(codec)


def query_codec(codec: str) -> str:
    """Browsers write no URL in these encodings."""
    return "utf-8" if codec in ("utf-16-le", "utf-16-be", "replacement", "x-user-defined") else codec


def asset_text(content: bytes, content_type: bytes | None) -> str:
    """The text of a style sheet, script or playlist, which is UTF-8 unless it is marked as something else."""
    content, codec = ascii_compatible(content, content_type)
    return to_unicode(content, codec or "utf-8")


def decode(data: bytes, codec: str) -> str:
    return to_unicode(data, codec)
