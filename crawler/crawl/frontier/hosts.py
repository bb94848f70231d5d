"""Per-host queues, and the pace at which they are served."""

from collections import deque
from dataclasses import dataclass, field
from enum import IntEnum

from crawler.config import Config
from crawler.crawl.tasks import RulesSearch, State, Task
from crawler.fetch.faults import Refused
from crawler.store.rows import Origin
from crawler.store.store import START, Place

_SLOW = 0.25  # seconds to the first byte, below which a host shows no strain


class Closing(IntEnum):
    """Why a host gets no more requests in a run. The numbers are stored."""

    WAITING = 0  # it asks for a long wait, and its URLs stay in the queue
    FAILED = 1
    POSTPONED = 2  # a challenge or a proxy answers in its place, which is no failure of its URLs


@dataclass(slots=True, eq=False, weakref_slot=True)
class Gate:
    """A cap on simultaneous requests."""

    limit: int
    name: str = ""  # the address, if it caps one
    active: int = 0
    waiting: dict["Host", None] = field(default_factory=dict)  # in order

    @property
    def full(self) -> bool:
        """Whether no further request fits."""
        return self.active >= self.limit


@dataclass(slots=True, eq=False)
class Pace(Gate):
    """Spaces the requests to a host name, whatever their scheme and port. Times are monotonic."""

    sent_at: float = float("-inf")
    paused_until: float = 0
    crawl_delay: float = 0
    latency: float = 0
    penalty: float = 0
    sending: int = 0  # of the active requests, those that are on the wire
    wire_at: float = float("-inf")  # when the last one went there

    def ready_at(self, config: Config) -> float:
        """Returns when the host may get its next request."""
        delay = max(config.download_delay, self.crawl_delay)
        if config.autothrottle_enabled:
            strain = max(self.penalty, 2 * self.latency if self.latency > _SLOW else 0)
            delay = max(delay, min(strain, config.autothrottle_max_delay))
        return max(self.sent_at + delay, self.paused_until)

    def wire_wait(self, config: Config, now: float) -> float | None:
        """Returns the seconds until an active request may go on the wire, or None while too many are there."""
        if self.sending >= self.limit:
            return None
        return max(self.wire_at + max(config.download_delay, self.crawl_delay), self.paused_until) - now

    def enter_wire(self, now: float) -> None:
        """Notes the start of an exchange."""
        self.sending += 1
        self.wire_at = now

    def leave_wire(self, sent_at: float) -> None:
        """Notes the end of an exchange. Connecting came first, so the request may have left later than it entered."""
        self.sending -= 1
        self.wire_at = max(self.wire_at, sent_at)

    def pause_until(self, moment: float) -> None:
        """Keeps requests away until that moment at least."""
        self.paused_until = max(self.paused_until, moment)

    def observe(self, config: Config, latency: float, erred: bool) -> None:
        """Takes an answer's latency, and whether it was an error, into the delay."""
        self.latency = (self.latency + latency) / 2
        if erred:
            self.penalty = min(2 * max(self.penalty, config.download_delay, 0.25), config.autothrottle_max_delay)
        else:
            self.penalty = self.penalty / 2 if self.penalty > 0.1 else 0


@dataclass(slots=True, eq=False)
class Host:
    """One origin's queue, while it is in the frontier's window."""

    origin: Origin
    name: str
    port: int
    pace: Pace
    ours: bool
    address: Gate | None = None
    located: bool = False
    locating: bool = False
    refused: Refused | None = None
    crawl_delay: float = 0
    reading_rules: bool = False
    search: RulesSearch | None = None  # the latest for its robots.txt
    for_rules: list[Task] = field(default_factory=list)  # these need no permission
    front: deque[Task] = field(default_factory=deque)
    back: list[Task] = field(default_factory=list)  # the next one last
    retries: list[tuple[float, int, Task]] = field(default_factory=list)
    place: Place = START
    more: bool = True  # the store may have rows past `place`
    wake_at: float | None = None
    fetching: int = 0
    awaited: int = 0  # requests of users' components that wait for a turn, and go before the queue
    answered: bool = False
    faults: int = 0  # in a row
    challenges: int = 0  # in a row
    read_ahead: object = None  # rows that it will need soon

    def next_in_line(self) -> Task | None:
        """Returns the task whose turn is next. A task that was moved forward leaves an entry, which is dropped here."""
        self.for_rules = [task for task in self.for_rules if task.state is State.READY and task.searches]
        if self.for_rules:
            return self.for_rules[0]
        while self.front and self.front[0].state is not State.READY:
            self.front.popleft()
        while self.back and self.back[-1].state is not State.READY:
            self.back.pop()
        return self.front[0] if self.front else self.back[-1] if self.back else None
