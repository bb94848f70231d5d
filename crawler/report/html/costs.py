"""The query parameters and paths that cost a host the most requests, each with an exclusion that leaves it out.

An exclusion has no backslash, quote or comma, so that it can be pasted into Python, JSON, a shell or `-s` as it is.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from crawler.parse import urls
from crawler.parse.link import Kind
from crawler.store.database import Database
from crawler.store.reporting import overview

_ORIGINS = 50
_PER_ORIGIN = 5
_LEAST_URLS = 10
_LEAST_SHARE = 0.05
_FOLDER_DEPTH = 3
_SAME = 0.8  # a narrower group with this share of a wider one's URLs stands for it
# For each origin. The store gives its URLs in the order of their hashes, so a common group is met long before this.
_MAX_GROUPS = 10_000
_NUMBER = "[0-9]+"


class Group(NamedTuple):
    """URLs that have a folder, a last path segment, a script or a parameter in common."""

    name: str
    pattern: str  # for what follows the host
    within: str | None = None  # the name of the group that is one step wider


@dataclass
class Tally:
    example: str
    urls: int = 0
    size: int = 0
    copies: int = 0  # that name another URL as their canonical
    originals: int = 0  # that name themselves
    requisites: int = 0
    seeds: int = 0

    def add(self, url: str, kind: int, size: int, canonical: str | None) -> None:
        self.example = min(self.example, url)
        self.urls += 1
        self.size += size
        self.copies += canonical == "other"
        self.originals += canonical == "own"
        self.requisites += kind == Kind.REQUISITE
        self.seeds += kind in (Kind.SEED, Kind.FALLBACK)


class Cost(NamedTuple):
    host: str
    what: str
    share: float  # of the host's URLs
    tally: Tally
    exclusion: str
    real: bool  # it has most of the host's pages that name themselves as canonical, as a wiki's `id` does


def costs(db: Database) -> list[Cost]:
    """Of the hosts with the most URLs."""
    return costs_of(overview.costly_urls(db, overview.largest_origins(db, _LEAST_URLS, _ORIGINS)))


def costs_of(found: Iterable[tuple[str, int, int, str | None]]) -> list[Cost]:
    """From what `costly_urls` gives. The greatest cost comes first, and a site's real pages last."""
    wholes: dict[str, Tally] = {}
    tallies: defaultdict[str, dict[Group, Tally]] = defaultdict(dict)
    for url, kind, size, canonical in found:
        host = urls.origin_of(url).partition("://")[2]
        wholes.setdefault(host, Tally(url)).add(url, kind, size, canonical)
        known = tallies[host]
        for group in set(_groups(urls.target_of(url))):
            if group in known or len(known) < _MAX_GROUPS:
                known.setdefault(group, Tally(url)).add(url, kind, size, canonical)
    chosen = []
    for host, whole in wholes.items():
        own = [
            Cost(
                host,
                group.name,
                tally.urls / whole.urls,
                tally,
                f"^https?://{_literal(host)}{group.pattern}",
                2 * tally.originals > whole.originals,
            )
            for group, tally in _distinct(tallies[host], whole.urls)
        ]
        chosen += sorted(own, key=_order)[:_PER_ORIGIN]
    return sorted(chosen, key=_order)


def _order(cost: Cost) -> tuple[bool, int, str, str]:
    return cost.real, -cost.tally.urls, cost.host, cost.what


def _distinct(tallies: dict[Group, Tally], total: int) -> Iterable[tuple[Group, Tally]]:
    """The large groups, but for those that nobody would exclude: one with a seed in it, or mostly requisites."""
    least = max(_LEAST_URLS, _LEAST_SHARE * total)
    large = {
        group: tally
        for group, tally in tallies.items()
        if tally.urls >= least and not tally.seeds and 2 * tally.requisites <= tally.urls
    }
    counts = {group.name: tally.urls for group, tally in large.items()}
    narrowed = {
        group.within for group, tally in large.items() if tally.urls >= _SAME * counts.get(group.within or "", 0)
    }
    chosen: dict[tuple[int, int, str], tuple[Group, Tally]] = {}
    for group in sorted(large, key=lambda group: (-large[group].urls, -group.name.count("="), group.name)):
        tally = large[group]
        if group.name not in narrowed:  # of groups that hold the same URLs, one is enough
            chosen.setdefault((tally.urls, tally.size, tally.example), (group, tally))
    return chosen.values()


def _groups(target: str) -> Iterator[Group]:
    path, _, query = target.partition("?")
    *folders, leaf = path.split("/")[1:]
    name, pattern, within = "/", "/", None
    for folder in folders[:_FOLDER_DEPTH]:
        name += "{number}/" if folder.isdecimal() else f"{folder}/"
        pattern += f"{_NUMBER if folder.isdecimal() else _literal(folder)}/"
        yield Group(name, pattern, within)
        within = name
    last = leaf or (folders[-1] if folders else "")
    if last and not last.isdecimal():
        yield Group(f"…/{last}", f"/([^?]*/)?{_literal(last)}/?([?]|$)")
    for pair in filter(None, query.split("&")):
        parameter, equals, value = pair.partition("=")
        start = "/[^?]*[?](.*&)?"
        yield Group(f"?{parameter}=…", f"{start}{_literal(parameter)}([=&]|$)")
        if equals and value.isalpha():  # a word is an action or a view, where anything else names a thing
            yield Group(f"?{pair}", f"{start}{_literal(pair)}(&|$)", f"?{parameter}=…")


def _literal(text: str) -> str:
    """A pattern for the text. A character that cannot be written without a backslash or a quote matches any."""
    return "".join("." if each in "\\^[]'\"`," else f"[{each}]" if each in ".?*+(){}|$" else each for each in text)
