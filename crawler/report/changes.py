"""The pages that were new, changed or gone, as records and as text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from crawler.archive.storage.storage import Storage
from crawler.config import Config
from crawler.report.history import History
from crawler.store.database import Database
from crawler.store.reporting.changes import PageChange
from crawler.store.store import Store
from crawler.text import iso_seconds, printable

KINDS = ("new", "changed", "gone")


def record(change: PageChange) -> dict[str, Any]:
    """docs/formats.md lists the keys."""
    return {"url": change.url, "run": change.run, "at": iso_seconds(change.at), "change": change.change}


def passages(db: Database, config: Config, storage: Storage, change: PageChange) -> list[str] | None:
    """What differs in a changed page. None for a page that is new, gone or withheld. Raises CrawlError."""
    row = Store(db).by_key(change.key)
    if row is None or change.change != "changed" or config.withholds(row.url):
        return None
    return History(db, config, storage, row).change_in(change.run).passages


def counts_text(counts: dict[str, int]) -> str:
    return ", ".join(f"{kind} {counts[kind]:,}" for kind in KINDS if counts.get(kind))


def changes_text(records: Iterable[dict[str, Any]], nothing: str) -> Iterator[str]:
    """Lines. `nothing` is said if there are no records."""
    run, counts = None, Counter[str]()
    for each in records:
        if each["run"] != run:
            run = each["run"]
            yield f"Run {run}"
        counts[each["change"]] += 1
        yield f"  {each['change']:<7}  {each['at']}  {printable(each['url'])}"
        yield from (f"      {printable(passage)}" for passage in each.get("diff") or ())
    yield f"In all: {counts_text(counts)}." if counts else nothing
