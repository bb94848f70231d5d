"""The URLs that an HTML page or a style sheet refers to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler import urls
from crawler.canonical.charset import page_text
from crawler.http.head import Head
from crawler.state.rows import Kind, Link

_REQUISITE_ATTRIBUTES = {
    "img": ("src", "data-src"),
    "script": ("src",),
    "source": ("src", "data-src"),
    "video": ("src", "poster"),
    "audio": ("src",),
    "track": ("src",),
    "embed": ("src",),
    "object": ("data",),
    "iframe": ("src",),
    "frame": ("src",),
    "input": ("src",),
    "image": ("href", "xlink:href"),
    "use": ("href", "xlink:href"),
}
_SRCSET_ATTRIBUTES = ("srcset", "data-srcset", "imagesrcset")
_REQUISITE_RELATIONS = {"stylesheet", "icon", "apple-touch-icon", "mask-icon", "preload", "modulepreload", "manifest"}
# A canonical is followed by its own rules. The others name no page.
_IGNORED_RELATIONS = {"canonical", "dns-prefetch", "preconnect", "pingback", "profile", "edituri"}
_SELECTOR = ",".join(
    ["a", "area", "link", "meta[http-equiv]", "style", "[style]", "[background]", *_REQUISITE_ATTRIBUTES]
)
_SRCSET_URL = re.compile(r"[\s,]*(\S+)")
_REFRESH = re.compile(r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.IGNORECASE | re.DOTALL)
_CSS_STRING = r""""(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?"""
_CSS_TOKEN = re.compile(
    rf"/\*.*?(?:\*/|\Z)|(?:url\(|@import|image-set\()\s*+({_CSS_STRING})|url\(\s*+((?:[^)\s\\]|\\.)*)|{_CSS_STRING}",
    re.IGNORECASE | re.DOTALL,
)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9A-Fa-f]{1,6})\s?|(.))", re.DOTALL)
# Static imports of a module, by path; a bare name needs an import map.
_MODULE_IMPORT = re.compile(
    r"""\b(?:import|from)\s{0,9}["']((?:\.{0,2}/|https?://)[^"'\s]{1,2000}\.m?js(?:\?[^"'\s]{0,500})?)["']"""
)
# Building a tree takes time by the square of its depth, and a page can be nothing but open tags.
_MAX_OPEN_TAGS = 20000
_NESTING_TAG = re.compile(
    r"<(?!(?:p|li|dd|dt|tr|td|th|br|hr|img|input|option|meta|link)[\s/>])(/?)[a-z]", re.IGNORECASE
)


@dataclass(frozen=True)
class Page:
    """An HTML page, parsed."""

    tree: LexborHTMLParser
    base: str
    codec: str
    whole: bool

    def resolve(self, reference: str) -> str | None:
        return urls.from_page(reference, self.base, self.codec)


def parse_page(url: str, head: Head, content: bytes) -> Page:
    text, codec = page_text(content, head.content_type, xml=head.media_type == "application/xhtml+xml")
    end = _shallow_part(text)
    tree = LexborHTMLParser(text[:end])
    base = tree.css_first("base[href]")
    base_url = urls.from_page(base.attributes["href"] or "", url, codec) if base else None
    return Page(tree, base_url or url, codec, end == len(text))


def _shallow_part(text: str) -> int:
    depth = 0
    if text.count("<") > _MAX_OPEN_TAGS:
        for tag in _NESTING_TAG.finditer(text):
            depth = max(0, depth - 1) if tag[1] else depth + 1
            if depth > _MAX_OPEN_TAGS:
                return tag.start()
    return len(text)


def page_links(page: Page) -> list[Link]:
    references = dict.fromkeys(
        (kind, reference.partition("#")[0])
        for node in page.tree.css(_SELECTOR)
        for kind, reference in _references(node)
    )
    found = (
        Link(kind, url) for kind, reference in references if reference.strip() and (url := page.resolve(reference))
    )
    return list(dict.fromkeys(found))


def _references(node: LexborNode) -> Iterator[tuple[Kind, str]]:
    tag, attributes = node.tag or "", node.attributes
    if tag in ("a", "area"):
        yield Kind.LINK, attributes.get("href") or ""
    elif tag == "link":
        relations = set((attributes.get("rel") or "").lower().split())
        if relations & _REQUISITE_RELATIONS:
            yield Kind.REQUISITE, attributes.get("href") or ""
        elif not relations & _IGNORED_RELATIONS:
            yield Kind.LINK, attributes.get("href") or ""
    elif tag == "meta" and (attributes.get("http-equiv") or "").lower() == "refresh":
        refresh = _REFRESH.match(attributes.get("content") or "")
        if refresh and not _inside(node, "noscript"):
            yield Kind.REFRESH, "".join(refresh.groups(""))
    for reference in _requisites(node, tag, attributes):
        yield Kind.REQUISITE, reference


def _requisites(node: LexborNode, tag: str, attributes: dict[str, str | None]) -> Iterator[str]:
    for name, value in attributes.items():
        if not value:
            continue
        if name == "background" or name in _REQUISITE_ATTRIBUTES.get(tag, ()):
            yield value
        elif name in _SRCSET_ATTRIBUTES:
            yield from srcset_urls(value)
        elif name == "style":
            yield from css_urls(value)
    if tag == "style":
        yield from css_urls(node.text())
    elif tag == "script" and attributes.get("type") == "module":
        yield from _MODULE_IMPORT.findall(node.text())


def _inside(node: LexborNode, tag: str) -> bool:
    parent = node.parent
    while parent is not None and parent.tag != tag:
        parent = parent.parent
    return parent is not None


def srcset_urls(value: str) -> Iterator[str]:
    """A URL may hold commas: only one at its end, or after its descriptor, ends the candidate."""
    at = 0
    while found := _SRCSET_URL.match(value, at):
        yield found[1].rstrip(",")
        at = found.end() if found[1].endswith(",") else value.find(",", found.end()) + 1 or len(value)


def css_urls(text: str) -> Iterator[str]:
    for token in _CSS_TOKEN.finditer(text):
        if reference := (token[1][1:].removesuffix(token[1][0]) if token[1] else token[2]):
            yield _CSS_ESCAPE.sub(lambda found: found[2] or chr(min(int(found[1], 16), 0x10FFFF)), reference)


def asset_links(url: str, media_type: str | None, content: bytes) -> list[Link]:
    """What a style sheet or a script imports."""
    text = content.decode("utf-8-sig", "replace")
    references = css_urls(text) if media_type == "text/css" else _MODULE_IMPORT.findall(text)
    found = (urls.normalize(reference, url) for reference in dict.fromkeys(references) if not reference.startswith("#"))
    return [Link(Kind.REQUISITE, target) for target in dict.fromkeys(found) if target]


def is_asset(media_type: str | None) -> bool:
    return media_type in ("text/css", "text/javascript", "application/javascript", "application/x-javascript")
