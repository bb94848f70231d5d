"""The run of another project's spider. The spider decides what is fetched, so nothing is queued or scheduled."""

from collections import Counter
from itertools import islice
from typing import NamedTuple

from crawler.archive import ranking
from crawler.archive.archive import Archive
from crawler.clock import SYSTEM, Clock
from crawler.config import Config
from crawler.crawl import life, variants
from crawler.crawl.shards import RunCoordinator
from crawler.crawl.team import Team
from crawler.fetch.capture import Capture
from crawler.parse import urls
from crawler.parse.http import robots
from crawler.parse.link import Kind
from crawler.store.crawling import runs
from crawler.store.crawling.queue import Places
from crawler.store.rows import Answer, Row

_MAX_HELD = 5000
_HELD_FOR = 60.0  # seconds; a whole page that comes later still is written too


class _Waiting(NamedTuple):
    since: float
    asked: bytes


class GuestRun:
    """Records the captures of another project's spider as one run."""

    def __init__(self, config: Config, archive: Archive, clock: Clock = SYSTEM) -> None:
        """A spider starts from its beginning each time, so a run that was interrupted is ended, not gone on with."""
        self._config = config
        self._archive = archive
        self._clock = clock
        self._held: dict[Row, _Waiting] = {}  # oldest first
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

    def archive(self, capture: Capture, asked: bytes) -> None:
        """Records a whole page, and holds any other answer, since the spider may ask again at any time.

        `asked` tells the request from others for its URL; see `variants`. One never beats the answer to another.
        """
        row = self._recorder.row_for(capture)
        self._note(row)
        self._counters["responses"] += 1
        self._counters["bytes/received"] += len(capture.head.raw) + capture.body.size
        if row in self._held and self._held[row].asked != asked:
            self._settle_held(row)
        if row.timing.run == self._run:
            self._archive_another(row, capture, asked)
        elif ranking.unbeatable(capture):
            self._settle(row, capture, asked)
        else:
            self._recorder.hold(row, capture)
            self._held.setdefault(row, _Waiting(self._clock.monotonic(), asked))

    def _archive_another(self, row: Row, capture: Capture, asked: bytes) -> None:
        """The URL has a record in this run. Another is due for a better answer, or a different one to a new request."""
        policy = self._config.warc_dedup
        is_whole = ranking.unbeatable(capture)
        earlier = [answer for answer in self._archive.store.answers(row.key).values() if answer.run == self._run]
        own = next((answer for answer in earlier if answer.asked == asked), None)
        if own and (own.whole or not is_whole or policy == "first"):
            if policy == "off":
                self._recorder.record(row, capture)
            return
        signature = variants.signature_of(capture)
        same = next((answer for answer in earlier if answer.signature == signature), None)
        if same and policy != "off":
            self._note_answer(row, asked, capture, same.record)
        elif is_whole and not row.has_content and policy not in ("off", "first"):
            self._settle(row, capture, asked)
        else:
            self._note_answer(row, asked, capture, self._recorder.record(row, capture).id)

    def tend(self) -> None:
        """Write what has waited long enough for a better capture."""
        for row, waiting in list(islice(self._held.items(), 500)):
            if len(self._held) > _MAX_HELD or self._clock.monotonic() - waiting.since > _HELD_FOR:
                self._settle_held(row)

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

    def _settle_held(self, row: Row) -> None:
        """What was asked is not known of a capture that a killed process held."""
        self._settle(row, None, self._held[row].asked if row in self._held else None)

    def _settle(self, row: Row, last: Capture | None, asked: bytes | None) -> None:
        self._held.pop(row, None)
        if recorded := self._recorder.settle(row, last):
            life.apply(row, *life.event_of(recorded.best))
            row.timing.run = self._run
            if asked and row.last.capture:
                self._note_answer(row, asked, recorded.best, row.last.capture)

    def _note_answer(self, row: Row, asked: bytes, capture: Capture, record: bytes) -> None:
        signature = variants.signature_of(capture)
        answer = Answer(row.key, asked, self._run, record, signature, int(ranking.unbeatable(capture)))
        self._archive.store.batch.answers.setdefault(row.key, {})[asked] = answer

    def _save(self) -> None:
        for row in self._recorder.holding():
            self._settle_held(row)
        self._archive.committer.drain()
        self._coordinator.count_outcomes(self._run, self._counters)

    def end(self) -> None:
        """Records what is held, and ends the run."""
        if self._archive.stop.reason != "fault":
            self._save()
            self._coordinator.end(self._run, 0, "finished", self._counters)
