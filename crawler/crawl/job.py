"""One process's work on a crawl of seeds: driving one run after another until none is left."""

import logging

from crawler.crawl.run import Process, Run
from crawler.crawl.shards import RunCoordinator
from crawler.crawl.tasks import RunContext, Task
from crawler.errors import CrawlError
from crawler.store.crawling import due, queue, runs
from crawler.store.store import read_meta
from crawler.text import duration

logger = logging.getLogger(__name__)

TICK = 0.1
GRACE = 3.0  # seconds for the requests in flight when a run is stopped
_FIRST_OUTAGE_WAIT = 30.0  # with nothing fetched yet, a scheduler's next start serves as well as waiting
_WITNESSES = 8


class Job:
    """Begins a run, hands out its tasks, and ends it. `assembly.open_job` makes one."""

    def __init__(self, process: Process, coordinator: RunCoordinator, epoch: int, started_at: float) -> None:
        self.run: Run | None = None
        self.runs: list[int] = []  # that this process took part in
        self.archive = process.archive
        self._process = process
        self._config = process.config
        self._network = process.network
        self._clock = process.clock
        self._stop = process.archive.stop
        self._coordinator = coordinator
        self._epoch = epoch
        self._started_at = started_at
        self._between_runs = self._in_outage = False
        self._polled_at = 0.0
        self._responses_before = 0
        self._witnesses = self._recall_hosts()
        self._begin(follow_on=False)
        self.next_due = None if self.run else due.next_due(self.archive.db, epoch)

    def _recall_hosts(self) -> list[str]:
        """Gives the client some origins that have answered, by which it tells an outage of ours from a site's."""
        self._recalled_at = self._clock.monotonic()
        origins = queue.answering_origins(self.archive.store.db, _WITNESSES)
        self._network.client.remember(origins)
        return origins

    def _begin(self, follow_on: bool) -> None:
        owed = not follow_on and any(stage.prepare(self.archive.db) for stage in self._process.stages)
        if (begun := self._coordinator.begin(self._epoch, follow_on, owed)) is None:
            return
        row, counters, own = begun
        resumed = bool(row.resumed or counters)
        context = RunContext(row.id, self._epoch, self._config.crawl_shard, self._started_at, self._clock, resumed)
        self.run = Run(self._process, context, self._coordinator.part(row.id, counters), own)
        self.runs.append(row.id)
        self._polled_at = 0
        self._responses_before = counters["responses"]
        left = counters["urls/queued"] - counters["urls/settled"]
        logger.info("%s run %d: %s URLs are due", "resuming" if row.resumed else "starting", row.id, f"{left:,}")
        for stage in self.run.stages:
            stage.attach(self.run)

    @property
    def has_work(self) -> bool:
        """Whether a run is under way or may follow, and nothing has asked for a stop."""
        return not self._stop.reason and (self.run is not None or self._between_runs)

    def next_task(self) -> Task | None:
        """Returns a task whose request can be sent at once, unless the archive is falling behind."""
        committer = self.archive.committer
        if not self.run or self._stop.reason:
            return None
        committer.pump()
        task = None if committer.congested else self.run.next_task()
        if task is None and self._may_fill_queue(self.run):
            self.run.fill_queue()
        return task

    def fits_page_budget(self, pages: int) -> bool:
        """Claims so many pages, fetched or in flight, and tells whether CLOSESPIDER_PAGECOUNT has room for them."""
        budget = self._config.closespider_pagecount
        return not budget or self._process.team.claim_pages(pages) <= budget

    def next_wake(self) -> float | None:
        """Returns when `next_task` may have something, unless an answer comes first."""
        if not (self.run and self.has_work) or self.archive.committer.congested:
            return None
        return 0 if self._may_fill_queue(self.run) else self.run.frontier.next_wake()

    def _may_fill_queue(self, run: Run) -> bool:
        """Long lists of links or of due URLs leave half of each commit to the fetches."""
        return run.can_fill_queue and self.archive.committer.batches < 1

    def tick(self) -> None:
        """Commits, applies time limits, and ends the run when its work is done. Call it every TICK seconds."""
        if self._stop.reason == "fault" or self._stop.longer_than(GRACE):
            self._abandon()
        if self._stop.reason != "fault":
            self.archive.tend()
        if self.has_work and self.run:
            self._step(self.run)
        elif self.has_work:
            self._follow_on()

    def _abandon(self) -> None:
        self._network.client.abandon()
        for stage in self.run.stages if self.run else ():
            stage.abandon()

    def _step(self, run: Run) -> None:
        """Take what is handed over, and end the run when no work is left anywhere."""
        sharded, store = self._config.crawl_shard.of > 1, self.archive.store
        self._watch_outage(run)
        if self._may_fill_queue(run):
            run.fill_queue()
        if sharded and run.busy and self._clock.monotonic() - self._polled_at < 2 * TICK:
            return
        self._polled_at = self._clock.monotonic()
        run.link_follower.take_handovers()
        for stage in run.stages:
            stage.poll()
        waits = run.chains.poll()
        state = "busy" if run.busy else "waiting" if waits else "idle"
        changed = state != run.part.state
        run.part.state = state
        if (sharded and changed) or store.batch.handed or store.batch.taken:
            self.archive.committer.pump(now=True)
        if state == "busy" or store.hands_over:
            return
        others = self._coordinator.others_states(store.db, run.context.run)
        if "busy" not in others and waits:
            run.chains.poll(last=True)
        elif others <= {"idle"}:
            self._end(run, "finished")
            self._between_runs = runs.was_resumed(self.archive.db, run.context.run)

    def _watch_outage(self, run: Run) -> None:
        """Hosts that an outage of ours affects wait, and are tried every few seconds."""
        outage, patience = self._network.client.outage, self._config.network_outage_wait
        if outage and self._config.crawl_shard.of > 1 and self._clock.monotonic() - self._recalled_at > 1:
            self._recall_hosts()  # a host that answers another shard may show that only this one's are out of reach
        if run.counters["responses"] == self._responses_before:
            patience = min(patience, _FIRST_OUTAGE_WAIT)
        if outage and self._clock.monotonic() - outage.since >= patience:
            self._stop.request("halt", _outage_error(outage.cause))
        elif outage and not self._in_outage:
            logger.warning("%s: waiting up to %s", outage.cause, duration(patience))
        elif self._in_outage and not outage:
            logger.info("the outage is over")
        self._in_outage = outage is not None

    def _follow_on(self) -> None:
        """An interrupted run is finished. What has come due since is a new one, once all shards are through."""
        db = self.archive.db
        with db.exclusively():
            latest = runs.latest(db)
            if latest and latest.id == self.runs[-1] and latest.ended_at is None and not self._coordinator.alone():
                return
            self._between_runs = False
            if read_meta(db, "epoch", 0) != self._epoch:
                logger.warning("another shard brought other seeds or settings: this one's URLs wait for its next start")
            elif latest and (latest.id > self.runs[-1] or latest.ended_at):
                self._begin(follow_on=True)

    def _end(self, run: Run, ending: str) -> None:
        run.wind_up()
        self.archive.committer.drain()
        self._judge_silence(run)
        self._coordinator.count_outcomes(run.context.run, run.counters, run.due_queuer.count_left())
        self._coordinator.end(run.context.run, run.context.epoch, ending, run.counters)
        self.archive.committer.commit_along(None)
        self.run = None

    def _judge_silence(self, run: Run) -> None:
        """With no answer at all and no other host to compare with, the fault is as likely ours as the sites'."""
        health, db = run.health, self.archive.db
        if (outage := self._network.client.outage) and self._stop.reason:
            self._stop.request("halt", _outage_error(outage.cause))
        elif (
            health.failing
            and health.failing.issuperset(self._witnesses)
            and not self._coordinator.responses(run.context.run)
        ):
            if never_online := health.timed_out and not queue.ever_answered(db):
                due.forgive_failures(db, self._config.crawl_shard, run.context.run)
            if never_online or health.newly_failing:
                error = CrawlError("not one server answered: check the network, DNS, the proxy and the seed list")
                self._stop.request("halt", error)

    def close(self) -> None:
        """Saves the run as it stands, and closes the archive. What goes wrong here is in the stop's `error`."""
        with self._stop:
            self._finish()
        self.archive.close()

    def _finish(self) -> None:
        run, reason = self.run, self._stop.reason
        if run and not reason:
            self._stop.request(reason := "budget")
        self._abandon()
        if run and reason == "budget":
            self._end(run, "budget")
        elif run and reason != "fault":
            run.chains.settle_bounces()
            self.archive.committer.drain()
            self._coordinator.count_outcomes(run.context.run, run.counters, run.due_queuer.count_left())
            self.archive.committer.drain()
        elif self.runs and not reason:
            self._coordinator.await_end()


def _outage_error(cause: str) -> CrawlError:
    return CrawlError(f"{cause}; nothing is held against the sites, and their URLs stay due")
