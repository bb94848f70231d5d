"""What to fetch next. The store is the queue; this is a bounded window on it, served from a heap of ready times.

A host enters the window only when those in it cannot keep the process busy, and a request is handed out only when it
can be sent at once. So a host that must wait holds up no other, and memory follows the crawl's rate, not its size.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Protocol
from weakref import WeakValueDictionary

from cachetools import LRUCache

from crawler.config import Config
from crawler.crawl.frontier.host_queue import HostQueue
from crawler.crawl.frontier.hosts import Closing, Host, Pace
from crawler.crawl.frontier.locator import Locator
from crawler.crawl.tasks import RunContext, State, Task
from crawler.crawl.team import Team
from crawler.fetch.network import Network
from crawler.parse import urls
from crawler.store.crawling.queue import CLOCK_SKEW, Places
from crawler.store.rows import Origin, Row
from crawler.store.store import Place, Store, place_of
from crawler.text import duration, iso_seconds

MAX_HOSTS = 5000
_BUFFERED_ROWS = 8000
_MAX_TASKS = 50_000
_TOP_SPEED = 1000  # pages a second, about the most that a process does
_TURN = 0.02  # seconds without finding a request, after which the event loop gets a turn


class Checks(Protocol):
    """What a task must pass before it is sent. One that fails a check is ended there."""

    def screen(self, task: Task) -> bool:
        """Returns whether the URL is to be fetched at all."""

    def permit(self, task: Task, host: Host) -> bool | None:
        """Returns whether its host allows it, or None while the host's robots.txt is being fetched."""

    def give_up(self, task: Task, host: Host) -> None:
        """Ends a task whose host is closed."""


