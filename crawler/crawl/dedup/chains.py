"""Following redirects so that each target is fetched once in the whole run.

A chain fetches a target that nobody has started, waits for one that is in flight here or at another shard, and reads
the store for one that has answered. A chain waits only for an answer, never for another chain's end, so
chains cannot block each other.

A cookie check leads back to the page that it began at, and what its hops answer depends on who asks. So a known answer
does not serve where cookies are in play, whichever night or shard it is from. A chain fetches again:

- its own hop, when it comes back there with a new cookie;
- a bounce, which answers with a cookie and a redirect;
- any other redirect or failure, if the chain has been given a cookie, or began at a URL that gave a page last time.
"""

from collections import Counter
from collections.abc import Callable
from itertools import islice

from crawler.archive import ranking
from crawler.archive.recorder import Recorder
from crawler.config import Config
from crawler.crawl.frontier.frontier import Frontier
from crawler.crawl.scope.link_follower import LinkFollower
from crawler.crawl.tasks import Chain, RunContext, State, Task, count_saving
from crawler.fetch.capture import Capture
from crawler.parse.link import Kind, Link
from crawler.store.rows import GOOD, Row, Status
from crawler.store.store import Store

MAX_OPEN = 20_000
MAX_LINGERING = 5000
_POLLED = 300


