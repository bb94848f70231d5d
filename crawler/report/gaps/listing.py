"""The gaps as `gaps` prints them: one record each, or in groups for a person."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from crawler.config import Config
from crawler.fetch.guard import Guard, needs_grant
from crawler.parse import urls
from crawler.parse.url.families import shape
from crawler.parse.url.machinery import logs_out
from crawler.report.gaps.obstacles import OBSTACLES
from crawler.store.causes import Cause
from crawler.store.database import Database
from crawler.store.reporting.gaps import Gap
from crawler.store.scratch.gap_notes import GapNotes
from crawler.store.store import read_meta
from crawler.text import counted, printable

_PATTERNS_SHOWN = 5
_NAMED_SCRIPT = re.compile(r"https?://[^/]+(/[a-z_]{1,16}\?)")


def record(gap: Gap) -> dict[str, Any]:
    """docs/gaps.md lists the keys."""
    obstacle = OBSTACLES[gap.obstacle]
    return {
        "url": gap.url,
        "found_on": gap.found_on,
        "cause": obstacle.cause,
        "reason": gap.reason or obstacle.words,
        "requisite": gap.role == "requisite",
    }


def seed_test(db: Database, config: Config) -> Callable[[Gap], bool]:
    """Make a test of whether a gap may safely go into the seed list.

    A seed is fetched even if it logs out, and it allows its own address. A page must not gain that by linking to a URL.
    """
    guard = Guard(config.allowed_networks, map(tuple, read_meta(db, "granted", [])))

    def may_be_seed(gap: Gap) -> bool:
        host, port = urls.host_and_port(urls.origin_of(gap.url))
        is_barred = needs_grant(host) and not guard.allows(host, port, "127.0.0.1" if host == "localhost" else host)
        return not (is_barred or gap.obstacle == Cause.LOGOUT or logs_out(gap.url))

    return may_be_seed


def grouped_text(gaps: Iterable[Gap], notes: GapNotes) -> Iterator[str]:
    """By site, cause and pattern, the largest first."""
    members = (
        (urls.site_of(gap.url), gap.obstacle, _pattern(gap.url), gap.url, gap.found_on, gap.reason) for gap in gaps
    )
    for (site, total), of_site in groupby(notes.groups(members), itemgetter(0, 1)):
        yield f"{site}: {counted(total, 'URL')}"
        for (name, count), patterns in groupby(of_site, itemgetter(2, 3)):
            yield from map(printable, _obstacle_lines(name, count, (row[4:] for row in patterns)))
        yield ""


def _pattern(url: str) -> str:
    """The URL's shape, but with a plain name before the query kept: to a reader, /help?q and /file?q are two things."""
    named = _NAMED_SCRIPT.match(url)
    return shape(url).replace("/*?", named[1], 1) if named else shape(url)


def _obstacle_lines(name: str, total: int, patterns: Iterator[Any]) -> Iterator[str]:
    obstacle, left = OBSTACLES[name], total
    yield f"  {obstacle.cause}, {counted(total, 'URL')}: {obstacle.words}. {obstacle.remedy}"
    for pattern, count, example, found_on, reason in islice(patterns, _PATTERNS_SHOWN):
        left -= count
        yield f"  {count:>9,}  {pattern if count > 1 else example}"
        details = [f"such as {example}"] if count > 1 else []
        details.append(f"found on {found_on}" if found_on else "a seed")
        details += [reason] if reason and reason != obstacle.words else []
        yield from (f"{'':15}{detail}" for detail in details)
    if left:
        yield f"  {left:>9,}  of other patterns"
