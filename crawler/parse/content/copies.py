"""Whether a page is a copy of the one that it names as canonical.

A real duplicate holds all of its target's content and adds a line at most, such as "Redirected from". A wrong verdict
of "distinct" costs a few fetches and a wrong one of "duplicate" costs a page. So more is compared here than for a
change: links, inline data, sidebars, and words that look like tokens.
"""

import re
from collections import Counter
from collections.abc import Iterable

from selectolax.lexbor import LexborNode

from crawler.parse.content import noise
from crawler.parse.content.page_text import (
    FEW_CHARACTERS,
    MAIN,
    Line,
    address,
    inline_data,
    outside_frame,
    read,
    read_part,
    title_of,
    with_ancestors,
)
from crawler.parse.html.page import Document, Page
from crawler.text import printable

_LONGEST_NOTE = 120  # characters in the line that a copy may add
_LINKS_IN_NOTE = 2
_DATA_FOR_NOTE = 500  # characters of inline data that may come with it
_BETWEEN_VALUES = re.compile(r"[,;{}\[\]]")


def difference(copy: Document, target: Document) -> str | None:
    """None if `copy` is a duplicate of `target`. Else what shows that it is not, as a sentence about `copy`."""
    if not (copy.complete and target.complete):
        return "only a part of it could be compared"
    if copy.page is None or target.page is None:
        return None if copy.content == target.content else "its bytes differ"
    if not (copy.page.whole and target.page.whole):
        return "only a part of it could be compared"
    names = (copy.url, target.url)
    ours, theirs = _Side(copy.page, copy.url, names), _Side(target.page, target.url, names)
    if ours.title != theirs.title:
        return f"its title is {_quoted(ours.title)}, not {_quoted(theirs.title)}"
    return _in_lines(ours, theirs) or _in_sidebars(ours, theirs) or _in_links(ours, theirs) or _in_data(ours, theirs)


class _Side:
    """One of the two pages. Where it gives its own URL, or the other's, that is no difference."""

    def __init__(self, page: Page, url: str, names: tuple[str, str]) -> None:
        self.page, self.url = page, url
        self._names = sorted(names, key=len, reverse=True)
        self.reading = read(page, url)
        self.title = self._steady(title_of(page))
        self.lines = [self._steady(line.text) for line in self.reading.lines]

    def _steady(self, text: str) -> str:
        return noise.without_clocks(self._unnamed(text))

    def _unnamed(self, text: str) -> str:
        for name in self._names:
            text = text.replace(name, self._names[-1])
        return text

    def sidebars(self) -> Counter[str]:
        """Their lines without links: a box of facts has such lines, and a list of other pages does not."""
        parts = [node for node in self.reading.frame if node.tag == "aside" or "sidebar" in str(node.attributes)]
        lines = [line for node in parts for line in read_part(self.page, self.url, node, set()).lines]
        linked = with_ancestors([anchor for node in parts for anchor in node.css("a")])
        return Counter(self._steady(line.text) for line in lines if line.block.mem_id not in linked)

    def links(self) -> dict[str, None]:
        anchors = (node for node in outside_frame(self.page, self.reading) if node.tag in ("a", "area"))
        references = (node.attributes.get("href") or "" for node in anchors)
        return dict.fromkeys(
            address(self.page, self.url, each) for each in references if self.page.resolve(each) not in self._names
        )

    def data(self, has_words: bool) -> dict[str, None]:
        found = list(inline_data(self.page, self.url, self.reading))
        if has_words:  # Most real pages have tokens under names of their own.
            found = [noise.without_opaque_values(each, self.url) for each in found]
        else:  # Its scripts decide what it shows.
            scripts = self.page.tree.css("script[src]")
            found += [address(self.page, self.url, node.attributes["src"] or "") for node in scripts]
        return dict.fromkeys(value.strip() for each in found for value in _BETWEEN_VALUES.split(self._unnamed(each)))

    def own_characters(self) -> int:
        """The size of what is surely this page's own: no links, and only its main part if it marks one."""
        main = self.page.tree.css_first(MAIN) or self.page.tree.body
        if main is None:
            return 0
        inside = {node.mem_id for node in main.traverse()}
        words = sum(len(line.text) for line in self.reading.shown if line.block.mem_id in inside)
        linked: set[int] = set()
        for node in outside_frame(self.page, self.reading):
            if node.mem_id in inside and (node.tag == "a" or (node.parent and node.parent.mem_id in linked)):
                linked.add(node.mem_id)
                words -= 0 if node.tag in ("script", "style") else len(" ".join(node.text(deep=False).split()))
        return words


