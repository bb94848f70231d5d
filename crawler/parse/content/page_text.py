"""An HTML page as its reader sees it: lines of words and pictures, without the frame that the site puts round them.

Main-text extractors will not do here, since they drop lists of links, and on a front page those are the content.
This goes the other way: everything counts, unless the markup says that it is a menu, a banner, a footer or a sidebar.
"""

import re
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawler.parse import urls
from crawler.parse.content import noise
from crawler.parse.html.page import Page

FEW_CHARACTERS = 100  # A page with fewer has next to no words.
HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
MAIN = "main, [role=main], article"

_UNSHOWN = frozenset(
    {"head", "script", "style", "template", "datalist", "title", "noframes", "path", "defs", "-comment"}
)
_SECTIONS = frozenset({"main", "article", "section", "blockquote", "figure", "li"})  # may have a footer of their own
_BLOCKS = HEADINGS | _SECTIONS | {
    "address", "aside", "body", "br", "caption", "center", "dd", "details", "dialog", "div", "dl", "dt", "fieldset",
    "figcaption", "footer", "form", "header", "hr", "legend", "menu", "nav", "noscript", "ol", "option", "p", "pre",
    "summary", "table", "tr", "ul",
}  # fmt: skip
_SPACED = frozenset({"td", "th", "button", "label", "text"})
_CONTROLS = frozenset({"a", "button", "select"})
_PLAIN = frozenset({"b", "br", "code", "em", "option", "strong", "td"})  # Their attributes are not worth the time.
_NONE: dict[str, str | None] = {}
_MEDIA = frozenset({"img", "video", "audio", "source", "iframe", "frame", "embed", "object"})
_SOURCES = ("data-src", "data-lazy-src", "data-original", "src", "data", "poster")  # A lazy picture's `src` is a blank.

# Tags, roles, ids and classes. The first kind is the site's wherever it stands, the second only outside the content.
_MENU = re.compile(
    r"(?:(?:site|global|main|primary|top)[-_]?)?(?:nav|navbar|navigation|menubar)|(?:site|main|primary|top|nav)[-_]?menu"
    r"|site[-_]?footer|contentinfo|breadcrumbs?|widget-area|comment-respond|skip-link|clock"
    r"|cookie[-_]?(?:banner|notice|consent|bar)"
)
_MARGIN = re.compile(r"footer|aside|complementary|sidebar")
_BANNER = re.compile(r"header|banner|masthead|site[-_]?header")
_MOST_BANNERS = 5  # Later ones head the items of a list.
_KINDS = (_MENU, _MARGIN, _BANNER)
_ANY_KIND = re.compile("|".join(kind.pattern for kind in _KINDS))
_NEVER_FRAME = "main, [role=main], h1:not([class*=logo], [class*=site-], :has(a img))"
_NOT_DISPLAYED = re.compile(r"display:\s*none")
_URL_IN_STYLE = re.compile(r"""url\(\s{0,9}["']?([^"')#][^"')]{0,2000})""")
_TELLING_META = ("description", "refresh")
_NOTE = re.compile("\x01[^\x01\x02]*\x02")


class Line(NamedTuple):
    """The words between two ends of blocks, or one picture."""

    text: str
    block: LexborNode  # the element that holds it
    is_picture: bool = False
    is_fallback: bool = False  # shown only where scripts do not run
    is_linked: bool = False  # all of it stands in links, buttons or lists of options
    noted: str = ""  # the text with its notes, each between \x01 and \x02, if it has any


class Note(NamedTuple):
    """What an element says beyond its words."""

    after: str = ""  # follows its words
    state: str = ""  # describes its words, on every line that it spans
    instead: str | None = None  # stands for its words


# Gives the note for an element, from its tag and attributes.
Annotator = Callable[[LexborNode, str, dict[str, str | None]], Note | None]


@dataclass
class PageText:
    """What was read of a page or of one element."""

    lines: list[Line] = field(default_factory=list)
    frame: list[LexborNode] = field(default_factory=list)  # the elements that were left out

    @property
    def shown(self) -> list[Line]:
        """The lines of words that a browser shows."""
        return [line for line in self.lines if line.text and not (line.is_picture or line.is_fallback)]

    @property
    def characters(self) -> int:
        """How long those lines are together."""
        return sum(len(line.text) for line in self.shown)


