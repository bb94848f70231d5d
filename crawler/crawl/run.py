"""One run: what is done with each URL as it leaves the queue, with each answer, and with each failure.

A task's way is `screen`, `permit`, `fetch`, `read` and `archive`. Users' components come between the last three. So
`fetch` itself notes what the host asks for, and no component can keep that from us. If a component keeps the answer
from the archive, `not_archived` ends the task.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from crawler.archive.archive import Archive
from crawler.clock import Clock
from crawler.config import Config
from crawler.crawl.changes import ChangeDetector
from crawler.crawl.component_requests import ComponentRequests
from crawler.crawl.dedup.chains import Chains
from crawler.crawl.dedup.duplicates import Duplicates
from crawler.crawl.exchange import Exchange
from crawler.crawl.frontier.due_queuer import DueQueuer
from crawler.crawl.frontier.frontier import Frontier
from crawler.crawl.frontier.hosts import Closing, Host
from crawler.crawl.life import Event
from crawler.crawl.logins import Logins
from crawler.crawl.outcomes import Outcomes
from crawler.crawl.politeness.health import Health
from crawler.crawl.politeness.robots_txt import RobotsTxt
from crawler.crawl.reading import Reader
from crawler.crawl.recrawl import schedule
from crawler.crawl.recrawl.planner import Planner
from crawler.crawl.request_fields import RequestFields
from crawler.crawl.scope.families import Families
from crawler.crawl.scope.link_follower import LinkFollower
from crawler.crawl.scope.machinery import Machinery
from crawler.crawl.scope.repeats import Repeats
from crawler.crawl.scope.screening import Screening, is_exempt
from crawler.crawl.tasks import RunContext, State, Task, count_saving
from crawler.crawl.team import Team
from crawler.crawl.visitor import Visitor
from crawler.fetch.capture import Capture
from crawler.fetch.client import FetchRequest
from crawler.fetch.faults import Abandoned, FetchFault, Outage, ProxyRefused, Refused
from crawler.fetch.network import Network
from crawler.parse import urls
from crawler.parse.http.statuses import is_worth_retrying
from crawler.parse.link import Kind, Link
from crawler.store.causes import Cause
from crawler.store.crawling import queue
from crawler.store.crawling.due import Due
from crawler.store.database import Database
from crawler.store.rows import DueFor, LivePart, Row, Status

_OUTAGE_PAUSE = 3.0


class Stage(Protocol):
    """Further work on pages that are archived, such as running them in a browser."""

    def prepare(self, db: Database) -> bool:
        """Returns whether it has work left from earlier runs, which is reason for a run though no URL is due."""

    def attach(self, run: "Run") -> None:
        """Begins its work in a run."""

    @property
    def busy(self) -> bool:
        """Whether the run must wait for it."""

    def settled(self, row: Row, capture: Capture | None) -> None:
        """Hears that a URL has a whole capture in this run."""

    def answered(self, task: Task, capture: Capture | None) -> None:
        """Hears that a task has its answer, or has ended without one."""

    def poll(self) -> None:
        """Does what is due, a few times a second."""

    def abandon(self) -> None:
        """Gives up its work, as the run is stopping."""

    async def close(self) -> None:
        """Frees what it holds, after the last run."""


class Process(NamedTuple):
    """What all the runs of one process are built from."""

    config: Config
    archive: Archive
    network: Network
    clock: Clock
    places: queue.Places
    credentials: dict[str, bytes]  # from the seeds, by origin
    wake: Callable[[], None]  # says that a request may have become possible
    stages: Sequence[Stage]
    team: Team


class Run:
    """Takes each URL of one run from the queue to the archive."""

    def __init__(self, process: Process, context: RunContext, part: LivePart, due: Due) -> None:
        config, archive, network, wake = process.config, process.archive, process.network, process.wake
        store, originals, counters = archive.store, archive.originals, part.counters
        self.process = process
        self.context = context
        self.part = part
        self.counters = counters
        self.store = store
        self.stop = archive.stop
        self.stages = process.stages
        self.in_flight: set[Task] = set()
        self._config = config
        self._arriving: dict[int, Task] = {}  # by their capture's serial number

        self.recorder = archive.begin_run(part)
        self.frontier = Frontier(config, store, context, counters, process.places, network, self, wake, process.team)
        self.due_queuer = DueQueuer(store, context, counters, self.frontier, due)
        logins = Logins(config, store, self.frontier, network.cookies.logged_in)
        self.changes = ChangeDetector(config, store, context, counters, originals, logins)
        self._reader = Reader(config, store, originals, archive.stop, self.changes)
        self.planner = Planner(config, store, context, self.frontier.add)
        self.link_follower = LinkFollower(
            config, store, context, self.frontier.add, self._reader.read_archived, self.planner.dated
        )
        self.health = Health(config, self.frontier, counters, context.clock)
        self._robots = RobotsTxt(config, store, context, self.frontier)
        self.fields = RequestFields(config, store, originals, process.credentials)
        self._visitor = Visitor(config, network.cookies)
        self._exchange = Exchange(config, network, self._visitor, context.clock, archive.stop)
        families = Families(store, context, self.frontier.add)
        self._machinery = Machinery(families)
        self._repeats = Repeats(config, store, families)
        spent = queue.discovered_by_site(store.db, context.run) if context.resumed else {}
        self._screening = Screening(config, self._machinery, self._repeats, self._visitor.has_session, spent)
        self._outcomes = Outcomes(config, store, context, counters, self.link_follower, self.changes, self.planner)
        self.duplicates = Duplicates(
            config, store, context, counters, originals, self.link_follower, self.frontier.add, families
        )
        self.component_requests = ComponentRequests(context, self.frontier, self._robots, self.recorder, self.stop)
        self.chains = Chains(
            config, store, context, counters, self.frontier, self.link_follower, self.recorder, self._settle_with
        )

    @property
    def busy(self) -> bool:
        """Whether this process has anything left to do in the run."""
        queueing = self.due_queuer.busy or self.link_follower.busy
        return queueing or not self.frontier.empty or any(stage.busy for stage in self.stages)

    @property
    def can_fill_queue(self) -> bool:
        """Whether links or due URLs wait to be queued."""
        return self.link_follower.has_backlog or self.due_queuer.is_wanted

    def fill_queue(self) -> None:
        """Queues one slice of the links or the due URLs that wait for it."""
        if self.link_follower.has_backlog:
            self.link_follower.work()
        else:
            self.due_queuer.work()

    def next_task(self) -> Task | None:
        """Returns a task whose request can be sent at once, if there is one."""
        task = self.frontier.next_task()
        return task and self.send_off(task)

    def send_off(self, task: Task) -> Task:
        """Notes that a task which the frontier has handed out is on its way, and returns it."""
        task.sent += 1
        task.capture = None
        self.in_flight.add(task)
        return task

    # Before the fetch.

    def screen(self, task: Task) -> bool:
        """Returns whether the URL is to be fetched at all, and ends its task if not."""
        refusal = self._screening.refusal(task)
        if refusal and refusal.cause is Cause.BUDGET:
            self._leave(task, refusal.reason)
        elif refusal:
            self.counters["saved/machinery"] += refusal.cause is Cause.MACHINERY
            self.counters["saved/repeats"] += refusal.cause is Cause.REPEATS
            if refusal.cause is Cause.REPEATS and task.row.has_content:  # a sample, which stays as it was archived
                self.settle(task)
            else:
                self._block(task, refusal.cause, refusal.reason)
        elif not (is_exempt(task) or task.chain) and (reason := self.duplicates.skips(task.row)):
            self.settle(task, Event.COPIES, reason)
        else:
            self._screening.passed(task)
        return task.screened

    def permit(self, task: Task, host: Host) -> bool | None:
        """Returns whether robots.txt and the address guard allow the task, or None until that is known."""
        config = self._config.at(task.row.url)
        if host.refused:
            self._refuse_address(task, host.refused)
            return False
        if task.searches or not config.robotstxt_obey:
            return True
        if (rules := self._robots.rules_for(host, config)) is None:
            return None
        if not (allowed := rules.allows(task.row.url)):
            self._block(task, Cause.ROBOTS, "forbidden by robots.txt")
        return allowed

    def give_up(self, task: Task, host: Host) -> None:
        """Ends a task whose host gets no more requests in this run."""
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
        event = Event.FORBIDDEN if urls.is_address(urls.host_of(task.row.url)) else Event.BAD_ADDRESS
        self._block(task, Cause.ADDRESS, str(refusal), event)

    def _block(self, task: Task, cause: Cause, reason: str, event: Event = Event.FORBIDDEN) -> None:
        if not task.extra:
            task.row.cause = cause.value
        self.settle(task, event, reason)

    # The fetch.

    async def fetch(self, task: Task, outgoing: FetchRequest) -> Capture:
        """Sends the task's request, and notes what its answer says of the host. Raises FetchFault."""
        try:
            capture = await self._exchange.send(task, outgoing, self.frontier.host_of(task.row).pace)
        except FetchFault as fault:
            with self.stop:
                self.failed(task, outgoing, fault)
            raise
        with self.stop:
            self._answered(task, outgoing, capture)
        return capture

    def _answered(self, task: Task, outgoing: FetchRequest, capture: Capture) -> None:
        self.health.answered(self.frontier.host_of(task.row), outgoing, capture, is_page=not task.searches)
        broke_off = capture.truncated == "disconnect" and not capture.redirect_to
        worth_retry = (is_worth_retrying(capture.status) or broke_off) and not capture.challenge
        task.capture = capture
        task.retry_in = self._retry_delay(task) if worth_retry else None
        task.follows = task.rejected = False
        capture.confirms = capture.status == 304 and task.conditional
        if capture.confirms and (last := task.row.last).http_status in (200, 304) and not last.challenge:
            capture.confirmed_type = last.content_type  # a 304 tells no media type, and an error's is not the page's
        self._arriving[capture.serial] = task
        if self._config.cookies_enabled and self._visitor.answered(task, capture):
            self.ask_again(task, "it was asked for without a cookie that it may need")

    def failed(self, task: Task, outgoing: FetchRequest | None, fault: FetchFault) -> None:
        """Retries or ends a task whose request got no answer."""
        host = self._release(task)
        if isinstance(fault, Abandoned):
            return
        if isinstance(fault, Refused):
            self._refuse_address(task, fault)
        elif isinstance(fault, Outage) and _may_repeat(task):  # the job ends the run if it lasts
            task.attempts, host.located = task.attempts - 1, False
            self.frontier.pause(host.pace, _OUTAGE_PAUSE)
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
        allowed = config.retry_enabled and task.attempts <= config.retry_times and _may_repeat(task)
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

    # To the archive.

    async def read(self, task: Task) -> None:
        """Finds the links and the content of the task's answer."""
        if task.capture and not task.extra:
            task.reading = await self._reader.read(task.row, task.capture)

    def task_of(self, capture: Capture) -> Task | None:
        """Returns the task whose answer this is, or is a copy of, unless that answer has been dealt with."""
        return self._arriving.get(capture.serial)

    def archive(self, task: Task) -> None:
        """Records the task's answer, or holds it while a retry or a redirect chain may bring a better one."""
        if (capture := task.capture) is None:
            return
        if task.for_component:
            self.component_requests.record(capture)
        elif task.extra or (task.rejected and capture.confirms):
            pass  # it is another task's to settle the URL, or it confirms an answer that was rejected
        elif task.follows or task.retry_in is not None:
            self.recorder.hold(task.row, capture)
        else:
            self._record(task, capture)
        self._release(task)
        if task.retry_in is not None:
            self._retry(task, task.retry_in)
            return
        self._robots.answered(task, capture)  # not sooner, or a crash could leave rules without their record
        for stage in self.stages:
            stage.answered(task, capture)
        if task.extra and task.chain:
            self.chains.fetched_again(task, capture)
        if task.follows:
            self.chains.follow(task, capture)
        else:
            self._end(task)

    def _record(self, task: Task, last: Capture | None) -> bool:
        """Writes the best of the URL's captures, and updates its row in the same batch. False if it has none."""
        if (recorded := self.recorder.settle(task.row, last, task.passed_over)) is None:
            return False
        row, best = recorded.row, recorded.best
        read = task.reading and task.reading.at == best.started_at
        reading = task.reading if read else self._reader.read_now(row, best)
        if task.serves_twice:
            count_saving(self.counters, "redirects", best.body.size)
        if reading and reading.packed is not None and reading.is_html:
            self._machinery.learn(row, reading.noindex)
        if reading and reading.is_as_before:
            row.page.keep_reading_of(recorded.page_before)
        else:
            self._repeats.learn(row, reading.traits if reading else None, recorded.page_before)
        was_duplicate = row.status == Status.DUPLICATE
        changed = self._outcomes.recorded(recorded, reading, task.note)
        self.frontier.drop(task)
        self.duplicates.settled(row, was_duplicate, changed)
        for stage in self.stages if (best.whole or best.confirms) and not row.page.lost else ():
            stage.settled(row, best)
        return True

    # From users' components.

    def not_archived(self, task: Task, reason: str) -> None:
        """Ends or retries a task whose request a component has refused, or whose capture it has dropped."""
        self._release(task)
        if task.capture and task.retry_in is not None:
            self._retry(task, task.retry_in)
        else:
            if task.capture:
                self._robots.answered(task, task.capture)
            self._robots.failed(task, f"robots.txt cannot be fetched: {reason}")
            if task.capture and task.capture.redirect_to and not task.extra and self._config.redirect_enabled:
                self.link_follower.offer(task.row, [Link(Kind.REDIRECT, task.capture.redirect_to)])
            self._block(task, Cause.COMPONENT, f"not archived: {reason}")

    def ask_again(self, task: Task, why: str = "a downloader middleware rejected the answer") -> None:
        """Has the task sent again at its host's pace, since another answer is wanted."""
        task.retry_in = task.retry_in or 0
        task.rejected = True
        if (capture := task.capture) and capture.whole and not task.extra:  # so that the next whole answer wins
            capture.fragment = why

    # The end of a task.

    def settle(
        self, task: Task, event: Event | None = None, reason: str | None = None, host_silent: bool = False
    ) -> None:
        """End it with the best capture that is held for it or, if there is none, with the event."""
        row = task.row
        task.event = event or Event.FAILED
        if task.extra:
            task.note = reason
        elif not self._record(task, None):
            self._outcomes.unanswered(row, event, reason, host_silent)
            self.frontier.drop(task)
            self.duplicates.settled(row, False, False)
        self._end(task)

    def _settle_with(self, task: Task, capture: Capture | None) -> None:
        if capture:
            self._record(task, capture)
            self._end(task)
        else:
            self.settle(task)

    def _leave(self, task: Task, reason: str) -> None:
        """The URL stays in the store's queue, and goes first in a later run."""
        if task.extra:
            task.note = reason
        else:
            self.counters["urls/settled"] += 1
            task.row.reason = reason
            self.store.put(task.row)
        self._end(task)

    def _end(self, task: Task) -> None:
        self.frontier.drop(task)
        task.capture = task.reading = None
        for stage in self.stages:
            stage.answered(task, None)
        self.chains.ended(task)

    def wind_up(self) -> None:
        """Settles what is open when the run is over: nothing will beat what is held, or arrive any more."""
        cut_short = self.chains.abandon()
        for row in self.recorder.holding():
            task = self.frontier.tasks.get(row.key) or Task(row)
            if task.state is not State.DONE:
                self.settle(task)
        for row in cut_short:
            self.changes.cut_short(row)
            if row.last.http_status in (302, 303, 307):  # the chain might have come back to it with a cookie
                schedule.due_next_run(row, DueFor.UNFINISHED)
        for row in (task.row for task in self.frontier.tasks.values() if task.state is State.FETCHING):
            # It may never end. As a leftover it would go first, and hold up its host, in every run.
            if row.timing.queued:
                row.timing.queued, row.timing.run = None, self.context.run
                schedule.due_now(row, DueFor.UNFINISHED)
                row.reason = "cut off by the end of the run"
                self.store.put(row)


def _may_repeat(task: Task) -> bool:
    """A script's POST must not be sent twice, and a component makes its own retries."""
    return task.script_request.method == "GET" and not task.for_component
