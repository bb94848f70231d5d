"""The ways in which a publisher asks that a page stay out of datasets. docs/datasets.md names the specifications.

A signal that concerns only search engines, such as `noindex` or `search=no`, is no opt-out.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import http_sf

from crawler.dataset import rsl
from crawler.dataset.path_pattern import PathPattern
from crawler.parse import urls
from crawler.parse.html.page import Document, Page
from crawler.parse.http import robots
from crawler.parse.http.charset import ascii_compatible
from crawler.parse.http.head import Fields
from crawler.parse.pdf import is_pdf

TDM_PATH = "/.well-known/tdmrep.json"
_DIRECTIVES = frozenset({"noai", "noarchive"})
# A colon follows a crawler's name, but also these directives, and it stands in the date of the first.
_CRAWLER = re.compile(
    r"\s*+(?!unavailable_after|max-[a-z-]++\s*+:)(\*|[a-z][\w./-]*+(?: [a-z][\w./-]*+)*+)\s*+:", re.IGNORECASE
)
_SIGNAL = re.compile(r"(?<![\w-])(ai-train|ai-input)\s*+=\s*+no(?![\w-])")
_PREFERENCE_LINE = re.compile(rb"(?<![^\r\n])(?=[ \t]*+content-(?:usage|signal))", re.IGNORECASE)
_RESERVED_IN_XMP = re.compile(rb"""tdm:reservation\s*+(?:>|=\s*+["'])\s*+([01])""")


class SiteWishes(NamedTuple):
    """What the files of its origin say of one URL."""

    opt_outs: frozenset[str] = frozenset()
    tdm_reserved: bool = False  # kept apart, because the page itself may overrule it
    licences: frozenset[str] = frozenset()  # the URLs of RSL documents


class SiteFiles:
    """An origin's robots.txt and tdmrep.json. Either may be empty."""

    def __init__(self, robots_txt: bytes, tdmrep: bytes, agent: str) -> None:
        # These lines end a group's list of names, as `Allow` does.
        lines = robots.groups(_PREFERENCE_LINE.sub(b"Allow:\n", ascii_compatible(robots_txt, None)[0]), agent)
        self._by_path = [
            [_path_rule(value, refusals) for field, value in lines if field == name]
            for name, refusals in (("content-usage", _usage_refusals), ("content-signal", _signal_refusals))
        ]
        self._tdm = list(_tdm_rules(tdmrep))
        self._licences = rsl.named_in_robots_txt(robots_txt, agent)

    def wishes(self, url: str) -> SiteWishes:
        """Say what they ask for a URL. In robots.txt the longest matching path decides, in tdmrep.json the first."""
        found: set[str] = set()
        for rules in self._by_path:
            matching = [(path.length, refused) for path, refused in rules if path.matches(url)]
            longest = max((length for length, _ in matching), default=0)
            found.update(*(refused for length, refused in matching if length == longest))
        reserved = next((value for path, value in self._tdm if path.matches(url)), False)
        licences = (urls.from_page(each, f"{urls.origin_of(url)}/", "utf-8") for each in self._licences)
        return SiteWishes(frozenset(found), reserved, frozenset(filter(None, licences)))


def opt_outs(site: SiteWishes, fields: Fields, doc: Document, pages: Sequence[Page], agent: str) -> set[str]:
    """Give all that apply to a document with these response fields, for a crawler of this name.

    `pages` are its trees, as served and as rendered. The licences that it only names are left to the caller.
    """
    metas = [
        ((meta.attributes["name"] or "").strip().lower(), meta.attributes["content"] or "")
        for page in pages
        for meta in page.tree.css("meta[name][content]")
    ]
    tags = [content for name, content in metas if name == "robots" or robots.is_named(name, agent)]
    found = {*site.opt_outs, *_usage_refusals(", ".join(_values(fields, b"content-usage")))}
    found.update(*map(_signal_refusals, _values(fields, b"content-signal")))
    found.update(*(_directives(tag, agent) for tag in [*tags, *_values(fields, b"x-robots-tag")]))
    for script in (script for page in pages for script in page.tree.css(f'script[type^="{rsl.MEDIA_TYPE}" i]')):
        found.update(rsl.Licence(script.text().encode()).refusals(doc.url))
    stated = [content for name, content in metas if name == "tdm-reservation"]
    if is_pdf(doc.head.media_type, doc.content):
        stated += [value.decode() for value in _RESERVED_IN_XMP.findall(doc.content)]
    in_head = _reservation(_values(fields, b"tdm-reservation"))
    if next(each for each in (_reservation(stated), in_head, site.tdm_reserved) if each is not None):
        found.add("tdm-reservation")
    return found


def licences_of(site: SiteWishes, fields: Fields, url: str, pages: Sequence[Page]) -> set[str]:
    """Give the URLs of the RSL licences that robots.txt, a `Link` field or a <link> names for a document."""
    links = f'link[rel~=license i][type^="{rsl.MEDIA_TYPE}" i][href]'
    in_pages = (page.resolve(link.attributes["href"] or "") for page in pages for link in page.tree.css(links))
    return {*site.licences, *rsl.named_in_header(fields.get(b"link", []), url), *filter(None, in_pages)}


def _values(fields: Fields, name: bytes) -> list[str]:
    return [value.decode("latin-1") for value in fields.get(name, []) if value]


def _directives(tag: str, agent: str) -> Iterator[str]:
    """A crawler's name holds for the rest of the line, or up to the next name."""
    for_us = True
    for part in tag.lower().split(","):
        if named := _CRAWLER.match(part):
            for_us, part = named[1] in ("*", "robots") or robots.is_named(named[1], agent), part[named.end() :]
        if for_us:
            yield from _DIRECTIVES.intersection(part.replace(";", " ").split())


def _reservation(values: Iterable[str]) -> bool | None:
    """TDMRep takes any value but 0 and 1 as unset."""
    stated = {part.strip() for value in values for part in value.split(",")} & {"0", "1"}
    return "1" in stated if stated else None


def _usage_refusals(text: str) -> set[str]:
    """The value is a structured dictionary, and says nothing unless all of it is well formed."""
    try:
        stated: Any = http_sf.parse(text.encode(), tltype="dictionary") if text else {}
    except ValueError:
        return set()
    values = {use: stated[use][0] for use in ("train-ai", "ai-use") if use in stated}
    return {
        f"content-usage:{use}" for use, value in values.items() if isinstance(value, http_sf.Token) and value == "n"
    }


def _signal_refusals(text: str) -> set[str]:
    return {f"content-signal:{use}" for use in _SIGNAL.findall(text.lower())}


def _path_rule(value: str, refusals: Callable[[str], set[str]]) -> tuple[PathPattern, set[str]]:
    path, *rest = value.split(None, 1) if value.startswith("/") else ("", value)
    return PathPattern(path), refusals("".join(rest))


def _tdm_rules(content: bytes) -> Iterator[tuple[PathPattern, bool]]:
    try:
        rules = json.loads(content)
    except (ValueError, RecursionError):
        return
    for rule in rules if isinstance(rules, list) else [rules]:
        if isinstance(rule, dict) and isinstance(location := rule.get("location"), str) and location:
            yield PathPattern(location), rule.get("tdm-reservation") in (1, "1")
