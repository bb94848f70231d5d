"""When a URL is fetched again.

A wait counts from the start of the process that fetched the URL, and the last tenth of it is not insisted on.
So a nightly job with an interval of a day fetches every night, however late in the run the URL's turn came.
"""

from dataclasses import dataclass, fields

from crawler.config import Config, sites
from crawler.config.sites import Sites
from crawler.store.database import Database
from crawler.store.rows import Row, Status
from crawler.store.store import read_meta

_SHRINK, _GROW = 0.5, 1.5
_FIRST_RETRY = 1 / 16  # of the base interval


@dataclass(slots=True)
class Schedule:
    base: float
    min_factor: float
    max_factor: float
    duplicate_interval: float

    @classmethod
    def of(cls, config: Config) -> "Schedule":
        factors = config.recrawl_min_factor, config.recrawl_max_factor
        return cls(config.recrawl_interval, *factors, config.duplicate_interval)

    @staticmethod
    def of_sites(config: Config) -> dict[str, dict[str, float]]:
        """What each entry of SITES changes of it."""
        names = dict(zip(sites.SCHEDULE, (each.name for each in fields(Schedule)), strict=True))
        entries = config.sites.only(sites.SCHEDULE if config.recrawl_interval else sites.SCHEDULE[1:]).items()
        return {place: {names[name]: value for name, value in values.items()} for place, values in entries}

    def adapt(self, row: Row, changed: bool) -> None:
        row.timing.stretch = self._bounded((row.timing.stretch or 1) * (_SHRINK if changed else _GROW))

    def interval(self, row: Row) -> float:
        if row.reach.sitemap:  # read on every run, as it says what else is due
            return 0
        own = self._base(row) * self._bounded(row.timing.stretch or 1)
        return max(own, self.duplicate_interval) if row.status == Status.DUPLICATE else own

    def wait(self, row: Row) -> float:
        if row.timing.retries and row.status != Status.DUPLICATE and not row.reach.sitemap:
            factor = 2.0 ** min(row.timing.retries - 1, 30) * (1 if row.status == Status.GONE else _FIRST_RETRY)
            return self._base(row) * min(factor, self.max_factor)
        return self.interval(row)

    def _base(self, row: Row) -> float:
        return self.base if row.reach.base_interval is None or self.base == 0 else row.reach.base_interval

    def _bounded(self, factor: float) -> float:
        return min(max(factor, self.min_factor), self.max_factor)


class StoredSchedules:
    """The schedules of the latest run, for a command that may have been given other settings."""

    def __init__(self, db: Database) -> None:
        self._general = read_meta(db, "schedule")
        self._sites = Sites(read_meta(db, "site_schedules"))

    def interval(self, row: Row) -> float | None:
        if not self._general:
            return None
        return Schedule(**self._general | self._sites.merged(self._sites.matching(row.url), {})).interval(row)
