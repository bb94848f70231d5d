"""The references in style sheets, scripts, HLS playlists and `srcset` lists, as they are written."""

import json
import re
from collections.abc import Iterator
from itertools import chain

from crawler.parse.link import Hint

Reference = tuple[str, Hint]

_SRCSET_URL = re.compile(r"[\s,]*+(\S+)", re.ASCII)
_CSS_STRING = r""""(?:[^"\\\n]++|\\.){0,20000}"?|'(?:[^'\\\n]++|\\.){0,20000}'?"""
# Each branch starts with one plain character, which lets the search skip quickly to the next of them.
_CSS_TOKEN = re.compile(
    r"/\*?|\\.|@(?i:namespace[^;]*+|import|font-face)?|;|\}"
    rf"|\((?:(?<=(?i:url)\()\s*+(?:(?P<quoted>{_CSS_STRING})|(?P<bare>(?:[^)\s\\]++|\\[0-9A-Fa-f]{{1,6}}\s?|\\.){{0,20000}}))"
    rf"|(?<=(?i:image-set)\()(?P<set>)|(?<=(?i:type)\()[^)]*+)?|{_CSS_STRING}",
    re.DOTALL,
)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9A-Fa-f]{1,6})\s?|(.))", re.DOTALL)
_PATH = r"""(?:\.{0,2}/|https?://)[^"'`\s$\\<>]{1,2000}+"""
_IMPORT = re.compile(
    rf"""(?:import(?<![\w$.]import)\s{{0,9}}+(?:\(\s{{0,99}}+(?P<call>))?|(?P<from>from)(?<![\w$.]from)\s{{0,9}}+)"""
    rf"""(?P<quote>["'`])(?P<path>{_PATH})(?P=quote)(?(call)\s{{0,99}}+[,)])"""
)
_SLICE = 2**20
_BEFORE_FROM = re.compile(r"(?:\}|\*|\b(?:import|as)\s+[\w$]+)\s*\Z")
_PLAYLIST_LINE = re.compile(r"[^\r\n]+")
_PLAYLIST_URI = re.compile(r'[:,]URI="([^"]+)"')


def srcset_urls(value: str) -> Iterator[str]:
    """A URL may hold commas: only one at its end, or after its descriptor, ends the candidate."""
    at = 0
    while found := _SRCSET_URL.match(value, at):
        yield found[1].rstrip(",")
        at = found.end() if found[1].endswith(",") else value.find(",", found.end()) + 1 or len(value)


def css_references(text: str) -> Iterator[Reference]:
    context, in_font, at = "", False, 0
    while token := _CSS_TOKEN.search(text, at):
        at = token.end()
        first, string, reference = text[token.start()], token["quoted"], token["bare"]
        if token[0] == "/*":
            end = text.find("*/", at)
            at = len(text) if end < 0 else end + 2
        elif first in ";}@":
            context = token[0].lower()
            in_font = context == "@font-face" or (in_font and first != "}")
        elif token["set"] is not None:
            context = "image-set"
        elif first in "\"'" and context in ("image-set", "@import"):
            string = token[0]
        if string:
            reference = string[1:].removesuffix(string[0])
        if reference:
            hint = Hint.STYLE if context == "@import" else Hint.OTHER if in_font else Hint.IMAGE
            yield _CSS_ESCAPE.sub(lambda found: found[2] or chr(min(int(found[1], 16), 0x10FFFF)), reference), hint


def script_references(text: str) -> Iterator[Reference]:
    """The modules that a script imports by a literal path. A bare name is left to the page's import map."""
    # Searched a slice at a time, so that other threads get their turn. The slices overlap by more than an import.
    slices = (_IMPORT.finditer(text, at, at + _SLICE + 4096) for at in range(0, len(text), _SLICE))
    for found in chain.from_iterable(slices):
        if not found["from"] or _BEFORE_FROM.search(text[max(0, found.start() - 100) : found.start()]):
            yield found["path"], Hint.STYLE if found["path"].endswith(".css") else Hint.SCRIPT


def import_map_references(text: str) -> Iterator[Reference]:
    """Every module that an import map names. An entry that ends in a slash names only a folder."""
    try:
        table = json.loads(text)
        maps = [table.get("imports", {}), *table.get("scopes", {}).values()]
        targets = [target for each in maps for target in each.values()]
    except (ValueError, AttributeError, RecursionError):
        return
    yield from ((target, Hint.SCRIPT) for target in targets if isinstance(target, str) and not target.endswith("/"))


def playlist_references(text: str) -> Iterator[Reference]:
    """The playlists, segments, keys and subtitles of an HLS playlist (RFC 8216)."""
    if "#EXT-X-" not in text:  # a plain M3U list has the same type, and names radio streams that never end
        return
    for found in _PLAYLIST_LINE.finditer(text):
        line = found[0].strip()
        if line.startswith("#EXT"):
            yield from ((uri, Hint.OTHER) for uri in _PLAYLIST_URI.findall(line))
        elif not line.startswith("#"):
            yield line, Hint.OTHER
