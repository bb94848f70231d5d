"""A page's traits: the pieces of text, the pictures and the links by which it may differ from its site's other pages.

They are taken from the bytes, with one regular expression, since a walk of the tree would cost as much again as the
search for links. Menus are not left out: they are on every page, and so never new. What is left out is what a page
merely echoes of its own URL, such as the name of a calendar's month, as that is new every time and proves nothing.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote_plus

from crawler.parse import urls
from crawler.parse.content import noise
from crawler.parse.link import Hint, Kind, Link
from crawler.parse.url.families import YEAR, is_dated, without_dates

_GLANCE = 8192  # bytes
_MAX_SIZE = 2**20  # bytes; a larger page has no traits, and counts as new
_SCRIPT = rb"script\b(?:[^<]++|<(?!/script))*+"
# A tag, its attributes and the text after it. All three are empty for the end of a row, and for what is not shown.
_PIECE = re.compile(
    rb"<(?:%s|style\b[^<]*+|!--(?:[^-]++|-(?!->))*+|(/?\w++)([^<>]*+)>\s*+([^<]++)|/(?:tr|li)>)" % _SCRIPT,
    re.IGNORECASE,
)
_DATA = re.compile(
    rb"""<%s|<input(?![^<>]*hidden)[^<>]*+|\s(?:data-[\w-]{1,40}|d|points|style|srcdoc)=(?:"[^"]*+"|'[^']*+')"""
    rb"""|["'(]data:[^"')]*+""" % _SCRIPT,
    re.IGNORECASE,
)
# A title that so far stood only in the links to its page is new as that page's own.
_ROLES = {b"a": b"a", b"A": b"a", b"title": b"h", b"TITLE": b"h", b"h1": b"h", b"H1": b"h"}
_ADDRESS = b"@"
_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())
_DAYS = frozenset(b"%d" % day for day in range(1, 29))
_NAME = rb"[a-z\x80-\xff]{1,30}+\.?"  # of a month or a weekday, in any language
_DAY = rb"\d\d?(?:st|nd|rd|th|er|\.)?"
_YEAR = re.compile(YEAR.encode())
_LETTERS = re.compile(rb"[a-zA-Z\x80-\xff]{3,}")
_DATE = re.compile(
    rb"(?<![\w\x80-\xff])(?:%(name)s,? )?(?:%(year)s[-/.]\d\d?(?:[-/.]\d\d?)?|(?:\d\d?[-/.]){1,2}%(year)s"
    rb"|%(year)s(?: ?[\x80-\xff]{3} ?\d\d?){1,2}[\x80-\xff]*+"
    rb"|(?:%(day)s (?:de |of )?)?%(name)s,? (?:de )?(?:%(day)s,? )?%(year)s)(?![-/.:]?\d)"
    % {b"name": _NAME, b"day": _DAY, b"year": _YEAR.pattern},
    re.IGNORECASE,
)
# How many a filter has left, and which of them this page shows.
_COUNT = re.compile(
    r"\(\d{1,6}\)$|\b(?:\d+ ?(?:-|\u2013|to) ?)?\d+ (?:of|von|sur|de|van|di) \d+\b"
    r"|\b\d+(?= (?:found|r[eé]sult|match|hits|product|items|treffer|ergebnis|artikel|produit|risultat))",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]+")
_FILE = re.compile(r"\.(?!html?$|php$|aspx?$|jsp$|cgi$)\w{2,5}$")
_SHORT = 200  # bytes; a longer piece is prose, and echoes nothing

_Piece = tuple[bytes, bytes, bytes]


class Traits(NamedTuple):
    """A page that can be asked for its traits."""

    url: str
    markup: bytes
    links: list[Link]

    @property
    def has_views(self) -> bool:
        """Whether other pages may show all of it again, since it links to its own address with more to it."""
        url = self.url
        return "&" in url or is_dated(urls.target_of(url)) or any(link.url.startswith(url) for link in self.links)

    def pieces(self) -> list[bytes]:
        """What the page shows, in order. Each piece starts with a byte that tells its role."""
        found, dated = _PIECE.findall(self.markup), is_dated(urls.target_of(self.url))
        texts = _texts(_without_calendar(found, self.url) if dated else found)
        return texts + [_ADDRESS + address.encode() for address in _addresses(self.url, self.links, dated)]

    def glance(self) -> list[bytes]:
        """The texts in the middle of a long page. That is often enough to see that it is new."""
        middle = len(self.markup) // 2
        start = self.markup.find(b"</", middle)  # so as not to start inside a script
        return _texts(_PIECE.findall(self.markup, start, start + _GLANCE)) if middle > _GLANCE and start > 0 else []


def traits_of(url: str, markup: bytes, links: list[Link]) -> Traits | None:
    """None if the page is too large, or in an encoding that hides its tags."""
    return None if len(markup) > _MAX_SIZE or b"\0" in markup[:1024] else Traits(url, markup, links)


