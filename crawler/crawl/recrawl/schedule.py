"""When a URL is fetched again. Nothing else writes a row's wait, but for the SQL in `store/crawling/due.py`.

A URL's wait is a pure function of its row and the settings: the base interval times the row's stretch, within the
bounds, or a time that follows from its failures. `planner.py` learns the stretch. Other code calls `reschedule` when
it has changed a row's status, and `due_now` or `due_next_run` when a URL cannot wait.

A wait counts from the start of the process that fetched the URL, and the last tenth of it is not insisted on.
So a nightly job with an interval of a day fetches every night, however late in the run the URL's turn came.
"""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from crawler.config import Config, sites
from crawler.config.sites import Sites
from crawler.store.crawling import due
from crawler.store.database import Database
from crawler.store.rows import DueFor, Row, Status
from crawler.store.store import read_meta

_FIRST_RETRY = 1 / 16  # of the base interval
_CANNOT_WAIT = (DueFor.UNFINISHED, DueFor.LINKS, DueFor.OUTAGE)


@dataclass(slots=True)
class Schedule:
    """The base interval and its bounds, as they hold for some URLs."""

    base: float
    min_factor: float
    max_factor: float
    duplicate_interval: float

    @classmethod
    def of(cls, config: Config) -> "Schedule":
        """Return the schedule that these settings give."""
        factors = config.recrawl_min_factor, config.recrawl_max_factor
        return cls(config.recrawl_interval, *factors, config.duplicate_interval)

    def base_of(self, row: Row) -> float:
        """Return the URL's base interval, which its seed may set."""
        return self.base if row.reach.base_interval is None or self.base == 0 else row.reach.base_interval

    def bounded(self, stretch: float | None) -> float:
        """Return a stretch within the bounds. A URL that has none yet waits the base interval."""
        return min(max(stretch or 1, self.min_factor), self.max_factor)

    def interval(self, row: Row) -> float:
        """Return the seconds between the URL's fetches, while they succeed."""
        if row.reach.sitemap:  # read on every run, as it says what else is due
            return 0
        own = self.base_of(row) * self.bounded(row.timing.stretch)
        return max(own, self.duplicate_interval) if row.status == Status.DUPLICATE else own

    def factor(self, row: Row) -> float:
        """Return the wait over the base interval, of a URL that is no sitemap and no duplicate."""
        if not row.timing.retries:
            return self.bounded(row.timing.stretch)
        first = 1 if row.status == Status.GONE else _FIRST_RETRY
        return min(first * 2.0 ** min(row.timing.retries - 1, 30), self.max_factor)

    def wait(self, row: Row) -> float:
        """Return the seconds from the URL's last turn to its next."""
        if row.reach.sitemap or row.status == Status.DUPLICATE:
            return self.interval(row)
        return self.base_of(row) * self.factor(row)


def reschedule(row: Row, config: Config) -> None:
    """Set the URL's wait from its status, its failures and its stretch. `config` is the crawl's, not one site's."""
    schedule = Schedule.of(config.at(row.url))
    if row.timing.due_for in _CANNOT_WAIT:
        row.timing.wait = 0
    elif row.reach.sitemap or row.status == Status.DUPLICATE or _has_own_base(row, config.sites):
        row.timing.wait = schedule.wait(row)
    else:
        row.timing.wait = due.in_bases(schedule.factor(row))


def due_now(row: Row, cause: DueFor) -> None:
    """Make the URL due in the next run that begins, even in this process."""
    row.timing.wait = None
    row.timing.due_for = cause.value


def due_next_run(row: Row, cause: DueFor) -> None:
    """Make a URL that this process has dealt with due at the next start."""
    row.timing.wait = 0
    row.timing.due_for = cause.value


def is_due(row: Row, config: Config, now: float) -> bool:
    """Tell whether the URL's wait is over."""
    wait = due.in_seconds(row.timing.wait, config.recrawl_interval)
    return due.due_from(row.timing.counted_from, wait, now) <= now


def _has_own_base(row: Row, by_site: Sites) -> bool:
    entries = (by_site.entries[name] for name in by_site.matching(row.url))
    return row.reach.base_interval is not None or any("recrawl_interval" in entry for entry in entries)


class Schedules:
    """The schedules of a whole crawl, as the store keeps them for commands that may be given other settings."""

    def __init__(self, general: dict[str, float], by_site: dict[str, dict[str, float]]) -> None:
        self._general = general
        self._sites = Sites(by_site)

    @classmethod
    def of(cls, config: Config) -> "Schedules":
        """Return those that these settings give."""
        names = dict(zip(sites.SCHEDULE, (each.name for each in fields(Schedule)), strict=True))
        entries = config.sites.only(sites.SCHEDULE).items()
        by_site = {place: {names[name]: value for name, value in values.items()} for place, values in entries}
        return cls(asdict(Schedule.of(config)), by_site)

    @classmethod
    def stored(cls, db: Database) -> "Schedules":
        """Return those of the latest run."""
        return cls(read_meta(db, "schedule", {}), read_meta(db, "site_schedules", {}))

    def as_meta(self) -> dict[str, Any]:
        """Return the values to store, by their names."""
        return {"schedule": self._general, "site_schedules": self._sites.entries}

    def moves_only_seconds(self, other: "Schedules") -> bool:
        """Tell whether the two differ at most in intervals, so that waits that are kept in bases can stay."""
        return self._without_intervals() == other._without_intervals()

    def _without_intervals(self) -> dict[str, dict[str, float | None]]:
        return {
            place: {name: value if name.endswith("factor") else None for name, value in values.items()}
            for place, values in ({"": self._general} | self._sites.entries).items()
        }

    def at(self, url: str) -> Schedule | None:
        """Return the URL's schedule, or None if no crawl of seeds has used this store."""
        if not self._general:
            return None
        schedule = Schedule(**self._general | self._sites.merged(self._sites.matching(url), {}))
        return schedule if self._general["base"] else replace(schedule, base=0)

    def interval(self, row: Row) -> float | None:
        """Return the seconds between the URL's fetches."""
        schedule = self.at(row.url)
        return schedule.interval(row) if schedule else None

    def next_at(self, row: Row) -> float | None:
        """Return when the URL's wait ends, or None if it has none."""
        since, wait = row.timing.counted_from, due.in_seconds(row.timing.wait, self._general.get("base", 0))
        return None if since is None or wait is None else since + wait
