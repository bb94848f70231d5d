"""What needs attention: the one list that the report, `status` and notices show.

To add to it, write a function that gives concerns, and name it in `SOURCES`.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from crawler.config import Config
from crawler.report import freshness, renderings, run_health, seed_health, troubles, watching
from crawler.report.concern import Concern
from crawler.report.gaps import survey
from crawler.store.database import Database
from crawler.text import printable

SOURCES: list[Callable[[Database, Config], Iterable[Concern]]] = [
    run_health.concerns,
    troubles.concerns,
    renderings.concerns,
    watching.concerns,
    seed_health.concerns,
    survey.concerns,
    freshness.concerns,
]
_READ_EVERY_URL = (seed_health.concerns, survey.concerns)
_LARGE_STORE = 5  # seconds for a pass through it


def concerns(db: Database, config: Config, quick: bool = False) -> list[Concern]:
    """All that needs attention now, the serious first. With `quick`, a large store is not read through."""
    skipped = _READ_EVERY_URL if quick and db.pass_seconds() > _LARGE_STORE else ()
    found = [concern for source in SOURCES if source not in skipped for concern in source(db, config)]
    if skipped:
        sentence = "The store is large, so its seeds and gaps were not examined"
        found.append(Concern("unexamined", sentence, advice="`report` examines them."))
    return sorted(found, key=lambda concern: not concern.serious)


def record(concern: Concern) -> dict[str, Any]:
    """A concern as `status --json` gives it."""
    return {name: value for name, value in concern._asdict().items() if name != "table"}


def attention_lines(records: list[dict[str, Any]]) -> Iterator[str]:
    """The list for a terminal."""
    yield "Needs attention"
    if not records:
        yield "  Nothing."
    for each in records:
        yield printable(f"  {each['sentence']}")
        yield from (printable(f"    {line}") for line in (*each["examples"], each["advice"]) if line)
