"""The block elements in which lines stand, and what their markup says that they are."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile
from typing import Generic, TypeVar

from selectolax.lexbor import LexborNode

T = TypeVar("T")
PANEL = "data-panel"  # the attribute that marks what a click would open
HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_DEEPEST = 100  # Places below this depth count as siblings, which bounds the work for each.
_LONGEST_CELL = 1000  # characters; a table with more in one cell lays out the page
_NUMBERS = re.compile(r"\d+")
_FRAME = re.compile(
    r"(?<!\S)(?:(?:site|global|main|primary|top|page)[-_]?)?(?:nav|navbar|navigation|menu|header|masthead|banner"
    r"|footer|contentinfo|aside|sidebar|complementary|dialog|breadcrumbs?)(?!\S)|cookie|consent"
)
_ASIDE = re.compile(
    r"^(?:nav|aside|footer|form|dialog|figcaption)\b|related|share|social|(?<![\w-])widget|newsletter|cookie|consent|menu|caption"
)
# A page gives the same names to many elements.
_names_frame = lru_cache(4096)(_FRAME.search)
_names_aside = lru_cache(4096)(_ASIDE.search)


class _Once(Generic[T]):
    """As `functools.cached_property`, but without the lock that makes that slow in Python 3.11."""

    def __init__(self, work: Callable[["Place"], T]) -> None:
        self._work = work
        self._name = work.__name__

    def __get__(self, place: "Place", owner: type) -> T:
        value = place.__dict__[self._name] = self._work(place)
        return value


class Place:
    """A block element. Most places are never asked anything, so answers are worked out when they are."""

    def __init__(self, node: LexborNode, tag: str, parent: "Place | None") -> None:
        self.node = node
        self.tag = tag
        self.parent: Place | None = parent.parent if parent and parent.depth == _DEEPEST else parent
        self.depth: int = self.parent.depth + 1 if self.parent else 0
        self.cell: Place | None = self if tag in ("td", "th") else parent and parent.cell  # the innermost
        self.table: Place | None = self if tag == "table" else parent and parent.table
        self.article: Place | None = (parent and parent.article) or (self if tag == "article" else None)  # outermost

    @_Once
    def chain(self) -> list["Place"]:
        """Itself and the places that hold it, innermost first."""
        return [self, *self.parent.chain] if self.parent else [self]

    @_Once
    def attributes(self) -> dict[str, str | None]:
        return self.node.attributes

    @_Once
    def names(self) -> str:
        """Its tag, role, id and classes, in lower case."""
        get = self.attributes.get
        return f"{self.tag} {get('role') or ''} {get('id') or ''} {get('class') or ''}"[:500].lower()

    @_Once
    def kind(self) -> str:
        """What it has in common with the others that one template makes: its tag, and its first class or its id."""
        name = (self.attributes.get("class") or self.attributes.get("id") or "").split()
        return f"{self.tag} {_NUMBERS.sub('', name[0])}" if name else self.tag

    @_Once
    def path(self) -> int:
        """A hash of the kinds in its chain."""
        return hash((self.kind, self.parent and self.parent.path))

    @_Once
    def data_table(self) -> "Place | None":
        """The table in one of whose cells it stands, unless that only lays out a page or a piece of code."""
        table = self.cell and self.cell.table
        return table if table and table.holds_data else None

    @_Once
    def holds_data(self) -> bool:
        if self.attributes.get("role") in ("presentation", "none") or self.node.css_first("td :is(table, pre, h1, h2)"):
            return False
        cells = self.node.css("td, th")
        return len(cells) > 1 and all(len(cell.text(strip=True)) <= _LONGEST_CELL for cell in cells)

    @_Once
    def is_in_main(self) -> bool:
        """Whether the markup calls it, or what holds it, the page's main part or an article."""
        is_main = self.tag in ("main", "article") or self.attributes.get("role") == "main"
        return is_main or bool(self.parent and self.parent.is_in_main)

    @_Once
    def is_in_frame(self) -> bool:
        """Whether the markup calls it, or what holds it, a menu, a sidebar, or the page's head or foot."""
        if self.parent is None or self.tag == "main":
            return False
        if self.parent.is_in_frame or self.tag == "nav":
            return True
        if self.is_in_main or not _names_frame(self.names):
            return False
        # A wrapper of the whole page may have such a name too, and a header's tag may be unclosed.
        holds_article = self.node.css_first("h1") and self.node.css_first("p ~ p ~ p")
        return not (holds_article or self.node.css_first("main, [role=main]"))

    def is_aside_within(self, outer: "Place | None") -> bool:
        """Say whether it stands in a box, below `outer`, that is named as something beside the text."""
        return any(_names_aside(place.names) for place in takewhile(lambda place: place is not outer, self.chain))

    @_Once
    def is_part_of_panel(self) -> bool:
        """Whether it is a panel or stands right before one, as a question does before its answer."""
        after = self.node.next
        while after is not None and not after.is_element_node:
            after = after.next
        return PANEL in self.attributes or (after is not None and PANEL in after.attrs)
