"""A URL on its way through a run."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from crawler.clock import SYSTEM, Clock
from crawler.config import Shard
from crawler.crawl.life import Event
from crawler.crawl.trail import Trail
from crawler.fetch.capture import Capture
from crawler.parse import urls
from crawler.store.rows import Origin, Row

if TYPE_CHECKING:
    from crawler.crawl.reading import Reading


class State(Enum):
    """Where a task stands. Only the frontier changes it."""

    READY = auto()
    FETCHING = auto()  # until its capture has come through users' components
    BACKING_OFF = auto()
    REDIRECTED = auto()  # its redirect is held, while a better capture may come
    DONE = auto()


class ScriptRequest(NamedTuple):
    """What a page's script asks for, beyond a URL."""

    method: str = "GET"
    body: bytes = b""
    fields: tuple[tuple[str, str], ...] = ()


@dataclass(slots=True, eq=False)
class Task:
    """One URL's fetch in a run, with its retries."""

    row: Row
    # It is fetched only for a cookie, a host's rules or a browser: its URL is another task's or shard's to settle.
    extra: bool = False
    for_component: bool = False  # a user's component asked for it, and waits for the answer; it is `extra` too
    state: State = State.READY
    on_wire: bool = False
    screened: bool = False
    conditional: bool = False
    script_request: ScriptRequest = ScriptRequest()
    sent: int = 0  # its requests so far
    attempts: int = 0  # those that count as tries of this answer
    capture: Capture | None = None  # the answer that is on its way to the archive
    retry_in: float | None = None  # seconds, if that answer is worth another try
    rejected: bool = False  # a user's middleware wants another answer in that one's place
    follows: bool = False  # that answer is a redirect, and a chain takes it from here
    target_size: int | None = None  # of its target, if that is known to be done with in this run
    reading: "Reading | None" = None
    chain: "Chain | None" = None
    serves_twice: bool = False  # as a seed and as the target of a redirect
    searches: list["RulesSearch"] = field(default_factory=list)
    passed_over: list[int] = field(default_factory=list)  # the statuses of captures that were not worth holding
    event: Event | None = None  # what ended it, unless that was an answer or it was left for a later run
    note: str | None = None  # why its redirect led nowhere or, for an extra task, why it got no answer


@dataclass(slots=True, eq=False)
class Chain:
    """A run of redirects. Its hops stay unsettled until it ends, since it may come back to one."""

    first: Row
    had_page: bool = False  # its first URL gave a page when it was last fetched
    trail: Trail = field(default_factory=Trail)
    hops: dict[str, Task] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class RulesSearch:
    """The search for one robots.txt. Each origin whose own robots.txt it passes through gets the result."""

    origins: list[Origin]
    redirects: int = 0
    task: "Task | None" = None  # the one that it waits for


class RunContext(NamedTuple):
    """Which run this is, and which URLs are this process's to deal with."""

    run: int  # 0 while the store is being prepared
    epoch: int
    shard: Shard
    process_start: float
    clock: Clock = SYSTEM
    resumed: bool = False  # an earlier process may have done a part of this shard's work in the run

    def owns(self, row: Row) -> bool:
        """Tells whether the row is this process's to write."""
        return self.shard.owns(row.site)

    def owns_url(self, url: str) -> bool:
        """Tells whether the URL is this process's to fetch."""
        return self.shard.of == 1 or self.shard.owns(urls.site_key(url))

    def in_crawl(self, row: Row) -> bool:
        """Tells whether today's seeds and settings lead to the URL."""
        return row.reach.epoch >= self.epoch

    def dealt_with(self, row: Row) -> bool:
        """Tells whether this run has settled the URL."""
        return bool(self.run) and row.timing.run == self.run


def count_saving(counters: Counter[str], mechanism: str, size: int | None, fetches: int = 1) -> None:
    """Counts the fetches and bytes that a mechanism has saved."""
    counters[f"saved/{mechanism}"] += fetches
    counters[f"saved_bytes/{mechanism}"] += fetches * (size or 0)
