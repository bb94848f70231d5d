"""Beginning, joining and ending runs in the store, and telling what the other shards are doing.

Runs begin and end under the store's exclusive lock. A shard's state is committed together with its work, so one look
at all the states and handovers shows whether any work is left anywhere.
"""

import json
import secrets
import zlib
from collections import Counter

from crawler.clock import Clock
from crawler.config import Config
from crawler.crawl.team import Team
from crawler.errors import Busy
from crawler.progress import waiting
from crawler.store.crawling import due, history, queue, runs
from crawler.store.database import Database
from crawler.store.rows import LivePart, Part, RunRow
from crawler.store.store import read_meta, write_meta

_END_PATIENCE = 5.0
_LATE_START = 3600.0  # a shard that starts this soon after its job's run ended still joins that run
_SHORT_HISTORY = 100_000  # captures
_GROWTH = 0.05


class RunCoordinator:
    """Begins, joins and ends runs for one shard, in step with the others."""

    def __init__(
        self,
        config: Config,
        db: Database,
        process_start: float,
        places: queue.Places,
        clock: Clock,
        team: Team,
    ) -> None:
        self._clock = clock
        self._team = team
        self._config = config
        self._shard = config.crawl_shard
        self._db = db
        self._process_start = process_start
        self._places = places
        self._division = f"{zlib.crc32(bytes(self._shard.owners)):x}" if self._shard.owners else ""
        self._token = f"{secrets.token_hex(8)}/{self._division}"
        self._joined_at = process_start
        self._missing_since: dict[int, float] = {}

    def _parts(self, run: int) -> dict[int, Part]:
        return {part.shard: part for part in runs.parts(self._db, run) if part.shards == self._shard.of}

    def counters(self, run: int) -> Counter[str]:
        """Returns what this shard has counted in the run so far."""
        mine = self._parts(run).get(self._shard.number)
        return Counter(json.loads(mine.tally) if mine else {})

    def alone(self) -> bool:
        """Tells whether no other shard is at work."""
        latest = runs.latest(self._db)
        parts = self._parts(latest.id) if latest else {}
        others = self._db.live_shards() - {self._shard}
        return all(shard.number in parts and parts[shard.number].state == "done" for shard in others)

    def begin(self, epoch: int, follow_on: bool, owed: bool = False) -> tuple[RunRow, Counter[str], due.Due] | None:
        """Join the open run or start one, and queue what is due. None if nothing is due or `owed`."""
        db, shard, latest = self._db, self._shard, runs.latest(self._db)
        if latest:
            self._refuse_other_division(latest.id)
        run = self._run_to_join(latest, follow_on) or self._next_run(latest)
        joins, counters = latest is not None and run.id == latest.id, self.counters(run.id)
        place, own = (
            self._places.next(due.PLACES),
            due.Due(shard, run.id, epoch, self._process_start, self._clock.time()),
        )

        def work() -> bool:
            own.queue(db, place)
            if owed or own.unqueued or (shard.of > self._config.workers and not follow_on):
                wanted = True  # shards that start by themselves count on each other to come
            else:
                wanted = due.has_place(db, place) if follow_on else queue.any_waiting(db)
                # Another shard that has work may hand some over.
                wanted = wanted or (shard.of > 1 and due.any_due(db, epoch, self._process_start, self._clock.time()))
            if joins and latest and latest.shards != shard.of:
                self._retire_parts(run.id)
            if wanted or joins:
                self._enter(run, counters)
            return wanted or joins

        if not db.transaction(work):
            return None
        db.still_mine(lambda: self._is_mine(run.id))
        self._joined_at, self._missing_since = self._clock.time(), {}
        return run, counters, own

    def _refuse_other_division(self, run: int) -> None:
        """A worker of another command may still be at work, on sites that this command has given to this worker."""
        parts = self._parts(run)
        for shard in self._db.live_shards() - {self._shard}:
            part = parts.get(shard.number)
            if part and part.state != "done" and part.token.partition("/")[2] != self._division:
                raise Busy(f"another process is running the crawl in {self._db.name}")

    def begin_anew(self) -> int:
        """Start a run with nothing queued."""
        run = self._next_run(runs.latest(self._db))
        self._db.transaction(lambda: self._enter(run, Counter()))
        self._db.still_mine(lambda: self._is_mine(run.id))
        return run.id

    def _run_to_join(self, latest: RunRow | None, follow_on: bool) -> RunRow | None:
        if latest is None:
            return None
        mine = self._parts(latest.id).get(self._shard.number)
        if latest.ended_at is None:
            # A shard that had done its part comes back as one of the next job.
            resumes = not follow_on and (self.alone() or (mine is not None and mine.state == "done"))
            return latest._replace(shards=self._shard.of, resumed=int(latest.resumed or resumes))
        is_late = (
            latest.shards == self._shard.of and not mine and abs(self._clock.time() - latest.ended_at) < _LATE_START
        )
        return latest._replace(ended_at=None, ending=None) if is_late else None

    def _next_run(self, latest: RunRow | None) -> RunRow:
        return RunRow(latest.id + 1 if latest else 1, self._clock.time(), None, None, self._shard.of, 0)

    def _enter(self, run: RunRow, counters: Counter[str]) -> None:
        runs.save(self._db, run)
        runs.save_part(self._db, self.part(run.id, counters).frozen())

    def _retire_parts(self, run: int) -> None:
        """The shard count changed within the run. The new shards count all its URLs, so the old ones must not."""
        for part in runs.parts(self._db, run):
            if part.shards != self._shard.of:
                runs.save_part(self._db, part._replace(tally=json.dumps(_without_outcomes(json.loads(part.tally)))))

    def _is_mine(self, run: int) -> bool:
        """No process has taken up this shard's sites, under this shard count or another."""
        latest = runs.latest(self._db)
        counts = {shard.of for shard in self._db.live_shards()} | ({latest.shards} if latest else set())
        return counts <= {self._shard.of} and not runs.taken_by_another(self._db, self._shard, run, self._token)

    def part(self, run: int, counters: Counter[str], state: str = "busy") -> LivePart:
        """Returns this shard's part in a run."""
        return LivePart(run, self._shard.number, self._shard.of, self._token, counters, state)

    def others_states(self, reader: Database, run: int) -> set[str]:
        """Returns the states of the shards that can still hand over work. A missing one is busy for a while."""
        if self._shard.of == 1:
            return set()
        live, now, states = {shard.number for shard in reader.live_shards()}, self._clock.time(), set()
        parts = runs.shard_states(reader, run, self._shard)
        for number in range(self._shard.of):
            state, has_handovers = parts.get(number, (None, False))
            if number == self._shard.number:
                states.add("busy" if has_handovers else "idle")
            elif number in live and state != "done":
                self._missing_since.pop(number, None)
                states.add("busy" if has_handovers or state is None else state)
            elif number not in live and self._team.expects(number):
                states.add("busy")
            elif state != "done":
                since = self._missing_since.setdefault(number, now if state else self._joined_at)
                states.add("busy" if now - since < self._config.shard_wait else "idle")
        return states

    def count_outcomes(self, run: int, counters: Counter[str], unqueued: int = 0) -> None:
        """Puts this shard's URLs by status into its counters. Call it once all is committed."""
        kept = _without_outcomes(counters)
        counters.clear()
        counters.update(kept | {f"outcomes/{name}": n for name, n in runs.outcomes(self._db, run, self._shard).items()})
        counters["outcomes/left"] += unqueued

    def end(self, run: int, epoch: int, ending: str, counters: Counter[str]) -> None:
        """Marks this shard as done. The last one ends the run, unless a killed shard's share is still open."""
        db = self._db

        def work() -> bool:
            runs.save_part(db, self.part(run, counters, "done").frozen())
            runs.note_ending(db, run, ending)
            unfinished = any(part.state != "done" for part in self._parts(run).values())
            if last := self.alone() and (not unfinished or runs.was_resumed(db, run)):
                left = Counter({"outcomes/left": queue.count_handovers(db) if self._shard.of > 1 else 0})
                runs.save_part(db, self.part(run, counters + left, "done").frozen())
                runs.end(db, run, epoch, self._clock.time())
            return last

        with db.exclusively():
            if db.transaction(work) and 0 < self._config.state_history_runs < run:
                with waiting("dropping old history", db.pass_seconds()):
                    db.transaction(lambda: self._drop_history(run))

    def _drop_history(self, run: int) -> None:
        """This reads the whole history. So a long one is left until it has grown by some part, or the setting falls."""
        db, kept = self._db, self._config.state_history_runs
        before = read_meta(db, "history", {"runs": kept, "captures": 0, "added": 0})
        added = before["added"] + sum(json.loads(part.tally).get("records", 0) for part in runs.parts(db, run))
        if before["captures"] < _SHORT_HISTORY or added > _GROWTH * before["captures"] or kept < before["runs"]:
            write_meta(db, history={"runs": kept, "captures": history.drop_until(db, run - kept, run), "added": 0})
        else:
            write_meta(db, history=before | {"added": added})

    def await_end(self) -> None:
        """Waits a moment for the other shards to leave a finished run, so that each can report the whole of it."""
        deadline = self._clock.monotonic() + _END_PATIENCE
        while self._clock.monotonic() < deadline and not self.alone():
            self._clock.block(0.02)

    def responses(self, run: int) -> int:
        """Counts the responses that all shards got in the run."""
        return sum(json.loads(part.tally).get("responses", 0) for part in runs.parts(self._db, run))


def _without_outcomes(counters: dict[str, int]) -> dict[str, int]:
    return {name: count for name, count in counters.items() if not name.startswith("outcomes/")}
