"""A response's content, and the tree of an HTML page, built once and at a bounded cost."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawler.parse import urls
from crawler.parse.html.cost import affordable_parts
from crawler.parse.http.charset import is_html, page_text
from crawler.parse.http.head import Head


class Declaration(NamedTuple):
    """A `base`, `link` or `meta` element. One search finds them all, since each search walks the whole tree."""

    tag: str | None
    attributes: dict[str, str | None]
    node: LexborNode


@dataclass(frozen=True)
class Page:
    """An HTML page, parsed."""

    tree: LexborHTMLParser
    base: str
    codec: str
    whole: bool  # False if the tree holds only the start of the page
    url: str
    text: str  # that the tree was built from
    declarations: list[Declaration]  # of the tree that holds its start
    later: tuple[str, ...] = ()  # the text that did not fit in one tree, in parts that each do
    too_costly: bool = False  # the end of the page is in no part

    def parts(self) -> Iterator["Page"]:
        """The page itself, and then what did not fit in its tree. Each part is parsed when it is asked for."""
        yield self
        for text in self.later:
            yield replace(self, tree=_tree(text), text=text, later=())

    def declared(self, tag: str, name: str, word: str) -> Iterator[Declaration]:
        """Yields each declaration with this tag whose attribute `name` has this word, in any case."""
        for each in self.declarations:
            if each.tag == tag and word in (each.attributes.get(name) or "").lower().split():
                yield each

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
    ends = affordable_parts(text)
    first = text[: ends[0]]
    tree = _tree(first)
    declarations = [Declaration(node.tag, node.attributes, node) for node in tree.css(":is(base[href], link, meta)")]
    base = next((each for each in declarations if each.tag == "base"), None)
    base_url = urls.base_from_page(base.attributes["href"] or "", url, codec) if base else url
    later = tuple(text[start:end] for start, end in pairwise(ends))
    whole, too_costly = ends[0] == len(text), ends[-1] < len(text)
    return Page(tree, base_url, codec, whole, url, first, declarations, later, too_costly)


def _tree(text: str) -> LexborHTMLParser:
    # With events, each <option> makes the parser look at all before it.
    return LexborHTMLParser(text, options=LexborDocumentOptions.WO_EVENTS)
