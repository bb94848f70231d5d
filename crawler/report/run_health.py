"""What needs attention in the crawl as a whole: failed starts, unfinished runs, lost files and the seed list."""

from collections.abc import Iterator
from typing import Any

from crawler.config import Config
from crawler.report import overview, troubles
from crawler.report.concern import Concern, Table
from crawler.report.monitoring.monitoring import failed_exits
from crawler.report.summary import latest_summaries
from crawler.store.database import Database
from crawler.store.store import read_meta
from crawler.text import counted


def concerns(db: Database, config: Config) -> Iterator[Concern]:
    """Find those that are about no one site."""
    runs = latest_summaries(db, 1)
    for each in failed_exits(config, runs):
        sentence = f"A start failed at {each['exited_at']} with status {each['exit_status']}: {each['error']}"
        yield Concern(f"failed-start-{each['shard']}", sentence, serious=True)
    for run in runs:
        yield from _unfinished(run, bool(db.live_shards()))
    if lost := overview.archive(db)["lost"]:
        yield Concern(
            "lost-files", f"{counted(lost, 'WARC file')} went missing", advice="Their URLs were made due again."
        )
    if shrunk := troubles.shrinkage(db):
        yield Concern(
            "shrinkage",
            f"At {shrunk['at']}, {shrunk['urls']:,} of {shrunk['of']:,} URLs left the crawl: "
            + "; ".join(shrunk["causes"]),
            advice="Their captures stay in the archive. Undo the change, and they come back with their history.",
        )
    if remarks := read_meta(db, "remarks", []):
        table = Table.of(("Why", "Line"), ((cause, line) for line, cause in remarks))
        sentence = "The seed list has lines that give no seed"
        yield Concern("bad-seeds", sentence, advice="`check-seeds` lists them all.", table=table)


def _unfinished(run: dict[str, Any], running: bool) -> Iterator[Concern]:
    if not run["ended_at"] and not running:
        yield Concern("interrupted", f"Run {run['run']} was interrupted", advice="The next start finishes it.")
    if run["ended_at"] and (left := run["outcomes"].get("left")):
        yield Concern("left", f"Run {run['run']} left {counted(left, 'URL')} for a later run")