def read(page: Page, url: str, skipped: Set[int] = frozenset(), annotate: Annotator | None = None) -> PageText:
    """The page's content. Markup can be wrong about what is frame, so it is not believed if too little is left."""
    root = page.tree.root
    if root is None:
        return PageText()
    spared = with_ancestors(page.tree.css(_NEVER_FRAME))
    reading = read_part(page, url, root, spared, skipped, annotate)
    size = reading.characters
    if size < FEW_CHARACTERS and all(line.block.tag in HEADINGS for line in reading.lines if line.text):
        doubted = reading.frame  # A table of contents may be nothing but a menu.
    else:  # A tag that was never closed holds the page's paragraphs.
        doubted = [node for node in reading.frame if size < 2000 and _prose(node) > max(size, 500)]
    if not doubted:
        return reading
    return read_part(page, url, root, spared | {node.mem_id for node in doubted}, skipped, annotate)


def with_ancestors(nodes: list[LexborNode]) -> set[int]:
    """The `mem_id` of these elements, and of each that holds one."""
    found: set[int] = set()
    for start in nodes:
        node: LexborNode | None = start
        while node is not None and node.mem_id not in found:
            found.add(node.mem_id)
            node = node.parent
    return found


def _prose(node: LexborNode) -> int:
    return sum(size for paragraph in node.css("p") if (size := len(paragraph.text(deep=False).strip())) > 80)


def read_part(
    page: Page,
    url: str,
    root: LexborNode,
    spared: Set[int] | None,
    skipped: Set[int] = frozenset(),
    annotate: Annotator | None = None,
) -> PageText:
    """The lines of one element, less the elements in `skipped`. Both sets hold `mem_id`s.

    The root and the elements in `spared` are never taken for frame. With None for it, no element is.
    """
    reading = PageText()
    words: list[str] = []
    above: list[tuple[LexborNode, str, Note | None]] = []  # Pages nest too deeply for recursion.
    blocks = [(root, False, False)]  # each open block, whether it is in a section, and whether in a <noscript>
    states: list[str] = []  # of the open elements that have one
    stated = False  # the line has named a state, and not yet closed it
    banners = controls = 0
    is_linked = True

    def end_line() -> None:
        nonlocal stated, is_linked
        if stated:
            words.append("\x01)\x02")
            stated = False
        text = noted = " ".join("".join(words).split())
        if annotate and "\x01" in noted:
            text = " ".join(_NOTE.sub("", noted).split())
        if noted:
            block, _, is_fallback = blocks[-1]
            reading.lines.append(Line(text, block, False, is_fallback, is_linked, "" if text is noted else noted))
        words.clear()
        is_linked = True

    node: LexborNode | None = root
    while node is not None or above:
        if node is None:
            node, tag, note = above.pop()
            controls -= tag in _CONTROLS
            if note and note.after:
                words.append(f"\x01 {note.after}\x02")
            if note and note.state:
                states.pop()
                words += ["\x01)\x02"] * stated
                stated = False
            if tag in _BLOCKS:
                if words:
                    end_line()
                blocks.pop()
            elif tag in _SPACED:
                words.append(" ")
        elif (tag := node.tag or "-comment") == "-text":
            text = node.text_content or ""
            if not text.isspace():
                if states and not stated:
                    words.append(f"\x01 ({states[-1]}: \x02")
                    stated = True
                if not controls:
                    is_linked = False
                words.append(text)
            elif words:
                words.append(" ")
        elif tag not in _UNSHOWN and not (skipped and node.mem_id in skipped):
            attributes = _NONE if tag in _PLAIN else node.attributes
            if is_block := tag in _BLOCKS:
                if words:
                    end_line()
                _, in_section, is_fallback = blocks[-1]
                role = attributes.get("role")
                if spared is not None and above:
                    names = f"{tag} {role} {attributes.get('id')} {attributes.get('class')}" if attributes else tag
                    kind = _kind(names[:300])
                    banners += kind is _BANNER and not in_section
                    if kind and _is_frame(node, kind, in_section, banners) and node.mem_id not in spared:
                        reading.frame.append(node)
                        node = node.next
                        continue
            if "style" in attributes or tag in _MEDIA or "hidden" in attributes:
                if above and _is_hidden_scrap(node, attributes):
                    node = node.next
                    continue
                if picture := _picture(page, url, tag, attributes):
                    end_line()
                    reading.lines.append(Line(picture, node, True, blocks[-1][2], controls > 0))
            if is_block:
                blocks.append(
                    (node, in_section or tag in _SECTIONS or role == "main", is_fallback or tag == "noscript")
                )
            note = annotate(node, tag, attributes) if annotate else None
            above.append((node, tag, note))
            controls += tag in _CONTROLS
            if note and note.state:
                states.append(note.state)
            if note and note.instead is not None:
                words.append(note.instead)
                node = None
            else:
                node = node.first_child
            continue
        node = node.next if above else None
    end_line()
    return reading


