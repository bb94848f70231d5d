"""What needs attention: the one list that the report, `status` and notices show.

To add to it, write a function that gives concerns, and name it in `SOURCES`.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from crawler.config import Config
from crawler.report import run_health, seed_health, troubles
from crawler.report.concern import Concern
from crawler.report.gaps import survey
from crawler.store.database import Database
from crawler.text import printable

SOURCES: list[Callable[[Database, Config], Iterable[Concern]]] = [
    run_health.concerns,
    troubles.concerns,
    seed_health.concerns,
    survey.concerns,
]


def concerns(db: Database, config: Config) -> list[Concern]:
    """All that needs attention now. The serious ones come first."""
    found = [concern for source in SOURCES for concern in source(db, config)]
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
