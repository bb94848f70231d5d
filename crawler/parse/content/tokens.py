"""Seeing from their bytes that two captures of a page differ only in tokens, which spares parsing both.

Most pages that differ from one night to the next do so in a comment, a nonce or a script's address. The answer here
may be "not sure", and parsing settles that.
"""

import re
from enum import IntEnum
from itertools import compress
from operator import ne

from crawler.parse.content import noise
from crawler.parse.html.page import Document
from crawler.parse.http.charset import HTML_TYPES

# Old pages wrap their scripts in what looks like a comment.
_COMMENT = re.compile(rb"<!--[^<;{@]{0,1000}?(?<!//)-->")
_TAG = re.compile(r"""([a-zA-Z][\w-]*+)((?:[^>"']++|"[^"]*+"|'[^']*+')*+)>(.*)""", re.DOTALL)
_INERT_ATTRIBUTE = re.compile(r"""\s(?:nonce|data-cfemail)=(?:"[^"]*"|'[^']*')|(?<=/email-protection)#\w+""")
_SHOWING_META = re.compile(r"description|http-equiv|charset", re.IGNORECASE)
_TOKEN_FIELD = re.compile(
    r"""name=["']?[\w\[\]-]*(?:csrf|xsrf|nonce|token|sectok|__viewstate|__eventvalidation|form_build_id)""",
    re.IGNORECASE,
)
_HIDDEN_FIELD = re.compile(r"""type=["']?hidden""", re.IGNORECASE)
_BETWEEN_VALUES = re.compile(r"[,;\n]")
_NONCE = re.compile(r"""(?<=\snonce=)(?:"[\w+/=-]*"|'[\w+/=-]*')""")
_MAY_LEAD_ON = re.compile(r"import|robots|src|href|style|background|data-", re.IGNORECASE)
_FIELDS_THAT_LEAD_ON = (b"refresh", b"x-robots-tag")
_MOST_DIFFERENCES = 200


class Likeness(IntEnum):
    """What two captures are sure to have in common. Each value includes the one before."""

    NOT_SURE = 0
    CONTENT = 1  # a visitor meets the same words, pictures and links
    REFERENCES = 2  # they also need the same scripts and styles, and say the same to crawlers


def likeness(one: Document, other: Document) -> Likeness:
    """Tells how alike two HTML pages are, if they differ only in tokens."""
    is_comparable = one.complete and other.complete and one.head.content_type == other.head.content_type
    if not is_comparable or one.head.media_type not in HTML_TYPES:
        return Likeness.NOT_SURE
    old, new = _COMMENT.sub(b"", one.content), _COMMENT.sub(b"", other.content)
    ours, theirs = (old.split(b"<"), new.split(b"<")) if old != new else ([b""], [b""])
    if len(ours) != len(theirs) or ours[0] != theirs[0]:
        return Likeness.NOT_SURE
    differing = list(compress(zip(ours, theirs, strict=True), map(ne, ours, theirs)))
    if len(differing) > _MOST_DIFFERENCES or not all(_is_inert(*pair, one.url) for pair in differing):
        return Likeness.NOT_SURE
    same_fields = all(one.head.fields.get(name) == other.head.fields.get(name) for name in _FIELDS_THAT_LEAD_ON)
    same_tags = all(_has_same_references(*pair) for pair in differing)
    return Likeness.REFERENCES if same_fields and same_tags else Likeness.CONTENT


def _has_same_references(before: bytes, after: bytes) -> bool:
    """Of two pieces that differ in a token. One that may hold an address must differ in nothing but a nonce."""
    old, new = (_NONCE.sub("", piece.decode("latin-1")) for piece in (before, after))
    return old == new or not _MAY_LEAD_ON.search(old + new)


def _is_inert(before: bytes, after: bytes, url: str) -> bool:
    """Each piece is a tag without its `<`, and the text up to the next one."""
    old, new = _TAG.fullmatch(before.decode("latin-1")), _TAG.fullmatch(after.decode("latin-1"))
    if not (old and new and old[1] == new[1]):
        return False
    tag = old[1].lower()
    if tag == "script":
        return old[3] == new[3] or _same_data(old[3], new[3], url)
    if old[3] != new[3]:
        return False
    if tag == "link":
        return True
    if tag == "meta":
        return not _SHOWING_META.search(old[2] + new[2])
    if tag == "input":
        return all(_HIDDEN_FIELD.search(each) and _TOKEN_FIELD.search(each) for each in (old[2], new[2]))
    return _INERT_ATTRIBUTE.sub("", old[2]) == _INERT_ATTRIBUTE.sub("", new[2])


def _same_data(old: str, new: str, url: str) -> bool:
    if "__CF$cv" in old and "__CF$cv" in new:  # Cloudflare adds this script, with the ID of the request.
        return True
    ours, theirs = _BETWEEN_VALUES.split(old), _BETWEEN_VALUES.split(new)
    return len(ours) == len(theirs) and all(
        one == other or _steady(one, url) == _steady(other, url) for one, other in zip(ours, theirs, strict=True)
    )


def _steady(data: str, url: str) -> str:
    return noise.without_tokens(noise.steady_data(data, url))
