"""The query parameters and paths on which a host's requests brought nothing new, and exclusions that leave them out.

A large group of URLs may be the site itself. So groups rank by their wasted requests, and one that also holds much that
is new gets no exclusion.

An exclusion has no backslash, quote or comma, so that it can be pasted into Python, JSON, a shell or `-s` as it is.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from crawler.parse import urls
from crawler.store.database import Database
from crawler.store.reporting import costs as stored
from crawler.store.reporting.costs import Outcome

Key = TypeVar("Key")

_ORIGINS = 50
_PER_ORIGIN = 5
_LEAST_URLS = 10
_LEAST_SHARE = 0.05
_LEAST_WASTED = 5  # fewer prove nothing of those that are not fetched yet
_MOST_NEW = 0.25  # of the fetches of a group that is safe to exclude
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
class Totals:
    """What the URLs of a group have cost and brought."""

    example: str
    urls: int = 0
    size: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)

    @property
    def wasted(self) -> int:
        return self.outcomes[Outcome.WASTED]

    @property
    def new(self) -> int:
        return self.outcomes[Outcome.NEW] + self.outcomes[Outcome.REQUISITE]

    def add(self, url: str, outcome: str, size: int) -> None:
        self.example = min(self.example, url)
        self.urls += 1
        self.size += size
        self.outcomes[outcome] += 1


class Cost(NamedTuple):
    """A row of "What costs most"."""

    host: str
    what: str
    totals: Totals
    exclusion: str | None  # None if it would lose much that is new


def costs(db: Database) -> list[Cost]:
    """Find the costly groups of the hosts with the most URLs."""
    return costs_of(stored.costly_urls(db, stored.largest_origins(db, _LEAST_URLS, _ORIGINS)))


def costs_of(found: Iterable[tuple[str, str, int]]) -> list[Cost]:
    """Group what `costly_urls` gives. Groups that can be excluded come first, the most wasteful at the top."""
    wholes: dict[str, Totals] = {}
    by_host: defaultdict[str, dict[Group, Totals]] = defaultdict(dict)
    for url, outcome, size in found:
        host = urls.origin_of(url).partition("://")[2]
        _add(wholes, host, url, outcome, size)
        for group in set(_groups(urls.target_of(url))):
            if group in by_host[host] or len(by_host[host]) < _MAX_GROUPS:
                _add(by_host[host], group, url, outcome, size)
    chosen = []
    for host, whole in wholes.items():
        own = []
        for group, totals in _distinct(by_host[host], whole):
            exclusion = f"^https?://{_literal(host)}{group.pattern}" if _is_safe_to_exclude(totals, whole) else None
            own.append(Cost(host, group.name, totals, exclusion))
        chosen += sorted(own, key=_order)[:_PER_ORIGIN]
    return sorted(chosen, key=_order)


def _add(known: dict[Key, Totals], key: Key, url: str, outcome: str, size: int) -> None:
    if key not in known:
        known[key] = Totals(url)
    known[key].add(url, outcome, size)


def _is_safe_to_exclude(totals: Totals, whole: Totals) -> bool:
    """Whether it is mostly waste. Even then, a site may keep most of its few real pages there."""
    mostly_wasted = totals.wasted >= _LEAST_WASTED and totals.new <= _MOST_NEW * (totals.new + totals.wasted)
    return mostly_wasted and 2 * totals.new <= whole.new


def _order(cost: Cost) -> tuple[bool, int, int, str, str]:
    return not cost.exclusion, -cost.totals.wasted, -cost.totals.urls, cost.host, cost.what


def _distinct(groups: dict[Group, Totals], whole: Totals) -> Iterable[tuple[Group, Totals]]:
    """The large groups, but for those that nobody would exclude: one with a seed in it, or mostly requisites."""
    least = max(_LEAST_URLS, _LEAST_SHARE * whole.urls)
    large = {
        group: totals
        for group, totals in groups.items()
        if totals.urls >= least
        and not totals.outcomes[Outcome.SEED]
        and 2 * totals.outcomes[Outcome.REQUISITE] <= totals.urls
    }
    counts = {group.name: totals.urls for group, totals in large.items()}
    narrowed = {
        group.within for group, totals in large.items() if totals.urls >= _SAME * counts.get(group.within or "", 0)
    }
    chosen: dict[tuple[int, int, str], tuple[Group, Totals]] = {}
    for group in sorted(large, key=lambda group: (-large[group].urls, -group.name.count("="), group.name)):
        totals = large[group]
        if group.name not in narrowed:  # of groups that hold the same URLs, one is enough
            chosen.setdefault((totals.urls, totals.size, totals.example), (group, totals))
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
    for pair in query.split("&"):
        parameter, equals, value = pair.partition("=")
        if not parameter:
            continue
        start = "/[^?]*[?](.*&)?"
        yield Group(f"?{parameter}=…", f"{start}{_literal(parameter)}([=&]|$)")
        if equals and value.isalpha():  # a word is an action or a view, where anything else names a thing
            yield Group(f"?{pair}", f"{start}{_literal(pair)}(&|$)", f"?{parameter}=…")


def _literal(text: str) -> str:
    """A pattern for the text. A character that cannot be written without a backslash or a quote matches any."""
    return "".join("." if each in "\\^[]'\"`," else f"[{each}]" if each in ".?*+(){}|$" else each for each in text)
