"""What a rendering adds to a page: its links and its words."""

import re
from html import escape
from typing import NamedTuple

from crawler.parse import urls
from crawler.parse.content import rendered_text
from crawler.parse.content.rendered_text import text_of, title_and_words
from crawler.parse.content.rules import Rules
from crawler.parse.html.page import Document
from crawler.parse.http.head import parse_head
from crawler.parse.link import Kind, Link
from crawler.parse.links.references import references
from crawler.render.messages import Anchor, Rendered, View
from crawler.render.sampling import Shown, gains, words_in

_HTML = parse_head(b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n")
_SCRIPT = re.compile(rb"<script|<i?frame\s|\sonload\s*=", re.IGNORECASE)
_STUB_WORDS = 30


class Findings(NamedTuple):
    """What was read from a rendering."""

    links: list[Link]
    text: str
    content: rendered_text.Shown  # what is compared with the last rendering
    views: list[View]


def has_scripts(served: Document) -> bool:
    """Whether the page has any, or a frame that may."""
    return bool(_SCRIPT.search(served.content.replace(b"\0", b"")))  # UTF-16 has those between its letters


def findings_of(served: Document, result: Rendered, rules: Rules) -> Findings:
    """Read the views of a rendering, which must have one."""
    views = [_document(urls.normalize(url) or served.url, html) for url, html in result.views]
    others = _document(served.url, "".join(map(_markup, result.anchors.values())))
    text = text_of(views)
    words = title_and_words(text)[1]
    links = [link for view in (*views, others) for link in references(view, False).links if link.kind != Kind.REFRESH]
    # A page that only sends its reader on is as good as a redirect.
    kind = Kind.REFRESH if len(result.leads_to) == 1 and len(words_in(words)) < _STUB_WORDS else Kind.LINK
    links += [Link(kind, url) for url in map(urls.normalize, result.leads_to) if url and url != served.url]
    return Findings(links, text, rendered_text.shown_content(views, rules, text), result.views)


def has_gained(served: Document, found: Findings, pictures: set[str], data: str) -> bool:
    """Whether the rendering shows what the served page does not.

    `pictures` are the URLs from which the browser got one, and `data` is what the page's scripts fetched.
    """
    before = Shown(title_and_words(text_of([served]))[1], references(served, False).links)
    return gains(served.url, before, Shown(title_and_words(found.text)[1], found.links), pictures, data)


def _document(url: str, html: str) -> Document:
    return Document(url, _HTML, html.encode(errors="replace"))


def _markup(anchor: Anchor) -> str:
    """So that it is judged as any other link is, such as one that logs out."""
    return '<a href="{}" rel="{}">{}</a>'.format(*(escape(str(part)) for part in anchor))
