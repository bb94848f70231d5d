"""A response's content, and the tree of an HTML page, built once and at a bounded cost."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from crawler.parse import urls
from crawler.parse.http.charset import is_html, page_text
from crawler.parse.http.head import Head

_VALUE = r"""=\s*+(?:"[^"]*+"|'[^']*+')?"""
_MODEST_ATTRIBUTES = rf"(?>(?:[^>=]{{1,32}}+|{_VALUE}){{0,128}})>"
_RAW_TEXT = ("script", "style", "textarea", "title")
_NO_TAGS_INSIDE = "|".join(
    [r"!--(?:-?>|(?>(?:[^-]++|-(?!-!?>))*))"]
    + [rf"{name}(?=[\s>]){_MODEST_ATTRIBUTES}(?>(?:[^<]++|<(?!/{name}))*)" for name in _RAW_TEXT]
)
_MARKUP = re.compile(
    rf"<(?:(?P<comment>!--)(?!-?>)|(?P<raw>{'|'.join(_RAW_TEXT)})(?=[\s>]){_MODEST_ATTRIBUTES}"
    rf"|(?P<end>/?)(?P<name>[a-z][^\s/>]*+)(?P<attributes>(?:[^>=]++|{_VALUE}){{0,50000}}))",
    re.IGNORECASE | re.ASCII,
)
_END_OF_RAW = {"!--": re.compile("--!?>"), **{name: re.compile(f"</(?ai:{name})") for name in _RAW_TEXT}}
_MODEST_TAGS = re.compile(
    rf"(?:[^<]*+<(?>{_NO_TAGS_INSIDE}|(?!/?[a-z])|{_MODEST_ATTRIBUTES}))*", re.IGNORECASE | re.ASCII
)
_ATTRIBUTE = re.compile(r"""[^\s/=]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?""", re.ASCII)
_NEVER_NESTED = {"p", "li", "tr", "td", "th", "br", "hr", "img", "input", "option", "meta", "link", "a"}
_FORMATTING = {"b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"}
_COMPOUNDING_TAG = re.compile(rf"<(html|body|{'|'.join(sorted(_FORMATTING))})[\s/]", re.IGNORECASE | re.ASCII)
# In steps of the tree builder, each a look at one open element or attribute.
_BASE_BUDGET = 100_000_000
_BUDGET_PER_CHARACTER = 50
_COST_OF_A_COPY = 200
_MAX_NODES = 300_000  # in one tree; each takes about 200 bytes


@dataclass(frozen=True)
class Page:
    """An HTML page, parsed."""

    tree: LexborHTMLParser
    base: str
    codec: str
    whole: bool  # False if the tree holds only the start of the page
    url: str
    later: tuple[str, ...] = ()  # the text that did not fit in one tree, in parts that each do
    too_costly: bool = False  # the end of the page is in no part

    def parts(self) -> Iterator["Page"]:
        """The page itself, and then what did not fit in its tree. Each part is parsed when it is asked for."""
        yield self
        for text in self.later:
            yield replace(self, tree=_tree(text), later=())

    def resolve(self, reference: str) -> str | None:
        return urls.from_page(reference, self.base, self.codec)


@dataclass(frozen=True)
class Document:
    """A response whose content codings are undone. Its readers share one tree, and must not change it."""

    url: str
    head: Head
    content: bytes
    complete: bool = True  # False if `content` is only the start
    _parsed: list[Page | None] = field(default_factory=list, init=False, repr=False, compare=False)

    @property
    def page(self) -> Page | None:
        """None if it is not HTML. With `cached_property`, Python 3.11 would make all threads wait for one parse."""
        if not self._parsed:
            html = is_html(self.head.media_type, self.content)
            self._parsed.append(parse_page(self.url, self.head, self.content) if html else None)
        return self._parsed[0]


def parse_page(url: str, head: Head, content: bytes) -> Page:
    text, codec = page_text(content, head.content_type, url)
    return parse_text(text, url, codec)


def parse_text(text: str, url: str, codec: str) -> Page:
    ends = [len(text)] if plainly_affordable(text) else _affordable_parts(text)
    tree = _tree(text[: ends[0]])
    base = tree.css_first("base[href]")
    base_url = urls.base_from_page(base.attributes["href"] or "", url, codec) if base else url
    later = tuple(text[start:end] for start, end in pairwise(ends))
    return Page(tree, base_url, codec, ends[0] == len(text), url, later, too_costly=ends[-1] < len(text))


def _tree(text: str) -> LexborHTMLParser:
    # With events, each <option> makes the parser look at all before it.
    return LexborHTMLParser(text, options=LexborDocumentOptions.WO_EVENTS)


def plainly_affordable(text: str) -> bool:
    """True of most pages, and far quicker than the estimate."""
    tags = text.count("<")
    if tags > 6000 or len(text) > 2**20:
        return False
    compounding = [name.lower() for name in _COMPOUNDING_TAG.findall(text)]
    if tags * len(compounding) > 400_000 or compounding.count("html") + compounding.count("body") > 8:
        return False
    modest = _MODEST_TAGS.match(text)
    return modest is not None and text.find("<", modest.end()) < 0


def _tags(text: str) -> Iterator[re.Match[str]]:
    """Each tag and comment, but none that stands in a comment or a script."""
    at = 0
    while tag := _MARKUP.search(text, at):
        yield tag
        at = tag.end()
        if raw := tag["comment"] or tag["raw"]:
            end = _END_OF_RAW[raw.lower()].search(text, at)
            at = end.start() if end else len(text)


def _affordable_parts(text: str) -> list[int]:
    """Where each part of the page ends. By estimate, each makes a tree of bounded size, and all take linear time.

    At each tag the builder may look at every open element, compare every two attributes, and make
    a copy of each formatting element that was left open, up to three of a spelling.
    """
    budget = _BASE_BUDGET + _BUDGET_PER_CHARACTER * len(text)
    ends: list[int] = []
    unclosed: Counter[str] = Counter()
    spellings = set()
    depth = formatting = nodes = 0
    for tag in _tags(text):
        if nodes > _MAX_NODES:
            ends.append(tag.start())
            unclosed.clear()
            depth = formatting = nodes = 0
        name, attributes = (tag["name"] or "br").lower(), tag["attributes"] or ""
        merged = name in ("html", "body")  # their attributes pile up on one element
        count = len(_ATTRIBUTE.findall(attributes)) if attributes else 0
        nodes += 1 + count + (not tag["end"])  # with the text after it
        count *= merged or len(attributes) > 200
        nests = name not in _NEVER_NESTED or unclosed["svg"] or unclosed["math"]
        if unclosed[name] if tag["end"] else nests:
            change = -1 if tag["end"] else 1
            unclosed[name] += change
            depth += change + count * merged
            if name in _FORMATTING:
                formatting += change
                spellings.add((name, attributes))
        copies = min(formatting, 3 * len(spellings))
        nodes += copies
        budget -= (depth + count) * (1 + count) + _COST_OF_A_COPY * copies
        if budget < 0:
            return [*ends, tag.start()]
    return [*ends, len(text)]
