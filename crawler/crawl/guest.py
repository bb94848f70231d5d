"""The run of another project's spider. The spider decides what is fetched, so nothing is queued or scheduled."""

from collections import Counter
from itertools import islice

from crawler.archive import ranking
from crawler.archive.archive import Archive
from crawler.clock import SYSTEM, Clock
from crawler.config import Config
from crawler.crawl import life
from crawler.crawl.shards import RunCoordinator
from crawler.crawl.team import Team
from crawler.fetch.capture import Capture
from crawler.parse import urls
from crawler.parse.http import robots
from crawler.parse.link import Kind
from crawler.store.crawling import runs
from crawler.store.crawling.queue import Places
from crawler.store.rows import Row

_MAX_HELD = 5000
_HELD_FOR = 60.0  # seconds; a whole page that comes later still is written too


class GuestRun:
    """Records the captures of another project's spider as one run."""

    def __init__(self, config: Config, archive: Archive, clock: Clock = SYSTEM) -> None:
        """A spider starts from its beginning each time, so a run that was interrupted is ended, not gone on with."""
        self._config = config
        self._archive = archive
        self._clock = clock
        self._held: dict[Row, float] = {}  # since when, oldest first
        db, now = archive.db, clock.time()
        self._coordinator = RunCoordinator(config, db, now, Places(now), clock, Team())
        if (latest := runs.latest(db)) and latest.ended_at is None:
            self._record_as(latest.id, self._coordinator.counters(latest.id))
            self._save()
            db.transaction(lambda: runs.save(db, latest._replace(ended_at=now, ending="budget")))
        self._record_as(self._coordinator.begin_anew(), Counter())

    def _record_as(self, run: int, counters: Counter[str]) -> None:
        self._run = run
        self._counters = counters
        self._recorder = self._archive.begin_run(self._coordinator.part(run, counters))

    def archive(self, capture: Capture) -> None:
        """Records a whole page, and holds any other answer, since the spider may ask again at any time."""
        row = self._recorder.row_for(capture)
        self._note(row)
        self._counters["responses"] += 1
        self._counters["bytes/received"] += len(capture.head.raw) + capture.body.size
        policy, is_whole = self._config.warc_dedup, ranking.unbeatable(capture)
        if row.timing.run != self._run and not is_whole:
            self._recorder.hold(row, capture)
            self._held.setdefault(row, self._clock.monotonic())
        elif row.timing.run != self._run or (is_whole and not row.has_content and policy not in ("off", "first")):
            self._settle(row, capture)
        elif policy == "off":
            self._recorder.record(row, capture)

    def tend(self) -> None:
        """Write what has waited long enough for a better capture."""
        for row, since in list(islice(self._held.items(), 500)):
            if len(self._held) > _MAX_HELD or self._clock.monotonic() - since > _HELD_FOR:
                self._settle(row)

    def failed(self, url: str, reason: str) -> None:
        """Notes a request that got no answer."""
        row = self._archive.store.get_or_create([url])[url]
        self._note(row)
        self._counters["requests/failed"] += 1
        if row.timing.run != self._run:
            life.apply(row, life.Event.FAILED, reason)

    def _note(self, row: Row) -> None:
        if row.reach.kind == Kind.ROBOTS and urls.target_of(row.url) != robots.PATH:
            row.reach.kind = Kind.REQUESTED.value
        self._archive.store.put(row)

    def _settle(self, row: Row, last: Capture | None = None) -> None:
        self._held.pop(row, None)
        if recorded := self._recorder.settle(row, last):
            life.apply(row, *life.event_of(recorded.best))
            row.timing.run = self._run

    def _save(self) -> None:
        for row in self._recorder.holding():
            self._settle(row)
        self._archive.committer.drain()
        self._coordinator.count_outcomes(self._run, self._counters)

    def end(self) -> None:
        """Records what is held, and ends the run."""
        if self._archive.stop.reason != "fault":
            self._save()
            self._coordinator.end(self._run, 0, "finished", self._counters)
