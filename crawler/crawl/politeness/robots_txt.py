"""Getting a host's robots.txt before anything else is asked of it. Its fetches are tasks like any other."""

import asyncio
import zlib
from functools import partial

from cachetools import LRUCache

from crawler.config import Config
from crawler.crawl.background import in_background
from crawler.crawl.frontier.frontier import Frontier
from crawler.crawl.frontier.hosts import Closing, Host
from crawler.crawl.tasks import RulesSearch, RunContext, State, Task
from crawler.fetch.capture import Capture
from crawler.parse import urls
from crawler.parse.http import robots
from crawler.parse.http.statuses import is_temporary
from crawler.store.rows import Origin, Row
from crawler.store.store import Store

_PARSED_AT_ONCE = 16 * 1024
_PARSED_BYTES = 96 * 2**20  # what does not fit is parsed again from the origin's row


class RobotsTxt:
    """Gives each host's rules, and has them fetched when they are missing or old."""

    def __init__(self, config: Config, store: Store, context: RunContext, frontier: Frontier) -> None:
        self._config = config
        self._store = store
        self._context = context
        self._frontier = frontier
        self._parsed: LRUCache[tuple[int, float, str], robots.Rules] = LRUCache(
            _PARSED_BYTES, lambda rules: min(rules.size + 5000, _PARSED_BYTES)
        )

    def rules_for(self, host: Host, config: Config) -> robots.Rules | None:
        """Returns the host's rules, or None while they are fetched or parsed. The host is then woken."""
        origin = host.origin
        if host.reading_rules:
            return None
        if not self._is_fresh(origin):
            host.reading_rules = True
            host.search = RulesSearch([])
            self._fetch(host.search, origin.name + robots.PATH)
            return None
        if (rules := self._parsed.get(key := (origin.key, origin.robots_at, config.robots_name))) is None:
            if len(content := _content(origin)) > _PARSED_AT_ONCE:
                self._parse_in_background(host, key, content)
                return None
            rules = self._parsed[key] = robots.Rules(content, config.robots_name, origin.robots_at)
        host.crawl_delay = rules.delay
        if rules.delay <= config.max_host_wait:  # a longer one allows a page a run, and starts after that
            host.pace.crawl_delay = max(host.pace.crawl_delay, rules.delay)
        return rules

    def awaited_task(self, host: Host) -> Task | None:
        """Returns the task that the host's rules wait for, to a caller that cannot wait for users' components.

        If that task is with those components, which may be waiting for the caller, a second one takes over the search.
        """
        search = host.search
        if not (search and (task := search.task) and search in task.searches):
            return None
        if task.state is State.FETCHING and not task.on_wire:
            task.searches.remove(search)
            task = search.task = Task(task.row, extra=True, searches=[search])
            self._frontier.push(task)
        return task

    def _parse_in_background(self, host: Host, key: tuple[int, float, str], content: bytes) -> None:
        def parsed(done: asyncio.Future[robots.Rules]) -> None:
            self._parsed[key], host.reading_rules = done.result(), False
            self._frontier.wake(host)

        host.reading_rules = True
        in_background(partial(robots.Rules, content, key[2], key[1])).add_done_callback(parsed)

    def _is_fresh(self, origin: Origin) -> bool:
        return (
            origin.robots_run == self._context.run
            and abs(self._context.clock.time() - origin.robots_at) < robots.MAX_AGE
        )

    def _fetch(self, search: RulesSearch, url: str) -> None:
        if urls.target_of(url) == robots.PATH:
            origin = self._store.origin(urls.origin_of(url))
            if self._is_fresh(origin):
                self._found(search, _content(origin))
                return
            search.origins.append(origin)
        task = search.task = self._task_for(url)
        task.searches.append(search)
        if task.state is State.READY:
            self._frontier.push(task)

    def _task_for(self, url: str) -> Task:
        """The URL's own task if it can serve, so that the URL is fetched and archived once."""
        if not self._context.owns_url(url):
            return Task(Row.new(url), extra=True)
        row = self._store.get_or_create([url])[url]
        if (task := self._frontier.tasks.get(row.key)) is not None:
            return task if task.state is State.READY or task.searches else Task(row, extra=True)
        if self._context.dealt_with(row) and row.timing.queued is None:
            return Task(row, extra=True)
        return self._frontier.claim(row)

    def answered(self, task: Task, capture: Capture) -> None:
        """Takes the rules from an answer, or follows its redirect, for each search that waits for it."""
        if not task.searches:
            return
        if capture.challenge:
            self.failed(task, f"robots.txt answered with a bot challenge by {capture.challenge}", Closing.POSTPONED)
        elif is_temporary(capture.status):
            self.failed(task, f"robots.txt answered HTTP {capture.status}")
        elif (
            capture.succeeded and capture.truncated in ("time", "disconnect") and capture.body.size <= robots.MAX_BYTES
        ):
            self.failed(task, "robots.txt was cut short")
        searches, task.searches = task.searches, []
        for search in searches:
            if (
                (target := capture.redirect_to)
                and search.redirects < robots.MAX_REDIRECTS
                and not self._config.withholds(target)
            ):
                search.redirects += 1
                self._fetch(search, target)
            else:
                self._found(
                    search, robots.readable_part(capture.content(robots.MAX_BYTES + 1)) if capture.succeeded else b""
                )

    def failed(self, task: Task, why: str, how: Closing = Closing.FAILED) -> None:
        """Closes the hosts that waited for this task, since without rules they get no requests in this run."""
        searches, task.searches = task.searches, []
        for host in filter(None, (self._frontier.host_at(origin) for search in searches for origin in search.origins)):
            host.reading_rules = False
            self._frontier.close(host, why if how is Closing.WAITING else f"deferred: {why}", how)

    def _found(self, search: RulesSearch, content: bytes) -> None:
        for origin in search.origins:
            origin.robots, origin.robots_run, origin.robots_at = (
                zlib.compress(content),
                self._context.run,
                self._context.clock.time(),
            )
            if self._context.owns_url(f"{origin.name}/"):
                self._store.put_origin(origin)
            if host := self._frontier.host_at(origin):
                host.reading_rules = False
                self._frontier.wake(host)


def _content(origin: Origin) -> bytes:
    return zlib.decompress(origin.robots) if origin.robots else b""
