"""What the schedule means for a reader: why a URL is due when it is, and how late an edit is seen."""

from collections.abc import Iterator
from typing import Any

from crawler.config import Config
from crawler.crawl.recrawl import dates
from crawler.crawl.recrawl.schedule import Schedule, Schedules
from crawler.crawl.roles import is_page
from crawler.parse import urls
from crawler.parse.link import Kind
from crawler.report.concern import Concern, Table
from crawler.store.crawling import due
from crawler.store.database import Database
from crawler.store.reporting.overview import Waits
from crawler.store.rows import DueFor, Origin, Row, Status
from crawler.store.store import Store, read_meta
from crawler.text import counted, duration

_LEAST_EDITS = 0.1  # of evidence that has faded
_CAUSES = {
    DueFor.DATED: "a sitemap or feed gives it a newer date",
    DueFor.BURST: "more of its host's pages have changed than their rates foretold",
    DueFor.UNFINISHED: "a run ended before it was done with it",
    DueFor.LINKS: "its links are wanted, and have not been read",
    DueFor.OUTAGE: "its host or our own network was down",
    DueFor.RECONSIDERED: "it was left out, and the grounds for that may be gone",
    DueFor.LOST: "a record of it was lost or damaged",
}


def why_due(db: Database, row: Row) -> str | None:
    """Say why the URL is due when it is. None if no schedule holds for it."""
    own, timing = Schedules.stored(db).at(row.url), row.timing
    if own is None or row.reach.kind == Kind.REQUESTED or row.reach.epoch < read_meta(db, "epoch", 0):
        return None
    if row.reach.kind == Kind.ROBOTS and not row.reach.sitemap:
        return "a robots.txt is read before its host's other URLs"
    # A page that was rendered may keep the cause of its last fetch.
    is_out_of_turn = timing.queued is not None or not timing.wait or timing.stretch == own.min_factor
    if is_out_of_turn and (cause := _CAUSES.get(DueFor(timing.due_for))):
        return cause
    if row.status == Status.UNFETCHED:
        return "it has not been fetched yet"
    if row.reach.sitemap:
        return "sitemaps and feeds are read in every run"
    if row.status == Status.DUPLICATE:
        return "a duplicate waits DUPLICATE_INTERVAL, or its own interval if that is longer"
    if not own.base_of(row):
        return "its base interval is 0, so it is due in every run"
    if timing.retries:
        return f"{counted(timing.retries, 'failure')} in a row, and each doubles the wait"
    if own.min_factor == own.max_factor:
        return "the interval is fixed, as RECRAWL_MIN_FACTOR and RECRAWL_MAX_FACTOR are both 1"
    origin = Store(db).origin(urls.origin_of(row.url))
    return "; ".join(filter(None, [_evidence(row, origin), _bound(row, own), _standing_of_dates(row, origin)]))


def _evidence(row: Row, origin: Origin) -> str:
    timing = row.timing
    if not row.has_content:
        return "it has no content to compare, so its interval stays as it was"
    if timing.compared_at is None and timing.stretch:
        return "its interval was halved for each fetch that found a change, and grew by half for each other"
    if not timing.watched:
        spread = ", less some to spread its host's fetches" if (timing.stretch or 1) < 1 else ""
        return f"its rate of change is not known yet, so it waits the base interval{spread}"
    own = _one_in(timing.edits, timing.watched) or f"no edit in {duration(timing.watched)}"
    hosts = _one_in(origin.edits, origin.watched) or "next to none"
    text = f"of late it has shown {own}"
    if is_page(row) and origin.watched_urls > 1:
        text += f", and a typical page of its host {hosts}"
    return f"{text}, not counting edits that a date told of" if dates.is_proven(origin) else text


def _one_in(edits: float, seconds: float) -> str | None:
    return f"an edit in about {duration(seconds / edits)}" if edits >= _LEAST_EDITS else None


def _bound(row: Row, own: Schedule) -> str | None:
    names = {
        own.min_factor: "RECRAWL_MIN_FACTOR allows no shorter wait",
        own.max_factor: "RECRAWL_MAX_FACTOR allows no longer wait",
    }
    return names.get(own.bounded(row.timing.stretch))


def _standing_of_dates(row: Row, origin: Origin) -> str | None:
    if dates.is_doubted(origin):
        return "its host's dates in sitemaps and feeds have proved false, and are not believed"
    if row.timing.due_for == DueFor.CLAIMED:
        return "a sitemap or feed gives it a newer date, which the next run takes up"
    return "its host's dates have proved right, and a newer one makes it due" if dates.is_proven(origin) else None


def delay(waits: Waits) -> dict[str, Any] | None:
    """Return how long an edit waits for its fetch. One that comes at a random time waits half its page's interval."""
    if not waits.pages:
        return None
    return {"mean_seconds": round(waits.total / waits.pages / 2), "longest_seconds": round(waits.longest)}


def delay_text(figures: dict[str, Any]) -> str:
    """Put the figures of `delay` in a sentence, with the setting that bounds them."""
    if not figures["longest_seconds"]:
        return "Every page is due in every run, so an edit is seen by the next one."
    return (
        f"An edit to a page is due to be seen after {duration(figures['mean_seconds'])} on average,"
        f" and after {duration(figures['longest_seconds'])} at most."
        " RECRAWL_MAX_FACTOR times RECRAWL_INTERVAL bounds that."
    )


def concerns(db: Database, config: Config) -> Iterator[Concern]:
    """Yield the hosts whose dates are not believed."""
    doubted = (origin for origin in due.origins_with_wrong_dates(db) if dates.is_doubted(origin))
    table = Table.of(("Host",), ([origin.name] for origin in doubted))
    if table.total:
        yield Concern(
            "false_dates",
            f"The dates in the sitemaps or feeds of {counted(table.total, 'host')} moved while the pages did not,"
            " so edits there are found by the schedule alone.",
            table.examples(0),
            "They are believed again once they prove right."
            " `RECRAWL_RULE=steps`, which SITES can set for one host, believes every date.",
            table=table,
        )
