"""A tree as lines: the runs of words between two breaks, each with the place where it stands."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawler.dataset.extraction.places import HEADINGS, Place

_BLOCKS = HEADINGS | {
    "address", "article", "aside", "blockquote", "caption", "center", "dd", "details", "dialog", "div", "dl", "dt",
    "fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup", "hr", "legend", "li", "main", "menu",
    "nav", "ol", "p", "pre", "section", "summary", "table", "td", "th", "tr", "ul",
}  # fmt: skip
_CONTROLS = frozenset({"a", "button", "label"})
_STYLED = _CONTROLS | {"b", "strong", "i", "em", "code", "kbd", "del", "s", "strike", "sup", "sub"}
PROSE = 50  # characters outside links that make a line prose
_MOST_SPANNING = 4  # inline elements that go on from one line into the next
_SPACE = re.compile(r"[^\S\u3000]+")  # An ideographic space is a character of the text.


class Edge(NamedTuple):
    """The start or end of an inline element that has a meaning."""

    tag: str
    node: LexborNode
    opens: bool


@dataclass(eq=False)
class Line:
    """Words that are kept or left out together."""

    place: Place
    pieces: list[str | Edge]
    longest: LexborNode  # of its text nodes
    size: int  # characters
    linked: int  # those of them that are in a link or a button

    @property
    def own(self) -> int:
        """Its characters outside links and buttons."""
        return self.size - self.linked

    @property
    def words(self) -> str:
        return squeezed("".join(piece for piece in self.pieces if isinstance(piece, str)))


def squeezed(text: str) -> str:
    """Make each run of white space one space, as a browser does, and drop it at both ends."""
    return _SPACE.sub(" ", text).strip() if "\u3000" in text else " ".join(text.split())


def lines_of(root: LexborNode) -> list[Line]:
    """Cut an element into lines. All of a <pre> is one. It does not recurse, since pages nest too deeply for that."""
    lines: list[Line] = []
    places = [Place(root, root.tag or "", None)]
    above = [(root, "")]
    pieces: list[str | Edge] = []
    spanning: list[str | Edge] = []  # the starts of the inline elements that are open
    longest = root
    most = size = linked = controls = 0
    node = root.first_child
    while above:
        ended = None  # the place whose line ends here
        if node is None:
            node, tag = above.pop()
            if places[-1].node is node:
                ended = places.pop()
            elif tag in _STYLED:
                controls -= tag in _CONTROLS
                pieces.append(Edge(tag, node, False))
                spanning.pop()
            elif tag in _BLOCKS and pieces[-1:] != ["\n"]:  # a row within a <pre>
                pieces.append("\n")
            node = node.next
        elif (tag := node.tag or "") == "-text":
            text = node.text_content or ""
            pieces.append(text)
            if not text.isspace():
                length = len(text.strip())
                size += length
                linked += length if controls else 0
                if length > most:
                    longest, most = node, length
            node = node.next
        elif (child := node.first_child) is None:
            if tag == "br" and places[-1].tag == "pre":
                pieces.append("\n")
            elif tag == "br" or tag in _BLOCKS:
                ended = places[-1]
            node = node.next
        else:
            if tag in _BLOCKS and places[-1].tag != "pre":
                ended = places[-1]
                places.append(Place(node, tag, ended))
            elif tag in _STYLED:
                controls += tag in _CONTROLS
                spanning.append(Edge(tag, node, True))
                pieces.append(spanning[-1])
            above.append((node, tag))
            node = child
        if ended:
            if size:
                lines.append(Line(ended, pieces, longest, size, linked))
                most = size = linked = 0
            pieces = spanning[-_MOST_SPANNING:]
    return lines
