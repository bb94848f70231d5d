"""A response's content, and the tree of an HTML page, built once and at a bounded cost."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from crawler.parse import urls
from crawler.parse.html.cost import affordable_parts
from crawler.parse.http.charset import is_html, page_text
from crawler.parse.http.head import Head


@dataclass(frozen=True)
class Page:
    """An HTML page, parsed."""

    tree: LexborHTMLParser
    base: str
    codec: str
    whole: bool  # False if the tree holds only the start of the page
    url: str
    text: str  # that the tree was built from
    later: tuple[str, ...] = ()  # the text that did not fit in one tree, in parts that each do
    too_costly: bool = False  # the end of the page is in no part

    def parts(self) -> Iterator["Page"]:
        """The page itself, and then what did not fit in its tree. Each part is parsed when it is asked for."""
        yield self
        for text in self.later:
            yield replace(self, tree=_tree(text), text=text, later=())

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
    base = tree.css_first("base[href]")
    base_url = urls.base_from_page(base.attributes["href"] or "", url, codec) if base else url
    later = tuple(text[start:end] for start, end in pairwise(ends))
    return Page(tree, base_url, codec, ends[0] == len(text), url, first, later, too_costly=ends[-1] < len(text))


def _tree(text: str) -> LexborHTMLParser:
    # With events, each <option> makes the parser look at all before it.
    return LexborHTMLParser(text, options=LexborDocumentOptions.WO_EVENTS)
