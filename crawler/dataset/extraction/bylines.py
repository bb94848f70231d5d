"""Who wrote a page and when, as far as the page says so."""

from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser
from trafilatura import extract_metadata

_STATED = 'meta[content], script[type="application/ld+json"]'
_SHOWN = (
    "time, [rel=author], [itemprop*=author], [itemprop*=date], [class*=author i], [class*=byline i], [class*=date i],"
    " [class*=publish i], [class*=meta], [class*=time], [id*=author], [id*=date]"
)
_ELSEWHERE = "[class*=comment i], [id*=comment i], aside, nav, [class*=related], [class*=sidebar], [id*=sidebar]"
_MOST_SHOWN = 12
_LONGEST_SHOWN = 3000  # characters of markup


class Byline(NamedTuple):
    """Each is None if the page does not say."""

    author: str | None = None  # several are joined by "; "
    published: str | None = None  # as YYYY-MM-DD


def byline_of(tree: LexborHTMLParser, url: str) -> Byline:
    """Have trafilatura read the few elements that may tell, since it is slow over a whole page."""
    stated = "".join(node.html or "" for node in tree.css(_STATED))
    shown: list[str] = []
    for node in tree.css(f"body :is({_SHOWN}):not(:is({_ELSEWHERE}) *)"):
        markup = node.html or ""
        if len(markup) <= _LONGEST_SHOWN and not (shown and markup in shown[-1]):
            shown.append(markup)
            if len(shown) == _MOST_SHOWN:
                break
    excerpt = f"<html><head><title>-</title>{stated}</head><body><div>{'</div><div>'.join(shown)}</div></body></html>"
    found = extract_metadata(excerpt, url, extensive=False)
    named = tree.css_first("meta[name=author i][content]")  # The library passes over a name of one word.
    return Byline(found.author or (named.attrs["content"] if named else None), found.date)