class Frontier:
    """Hands out each task when its host is ready for it, and owns every task's state."""

    def __init__(
        self,
        config: Config,
        store: Store,
        context: RunContext,
        counters: Counter[str],
        places: Places,
        network: Network,
        checks: Checks,
        on_ready: Callable[[], None],
        team: Team,
    ) -> None:
        """`on_ready` is called when a request may have become possible by itself, as after a DNS answer."""
        self.tasks: dict[bytes, Task] = {}
        self._team = team
        self._clock = context.clock
        self.holds_back = False  # only tasks at the front of their queue are sent
        self._config = config
        self._store = store
        self._context = context
        self._counters = counters
        self._places = places
        self._checks = checks
        self._on_ready = on_ready
        self._locator = Locator(config, network, context.clock, self._located)
        self._host_queue = HostQueue(config, store, context, team)
        self._hosts: dict[int, Host] = {}
        self._heap: list[tuple[float, int, Host]] = []
        self._order = count()
        self._paces: WeakValueDictionary[str, Pace] = WeakValueDictionary()
        self._recent_paces: LRUCache[str, Pace] = LRUCache(MAX_HOSTS)  # for a host that comes back
        counters["urls/queued"] = counters["urls/settled"] + self._host_queue.urls

    @property
    def empty(self) -> bool:
        """Whether no host has anything queued or in flight."""
        return not self._hosts and self._host_queue.empty

    @property
    def has_waiting_hosts(self) -> bool:
        """Whether any host waits for a place in the window."""
        return bool(self._host_queue)

    def next_wake(self) -> float | None:
        """Returns when `next_task` may have something, unless an answer comes first."""
        if self._can_admit():
            return 0
        return self._heap[0][0] if self._heap else None

    def add(self, row: Row, front: bool = False) -> None:
        """Queue a URL, durably with the next commit."""
        if row.timing.queued is None:
            row.timing.queued = self._places.next()
            self._store.put(row)
            self._counters["urls/queued"] += 1
        if front and (row.key in self.tasks or len(self.tasks) < _MAX_TASKS):
            self.claim(row)
        elif host := self._hosts.get(row.origin):
            host.more = True
            self.wake(host)
        else:
            self._host_queue.add(row.origin)

    def claim(self, row: Row) -> Task:
        """Returns the URL's one task, and puts it at the front of its host's queue if it has not started."""
        task = self.tasks.setdefault(row.key, Task(row))
        if task.state is State.READY:
            self.push(task)
        return task

    def push(self, task: Task) -> None:
        """Puts a task at the front of its host's queue."""
        task.state = State.READY
        host = self.host_of(task.row)
        (host.for_rules if task.searches else host.front).append(task)
        self.wake(host)

    def retry(self, task: Task, delay: float) -> None:
        """Has a task sent again after the delay."""
        task.state = State.BACKING_OFF
        host = self.host_of(task.row)
        heapq.heappush(host.retries, (self._clock.monotonic() + delay, next(self._order), task))
        self.wake(host)

    def hold(self, task: Task) -> None:
        """Keeps a task open whose answer redirects, since its chain may come back to it."""
        task.state = State.REDIRECTED

    def pause(self, pace: Pace, seconds: float) -> None:
        """Keeps all requests away from a host for so long."""
        pace.pause_until(self._clock.monotonic() + seconds)

    def drop(self, task: Task) -> None:
        """Forgets a task that has ended."""
        task.state = State.DONE
        if self.tasks.get(task.row.key) is task:
            del self.tasks[task.row.key]

    def host_of(self, row: Row) -> Host:
        """Returns the URL's host, which enters the window if it is not there."""
        return self._hosts.get(row.origin) or self._open(row)

    def host_at(self, origin: Origin) -> Host | None:
        """Returns the origin's host, if it is in the window."""
        return self._hosts.get(origin.key)

    def wake(self, host: Host, at: float = 0) -> None:
        """Has the host looked at again at that time, or at once."""
        at = at or self._clock.monotonic()
        if host.wake_at is None or at < host.wake_at:
            host.wake_at = at
            heapq.heappush(self._heap, (at, next(self._order), host))

    def next_task(self) -> Task | None:
        """Returns a task whose request can be sent at once, if one is found within a moment."""
        deadline = self._clock.monotonic() + _TURN
        while (now := self._clock.monotonic()) < deadline:
            if self._heap and self._heap[0][0] <= now:
                at, _, host = heapq.heappop(self._heap)
                if host.wake_at != at or self._hosts.get(host.origin.key) is not host:
                    continue
                host.wake_at = None
                task = self._serve(host, now)
                self._pass_on(host)
                if task:
                    if not task.searches and self._too_few_hosts() and self._can_admit():
                        self._admit()
                    return task
            elif self._can_admit():
                self._admit()
            elif self._hosts or not self._host_queue.pass_cutoff():
                break
        return None

    def release(self, host: Host) -> None:
        """Frees the places that one of the host's requests held."""
        host.fetching -= 1
        if host.address:
            self._team.release_address(host.address.name)
        for gate in filter(None, (host.pace, host.address)):
            gate.active -= 1
        self._pass_on(host)
        self.wake(host)

    def is_closed(self, host: Host) -> bool:
        """Tells whether the host gets no more requests in this run."""
        return host.origin.closed_run == self._context.run

    def close(self, host: Host, why: str, how: Closing) -> None:
        """Sends the host no more requests in this run."""
        if not self.is_closed(host):
            host.origin.closed_run, host.origin.closed_why, host.origin.closed_failed = (
                self._context.run,
                why,
                how.value,
            )
            self._counters["hosts/carried_over" if how is Closing.WAITING else "hosts/failed"] += 1
            self.save(host)
        self.wake(host)

    def save(self, host: Host) -> None:
        """Stores what is known of the host, if it is this shard's."""
        if host.ours:
            self._store.put_origin(host.origin)

    def _too_few_hosts(self) -> bool:
        """To keep the process busy, given the delay. Left to idle moments, the last of them would start late."""
        return len(self._hosts) < _TOP_SPEED * self._config.download_delay

    def _can_admit(self) -> bool:
        return bool(self._host_queue) and len(self._hosts) < MAX_HOSTS and self._locator.has_room

    def _admit(self) -> None:
        if (waiting := self._host_queue.pop(self._buffer_size())) and waiting.first.origin not in self._hosts:
            host = self._open(waiting.first)
            host.read_ahead = waiting.read_ahead
            self._take(host, waiting.rows, waiting.place)
            self.wake(host)

    def _open(self, row: Row) -> Host:
        origin, now = self._store.origin(urls.origin_of(row.url)), self._clock.time()
        self._host_queue.changed(origin.key)
        if origin.served_at > now + CLOCK_SKEW:
            origin.served_at, origin.not_before = 1, 0
        name, port = urls.host_and_port(origin.name)
        pace = self._paces.setdefault(name, Pace(self._config.at(row.url).concurrent_requests_per_domain))
        self._recent_paces[name] = pace
        self.pause(pace, origin.not_before - now)
        ours = self._context.owns(row)
        answered = origin.served_at >= self._context.process_start and not origin.failures
        host = self._hosts[row.origin] = Host(origin, name, port, pace, ours, more=ours, answered=answered)
        return host

    def _buffer_size(self) -> int:
        return max(4, min(64, _BUFFERED_ROWS // (len(self._hosts) + 1)))

    def _take(self, host: Host, rows: list[Row], place: Place | None) -> None:
        if (due := self._host_queue.before_cutoff(host.origin.key, rows)) is not None:
            rows, place = due, None
        host.more = place is not None
        host.place = place or (place_of(rows[-1]) if rows else host.place)
        self._places.skip_past(host.place[0])  # a URL that is queued at or before this place would never be read
        host.back = [self.tasks.setdefault(row.key, Task(row)) for row in reversed(rows)]

    def _serve(self, host: Host, now: float) -> Task | None:
        """Take one step for the host. Unless it waits for something that wakes it, it is put back on the heap."""
        closed = self.is_closed(host)
        for gate in (host.pace, host.address):
            if gate and gate.full and not closed:
                gate.waiting[host] = None
                return None
        self._end_backoffs(host, math.inf if closed else now)
        task = host.next_in_line()
        if task is None:
            self._refill_or_retire(host)
        elif self.holds_back and not (host.front or host.for_rules):
            self.wake(host, now + 1)
        elif host.awaited and not task.searches:
            return None
        elif not (task.screened or task.searches or self._checks.screen(task)):
            self.wake(host)
        elif closed:
            self._checks.give_up(task, host)
            self.wake(host)
        elif self._is_ready(host, task, now):
            return self._dispatch(host, task, now)
        return None

    def _end_backoffs(self, host: Host, now: float) -> None:
        while host.retries and host.retries[0][0] <= now:
            task = heapq.heappop(host.retries)[2]
            if task.state is State.BACKING_OFF:
                task.state = State.READY
                (host.for_rules if task.searches else host.front).append(task)

    @contextmanager
    def making_way(self, row: Row) -> Iterator[Host]:
        """Holds back the queue of the URL's host, for a task that `serve_ahead` is to hand out."""
        host = self.host_of(row)
        host.awaited += 1
        try:
            yield host
        finally:
            host.awaited -= 1
            self.wake(host)

    def serve_ahead(self, task: Task) -> bool:
        """Takes one step for a task that a user's component waits for. Returns whether it is to be sent now.

        It takes no notice of the caps, since the requests that fill them may be waiting for that component too.
        """
        host, now = self.host_of(task.row), self._clock.monotonic()
        self._end_backoffs(host, now)
        if task.state is not State.READY or not (task.screened or task.searches or self._checks.screen(task)):
            return False
        if self.is_closed(host):
            self._checks.give_up(task, host)
        elif self._is_ready(host, task, now):
            self._dispatch(host, task, now)
            return True
        return False

    def _is_ready(self, host: Host, task: Task, now: float) -> bool:
        config = self._config.at(task.row.url)
        if (wait := host.pace.ready_at(config) - now) > config.longest_wait:
            until = iso_seconds(self._clock.time() + wait)
            why = f"carried over: the host asks for a wait of {duration(wait)}, until {until}"
            self.close(host, why, Closing.WAITING)
        elif not host.located:
            self._locator.locate(host)
        elif (permitted := self._checks.permit(task, host)) is None:
            if host.retries:
                self.wake(host, host.retries[0][0])
        elif not permitted:
            self.wake(host)
        elif (ready_at := host.pace.ready_at(config)) > now:  # robots.txt may have brought a longer delay
            self.wake(host, ready_at)
        elif host.address and not (self._team.take_address(host.address.name, host.address.limit) or host.awaited):
            self.wake(host, now + _TURN)
        else:
            return True
        return False

    def _located(self, host: Host) -> None:
        self.wake(host)
        self._on_ready()

    def _dispatch(self, host: Host, task: Task, now: float) -> Task:
        task.state = State.FETCHING
        task.attempts += 1
        host.fetching += 1
        host.pace.sent_at = now
        for gate in filter(None, (host.pace, host.address)):
            gate.active += 1
        if not task.searches or not host.origin.served_at:
            # A robots.txt alone is no service, or a small budget would be spent on the same hosts for ever.
            host.origin.served_at = 1 if task.searches else self._clock.time()
            self.save(host)
        if not host.pace.full:
            self.wake(host)
        return task

    def _pass_on(self, host: Host) -> None:
        for gate in (host.pace, host.address):
            if gate and gate.waiting and not gate.full:
                waiter = next(iter(gate.waiting))
                del gate.waiting[waiter]
                self.wake(waiter)

    def _refill_or_retire(self, host: Host) -> None:
        key = host.origin.key
        idle = not (host.fetching or host.retries or host.reading_rules or host.locating or host.awaited)
        crowded = len(self._hosts) >= MAX_HOSTS and bool(self._host_queue) and not self.is_closed(host)
        if host.more and not (idle and crowded and host.answered):
            self._take(host, *self._store.queues({key: host.place}, self._buffer_size())[key])
            self.wake(host)
        elif host.retries:
            self.wake(host, host.retries[0][0])
        elif idle:
            del self._hosts[key]
            self._host_queue.changed(key)
            for gate in filter(None, (host.pace, host.address)):
                gate.waiting.pop(host, None)
            if host.more:  # it has had its turn
                self._host_queue.add(key)
