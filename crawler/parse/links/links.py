"""The URLs that an HTML page or an SVG drawing refers to."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from urllib.parse import unquote

from selectolax.lexbor import LexborNode

from crawler.parse import urls
from crawler.parse.html.page import Page, parse_text
from crawler.parse.link import Hint, Kind, Link
from crawler.parse.links import assets, lazy, pagination
from crawler.parse.links.assets import Reference, srcset_urls
from crawler.parse.url.machinery import is_beacon, logs_out, says_log_out

MAX_REDIRECT_DELAY = 30  # seconds; a page that refreshes later is meant to be read

_SOURCES = {
    "img": {"src": Hint.IMAGE},
    "amp-img": {"src": Hint.IMAGE},
    "input": {"src": Hint.IMAGE},
    "image": {"href": Hint.IMAGE, "xlink:href": Hint.IMAGE},
    "feImage": {"href": Hint.IMAGE, "xlink:href": Hint.IMAGE},
    "use": {"href": Hint.IMAGE, "xlink:href": Hint.IMAGE},
    "script": {"src": Hint.SCRIPT, "href": Hint.SCRIPT, "xlink:href": Hint.SCRIPT},
    "iframe": {"src": Hint.FRAME},
    "video": {"src": Hint.OTHER, "poster": Hint.IMAGE},
    "audio": {"src": Hint.OTHER},
    "source": {"src": Hint.OTHER},
    "track": {"src": Hint.OTHER},
    "embed": {"src": Hint.OTHER},
    "object": {"data": Hint.OTHER},
}
# These may refer to a URL with no attribute, or with one that a selector cannot name.
_ALWAYS_READ = '[href]:not([href^="#"]), style, script, template'
_WITH_NAMESPACE = "a, use, image, feImage"
_URL_ATTRIBUTES = {"src", "data", "poster", "srcdoc", "srcset", "imagesrcset", "background", "style"}
_URL_ATTRIBUTES |= {"data-style", "data-href"}
# The name before each `=`, but for the commonest, in a text that is read backwards. Most elements have no others.
_NAME_BACKWARDS = re.compile(r"""=(?!ssalc |ferh |di |eltit )\s*+([^\s"'/<>=]{1,100}+)""")
_MOST_SELECTORS = 30
_BARE = frozenset({"href", "class", "id", "title"})  # a link with no other attributes says nothing but where it leads
_REQUISITE_RELATIONS = {
    "stylesheet": Hint.STYLE,
    "modulepreload": Hint.SCRIPT,
    "manifest": Hint.OTHER,
    "image_src": Hint.IMAGE,
    "apple-touch-startup-image": Hint.IMAGE,
}
_PRELOADED_AS = {"style": Hint.STYLE, "script": Hint.SCRIPT, "image": Hint.IMAGE, "font": Hint.OTHER}
# An app prefetches what a click will need, and seldom says as what.
_PREFETCHED_AS = {"js": Hint.SCRIPT, "mjs": Hint.SCRIPT, "css": Hint.STYLE, "json": Hint.OTHER, "wasm": Hint.OTHER}
_PREFETCHED = re.compile(rf"^[^?#]*\.({'|'.join(_PREFETCHED_AS)})(?:[?#]|$)")
# A canonical is followed by its own rules. The others name nothing to fetch.
_IGNORED_RELATIONS = {"canonical", "dns-prefetch", "preconnect", "pingback", "profile", "edituri"}
_MACHINE_RELATIONS = {
    *("shortlink", "shorturl", "edit", "search", "wlwmanifest", "https://api.w.org/", "webmention", "hub"),
    *("micropub", "microsub", "authorization_endpoint", "token_endpoint", "openid.server", "openid2.provider"),
    *("openid.delegate", "openid2.local_id", "service.post", "revision"),
}
_MACHINE_TYPE = re.compile(r"(?<!xhtml\+)xml|json|oembed|wiki|text/plain|markdown")
_REFRESH = re.compile(
    r"""\s*+(?=[\d.])(\d*+)[\d.]*+(?:\Z|(?=[;,\s])\s*+[;,]?\s*+(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*)))""",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)
_FEED_TYPE = re.compile(r"(?:rss|atom)\+xml", re.IGNORECASE)
_MAX_REFRESHES = 20
_MAX_REFERENCE = 32768
# Of the documents inside a page, in `srcdoc` and <template>. Each costs a parse of its own.
_MAX_INNER_DOCUMENTS = 2000
_MAX_INNER_TAGS = 200_000
_NAMES_A_URL = re.compile(r"src|href|url\(|data-|poster|import", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{\{|\$\{|<%|\[\[")
# Of two hints for one URL, the higher stays. All others rank as 2.
_RANKS = {Hint.NOT_A_PAGE: 0, Hint.NOFOLLOW: 1, Hint.LOGOUT: 3}


class PageLinks:
    """The links of a page, each URL once for each kind of link."""

    def __init__(self, page: Page) -> None:
        self.complete = True  # False if some markup was too costly to read
        self._documents_left, self._tags_left = _MAX_INNER_DOCUMENTS, _MAX_INNER_TAGS
        self.links = merged(chain(_meta_refresh(page), self._read(page, nesting=8), _feed(page)))
        site = urls.site_of(page.url)
        plain = (link.url for link in self.links if (link.kind, link.hint) == (Kind.LINK, Hint.NONE))
        if not any(url != page.url and urls.site_of(url) == site for url in plain):
            # Some sites mark every link, and then the mark tells nothing.
            self.links = [link._replace(hint=Hint.NONE) if link.hint == Hint.NOFOLLOW else link for link in self.links]
        self._mark_next_pages(page)

    def _mark_next_pages(self, page: Page) -> None:
        plain = {
            link.url: at
            for at, link in enumerate(self.links)
            if link.kind == Kind.LINK and link.hint in (Hint.NONE, Hint.NOFOLLOW)
        }
        for url in pagination.next_pages(page, list(plain)) & plain.keys():
            self.links[plain[url]] = Link(Kind.LINK, url, None, Hint.NEXT)

    def _read(self, page: Page, nesting: int) -> Iterator[Link]:
        self.complete &= not page.too_costly
        places: set[str] = set()  # documents that a link has named a place in
        for part in page.parts():
            for node in _referring_nodes(part):
                tag, attributes = node.tag or "", node.attributes
                if tag == "a" and _BARE.issuperset(attributes):
                    if link := _bare_link(page, node, attributes, places):
                        yield link
                    continue
                yield from _links_of(page, node, tag, attributes)
                if tag == "template" or (tag == "iframe" and "srcdoc" in attributes):
                    yield from self._inner(page, node, nesting)

    def _inner(self, page: Page, node: LexborNode, nesting: int) -> Iterator[Link]:
        """A frame's `srcdoc` and a shadow root are shown as they are. A script may show any other template."""
        shown = node.tag == "iframe" or "shadowrootmode" in node.attributes
        text = (node.attributes["srcdoc"] if node.tag == "iframe" else node.html) or ""
        if node.tag == "template":
            text = text.partition(">")[2]
        if not _NAMES_A_URL.search(text):
            return
        self._documents_left -= 1
        self._tags_left -= text.count("<")
        if min(self._documents_left, self._tags_left, nesting - 1) < 0:
            self.complete = False
            return
        for link in self._read(parse_text(text, page.base, page.codec), nesting - 1):
            if shown or (link.kind == Kind.REQUISITE and not _PLACEHOLDER.search(unquote(link.url))):
                yield link


def _referring_nodes(page: Page) -> Iterable[LexborNode]:
    """Returns the elements that may hold a URL. A look at each element from Python would cost twice the parse."""
    names = {name[::-1].lower() for name in set(_NAME_BACKWARDS.findall(page.text[::-1]))}
    wanted = [name for name in names if name in _URL_ATTRIBUTES or lazy.role_of("img", name)]
    if len(wanted) > _MOST_SELECTORS:
        return page.tree.root.traverse() if page.tree.root else ()
    escaped = ("".join(f"\\{ord(character):x} " for character in name) for name in wanted)
    selectors = [_ALWAYS_READ, *(f"[{name}]" for name in escaped), *[_WITH_NAMESPACE] * ("xlink:href" in names)]
    return page.tree.css(f":is({', '.join(selectors)})")


def merged(links: Iterable[Link]) -> list[Link]:
    by_target: dict[tuple[Kind, str], Link] = {}
    for link in links:
        known = by_target.setdefault(link[:2], link)
        if known is not link and _RANKS.get(link.hint, 2) > _RANKS.get(known.hint, 2):
            by_target[link[:2]] = link
    return list(by_target.values())


def _bare_link(page: Page, node: LexborNode, attributes: dict[str, str | None], places: set[str]) -> Link | None:
    """Reads the commonest element, an anchor that needs nothing. A second place in one document is passed over."""
    document, has_place, _ = (href := attributes.get("href") or "").partition("#")
    if has_place:
        if document in places:
            return None
        places.add(document)
    if not is_followable(href) or _is_visit_trace(node, attributes) or not (url := page.resolve(href)):
        return None
    return Link(Kind.LINK, url, None, Hint.LOGOUT if logs_out(url) else _anchor_hint(node, attributes))


def _links_of(page: Page, node: LexborNode, tag: str, attributes: dict[str, str | None]) -> Iterator[Link]:
    for kind, reference, hint in _references(node, tag, attributes):
        if not is_followable(reference) or not (url := page.resolve(reference)):
            continue
        if kind == Kind.LINK and logs_out(url):
            yield Link(kind, url, None, Hint.LOGOUT)
        elif hint == Hint.IMAGE and is_beacon(url):
            yield Link(Kind.LINK, url, None, Hint.NOT_A_PAGE)
        else:
            yield Link(kind, url, None, hint)


def is_followable(reference: str) -> bool:
    """False of a place in the same document, and of what is longer than any URL that is stored."""
    return len(reference) <= _MAX_REFERENCE and reference.lstrip()[:1] not in ("", "#")


def _references(node: LexborNode, tag: str, attributes: dict[str, str | None]) -> Iterator[tuple[Kind, str, Hint]]:
    if tag in ("a", "area") and not _is_visit_trace(node, attributes):
        yield Kind.LINK, attributes.get("href") or attributes.get("xlink:href") or "", _anchor_hint(node, attributes)
    elif tag == "frame":
        yield Kind.FRAME, attributes.get("src") or "", Hint.NONE
    elif tag == "link" and (role := _role_of_link(attributes)):
        yield role[0], attributes.get("href") or attributes.get("data-href") or "", role[1]
    for reference, hint in _requisites(node, tag, attributes):
        yield Kind.REQUISITE, reference, hint


def _is_visit_trace(node: LexborNode, attributes: dict[str, str | None]) -> bool:
    """DokuWiki links to the pages that we visited last. As shortcuts, they would take each run deeper."""
    return attributes.get("class") == "breadcrumbs" and node.parent is not None and node.parent.tag == "bdi"


def _anchor_hint(node: LexborNode, attributes: dict[str, str | None]) -> Hint:
    words = " ".join([part.text_content or "" for part in islice(node.traverse(include_text=True), 12)])
    if says_log_out(" ".join(words[:1000].split()) or attributes.get("aria-label") or attributes.get("title") or ""):
        return Hint.LOGOUT
    return Hint.NOFOLLOW if "nofollow" in (attributes.get("rel") or "").lower() else Hint.NONE


def _role_of_link(attributes: dict[str, str | None]) -> tuple[Kind, Hint] | None:
    relations = (attributes.get("rel") or "").lower().split()
    preloaded = _PRELOADED_AS.get((attributes.get("as") or "").lower())
    for relation in relations:
        if relation in _REQUISITE_RELATIONS:
            return Kind.REQUISITE, _REQUISITE_RELATIONS[relation]
        if "icon" in relation.split("-"):
            return Kind.REQUISITE, Hint.IMAGE
    if "prefetch" in relations and (ending := _PREFETCHED.search(attributes.get("href") or "")):
        preloaded = preloaded or _PREFETCHED_AS[ending[1]]
    if "preload" in relations or ("prefetch" in relations and preloaded):
        return Kind.REQUISITE, preloaded or Hint.OTHER
    if _IGNORED_RELATIONS.intersection(relations):
        return None
    if _MACHINE_RELATIONS.intersection(relations) or _MACHINE_TYPE.search((attributes.get("type") or "").lower()):
        return Kind.LINK, Hint.NOT_A_PAGE
    return Kind.LINK, Hint.NOFOLLOW if "nofollow" in relations else Hint.NONE


def _requisites(node: LexborNode, tag: str, attributes: dict[str, str | None]) -> Iterator[Reference]:
    sources = _SOURCES.get(tag, {})
    for name, value in attributes.items():
        if not value or (name in _BARE and name not in sources):
            continue
        if name in sources:
            yield value, sources[name]
        elif name == "background":
            yield value, Hint.IMAGE
        elif name in ("srcset", "imagesrcset"):
            yield from ((reference, Hint.IMAGE) for reference in srcset_urls(value))
        elif name in ("style", "data-style"):
            yield from assets.css_references(value) if "(" in value else ()
        elif role := lazy.role_of(tag, name):
            yield from lazy.lazy_references(tag, name, role, value)
    if tag == "style":
        yield from assets.css_references(node.text(deep=False))
    elif tag == "script":
        kind = (attributes.get("type") or "module").strip().lower()
        if kind == "importmap":
            yield from assets.import_map_references(node.text(deep=False))
        elif kind == "module" or kind.endswith("javascript"):
            yield from assets.script_references(node.text(deep=False))


def refresh_of(value: str) -> tuple[Kind, str] | None:
    """What a `Refresh` field or tag leads to, as written. That is empty if it only loads the page again."""
    found = _REFRESH.match(value)
    if not found:
        return None
    delay, *reference = found.groups("")
    return Kind.REFRESH if float(delay or 0) <= MAX_REDIRECT_DELAY else Kind.LINK, "".join(reference).strip(" \t\r\n")


def _meta_refresh(page: Page) -> Iterator[Link]:
    """As in a browser, only the first counts."""
    for _, attributes, node in islice(page.declared("meta", "http-equiv", "refresh"), _MAX_REFRESHES):
        refresh = refresh_of(attributes.get("content") or "")
        if refresh and not _inside(node, "noscript"):
            if refresh[1] and (url := page.resolve(refresh[1])):
                yield Link(refresh[0], url, None, Hint.LOGOUT if logs_out(url) else Hint.NONE)
            return


def _feed(page: Page) -> Iterator[Link]:
    """Yield the first feed that the page names. Later ones are mostly of its comments, or the same in another form."""
    alternates = (each.attributes for each in page.declared("link", "rel", "alternate"))
    reference = next((each.get("href") for each in alternates if _FEED_TYPE.search(each.get("type") or "")), None)
    if reference and is_followable(reference) and (url := page.resolve(reference)):
        yield Link(Kind.FEED, url)


def _inside(node: LexborNode, tag: str) -> bool:
    parent = node.parent
    while parent is not None and parent.tag != tag:
        parent = parent.parent
    return parent is not None
