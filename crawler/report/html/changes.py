"""The report's section on changes: the latest run's, and the pages that change on nearly every fetch."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from selectolax.lexbor import LexborNode

from crawler.config import Config
from crawler.errors import CrawlError
from crawler.parse.content.diff import Passage
from crawler.report.changes import Differences, Group, grouped
from crawler.store.database import Database
from crawler.store.reporting import changes
from crawler.store.reporting.changes import Restless

_ROWS = 5_000
_DIFFS = 100  # rows of each kind that come with what differs
_PASSAGES = 3
_RESTLESS = 30
_PIECE_LENGTH = 160
_PLAIN_NAME = re.compile(r"[A-Za-z](?:[A-Za-z_-]|\d(?!\d))*")  # One with a long number may be new at each fetch.


class Entry(NamedTuple):
    """One row of the list."""

    group: Group
    passages: list[str]


class RestlessPage(NamedTuple):
    """A page that changes on nearly every fetch, and the part of it that does."""

    url: str
    changes: int
    fetches: int
    selector: str  # empty if no one element stands out
    passage: str


def section(db: Database, config: Config, run: int) -> dict[str, Any]:
    """What the template shows. Differences are given for as long as the WARC files can be read."""
    differences = Differences(db, config)
    restless = list(changes.restless(db, run))
    return {
        "entries": _entries(db, differences, run, ("changed", "gone", "new")),
        "minor": _entries(db, differences, run, ("minor",)),
        "restless": [_restless_page(differences, each) for each in restless[:_RESTLESS]],
        "restless_total": len(restless),
    }


def _entries(db: Database, differences: Differences, run: int, kinds: tuple[str, ...]) -> list[Entry]:
    entries: list[Entry] = []
    for kind in kinds:
        groups = list(islice(grouped(changes.of_kind(db, run, run, kind)), _ROWS - len(entries)))
        details: list[list[str]] = [[] for _ in groups]
        with suppress(CrawlError):
            for at, group in enumerate(groups[:_DIFFS]):
                passages = [*map(str, differences.shared_by(group) or ()), differences.remark(group.pages[0])]
                passages = list(filter(None, passages))
                details[at] = passages[:_PASSAGES] + (["…"] if passages[_PASSAGES:] else [])
        entries += map(Entry, groups, details)
    return entries


def _restless_page(differences: Differences, page: Restless) -> RestlessPage:
    """The part is the element in which its last three changes differed most often."""
    seen = Counter[str]()
    examples: dict[str, str] = {}
    with suppress(CrawlError):
        for change in page.changes[:3]:
            passages: list[Passage] = (differences.of(change) or [])[:20]
            parts = {_selector(passage.block): str(passage) for passage in reversed(passages)}
            seen.update(reversed(parts.keys()))
            examples = parts | examples
    part = max(seen, key=seen.__getitem__, default="")
    return RestlessPage(page.changes[0].url, len(page.changes), page.fetches, part, examples.get(part, ""))


def _selector(node: LexborNode | None) -> str:
    """For the nearest element that has an id or a class. One that holds the page's top heading is too much."""
    while node is not None and node.tag not in ("body", "html", "main") and not node.css_first("h1, main"):
        names = [f".{name}" for name in (node.attributes.get("class") or "").split() if _PLAIN_NAME.fullmatch(name)]
        if node.id and _PLAIN_NAME.fullmatch(node.id):
            return f"#{node.id}"
        if names:
            return f"{node.tag}{''.join(names[:3])}"
        node = node.parent
    return ""


def marked(passage: str) -> Iterator[tuple[str, str]]:
    """A passage in pieces, each with the element that it belongs in. A long piece is shortened."""
    pieces = re.split(r"\[-(.*?)-\]|\{\+(.*?)\+\}", passage)
    for place, piece in enumerate(pieces):
        if piece and len(piece) > _PIECE_LENGTH:
            leads_up = place % 3 == 0 and place + 1 < len(pieces)
            piece = f"{piece[:80]}…{piece[-80:]}" if leads_up else f"{piece[:_PIECE_LENGTH]}…"
        if piece:
            yield ("span", "del", "ins")[place % 3], piece
