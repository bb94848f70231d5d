"""The run of another project's spider. The spider decides what is fetched, so nothing is queued or scheduled."""

import time
from collections import Counter
from itertools import islice

from crawler.archive import ranking
from crawler.archive.archive import Archive
from crawler.archive.recorder import Recorded
from crawler.config import Config
from crawler.crawl import life
from crawler.crawl.shards import RunCoordinator
from crawler.fetch.capture import Capture, Role
from crawler.parse import urls
from crawler.parse.http import robots
from crawler.parse.link import Kind
from crawler.store.crawling import runs
from crawler.store.crawling.queue import Places
from crawler.store.rows import Row

_MAX_HELD = 5000
_HELD_FOR = 60.0  # seconds; a whole page that comes later still is written too


class GuestRun:
    def __init__(self, config: Config, archive: Archive) -> None:
        self._config = config
        self._archive = archive
        self._held: dict[Row, float] = {}  # since when, oldest first
        archive.on_opening, archive.on_closing = self._begin, self._end

    def _begin(self) -> None:
        """A spider starts from its beginning each time, so a run that was interrupted is not gone on with."""
        db = self._archive.db
        self._coordinator = RunCoordinator(self._config, db, time.time(), Places())
        self._archive.committer.part = lambda: self._coordinator.part(self._run, "busy", self._counters)
        if (latest := runs.latest(db)) and latest.ended_at is None:
            self._record_as(latest.id, self._coordinator.counters(latest.id))
            self._save()
            db.transaction(lambda: runs.save(db, latest._replace(ended_at=time.time(), ending="budget")))
        self._record_as(self._coordinator.begin_anew(), Counter())

    def _record_as(self, run: int, counters: Counter[str]) -> None:
        self._run, self._counters = run, counters
        self._recorder = self._archive.begin_run(run, counters)
        self._recorder.on_recorded = self._recorded

    def answered(self, capture: Capture) -> None:
        """Give the capture its role. Any but a whole page may be beaten, as the spider may ask again at any time."""
        row = self._recorder.row_for(capture)
        self._note(row)
        self._counters["responses"] += 1
        self._counters["bytes/received"] += len(capture.head.raw) + capture.body.size
        settled = row.timing.run == self._run
        if settled and self._config.warc_dedup == "off":
            self._recorder.record(row, capture)
        if settled and (
            row.has_content or not ranking.unbeatable(capture) or self._config.warc_dedup in ("off", "first")
        ):
            capture.role = Role.EXTRA
        elif not ranking.unbeatable(capture):
            capture.role = Role.PROVISIONAL
            self._held.setdefault(row, time.monotonic())

    def tend(self) -> None:
        """Write what has waited long enough for a better capture."""
        for row, since in list(islice(self._held.items(), 500)):
            if len(self._held) > _MAX_HELD or time.monotonic() - since > _HELD_FOR:
                del self._held[row]
                self._recorder.settle(row)

    def failed(self, url: str, reason: str) -> None:
        row = self._archive.store.get_or_create([url])[url]
        self._note(row)
        self._counters["requests/failed"] += 1
        if row.timing.run != self._run:
            life.apply(row, life.Event.FAILED, reason)

    def _note(self, row: Row) -> None:
        if row.reach.kind == Kind.ROBOTS and urls.target_of(row.url) != robots.PATH:
            row.reach.kind = Kind.REQUESTED.value
        self._archive.store.put(row)

    def _recorded(self, recorded: Recorded) -> None:
        row = recorded.row
        self._held.pop(row, None)
        life.apply(row, *life.event_of(recorded.best))
        row.timing.run = self._run

    def _save(self) -> None:
        for row in self._recorder.holding():
            self._recorder.settle(row)
        self._archive.committer.drain()
        self._coordinator.count_outcomes(self._run, self._counters)

    def _end(self) -> None:
        if self._archive.stop.reason != "fault":
            self._save()
            self._coordinator.end(self._run, 0, "finished", self._counters)
