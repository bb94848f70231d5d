"""The attributes in which a page keeps a URL until a script loads it, such as `data-lazy-src`.

Every library has its own names, so they are told by their words, and a value counts only if it looks like a URL.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from crawler.parse.link import Hint
from crawler.parse.links.assets import Reference, css_references, srcset_urls

_LOADERS = {
    **dict.fromkeys(("img", "amp-img", "picture", "noscript"), Hint.IMAGE),
    **dict.fromkeys(("source", "video", "audio", "track", "embed", "object"), Hint.OTHER),
    "iframe": Hint.FRAME,
    "script": Hint.SCRIPT,
}
_SET = re.compile(r"(?:src|bg)-?set")
_SOURCE = re.compile(r"src(?![a-z])|(?<![a-z])(?:original|lazy(?:load)?|echo)$")
_BACKGROUND = re.compile(r"(?<![a-z])(?:bg|background|poster)")
_PICTURE = re.compile(r"image|img|thumb|retina|hi-?res|2x|lazy|interchange|-(?:xs|sm|md|lg|xl|small|medium|large)$")
# These describe a picture, or name one for another site to show.
_NOT_SHOWN = re.compile(
    r"(?<![a-z])(?:pin|pinit|share|og|title|name|key|id|alt|caption|description|template|width|height)(?![a-z])"
)
_MEDIA_FILE = re.compile(
    r"[^?#]*[^/?#]\.(?:(jpe?g|png|gif|webp|avif|svg)|mp4|webm|mp3|m3u8)(?:[?#/].*)?", re.IGNORECASE
)
_PATH = re.compile(r"(?:https?:|\.{0,2})/|[\w%~-]++(?:/[^\d\s]|\S*\.[A-Za-z])")
_NO_URL = re.compile(r"""[{}<>"|\n]|^\[|, """)
_IN_BRACKETS = re.compile(r"\[\s*+([^\s,\[\]]++),")  # Foundation's `[a.jpg, small], [b.jpg, large]`
_MAX_LENGTH = 8192


@lru_cache(maxsize=4096)
def role_of(tag: str, name: str) -> str | None:
    """What the attribute may hold: a `set` of pictures, the `source` of its element, a `background` or a `picture`."""
    if len(name) > 100 or name.startswith(("on", "aria-")) or tag == "meta" or _NOT_SHOWN.search(name):
        return None
    if _SET.search(name):
        return "set"
    if _BACKGROUND.search(name):
        return "background"
    if _SOURCE.search(name) or (name.endswith("-url") and tag in ("img", "iframe")):
        return "source" if tag in _LOADERS else "picture"
    return "picture" if _PICTURE.search(name) else None


def lazy_references(tag: str, name: str, role: str, value: str) -> Iterator[Reference]:
    is_usual = name in ("data-src", "data-lazy-src") and value not in ("true", "false", "null")
    hint = _LOADERS[tag] if role == "source" else Hint.IMAGE
    if role == "set":
        candidates = list(srcset_urls(value))
    elif "url(" in value:
        candidates = [reference for reference, _ in css_references(value)]
    else:
        candidates = _IN_BRACKETS.findall(value) if value.startswith("[") else [value.strip()]
    for each in candidates:
        if len(each) > _MAX_LENGTH or _NO_URL.search(each):
            continue
        each = re.sub(r" [\d.]+[wx]$", "", each)
        if file := _MEDIA_FILE.fullmatch(each):
            if " " not in each or "/" in each or role == "source":
                yield each, Hint.IMAGE if file[1] else Hint.OTHER
        elif role != "picture" and (_PATH.match(each) or (role == "source" and is_usual)):
            yield each, hint
