"""What a rendering adds to a page: its links and its words."""

import re
from typing import NamedTuple

from crawler.parse import urls
from crawler.parse.content.rendered_text import text_of, title_and_words
from crawler.parse.html.page import Document
from crawler.parse.http.head import parse_head
from crawler.parse.link import Kind, Link
from crawler.parse.links.references import references
from crawler.render.messages import Rendered
from crawler.render.sampling import Shown, gains

_HTML = parse_head(b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n")
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\d_]+")  # a character, where words have no spaces between them
_SCRIPT = re.compile(rb"<script|\sonload\s*=", re.IGNORECASE)
_STUB_WORDS = 30


class Findings(NamedTuple):
    links: list[Link]
    text: str
    gained: bool


def has_scripts(served: Document) -> bool:
    return bool(_SCRIPT.search(served.content.replace(b"\0", b"")))  # UTF-16 has those between its letters


def findings_of(served: Document, result: Rendered, pictures: set[str]) -> Findings:
    views = [Document(urls.normalize(url) or served.url, _HTML, html.encode()) for url, html in result.views]
    text = text_of(views)
    words = _words(text)
    links = [link for view in views for link in references(view, False).links if link.kind != Kind.REFRESH]
    # A page that only sends its reader on is as good as a redirect.
    kind = Kind.REFRESH if len(words) < _STUB_WORDS and len(result.leads_to) == 1 else Kind.LINK
    links += [Link(kind, url) for url in map(urls.normalize, result.leads_to) if url and url != served.url]
    before = Shown(_words(text_of([served])), references(served, False).links)
    return Findings(links, text, gains(served.url, before, Shown(words, links), pictures))


def _words(text: str) -> list[str]:
    return _WORD.findall(title_and_words(text)[1])