def _in_lines(ours: _Side, theirs: _Side) -> str | None:
    if ours.lines == theirs.lines:
        return None
    if lacking := Counter(theirs.lines) - Counter(ours.lines):
        return f"it lacks {_quoted(next(iter(lacking)))}"
    added = Counter(ours.lines) - Counter(theirs.lines)
    if added.total() > 1:
        return f"it adds {added.total()} lines, such as {_quoted(next(iter(added)))}"
    pairs = enumerate(zip(ours.lines, theirs.lines, strict=False))
    at = next((at for at, (one, other) in pairs if one != other), len(theirs.lines))
    if ours.lines[at + 1 :] != theirs.lines[at:]:
        return "its lines are in another order"
    line = ours.reading.lines[at]
    return None if _is_note(line, ours, theirs) else f"it adds {_quoted(line.text)}"


def _is_note(line: Line, ours: _Side, theirs: _Side) -> bool:
    """Whether an added line is a remark beside the content, and not what the page is there to say."""
    if line.is_picture or line.block.tag in ("h1", "h2", "li", "tr", "dd") or len(line.text) > _LONGEST_NOTE:
        return False
    if theirs.own_characters() < max(FEW_CHARACTERS, 3 * len(line.text)):
        return False
    return theirs.page.tree.css_first(MAIN) is not None or not _fills_a_gap(line, ours, theirs)


def _fills_a_gap(line: Line, ours: _Side, theirs: _Side) -> bool:
    """Whether the line stands alone in an element that the target has too. Then the target is the bare template."""
    holding = with_ancestors(_neighbours(line, ours))
    alone = [node for node in _upwards(line.block) if node.mem_id not in holding]
    if not alone:
        return False
    tag = alone[-1].tag or ""
    within = sum(node.tag == tag for node in alone[-1].traverse()) - 1
    return len(theirs.page.tree.tags(tag)) >= len(ours.page.tree.tags(tag)) - within


def _neighbours(line: Line, side: _Side) -> list[LexborNode]:
    at = next(at for at, each in enumerate(side.reading.lines) if each is line)
    return [each.block for each in side.reading.lines[max(at - 1, 0) : at + 2] if each is not line]


def _upwards(start: LexborNode) -> Iterable[LexborNode]:
    node: LexborNode | None = start
    while node is not None:
        yield node
        node = node.parent


def _in_sidebars(ours: _Side, theirs: _Side) -> str | None:
    one, other = ours.sidebars(), theirs.sidebars()
    differing = (one - other) or (other - one)
    return f"its sidebar differs in {_quoted(next(iter(differing)))}" if differing else None


def _in_links(ours: _Side, theirs: _Side) -> str | None:
    one, other = ours.links(), theirs.links()
    if lacking := [link for link in other if link not in one]:
        return f"it lacks the link to {_quoted(lacking[0])}"
    added = [link for link in one if link not in other]
    allowed = _LINKS_IN_NOTE if ours.lines != theirs.lines else 0
    return f"it adds a link to {_quoted(added[0])}" if len(added) > allowed else None


def _in_data(ours: _Side, theirs: _Side) -> str | None:
    has_words = theirs.own_characters() >= FEW_CHARACTERS
    one, other = ours.data(has_words), theirs.data(has_words)
    if lacking := [value for value in other if value and value not in one]:
        return f"its inline data lacks {_quoted(lacking[0])}"
    added = [value for value in one if value and value not in other]
    if added and (sum(map(len, added)) > _DATA_FOR_NOTE or not has_words):
        return f"its inline data adds {_quoted(added[0])}"
    return None


def _quoted(text: str) -> str:
    return f'"{printable(text[:80])}{"…" if len(text) > 80 else ""}"'
