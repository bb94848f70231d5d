"""Whole crawls in the test's own process, on a simulated web and by its clock.

All from the seed import to the WARC files is the crawler's own. This file stands in for Scrapy's engine, and takes
each task along the same road: fetch, canonical, redirect, read, archive.

    def test_it(sim):
        site = sim.serve({"/": linking("/a"), "/a": html()})
        crawl = sim.crawl([site("/")], CRAWL_DEPTH=1)
        crawl.run()
        crawl.run(days=7, WORKERS=2)
        assert crawl.statuses(site("/a")) == [200, 200]
"""

import asyncio
import math
from contextlib import closing, suppress

from crawler.archive.stop import Stop
from crawler.crawl.assembly import open_job
from crawler.crawl.job import TICK
from crawler.engine.workers.division import shares
from crawler.engine.workers.shared import AddressLocks, Figures
from crawler.engine.workers.worker import Worker
from crawler.fetch.faults import FetchFault
from crawler.fetch.request import FetchRequest
from crawler.parse.html.canonical import detect
from crawler.report.summary import run_summary
from crawler.store.db.connect import connect
from support.crawl import QuickCrawl, config_of
from support.simulated_web import DAY, SimulatedWeb

_MOST_STEPS = 200_000
_ADDRESS_LOCKS = AddressLocks()


class Simulation(SimulatedWeb):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self._crawls = 0

    def crawl(self, seeds, **settings):
        self._crawls += 1
        return SimulatedCrawl(self, self._folder / f"simulated{self._crawls}", seeds, **settings)


class SimulatedCrawl(QuickCrawl):
    """A crawl whose `run` needs no process and no socket. Its other commands run in this process too."""

    def __init__(self, web, folder, seeds, **settings):
        super().__init__(folder, seeds, **settings)
        self._web = web

    def run(self, days=0, stop_after=None, late=None, **settings):
        """Starts the crawl so many days later, and returns its last run's summary, or None if nothing was due.

        A signal comes after `stop_after` pages. `late` maps a worker's number to the seconds by which it starts late.
        WORKERS and the budgets of pages and time apply. What would end the command is raised.
        """
        self._web.clock.advance(days * DAY)
        values = {name: value for name, value in (self.settings | settings).items() if value is not None}
        runs = asyncio.run(_Command(self._web, values, stop_after, late or {}).run())
        if not runs:
            return None
        with closing(connect(config_of(**values), writing=False)) as db:
            return run_summary(db, config_of(**values), max(runs))


class _Command:
    """Plays the workers of one command in turn, and moves the clock when none can go on."""

    def __init__(self, web, values, stop_after, late):
        self.web, self.clock, self.config = web, web.clock, config_of(**values)
        self.pages = 0  # that were sent and have not failed
        self.fetches = set()
        self._stop_after = math.inf if stop_after is None else stop_after
        self._began = self.clock.monotonic()
        self.figures = Figures(self.config.workers)
        own = shares(self.config) if self.config.workers > 1 else [self.config.crawl_shard]
        self._workers = [_Worker(self, n, config_of(**values | {"CRAWL_SHARD": each})) for n, each in enumerate(own)]
        self._starts = {worker: self._began + late.get(n, 0) for n, worker in enumerate(self._workers)}

    async def run(self):
        try:
            await self._play()
        finally:
            for worker in self._workers:
                if worker.job and not worker.closed:
                    worker.close()
        for worker in self._workers:
            if worker.stop.error:
                raise worker.stop.error
        return [run for worker in self._workers if worker.job for run in worker.job.runs]

    async def _play(self):
        ticked_at = 0
        for _ in range(_MOST_STEPS):
            for worker in [each for each, at in self._starts.items() if at <= self.clock.monotonic()]:
                del self._starts[worker]
                worker.open()
            working = [worker for worker in self._workers if worker.is_working()]
            if not working and not self._starts:
                return
            self._apply_limits(working)
            sent = [worker.send() for worker in working]
            await self._let_fetches_run()
            if not any(sent):
                self.clock.advance(self._next_event(working) - self.clock.monotonic())
                await self._let_fetches_run()
            if self.clock.monotonic() >= ticked_at + TICK:
                ticked_at = self.clock.monotonic()
                for worker in working:
                    worker.tick()
        raise AssertionError("the crawl does not end")

    def _apply_limits(self, working):
        config = self.config
        out_of_time = 0 < config.closespider_timeout <= self.clock.monotonic() - self._began
        out_of_pages = 0 < config.closespider_pagecount <= self.pages and not self.fetches
        failed = any(worker.stop.error for worker in self._workers)
        for worker in working:
            if self.pages >= self._stop_after or failed:
                worker.stop.request("signal")
            elif out_of_time or out_of_pages:
                worker.stop.request("budget")

    def _next_event(self, working):
        wakes = [worker.next_wake() for worker in working]
        events = [at for at in wakes if at is not None] + [at for at, _, _ in self.clock.sleepers[:1]]
        idles = None in wakes or not wakes
        return min([*events, self.clock.monotonic() + (TICK if idles else 10)])

    async def _let_fetches_run(self):
        """Returns when each fetch has ended or waits for the clock. One may be reading a page in a thread."""
        await asyncio.sleep(0)
        turns = 0
        while len(self.fetches) > len(self.clock.sleepers):
            turns += 1
            await asyncio.sleep(0 if turns < 20 else 0.001)


