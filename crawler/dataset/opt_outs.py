"""The ways in which a publisher asks that a page stay out of datasets. docs/datasets.md names the specifications.

A signal that concerns only search engines, such as `noindex` or `search=no`, is no opt-out.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

import http_sf

from crawler.parse.html.page import Document
from crawler.parse.http import robots
from crawler.parse.http.charset import ascii_compatible
from crawler.parse.http.head import Fields

TDM_PATH = "/.well-known/tdmrep.json"
_DIRECTIVES = frozenset({"noai", "noarchive"})
# A colon follows a crawler's name, but also these directives, and it stands in the date of the first.
_CRAWLER = re.compile(
    r"\s*+(?!unavailable_after|max-[a-z-]++\s*+:)(\*|[a-z][\w./-]*+(?: [a-z][\w./-]*+)*+)\s*+:", re.IGNORECASE
)
_SIGNAL = re.compile(r"(?<![\w-])(ai-train|ai-input)\s*+=\s*+no(?![\w-])")
_PREFERENCE_LINE = re.compile(rb"(?<![^\r\n])(?=[ \t]*+content-(?:usage|signal))", re.IGNORECASE)


class SiteWishes(NamedTuple):
    """What the files of its origin say of one URL."""

    opt_outs: frozenset[str] = frozenset()
    tdm_reserved: bool = False  # kept apart, because the page itself may overrule it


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

    def wishes(self, url: str) -> SiteWishes:
        """In robots.txt the longest path that matches decides, and in tdmrep.json the first."""
        found: set[str] = set()
        for rules in self._by_path:
            matching = [(path.length, refused) for path, refused in rules if path.matches(url)]
            longest = max((length for length, _ in matching), default=0)
            found.update(*(refused for length, refused in matching if length == longest))
        return SiteWishes(frozenset(found), next((value for path, value in self._tdm if path.matches(url)), False))


def opt_outs(site: SiteWishes, fields: Fields, doc: Document, agent: str) -> set[str]:
    """All that apply to a page with these response fields, for a crawler of this name."""
    metas = list(_meta_tags(doc))
    tags = [content for name, content in metas if name == "robots" or robots.is_named(name, agent)]
    found = {*site.opt_outs, *_usage_refusals(", ".join(_values(fields, b"content-usage")))}
    found.update(*(_directives(tag, agent) for tag in [*tags, *_values(fields, b"x-robots-tag")]))
    in_page = _reservation(content for name, content in metas if name == "tdm-reservation")
    in_head = _reservation(_values(fields, b"tdm-reservation"))
    if next(each for each in (in_page, in_head, site.tdm_reserved) if each is not None):
        found.add("tdm-reservation")
    return found


def _meta_tags(doc: Document) -> Iterator[tuple[str, str]]:
    """Names and contents. A page that has none of the words which matter is not parsed."""
    markup = ascii_compatible(doc.content, doc.head.content_type)[0].lower()
    if any(word.encode() in markup for word in (*_DIRECTIVES, "tdm-reservation")) and doc.page:
        for meta in doc.page.tree.css("meta[name][content]"):
            yield (meta.attributes["name"] or "").strip().lower(), meta.attributes["content"] or ""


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


class _Path:
    """A path pattern, which all of these specifications match as robots.txt matches a `Disallow`."""

    def __init__(self, pattern: str) -> None:
        encoded = quote(pattern, safe="/%*$?&=:;,@+!'()[]", errors="replace")
        self.length = len(encoded)
        self._rules = robots.Rules(f"User-agent: *\nDisallow: {encoded or '/'}".encode(), "*", 0)

    def matches(self, url: str) -> bool:
        return not self._rules.allows(url)


def _path_rule(value: str, refusals: Callable[[str], set[str]]) -> tuple[_Path, set[str]]:
    path, *rest = value.split(None, 1) if value.startswith("/") else ("", value)
    return _Path(path), refusals("".join(rest))


def _tdm_rules(content: bytes) -> Iterator[tuple[_Path, bool]]:
    try:
        rules = json.loads(content)
    except (ValueError, RecursionError):
        return
    for rule in rules if isinstance(rules, list) else [rules]:
        if isinstance(rule, dict) and isinstance(location := rule.get("location"), str) and location:
            yield _Path(location), rule.get("tdm-reservation") in (1, "1")
