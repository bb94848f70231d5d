"""What a run did, over all its shards: as data for monitors and reports, and as text for a person."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from crawler.config import Config
from crawler.report import renderings, troubles
from crawler.report.changes import counts_text
from crawler.report.gaps.survey import gap_figures, gap_rows
from crawler.store.database import Database
from crawler.store.reporting import summaries
from crawler.store.rows import RunRow
from crawler.text import counted, duration, iso_or_none, printable, size

SAVINGS = {
    "redirects": "redirect targets",
    "duplicates": "verified duplicates",
    "rules": "learned rules",
    "machinery": "links to machinery",
    "repeats": "repeats",
    "not_modified": "not modified",
    "identical": "identical payloads",
}
_COMBINATIONS_SHOWN = 10
_SITES_SHOWN = 5
_SITES_NAMED = 100


def latest_summaries(db: Database, count: int) -> list[dict[str, Any]]:
    """Newest first. They have no `attention`, which only the end of a run can tell."""
    return [_summary(db, run) for run in summaries.latest_runs(db, count)]


def run_summary(db: Database, config: Config, run: int) -> dict[str, Any]:
    """Of a run that has just ended. docs/formats.md lists the keys."""
    row = summaries.one_run(db, run)
    summary = _summary(db, row)
    # Each of these reads every URL, so it is asked only if the run counted a case.
    summary["attention"] = {
        name: [site._asdict() for site in sites_with(db, row.started_at)[:_SITES_NAMED]] if summary[name] else []
        for name, sites_with in (troubles.BY_TALLY | renderings.BY_TALLY).items()
    }
    summary["gaps"] = gap_figures(db, config) if row.ended_at else None  # a stop must not wait for it
    return summary


def _summary(db: Database, row: RunRow) -> dict[str, Any]:
    tallies = summaries.tallies(db, row.id)
    for counters in tallies.values() if row.ending == "finished" else ():
        del counters["renderings/waiting"]  # a process that was stopped counted them, and others have rendered them
    total = sum(tallies.values(), Counter())
    missing = [name for number in range(row.shards) if (name := f"{number}/{row.shards}") not in tallies]
    ending = row.ending if row.ended_at else "unfinished"
    return {
        "run": row.id,
        "started_at": iso_or_none(row.started_at),
        "ended_at": iso_or_none(row.ended_at),
        "seconds": None if row.ended_at is None else round(row.ended_at - row.started_at, 1),
        "ending": "incomplete" if ending == "finished" and (missing or total["outcomes/left"]) else ending,
        "shards": row.shards,
        "missing_shards": missing,
        **_figures(total),
        "by_shard": {shard: _figures(counters) for shard, counters in tallies.items()} if len(tallies) > 1 else {},
    }


def _figures(counters: Counter[str]) -> dict[str, Any]:
    def group(prefix: str) -> dict[str, int]:
        return {name.removeprefix(prefix): count for name, count in counters.most_common() if name.startswith(prefix)}

    return {
        "responses": counters["responses"],
        "failed_requests": counters["requests/failed"],
        "retries": counters["requests/retried"],
        "bytes_received": counters["bytes/received"],
        "records": counters["records"],
        "files": counters["files"],
        "bytes_written": counters["bytes/written"],
        "hosts_failed": counters["hosts/failed"],
        "hosts_carried_over": counters["hosts/carried_over"],
        "outcomes": group("outcomes/"),
        "changes": group("changes/"),
        **{name: counters[name] for name in ("challenged", "cut", "shells", "rendered")},
        "unfinished": counters["renderings/unfinished"] + counters["renderings/waiting"],
        "canonicals": group("canonicals/"),
        "revisits": group("revisits/"),
        "fetches_saved": group("saved/"),
        "bytes_saved": group("saved_bytes/"),
        "status_combinations": group("combinations/"),
    }


def summary_text(summary: dict[str, Any], where: str) -> str:
    def listing(counts: dict[str, int], names: dict[str, str]) -> str:
        return (
            ", ".join(f"{names.get(name, name.replace('_', ' '))} {count:,}" for name, count in counts.items())
            or "none"
        )

    took = duration(summary["seconds"] or 0)
    title = {
        "finished": f"finished in {took}",
        "budget": f"spent its budget after {took}",
        "incomplete": f"is incomplete after {took}: {_what_is_left(summary)}",
    }.get(summary["ending"])
    rows = [
        ("URLs", listing(summary["outcomes"], {"left": "left for later"})),
        *([("Pages", f"{counts_text(summary['changes'])}; `changes` lists them")] if summary["changes"] else []),
        *([("Rendered", counted(summary["rendered"], "page"))] if summary["rendered"] else []),
        ("Canonicals", listing(summary["canonicals"], {"html": "from HTML", "header": "from the Link header"})),
        ("Fetches saved", listing(summary["fetches_saved"], SAVINGS)),
    ]
    if summary["revisits"]:
        spared = sum(summary["bytes_saved"].get(way, 0) for way in summary["revisits"])
        rows.append(("Revisits", f"{listing(summary['revisits'], SAVINGS)}; {size(spared)} not stored again"))
    combinations = [f"{name}: {count:,}" for name, count in summary["status_combinations"].items()]
    if len(combinations) > _COMBINATIONS_SHOWN:
        combinations[_COMBINATIONS_SHOWN:] = [f"and {len(combinations) - _COMBINATIONS_SHOWN} more"]
    rows += [("" if n else "Captured again", text) for n, text in enumerate(combinations or ["none"])]
    archive = f"{counted(summary['records'], 'capture')} in {counted(summary['files'], 'file')}"
    rows.append(("Archive", f"{archive}, {size(summary['bytes_written'])}, in {where}"))
    rows += gap_rows(summary["gaps"])
    rows += _attention_rows(summary)
    heading = f"Run {summary['run']} {title or 'is not finished: the next start, or another shard, goes on with it'}"
    return "\n".join([heading, *(f"  {name:<15} {text}" for name, text in rows)])


def _what_is_left(summary: dict[str, Any]) -> str:
    parts = [f"shard {shard} never came, and its URLs stay due" for shard in summary["missing_shards"]]
    if left := summary["outcomes"].get("left"):
        parts.append(f"{counted(left, 'URL')} left for a later run")
    return "; ".join(parts)


def _attention_rows(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    headings = {
        "challenged": ("Challenged", "A bot challenge came in the page's place; `report` says what to ask the owner"),
        "cut": ("Cut short", "A limit left a part of these URLs unread"),
        "shells": ("Empty shells", "Scripts build these pages, so they replay blank; set RENDER=auto to archive them"),
        "unfinished": ("Unfinished", "These pages were not rendered to the end; `gaps --cause rendering` lists them"),
    }
    for name, heading in headings.items():
        if sites := summary["attention"][name]:
            yield heading
        for site in sites[:_SITES_SHOWN]:
            cause = f": {'; '.join(site['causes'])}" if site["causes"] else ""
            yield "", printable(f"  {site['site']}, {counted(site['urls'], 'URL')}{cause}")
        if sites[_SITES_SHOWN:]:
            yield "", "  and more sites, which `report` lists"
