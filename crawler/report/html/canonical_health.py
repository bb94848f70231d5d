"""What the live pages say of their canonicals, and what is wrong with it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from crawler.config import Config
from crawler.report.url.url_details import refutation
from crawler.store.database import Database
from crawler.store.reporting.attention import pages_by_canonical
from crawler.store.rows import Row, Status
from crawler.store.store import Store

_EXAMPLES = 20
_MAX_STEPS = 10


class Example(NamedTuple):
    url: str
    target: str | None
    why: str | None


@dataclass
class CanonicalHealth:
    """Every page counts as one of `own`, `other` and `missing`, and under each other finding that it has."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: defaultdict[str, list[Example]] = field(default_factory=lambda: defaultdict(list))


def canonical_health(db: Database, config: Config) -> CanonicalHealth:
    store, health = Store(db), CanonicalHealth()
    health.counts["own"], others = pages_by_canonical(db)
    for row in others:
        for finding in _findings(store, row):
            health.counts[finding] += 1
            if health.counts[finding] <= _EXAMPLES:
                why = refutation(store, config, row) if finding == "refuted" else None
                health.examples[finding].append(Example(row.url, row.canonical, why))
    return health


def _findings(store: Store, row: Row) -> Iterator[str]:
    yield "other" if row.claim.canonical_other else "own" if row.claim.canonical_source else "missing"
    if row.claim.canonical_conflict:
        yield "conflicting"
    if row.claim.canonical_other:
        if row.claim.refuted:
            yield "refuted"
        yield from _follow(store, row)


def _follow(store: Store, row: Row) -> Iterator[str]:
    url, seen = row.claim.canonical_other, [row.url]
    while url and url not in seen and len(seen) <= _MAX_STEPS:
        seen.append(url)
        target = store.peek(url)
        if target and target.status in (Status.RETRY, Status.GONE):
            yield "error"
            break
        url = (
            (target.last.redirect_to if target.status == Status.REDIRECT else target.claim.canonical_other)
            if target
            else None
        )
    else:
        if url in seen:
            yield "cyclic"
            return
    if len(seen) > 2:
        yield "chained"
