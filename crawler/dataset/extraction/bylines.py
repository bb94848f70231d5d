"""Who wrote a page and when, as far as the page says so."""

import json
import re
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

_DATA = 'script[type="application/ld+json"]'
_TELLING = re.compile(r"auth|creat|byl|date|time|publi|og:url", re.IGNORECASE)
_PUBLISHED = 'meta[property="article:published_time"], [itemprop=datePublished], meta[name=date]'
_PUBLISHED_IN_DATA = re.compile(r'"datePublished"\s*+:\s*+"([^"]*+)')
_AUTHOR_IN_DATA = re.compile(r'"author"\s*+:\s*+\[?\s*+(?:\{[^{}]{0,500}?"name"\s*+:\s*+)?("(?:[^"\\]++|\\.)*+")')
_SHOWN = (
    "time, [rel=author], [itemprop*=author], [itemprop*=date], [class*=author i], [class*=byline i], [class*=date i],"
    " [class*=publish i], [class*=meta], [class*=time], [id*=author], [id*=date]"
)
_ELSEWHERE = "aside, nav, :is(div, section, ol, ul):is([class^=comment], [id^=comment], [class*=related], .sidebar)"
_MOST_SHOWN = 12
_LONGEST_SHOWN = 3000  # characters of markup


class Byline(NamedTuple):
    """Each is None if the page does not say."""

    author: str | None = None  # several are joined by "; "
    published: str | None = None  # as YYYY-MM-DD


def byline_of(tree: LexborHTMLParser, url: str) -> Byline:
    """Have trafilatura read the few elements that may tell, since it is slow over a whole page."""
    from crawler.dataset.extraction.library import extract_metadata

    metas = [node for node in tree.css("meta[content]") if _TELLING.search(_name_of(node))]
    stated = "".join(node.html or "" for node in metas + tree.css(_DATA))
    shown: list[str] = []
    for node in tree.css(f"body :is({_SHOWN}):not(:is({_ELSEWHERE}) *)"):
        markup = node.html or ""
        if len(markup) <= _LONGEST_SHOWN and not (shown and markup in shown[-1]):
            shown.append(markup)
            if len(shown) == _MOST_SHOWN:
                break
    excerpt = f"<html><head><title>-</title>{stated}</head><body><div>{'</div><div>'.join(shown)}</div></body></html>"
    found = extract_metadata(excerpt, url, extensive=False)
    return Byline(found.author or stated_byline_of(tree).author, found.date)  # It passes over a name of one word.


def stated_byline_of(tree: LexborHTMLParser) -> Byline:
    """Read only the commonest meta tags and JSON-LD keys, which is quick."""
    data = " ".join(script.text() for script in tree.css(_DATA))
    author = published = None
    with suppress(ValueError):
        if tag := tree.css_first("meta[name=author i]"):
            author = tag.attrs.get("content")
        elif found := _AUTHOR_IN_DATA.search(data):
            author = json.loads(found[1])
    with suppress(ValueError):
        if tag := tree.css_first(_PUBLISHED):
            published = date.fromisoformat((tag.attrs.get("content") or tag.attrs.get("datetime") or "")[:10])
        elif found := _PUBLISHED_IN_DATA.search(data):
            published = date.fromisoformat(found[1][:10])
    return Byline(author, published.isoformat() if published else None)


def _name_of(meta: LexborNode) -> str:
    return " ".join(value or "" for name, value in meta.attributes.items() if name != "content")
