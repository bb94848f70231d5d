"""Seeing from their bytes that two captures of a page differ only in tokens, which spares parsing both.

Most pages that differ from one night to the next do so in a comment, a nonce or a script's address. The answer here
is "yes" or "not sure", and parsing settles the second.
"""

import re

from crawler.parse.content import noise
from crawler.parse.html.page import Document
from crawler.parse.http.charset import HTML_TYPES

# Old pages wrap their scripts in what looks like a comment.
_COMMENT = re.compile(rb"<!--[^<;{]{0,1000}?(?<!//)-->")
_TAG = re.compile(r"""([a-zA-Z][\w-]*+)((?:[^>"']++|"[^"]*+"|'[^']*+')*+)>(.*)""", re.DOTALL)
_INERT_ATTRIBUTE = re.compile(r"""\s(?:nonce|data-cfemail)=(?:"[^"]*"|'[^']*')|(?<=/email-protection)#\w+""")
_SHOWING_META = re.compile(r"description|http-equiv|charset", re.IGNORECASE)
_TOKEN_FIELD = re.compile(
    r"""name=["']?[\w\[\]-]*(?:csrf|xsrf|nonce|token|sectok|__viewstate|__eventvalidation|form_build_id)""",
    re.IGNORECASE,
)
_HIDDEN_FIELD = re.compile(r"""type=["']?hidden""", re.IGNORECASE)
_BETWEEN_VALUES = re.compile(r"[,;\n]")
_MOST_DIFFERENCES = 200


def differ_only_in_tokens(one: Document, other: Document) -> bool:
    """True only of two HTML pages in which a visitor meets the same words, pictures and links."""
    if not (one.complete and other.complete and one.head.content_type == other.head.content_type):
        return False
    if one.head.media_type not in HTML_TYPES:
        return False
    old, new = _COMMENT.sub(b"", one.content), _COMMENT.sub(b"", other.content)
    if old == new:
        return True
    ours, theirs = old.split(b"<"), new.split(b"<")
    if len(ours) != len(theirs) or ours[0] != theirs[0]:
        return False
    differing = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    return len(differing) <= _MOST_DIFFERENCES and all(_is_inert(*pair, one.url) for pair in differing)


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
