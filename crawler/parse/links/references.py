"""Everything that a response refers to, whatever its type."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from crawler.parse import urls
from crawler.parse.html.html_tags import resolve_references
from crawler.parse.html.page import Document, Page, parse_page
from crawler.parse.http.charset import HTML_TYPES, asset_text
from crawler.parse.link import Hint, Kind, Link
from crawler.parse.links import assets, sitemaps
from crawler.parse.links.links import PageLinks, is_followable, merged, refresh_of
from crawler.parse.url.machinery import logs_out
from crawler.text import size

_FORMS = {
    **dict.fromkeys(HTML_TYPES, "html"),
    **dict.fromkeys(("text/xml", "application/xml"), "xml"),
    **dict.fromkeys((f"{top}/{name}+xml" for top in ("application", "text") for name in ("rss", "atom", "rdf")), "xml"),
    "application/x-rss+xml": "xml",
    "image/svg+xml": "svg",
    "text/css": "css",
}
# Servers give these types to files that they do not know, so the name of the file decides.
_VAGUE_TYPES = frozenset(
    {None, "text/plain", "application/octet-stream", "binary/octet-stream", "application/gzip", "application/x-gzip"}
)
_FORMS_BY_ENDING = {"css": "css", "js": "script", "mjs": "script", "m3u8": "playlist", "svg": "svg"}
_LIST_ENDINGS = frozenset({"xml", "txt", "rss", "atom", "rdf"})
_SILENT_ENDINGS = frozenset({"", "php", "asp", "aspx", "ashx", "jsp", "cgi"})  # they say nothing of the content
_ENDING = re.compile(r"\.([a-z][a-z0-9]{0,4})$")
_READERS = {"css": assets.css_references, "script": assets.script_references, "playlist": assets.playlist_references}
_PAST_THE_PROTOCOL = "entries past the first {} were not read (the most that a sitemap may have)"
_XML_STYLE_SHEET = re.compile(rb"""<\?xml-stylesheet\s[^>]*?href\s*=\s*["']([^"'>]+)""")
_AGENT_PREFIX = re.compile(r"\s*(?!max-|unavailable_after)[\w.-]+\s*:")


class References(NamedTuple):
    links: list[Link]
    noindex: bool = False  # the response asks search engines to leave it out
    cut: str | None = None  # a sentence that says which limit left links unread


def may_refer(media_type: str | None, url: str) -> bool:
    """False if a response of this type and URL has no references, so that it need not be decoded."""
    if media_type is None or media_type.startswith("text/") or media_type.endswith("xml") or _form(media_type, url):
        return True
    # It may be a list, which is told by its content.
    ending = _ending(url.partition("?")[0].removesuffix(".gz"))
    return ending in _LIST_ENDINGS or (media_type in _VAGUE_TYPES and ending in _SILENT_ENDINGS)


def references(doc: Document, as_list: bool) -> References:
    """With `as_list`, a sitemap, feed, list of URLs or robots.txt is told by its content, whatever its type."""
    form = _form(doc.head.media_type, doc.url)
    cut = None if doc.complete else f"links past the first {size(len(doc.content))} were not read (PARSE_MAX_SIZE)"
    links, page = [], None
    if (as_list or form == "xml") and (listing := sitemaps.listing(doc.url, doc.content, plain_too=as_list)):
        links = listing.links
        if listing.too_many:
            cut = _PAST_THE_PROTOCOL.format(f"{sitemaps.MAX_URLS:,}")
        elif listing.too_long or (cut and len(doc.content) >= sitemaps.MAX_BYTES):
            cut = _PAST_THE_PROTOCOL.format(f"{sitemaps.MAX_BYTES >> 20} MiB")
    elif form in ("css", "script", "playlist"):
        links = _requisites(doc, _READERS[form](asset_text(doc.content, doc.head.content_type)))
    elif page := parse_page(doc.url, doc.head, doc.content) if form == "svg" else doc.page:
        found = PageLinks(page)
        links = found.links
        if not found.complete:
            cut = "some links were not read, since the page's markup is nested too deeply to parse at a bounded cost"
    else:
        cut = None  # it is of no kind that has links
    if form in ("xml", "svg"):
        sheets = _XML_STYLE_SHEET.findall(doc.content[:4096])
        links += _requisites(doc, ((resolve_references(asset_text(each, None)), Hint.STYLE) for each in sheets))
    if refresh := _refresh_field(doc):
        # The field comes before any tag, and a browser follows only the first.
        links = merged([refresh, *(link for link in links if not link.kind == refresh.kind == Kind.REFRESH)])
    return References(links, _says_noindex(doc, page), cut)


def _form(media_type: str | None, url: str) -> str | None:
    if media_type is None or media_type in _VAGUE_TYPES:
        return _FORMS_BY_ENDING.get(_ending(url))
    if media_type.endswith(("javascript", "ecmascript")):
        return "script"
    return "playlist" if media_type.endswith("mpegurl") else _FORMS.get(media_type)


def _ending(url: str) -> str:
    found = _ENDING.search(url.partition("?")[0][-6:].lower())
    return found[1] if found else ""


def _requisites(doc: Document, found: Iterable[assets.Reference]) -> list[Link]:
    return merged(
        Link(Kind.REQUISITE, url, None, hint)
        for reference, hint in found
        if is_followable(reference) and (url := urls.normalize(reference, doc.url))
    )


def _refresh_field(doc: Document) -> Link | None:
    refresh = refresh_of((doc.head.first(b"refresh") or b"").decode("latin-1"))
    url = urls.from_header(refresh[1].encode("latin-1"), doc.url) if refresh and refresh[1] else None
    return Link(refresh[0], url, None, Hint.LOGOUT if logs_out(url) else Hint.NONE) if refresh and url else None


def _says_noindex(doc: Document, page: Page | None) -> bool:
    """Only what is said to all crawlers counts. In the field, a crawler's name starts what is said to that one."""
    values = [value.decode("latin-1") for value in doc.head.fields.get(b"x-robots-tag", ())]
    values += [each.attributes.get("content") or "" for each in page.declared("meta", "name", "robots")] if page else []
    for value in values:
        for directive in value.lower().split(","):
            if _AGENT_PREFIX.match(directive):
                break
            if directive.strip() == "none" or "noindex" in re.split(r"[\s;]", directive):
                return True
    return False