class _Worker:
    def __init__(self, command, number, config):
        self._team = Worker(command.config, number, 0, command.figures, _ADDRESS_LOCKS) if config.workers > 1 else None
        self._number = number
        self._command, self._config = command, config
        self.stop = Stop(config.crawl_dir, command.clock)
        self.job = None
        self.closed = False
        self._in_flight = 0

    def open(self):
        network, clock = self._command.web.network(self._config), self._command.clock
        self.job = open_job(self._config, network, self.stop, self, clock, team=self._team)

    def close(self):
        self.closed = True
        self.job.close()

    def is_working(self):
        """One that has finished stays open until all have, since its `close` would wait for them."""
        if self.job and not self.closed and self.stop.reason and not self._in_flight:
            self.close()
        working = self.job and not self.closed and (self.job.has_work or self._in_flight)
        if self.job and not working:
            self._command.figures.set(self._number, "ended", 1)
        return working

    def tick(self):
        with self.stop:
            self.job.tick()
            self.job.archive.committer.wait()

    def _has_room(self):
        budget, cap = self._config.closespider_pagecount or math.inf, self._config.concurrent_requests or math.inf
        return self._command.pages < budget and self._in_flight < cap

    def next_wake(self):
        return self.job.next_wake() if self._has_room() else None

    def send(self):
        sent = False
        with self.stop:
            while self._has_room() and (task := self.job.next_task()):
                self._command.pages += not task.searches
                self._in_flight += 1
                self._command.fetches.add(asyncio.create_task(self._carry(self.job.run, task)))
                sent = True
            self.job.archive.committer.wait()
        return sent

    async def _carry(self, run, task):
        config, is_page = self._config.at(task.row.url), not task.searches
        with self.stop, suppress(FetchFault):
            fields = [(name, value) for name, values in run.fields.of(task).items() for value in values]
            outgoing = FetchRequest(task.row.url, fields, config.download_maxsize, config.download_timeout)
            try:
                capture = await run.fetch(task, outgoing)
            except FetchFault:
                self._command.pages -= is_page
                raise
            found = detect(capture.url, capture.head, capture.body.pieces(), config.canonical_scan_bytes)
            capture.canonical, capture.canonical_source, capture.canonical_conflict = found
            if capture.redirect_to:
                run.chains.take(task, capture, None)
            await run.read(task)
            run.archive(task)
        self._in_flight -= 1
        self._command.fetches.remove(asyncio.current_task())

    # What the archive tells.

    def recorded(self, capture):
        pass

    def committed(self, written):
        pass

    def wake(self):
        pass
