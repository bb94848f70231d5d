"""How the crawl stands, as data and as text."""

import time
from collections.abc import Iterator
from typing import Any

from crawler.config import Config
from crawler.report import attention, overview
from crawler.report.changes import counts_text
from crawler.report.freshness import delay_text
from crawler.report.monitoring.monitoring import failed_exits
from crawler.report.summary import latest_summaries
from crawler.report.tables import section
from crawler.report.troubles import shrinkage
from crawler.store.database import Database
from crawler.store.rows import GOOD, Status
from crawler.text import counted, duration, parse_iso, size

_RUNS, _HOSTS, _RULES = 5, 10, 20
_DUE = {"now": "now", "hour": "within an hour", "day": "within a day", "week": "within a week"}


def status(db: Database, config: Config) -> dict[str, Any]:
    """docs/formats.md lists the keys."""
    runs = latest_summaries(db, _RUNS)
    return {
        "running": [str(shard) for shard in sorted(db.live_shards())],
        "runs": runs,
        "errors": failed_exits(config, runs),
        **overview.census(db, time.time()),
        "attention": list(map(attention.record, attention.concerns(db, config, quick=True))),
        "shrinkage": shrinkage(db),
        "archive": overview.archive(db),
        "worst_hosts": overview.worst_hosts(db, _HOSTS),
        "rules": overview.rules(db, _RULES),
    }


def ending(run: dict[str, Any], running: bool) -> str:
    words = {"budget": "spent its budget", "unfinished": "running" if running else "interrupted"}
    return words.get(run["ending"], str(run["ending"]))


def status_text(facts: dict[str, Any]) -> str:
    runs, due, archive = facts["runs"], facts["due"], facts["archive"]
    counts = [(name.replace("_", " "), count) for name, count in facts["urls"].items()]
    counts += [("no longer in the crawl", facts["dropped"])] if facts["dropped"] else []
    following = f" (the next at {due['next_at']})" if due["next_at"] and not due["now"] else ""
    lost = f"; {counted(archive['lost'], 'file')} lost" if archive["lost"] else ""
    lines = [
        _headline(facts),
        *(f"Pages in run {run['run']}: {counts_text(run['changes'])}." for run in runs[:1] if run["changes"]),
        *map(delay_text, filter(None, [facts["delay"]])),
        f"The archive holds {size(archive['bytes'])} in {counted(archive['files'], 'file')}{lost}.",
        "",
        *attention.attention_lines(facts["attention"]),
        *section(
            "Latest runs",
            (_run_row(run, bool(facts["running"])) for run in runs),
            ("run", "started", "took", "ending", "responses", "good", "failed", "left", "written"),
        ),
        *section("URLs", counts),
        *section(f"Due{following}", ((words, due[name]) for name, words in _DUE.items())),
        *section(
            "Worst hosts",
            ((host["host"], host["failing"], host["urls"], host["reason"]) for host in facts["worst_hosts"]),
            ("host", "failing", "of", "mostly"),
        ),
        *section("Learned rules", _rule_rows(facts["rules"]), ("where", "parameter", "pairs", "skipped", "state")),
    ]
    return "\n".join(lines)


def _headline(facts: dict[str, Any]) -> str:
    if not facts["runs"]:
        return "The first run is being prepared." if facts["running"] else "No run has begun."
    run = facts["runs"][0]
    if run["ended_at"]:
        return (
            f"Run {run['run']} {ending(run, False)} {duration(max(0, time.time() - parse_iso(run['ended_at'])))} ago."
        )
    if facts["running"]:
        return f"Run {run['run']} is running."
    return f"Run {run['run']} was interrupted: the next start finishes it."


def _run_row(run: dict[str, Any], running: bool) -> tuple[object, ...]:
    def total(*names: str) -> int | str:
        # Outcomes are counted when a process ends.
        return sum(run["outcomes"].get(name, 0) for name in names) if run["outcomes"] else "-"

    took = "-" if run["seconds"] is None else duration(run["seconds"])
    counts = run["responses"], total(*GOOD, Status.REDIRECT), total(Status.RETRY, Status.GONE), total("left")
    return run["run"], run["started_at"], took, ending(run, running), *counts, size(run["bytes_written"])


def _rule_rows(rules: list[dict[str, Any]]) -> Iterator[tuple[object, ...]]:
    for rule in rules:
        state = f"retired by {rule['retired_by']}" if rule["retired_by"] else rule["state"]
        yield rule["site"] + rule["path"], rule["parameter"], rule["pairs"], rule["skipped"], state