def steady(piece: bytes, url: str, way_back: str | None, is_narrowed: bool) -> bytes:
    """A piece without clocks, tokens and what it echoes of its page's URL."""
    if piece.startswith(_ADDRESS):
        return piece
    text = " ".join(piece[1:].decode(errors="replace").split())
    text = text.replace("&amp;", "&").replace(way_back, "") if way_back else text
    text = _without_choices(text, url) if is_narrowed and len(piece) <= _SHORT else text
    return piece[:1] + noise.without_tokens(noise.without_clocks(text)).encode()


def inline_data(url: str, markup: bytes) -> bytes:
    """What the page holds for its scripts, forms and drawings. Two pages with the same words may differ in that."""
    target, data = urls.target_of(url), b"\n".join(_DATA.findall(markup))
    if is_dated(target):
        data = without_dates(_DATE.sub(b"", data).decode(errors="replace")).encode()
    text = data.decode(errors="replace").replace("&amp;", "&").replace(target, "")
    return noise.without_tokens(noise.steady_data(text, url)).encode()


def _texts(found: Iterable[_Piece]) -> list[bytes]:
    """A bare number goes with the piece before it in its row: "17" is on many pages, and "Plot 17" on one."""
    pieces, label, before = [], b"", b""
    for tag, _, text in found:
        role = _ROLES.get(tag, b" ")
        text = text.rstrip()
        if not text or role == b"a" or text.strip(_NOT_LETTERS):
            label, before = text, b""
            pieces.append(role + text)
        else:
            pieces.append(b"%b%b %b %b" % (role, label[-_SHORT:], before, text))
            before = text
    return pieces


def _without_calendar(found: list[_Piece], url: str) -> Iterator[_Piece]:
    """Leave out the page's own date, the texts of links to other dates, and the numbers in a month's grid."""
    has_grid = _DAYS.issubset(text.strip().lstrip(b"0") for _, _, text in found)
    years = {int(year) + step for year in _YEAR.findall(urls.target_of(url).encode()) for step in (-1, 0, 1)}
    own_names: set[bytes] = set()

    def masked(date: re.Match[bytes]) -> bytes:
        """The first names beside a year are the page's month and weekday. A later one may be "Marathon 2026"."""
        if years and years.isdisjoint(map(int, _YEAR.findall(date[0]))):
            return date[0]
        names = _LETTERS.findall(date[0])
        if not own_names:
            own_names.update(names)
        return b" ".join([*(name for name in names if name not in own_names), b"date"])

    for tag, attributes, text in found:
        in_grid = has_grid and len(text.strip()) <= 2
        if text and not in_grid and not (tag in b"aA" and is_dated(attributes.decode(errors="replace"))):
            yield tag, attributes, _DATE.sub(masked, b" ".join(text.split())) if len(text) <= _SHORT else text


def _without_choices(text: str, url: str) -> str:
    """Leave out a narrowed list's counts, and its filters where several are named together, as in "Red, small"."""
    choices = set(_WORD.findall(unquote_plus(urls.target_of(url)).lower()))

    def masked(count: re.Match[str]) -> str:
        """In "Leaf 17 of 60" the number that the URL has too may be what tells the page apart."""
        return " ".join(word if word in choices and word != "1" else "#" for word in _WORD.findall(count[0]))

    text = _COUNT.sub(masked, text)
    words = _WORD.findall(text.lower())
    if len(choices.intersection(words)) < 2 or any(map(str.isdigit, words)):
        return text
    return " ".join(word for word in words if word not in choices)


def _addresses(url: str, links: list[Link], dated: bool) -> Iterator[str]:
    """What the page displays, and its links that lead out of its own kind of page.

    A link to the next month, or to one more filter, is new every time. So links within the page's section count only
    if they name a file. If another one leads to a new page, the crawl learns that from the page itself.
    """
    origin, (path, _, query) = urls.origin_of(url), urls.target_of(url).partition("?")
    section, own = origin + "/".join(path.split("/")[:2]), set(query.split("&"))
    for kind, target, _, hint in links:
        if kind == Kind.FEED or hint == Hint.NOT_A_PAGE:  # each order of a list may have a feed of its own
            continue
        if kind != Kind.LINK:
            yield target
        elif dated and target.startswith(origin) and is_dated(target) and not _FILE.search(target):
            yield without_dates(target)
        elif "?" in target:
            stem, _, parameters = target.partition("?")
            if not stem.startswith(section):
                yield "&".join([stem, *(pair for pair in parameters.split("&") if not _echoes(pair, own))])
        elif (not target.startswith(section) or _FILE.search(target)) and not target.endswith(path):
            yield target


def _echoes(pair: str, own: set[str]) -> bool:
    """Whether a link's parameter is one of its page's own, or an address to go back to or to share."""
    return pair in own or pair.partition("=")[2][:4].lower().startswith(("/", "%2f", "http"))
