"""One run: what is done with each URL as it leaves the queue, with each answer, and with each failure.

A task's way is `screen`, `permit`, the fetch, then `answered` or `failed`. Those two come straight from the download
handler, so that no user's component can keep a host's wishes from us. An answer goes on to the archive, which calls
`recorded` and `added`; if it never gets there, `not_archived` ends the task.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol

from crawler.archive.archive import Archive
from crawler.archive.recorder import Recorded
from crawler.config import Config
from crawler.crawl.dedup.chains import Chains
from crawler.crawl.dedup.duplicates import Duplicates
from crawler.crawl.frontier.due_queuer import DueQueuer
from crawler.crawl.frontier.frontier import Frontier
from crawler.crawl.frontier.hosts import Closing, Host
from crawler.crawl.life import Event
from crawler.crawl.loader import Loader
from crawler.crawl.outcomes import Outcomes
from crawler.crawl.politeness.health import Health
from crawler.crawl.politeness.robots_txt import RobotsTxt
from crawler.crawl.reading import Reader
from crawler.crawl.scope.link_follower import LinkFollower
from crawler.crawl.scope.machinery import Machinery
from crawler.crawl.scope.screening import Screening, Verdict, is_exempt
from crawler.crawl.tasks import RunContext, ScriptRequest, State, Task, count_saving
from crawler.fetch.capture import Capture, Role
from crawler.fetch.client import FetchRequest
from crawler.fetch.faults import Abandoned, FetchFault, Outage, ProxyRefused, Refused
from crawler.fetch.network import Network
from crawler.parse import urls
from crawler.parse.link import Hint, Kind, Link
from crawler.store.crawling import queue
from crawler.store.crawling.due import Due
from crawler.store.rows import Row, Status

_RETRIED = frozenset({408, 429, 500, 502, 503, 504, 522, 524})
_OUTAGE_PAUSE = 3.0


class Stage(Protocol):
    """Further work on pages that are archived, such as running them in a browser."""

    @property
    def busy(self) -> bool: ...

    def settled(self, row: Row, capture: Capture | None) -> None: ...

    def abandon(self) -> None: ...


class Run:
    def __init__(
        self,
        config: Config,
        archive: Archive,
        network: Network,
        context: RunContext,
        counters: Counter[str],
        due: Due,
        places: queue.Places,
        on_ready: Callable[[], None],
    ) -> None:
        self.context, self.counters, self.store, self.stop = context, counters, archive.store, archive.stop
        self.chains: Chains | None = None  # without them, a redirect's target is queued like a link's
        self.stages: list[Stage] = []
        self.in_flight: set[Task] = set()
        self._config, store = config, archive.store
        self._on_ready = on_ready
        self._arriving: dict[int, Task] = {}  # by their capture's serial number
        self.recorder = archive.begin_run(context.run, counters)
        self.recorder.on_recorded, archive.on_added = self._recorded, self._added
        self.frontier = Frontier(config, store, context, counters, places, network, self, on_ready)
        self.due_queuer = DueQueuer(store, context, counters, self.frontier, due)
        self.link_follower = LinkFollower(config, store, context, self.frontier.add)
        self.health = Health(config, self.frontier, counters)
        self.reader = Reader(config, store, archive.originals, archive.stop)
        self.link_follower.read_archived = self.reader.read_archived
        self._robots = RobotsTxt(config, store, context, self.frontier)
        self._machinery = Machinery(store)
        spent = queue.discovered_by_site(store.db, context.run) if counters["urls/settled"] else {}
        self._screening = Screening(config, self._machinery, network.cookies.logged_in, spent)
        self._outcomes = Outcomes(config, store, context, counters, self.link_follower)
        self._duplicates = Duplicates(
            config, store, context, counters, archive.originals, self.link_follower, self.frontier.add
        )
        self._loader = Loader(store, context, archive.originals, self.link_follower, self.frontier)

    @property
    def busy(self) -> bool:
        queueing = self.due_queuer.busy or self.link_follower.busy
        return queueing or not self.frontier.empty or any(stage.busy for stage in self.stages)

    @property
    def can_fill_queue(self) -> bool:
        return self.link_follower.has_backlog or self.due_queuer.is_wanted

    def fill_queue(self) -> None:
        """By one slice."""
        self.link_follower.work() if self.link_follower.has_backlog else self.due_queuer.work()

    def next_task(self) -> Task | None:
        if task := self.frontier.next_task():
            task.sent, task.capture = task.sent + 1, None
            self.in_flight.add(task)
        return task

    # Before the fetch.

    def screen(self, task: Task) -> bool:
        refusal = self._screening.refusal(task)
        if refusal and refusal.verdict is Verdict.LATER:
            self._leave(task, refusal.reason)
        elif refusal:
            self.counters["saved/machinery"] += refusal.verdict is Verdict.MACHINERY
            self.settle(task, Event.FORBIDDEN, refusal.reason)
        elif not (is_exempt(task) or task.chain) and (reason := self._duplicates.skips(task.row)):
            self.settle(task, Event.COPIES, reason)
        else:
            self._screening.passed(task)
        return task.screened

    def permit(self, task: Task, host: Host) -> bool | None:
        config = self._config.at(task.row.url)
        if host.refused:
            self._refuse_address(task, host.refused)
            return False
        if task.searches or not config.robotstxt_obey:
            return True
        if (rules := self._robots.rules_for(host, config)) is None:
            return None
        if not (allowed := rules.allows(task.row.url)):
            self.settle(task, Event.FORBIDDEN, "forbidden by robots.txt")
        return allowed

    def give_up(self, task: Task, host: Host) -> None:
        why, how = host.origin.closed_why or "", Closing(host.origin.closed_failed)
        self._robots.failed(task, why.removeprefix("deferred: "), how)
        if how is Closing.WAITING and not task.attempts:
            self._leave(task, why)
        else:
            self.settle(
                task, Event.POSTPONED if how is Closing.POSTPONED else Event.HOST_FAILED, why, not host.answered
            )

    def _refuse_address(self, task: Task, refusal: Refused) -> None:
        self._robots.failed(task, f"robots.txt cannot be fetched: {refusal}")
        self.settle(
            task, Event.FORBIDDEN if urls.is_address(urls.host_of(task.row.url)) else Event.BAD_ADDRESS, str(refusal)
        )

    # Straight from the download handler.

    def answered(self, task: Task, outgoing: FetchRequest, capture: Capture) -> None:
        self.health.answered(self.frontier.host_of(task.row), outgoing, capture, is_page=not task.searches)
        broke_off = capture.truncated == "disconnect" and not capture.redirect_to
        worth_retry = (capture.status in _RETRIED or broke_off) and not capture.challenge
        task.capture, task.retry_in, task.follows = capture, self._retry_delay(task) if worth_retry else None, False
        capture.confirms, capture.passed_over = capture.status == 304 and task.conditional, tuple(task.passed_over)
        capture.role = Role.EXTRA if task.extra else Role.FINAL if task.retry_in is None else Role.PROVISIONAL
        if capture.confirms and (last := task.row.last).http_status in (200, 304) and not last.challenge:
            capture.confirmed_type = last.content_type  # a 304 tells no media type, and an error's is not the page's
        self._arriving[capture.serial] = task

    def failed(self, task: Task, outgoing: FetchRequest | None, fault: FetchFault) -> None:
        host = self._release(task)
        if isinstance(fault, Abandoned):
            return
        if isinstance(fault, Refused):
            self._refuse_address(task, fault)
        elif isinstance(fault, Outage) and task.script_request.method == "GET":  # the job ends the run if it lasts
            task.attempts, host.located = task.attempts - 1, False
            host.pace.pause(_OUTAGE_PAUSE)
            self.frontier.retry(task, _OUTAGE_PAUSE)
        else:
            self.health.failed(host, outgoing, fault)
            if not self.frontier.is_closed(host) and (delay := self._retry_delay(task)) is not None:
                self._retry(task, delay)
                return
            ours = isinstance(fault, ProxyRefused)
            self._robots.failed(
                task, f"no answer for robots.txt: {fault}", Closing.POSTPONED if ours else Closing.FAILED
            )
            self.settle(task, Event.POSTPONED if ours else Event.FAILED, str(fault), not host.answered)

    def _retry_delay(self, task: Task) -> float | None:
        config = self._config.at(task.row.url)
        delay: float = config.retry_backoff * 2 ** (task.attempts - 1)
        allowed = config.retry_enabled and task.attempts <= config.retry_times and task.script_request.method == "GET"
        return delay if allowed and delay <= config.max_host_wait else None

    def _retry(self, task: Task, delay: float) -> None:
        self.counters["requests/retried"] += 1
        self.frontier.retry(task, delay)

    def _release(self, task: Task) -> Host:
        self.in_flight.discard(task)
        if task.capture:
            self._arriving.pop(task.capture.serial, None)
        self.frontier.release(host := self.frontier.host_of(task.row))
        return host

    # From the archive.

    def _recorded(self, recorded: Recorded) -> None:
        row, best = recorded.row, recorded.best
        task = self.frontier.tasks.get(row.key) or Task(row)
        read = task.reading and task.reading.at == best.started_at
        reading = task.reading if read else self.reader.read_now(row, best)
        if task.serves_twice:
            count_saving(self.counters, "redirects", best.body.size)
        if reading and reading.packed is not None and reading.is_html:
            self._machinery.learn(row, reading.noindex)
        was_duplicate = row.status == Status.DUPLICATE
        changed = self._outcomes.recorded(recorded, reading, task.note)
        self.frontier.drop(task)
        self._duplicates.settled(row, was_duplicate, changed)
        for stage in self.stages if best.whole or best.confirms else ():
            stage.settled(row, best)

    def _added(self, capture: Capture) -> None:
        task = self._arriving[capture.serial]
        self._release(task)
        if task.retry_in is not None:
            self._retry(task, task.retry_in)
            return
        self._robots.answered(task, capture)  # not sooner, or a crash could leave rules without their record
        self._loader.answered(task, capture)
        if self.chains and task.extra and task.chain:
            self.chains.fetched_again(task, capture)
        if self.chains and task.follows:
            self.chains.follow(task, capture)
        else:
            self._end(task)

    # From users' components.

    def not_archived(self, task: Task, reason: str) -> None:
        """A component has refused the request, or dropped its capture."""
        self._release(task)
        if task.capture and task.retry_in is not None:
            self._retry(task, task.retry_in)
        else:
            if task.capture:
                self._robots.answered(task, task.capture)
            self._robots.failed(task, f"robots.txt cannot be fetched: {reason}")
            if task.capture and task.capture.redirect_to and not task.extra and self._config.redirect_enabled:
                self.link_follower.offer(task.row, [Link(Kind.REDIRECT, task.capture.redirect_to)])
            self.settle(task, Event.FORBIDDEN, f"not archived: {reason}")

    def ask_again(self, task: Task) -> None:
        """A component wants another answer. It gets one at the host's pace, and the best of them is kept."""
        task.retry_in = task.retry_in or 0
        if (capture := task.capture) and not task.extra:
            capture.role = Role.EXTRA if capture.confirms else Role.PROVISIONAL
            if capture.whole:  # so that the next whole answer wins
                capture.fragment = "a downloader middleware rejected the answer"

    # The end of a task.

    def settle(
        self, task: Task, event: Event | None = None, reason: str | None = None, host_silent: bool = False
    ) -> None:
        """End it with the best capture that is held for it or, if there is none, with the event."""
        row = task.row
        if not task.extra and not self.recorder.settle(row, None, task.passed_over):
            self._outcomes.unanswered(row, event, reason, host_silent)
            self.frontier.drop(task)
            self._duplicates.settled(row, False, False)
        self._end(task)

    def _leave(self, task: Task, reason: str) -> None:
        """The URL stays in the store's queue, and goes first in a later run."""
        if not task.extra:
            self.counters["urls/settled"] += 1
            task.row.reason = reason
            self.store.put(task.row)
        self._end(task)

    def _end(self, task: Task) -> None:
        self.frontier.drop(task)
        task.capture = task.reading = None
        self._loader.answered(task, None)
        if self.chains:
            self.chains.ended(task)

    def wind_up(self) -> None:
        """The run is over: nothing will beat what is held, and nothing in flight will arrive."""
        cut_short = self.chains.abandon() if self.chains else []
        for row in self.recorder.holding():
            task = self.frontier.tasks.get(row.key) or Task(row)
            if task.state is not State.DONE:
                self.settle(task)
        for row in cut_short:
            if row.last.http_status in (302, 303, 307):  # the chain might have come back to it with a cookie
                row.timing.wait = 0
        for row in (task.row for task in self.frontier.tasks.values() if task.state is State.FETCHING):
            if (
                row.timing.queued
            ):  # it may never end; as a leftover it would go first, and hold up its host, in every run
                row.timing.queued, row.timing.wait, row.timing.run = None, None, self.context.run
                row.reason = "cut off by the end of the run"
                self.store.put(row)

    # For a stage.

    def add_stage(self, stage: Stage) -> None:
        self.stages.append(stage)
        for row in (
            queue.unrendered_pages(self.store, self.context.shard, self.context.run) if self.counters["records"] else ()
        ):
            stage.settled(row, None)

    async def load(
        self,
        page: Row,
        url: str,
        hint: Hint,
        method: str = "GET",
        body: bytes = b"",
        fields: Sequence[tuple[str, str]] = (),
    ) -> Capture | None:
        """What a page asks for, one hop at a time. None if it is refused or fails."""
        answer = self._loader.load(page, url, hint, ScriptRequest(method, body, tuple(fields)))
        self._on_ready()
        return await answer

    def rendered(self, row: Row, links: list[Link], text: str) -> None:
        """`links` are what the page loaded and what the finished page leads to, and `text` is what it showed."""
        differs = self._outcomes.rendered(row, links, text)
        if differs or not row.page.rendering:
            self.recorder.record_rendering(row, text)
        self.link_follower.follow(row)
        if row.timing.queued is None:
            self._duplicates.review(row, differs)
        self._on_ready()