def _is_frame(node: LexborNode, kind: re.Pattern[str], in_section: bool, banners: int) -> bool:
    if kind is _MENU or in_section:
        return kind is _MENU
    if kind is _MARGIN or banners > _MOST_BANNERS:
        return kind is _MARGIN
    # A teaser has a header too, but with a headline and without a menu.
    return bool(node.css_first("nav") or (node.css_first("a") and not node.css_first("h2, h3, h4")))


@lru_cache(4096)
def _kind(names: str) -> re.Pattern[str] | None:
    each = names.lower().split()
    if not any(map(_ANY_KIND.fullmatch, each)):
        return None
    return next(kind for kind in _KINDS if any(map(kind.fullmatch, each)))


def _is_hidden_scrap(node: LexborNode, attributes: dict[str, str | None]) -> bool:
    """Pages keep tokens and counters in hidden elements. A closed tab or answer is hidden too, but holds more."""
    if "hidden" not in attributes and not _NOT_DISPLAYED.search(attributes.get("style") or ""):
        return False
    child = node.first_child
    if child is None or "role" in attributes or node.tag not in ("div", "span"):
        return node.tag == "iframe"
    return child.next is None and child.is_text_node and len((child.text_content or "").split()) <= 3


def _picture(page: Page, url: str, tag: str, attributes: dict[str, str | None]) -> str | None:
    source = _source(tag, attributes)
    return source and " ".join(f"[{address(page, url, source)} {attributes.get('alt') or ''}".split()) + "]"


def _source(tag: str, attributes: dict[str, str | None]) -> str | None:
    if tag not in _MEDIA:
        found = _URL_IN_STYLE.search(attributes.get("style") or "")
        return found[1] if found else None
    if attributes.get("width") in ("0", "1") or attributes.get("height") in ("0", "1"):  # It counts visitors.
        return None
    source = next(filter(None, map(attributes.get, _SOURCES)), None)
    return source or (next(iter((attributes.get("srcset") or "").split()), None) if tag == "img" else None)


def address(page: Page, url: str, reference: str) -> str:
    """Where a reference leads, in a form that is the same for each request, scheme and name of the site."""
    if reference.startswith("data:"):
        return f"data:{blake2b(reference.encode(errors='replace'), digest_size=8).hexdigest()}"
    target = page.resolve(reference)
    if target is None:
        return reference
    return noise.steady_url(urls.target_of(target) if urls.origin_of(target) == urls.origin_of(url) else target)


def title_of(page: Page) -> str:
    """The page's title, or an empty text."""
    head = page.tree.head
    title = head.css_first("title") if head else None
    return " ".join(title.text().split()) if title else ""


def outside_frame(page: Page, reading: PageText) -> Iterator[LexborNode]:
    """Every element that is no part of the frame."""
    framed = {node.mem_id for part in reading.frame for node in part.traverse()}
    root = page.tree.root
    return (node for node in (root.traverse() if root else ()) if node.mem_id not in framed)


def inline_data(page: Page, url: str, reading: PageText) -> Iterator[str]:
    """What a page holds for its scripts to show, and the drawings that are written into it."""
    for node in outside_frame(page, reading):
        tag, attributes = node.tag, node.attributes
        found = [f"{name}={value}" for name, value in attributes.items() if name.startswith("data-") and value]
        if tag == "script":
            found.append(node.text())
        elif tag == "template":
            found.append(node.html or "")
        elif tag == "style":
            found += [address(page, url, reference) for reference in _URL_IN_STYLE.findall(node.text())]
        elif tag == "input":
            found.append(f"{attributes.get('name')}={attributes.get('value') or ''}")
        elif tag == "path":
            found.append(attributes.get("d") or "")
        elif tag == "meta" and (attributes.get("name") or attributes.get("http-equiv") or "").lower() in _TELLING_META:
            found.append(attributes.get("content") or "")
        yield from filter(None, (noise.steady_data(" ".join(each.split()), url) for each in found))