class Chains:
    """Follows the redirects of one run."""

    def __init__(
        self,
        config: Config,
        store: Store,
        context: RunContext,
        counters: Counter[str],
        frontier: Frontier,
        link_follower: LinkFollower,
        recorder: Recorder,
        settle: Callable[[Task, Capture | None], None],
    ) -> None:
        """`settle` ends a task with the best of its captures, the given one among them."""
        self._config = config
        self._store = store
        self._context = context
        self._counters = counters
        self._frontier = frontier
        self._link_follower = link_follower
        self._recorder = recorder
        self._settle = settle
        self._open: set[Chain] = set()
        # By the URL awaited. The flag says that a response named it, and not the store.
        self._parked: dict[str, list[tuple[Chain, bool]]] = {}
        self._abroad: dict[str, None] = {}  # the awaited URLs that are other shards'
        self._lingering: dict[Task, None] = {}

    def take(self, task: Task, capture: Capture, target_size: int | None) -> None:
        """Takes on the task's redirect. `target_size` is given if the target is known to be done with in this run."""
        followed = task.chain is not None if task.extra else self._context.in_crawl(task.row)
        if not (followed and self._config.redirect_enabled) or task.retry_in is not None:
            return
        if target_size is not None and not (task.chain or capture.bounces):  # nothing can beat it, so it is not held
            count_saving(self._counters, "redirects", target_size)
            return
        task.follows, task.target_size = True, target_size

    def follow(self, task: Task, capture: Capture) -> None:
        """Goes on to the target of a redirect that was taken, and is held now."""
        row, target = task.row, capture.redirect_to or ""
        self._frontier.hold(task)
        if not task.extra:
            if row.last.redirect_to and row.last.redirect_to != target:
                self._link_follower.unlink(row, [row.last.redirect_to])
            # Other chains, and other shards, go by these before the URL is settled.
            row.timing.run, row.last.redirect_to, row.last.bounce = self._context.run, target, int(capture.bounces)
        chain = task.chain or Chain(row, had_page=row.status in GOOD and capture.status not in (301, 308))
        self._open.add(chain)
        chain.trail = chain.trail.then(row.url, capture.head.fields.get(b"set-cookie", []))
        if not task.extra:
            task.chain, chain.hops[row.url] = chain, task
        self._step(chain, chain.first if task.extra else row, target, task.target_size)
        if not task.extra:
            self._answered(row.url)

    def _step(self, chain: Chain, source: Row, target: str, target_size: int | None) -> None:
        limit, is_new = self._config.redirect_max_times, target not in chain.trail
        if is_new and (source.reach.redirects >= limit or len(chain.trail.hops) > limit):
            self._end(chain, f"more than {limit} redirects in a row (REDIRECT_MAX_TIMES)")
            return
        if is_new:
            self._link_follower.offer(source, [Link(Kind.REDIRECT, target)])
        if is_new and target_size is not None:
            count_saving(self._counters, "redirects", target_size)
            self._end(chain)
        elif len(self._open) > MAX_OPEN:  # the target is in the store's queue, and gets its turn
            self._end(chain)
        else:
            self._advance(chain, target, named=True)

    def fetched_again(self, task: Task, capture: Capture) -> None:
        """Adds a further answer of a URL to those that are held."""
        row, own = task.row, self._frontier.tasks.get(task.row.key)
        if not self._context.owns(row):
            return
        if own and own.state is State.REDIRECTED and ranking.unbeatable(capture):
            own.reading = task.reading
            self._settle(own, capture)
        elif own is None and ranking.unbeatable(capture) and not row.has_content:
            # Its redirect is written already, and a second record beats a lost page.
            self._settle(Task(row), capture)
        elif self._config.warc_dedup == "off":
            self._recorder.record(row, capture)
        elif own and capture.succeeded:
            self._recorder.hold(row, capture)
        elif own:
            own.passed_over.append(capture.status)

    def ended(self, task: Task) -> None:
        """Ends the chain of a task that has its last answer or will get none, and resumes those that wait for it."""
        chain, task.chain = task.chain, None
        if chain:
            self._end(chain)
        if not task.extra:
            self._answered(task.row.url)

    def _advance(self, chain: Chain, url: str, named: bool) -> None:
        while url not in chain.trail:
            ours = self._context.owns_url(url)
            row = self._store.get(url) if ours else self._store.peek(url)
            if ours and row and self._unanswered(chain, row, named):
                return
            if not ours and (row is None or (row.timing.queued is not None and row.timing.run != self._context.run)):
                self._abroad[url] = None
                self._parked.setdefault(url, []).append((chain, named))
                return
            if row and self._depends_on_cookies(chain, row):
                self._fetch(chain, self._again(row))
                return
            if row and named and row.last.http_status:
                count_saving(self._counters, "redirects", row.page.size)
            if not row or not row.last.redirect_to or len(chain.trail.hops) > self._config.redirect_max_times:
                self._end(chain)
                return
            chain.trail, url, named = chain.trail.then(url, []), row.last.redirect_to, False
        self._come_back(chain, url, named)

    def _depends_on_cookies(self, chain: Chain, row: Row) -> bool:
        if not self._config.cookies_enabled or row.status == Status.BLOCKED:
            return False
        failed_earlier = row.status == Status.RETRY and not self._context.dealt_with(row)
        may_be_checked = chain.trail.has_cookies or (chain.had_page and not self._context.dealt_with(row))
        return bool(row.last.bounce or (may_be_checked and (row.last.redirect_to or failed_earlier)))

    def _unanswered(self, chain: Chain, row: Row, named: bool) -> bool:
        """Fetch the URL, or wait for it, unless its answer is known."""
        task = self._frontier.tasks.get(row.key)
        if (task is None and row.timing.queued is None) or (task and task.state is State.REDIRECTED):
            return False
        task = self._frontier.claim(row)
        if task.state is State.READY and task.chain is None:
            task.chain = chain
            task.serves_twice = named and row.is_seed
        else:
            self._parked.setdefault(row.url, []).append((chain, named))
        return True

    def _come_back(self, chain: Chain, url: str, named: bool) -> None:
        own = chain.hops.get(url)
        returns = named and self._config.cookies_enabled and chain.trail.may_return(url)
        if returns and own and own.state is State.REDIRECTED:
            own.attempts = 0
            self._fetch(chain, own)
        elif (
            returns
            and (row := self._store.get(url) if self._context.owns_url(url) else self._store.peek(url))
            and row.last.redirect_to
        ):
            self._fetch(chain, Task(row, extra=True))
        else:
            # With a cookie on the way, another chain may be getting through at this moment.
            loops = not chain.trail.has_cookies or (named and not returns)
            self._end(chain, f"redirect loop: the chain comes back to {url}" if loops else None)

    def _again(self, row: Row) -> Task:
        """Returns a task for a URL whose answer is known. It is archived once a run."""
        if not self._context.owns(row) or row.timing.run == self._context.run or row.key in self._frontier.tasks:
            return Task(row, extra=True)
        self._frontier.add(row)
        return self._frontier.claim(row)

    def _fetch(self, chain: Chain, task: Task) -> None:
        task.chain = chain
        self._frontier.push(task)

    def _answered(self, url: str) -> None:
        """The URL has its answer, or will get none in this run."""
        for chain, named in self._parked.pop(url, ()):
            self._advance(chain, url, named)

    def _end(self, chain: Chain, note: str | None = None) -> None:
        self._open.discard(chain)
        for task in chain.hops.values():
            if task.state is not State.REDIRECTED:
                continue
            task.note, task.chain = note, None
            if task.row.last.bounce and self._config.cookies_enabled:
                self._lingering[task] = None  # another chain may fetch it again, and get a better answer
            else:
                self._settle(task, None)
        self.settle_bounces(keep=MAX_LINGERING)

    def settle_bounces(self, keep: int = 0) -> None:
        """Ends all but the latest `keep` of the bounces that wait for a better answer."""
        while len(self._lingering) > keep:
            task = next(iter(self._lingering))
            del self._lingering[task]
            if task.state is State.REDIRECTED:
                self._settle(task, None)

    def poll(self, last: bool = False) -> bool:
        """Look for other shards' answers; with `last`, no more will come. Returns whether a chain still waits."""
        for url in list(islice(self._abroad, None if last else _POLLED)):
            del self._abroad[url]
            waiting = self._parked.get(url, [])
            self._answered(url)
            if last and url in self._abroad:
                del self._abroad[url], self._parked[url]
                for chain, _ in waiting:
                    self._end(chain)
        if self._frontier.empty and not self._abroad:
            self.settle_bounces()
        return bool(self._abroad)

    def abandon(self) -> list[Row]:
        """Stops all chains, as the run is over. Returns the hops of those that had not ended."""
        self.settle_bounces()
        self._parked.clear()
        self._abroad.clear()
        return [task.row for chain in self._open for task in chain.hops.values() if task.chain]
