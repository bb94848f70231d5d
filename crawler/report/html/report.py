"""The HTML report: what it shows. The templates say how."""

import re
import time
from base64 import b64encode
from collections import Counter
from collections.abc import Mapping
from hashlib import sha256
from importlib.resources import files
from typing import Any, Generic, NamedTuple, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crawler import SOFTWARE, text
from crawler.config import Config
from crawler.parse import urls
from crawler.report import overview
from crawler.report.attention import concerns
from crawler.report.freshness import delay_text
from crawler.report.gaps.survey import survey, table_of
from crawler.report.html import changes
from crawler.report.html.canonical_health import canonical_health
from crawler.report.html.charts import chart
from crawler.report.html.costs import costs
from crawler.report.status import ending
from crawler.report.summary import latest_summaries
from crawler.store.database import Database
from crawler.store.reporting import attention, summaries

T = TypeVar("T")

_RUNS = 30
_SITES = 10_000
_ROWS = 5_000
_CAUSES = 6
_RULES = 200
# As few as a chart can tell apart.
_OUTCOMES = {
    "fetched": ("fetched",),
    "unchanged": ("not_modified",),
    "duplicate": ("duplicate",),
    "redirect": ("redirect",),
    "blocked": ("blocked",),
    "waiting": ("unfetched", "left"),
    "failed": ("retry", "gone"),
    "skipped": ("skipped",),
}


class Excerpt(NamedTuple, Generic[T]):
    total: int
    rows: list[T]


def render(db: Database, config: Config) -> str:
    script, style = (
        files("crawler.report").joinpath(f"templates/report.{kind}").read_text("utf-8") for kind in ("js", "css")
    )
    environment = Environment(
        loader=PackageLoader("crawler.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,}".format,
        size=text.size,
        duration=text.duration,
        counted=text.counted,
        when=_when,
        outcomes=_outcomes,
        site=urls.site_of,
        marked=changes.marked,
        gap_table=table_of,
    )
    environment.tests["web_addresses"] = re.compile(r"(?:https?://\S++ ?)+").fullmatch
    return environment.get_template("report.html").render(
        _facts(db, config),
        ending=ending,
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _facts(db: Database, config: Config) -> dict[str, Any]:
    runs, now = latest_summaries(db, _RUNS), time.time()
    census, outcomes = overview.census(db, now), _outcomes_by_run(db, runs)
    failing, reasons = attention.failures_by_reason(db, _CAUSES)

    def over_runs(key: str) -> Counter[str]:
        return sum((Counter(run[key]) for run in runs), Counter())

    return {
        "name": config.warc_prefix,
        "software": SOFTWARE,
        "now": now,
        "running": bool(db.live_shards()),
        "runs": runs,
        "gaps": survey(db, config),
        "concerns": concerns(db, config),
        "archive": overview.archive(db),
        "due": census["due"],
        "delay": census["delay"] and delay_text(census["delay"]),
        "urls": sum(census["urls"].values()),
        "seeds": attention.seed_count(db),
        "changes": changes.section(db, config, runs[0]["run"] if runs else 0),
        "failures": Excerpt(failing, attention.failures(db, _ROWS)),
        "reasons": reasons,
        "costs": costs(db),
        "outcomes": outcomes,
        "outcome_chart": chart({run: {**counts} for run, counts in outcomes.items()}, "{:,.0f}".format),
        "byte_chart": chart({run["run"]: _bytes(run) for run in runs[::-1]}, text.size),
        "sites": Excerpt(*overview.sites(db, _SITES)),
        "totals": {key: over_runs(key) for key in ("fetches_saved", "revisits", "bytes_saved", "status_combinations")},
        "canonicals": canonical_health(db, config),
        "rules": overview.rules(db, _RULES),
    }


def _outcomes(statuses: Mapping[str, int]) -> dict[str, int]:
    return {name: sum(statuses.get(status, 0) for status in members) for name, members in _OUTCOMES.items()}


def _outcomes_by_run(db: Database, runs: list[dict[str, Any]]) -> dict[int, dict[str, int]]:
    """Oldest first. By its status, an identical payload is `fetched` and a link to machinery is `blocked`."""
    others = summaries.identical_revisits_of_others(db, runs[-1]["run"]) if runs else {}
    found = {}
    for run in runs[::-1]:
        counts = found[run["run"]] = _outcomes(run["outcomes"])
        identical = run["revisits"].get("identical", 0) - others.get(run["run"], 0)
        machinery = run["fetches_saved"].get("machinery", 0)
        for source, target, count in (("fetched", "unchanged", identical), ("blocked", "skipped", machinery)):
            moved = min(max(count, 0), counts[source])
            counts[source] -= moved
            counts[target] += moved
    return found


def _bytes(run: dict[str, Any]) -> dict[str, float]:
    return {"written": run["bytes_written"], "saved": sum(run["bytes_saved"].values())}


def _when(moment: float | str) -> str:
    return (moment if isinstance(moment, str) else text.iso_seconds(moment))[:16].replace("T", " ")


def _shown(value: object) -> object:
    """Escaping keeps markup out. This keeps out what would reorder or hide text."""
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
