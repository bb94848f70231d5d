"""Getting what a page asks for while it runs in a browser: from the archive if that is fresh, else by a task.

A POST, and a GET with header fields of a script's own, such as the key to an API, can be made only while their page
runs. They are archived, but are no part of the crawl, so the schedule never sends them without what the script gave.
"""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from cachetools import LRUCache

from crawler.archive.originals import Originals
from crawler.crawl.life import Event
from crawler.crawl.run import Run
from crawler.crawl.scope import reach
from crawler.crawl.tasks import ScriptRequest, State, Task
from crawler.errors import CrawlError
from crawler.fetch.capture import Capture
from crawler.parse import urls
from crawler.parse.link import Hint, Kind, Link
from crawler.render.verdict import Cause
from crawler.store.rows import Row, Status

_ASIDE_BYTES = 32 * 2**20
_REFUSALS = (Event.FORBIDDEN, Event.BAD_ADDRESS)


class Loaded(NamedTuple):
    """An answer, or why there is none."""

    row: Row
    capture: Capture | None
    cause: Cause = Cause.FAILED
    why: str | None = None


def needs_its_page(asked: ScriptRequest) -> bool:
    """Whether the crawl could not make this request by itself."""
    return asked.method != "GET" or any(name != "Origin" for name, _ in asked.fields)


class Fetcher:
    """Answers the requests of all pages in one run, a hop of a redirect at a time."""

    def __init__(self, run: Run, originals: Originals) -> None:
        self._run = run
        self._originals = originals
        self._waiting: dict[Task, list[asyncio.Future[Loaded]]] = {}
        self._sent_with_fields: LRUCache[bytes, bool] = LRUCache(10_000)
        # Some answers are not settled under their URL by this process. They are kept here, to be fetched only once.
        self._aside: LRUCache[tuple[str, ScriptRequest], Loaded] = LRUCache(_ASIDE_BYTES, _size)
        self._fetching_aside: dict[tuple[str, ScriptRequest], Task] = {}

    async def load(self, page: Row, url: str, hint: Hint, asked: ScriptRequest) -> Loaded:
        """The answer to one request of the page."""
        loaded = await self._result(self._find(page, url, hint, asked))
        if asked.method != "GET" or not asked.fields:
            return loaded
        # The crawl may have fetched the URL for another reason, without what this request carries.
        if needs_its_page(asked) and loaded.capture and loaded.capture.status in (400, 401, 403):
            loaded = await self._result(self._find(page, url, hint, asked))
        if loaded.capture and _lacks_permission(loaded.capture, dict(asked.fields).get("Origin")):
            loaded = await self._result(self._fetch_aside(page, url, hint, asked))
        return loaded

    def archived(self, row: Row) -> Capture | None:
        """The URL's latest capture or, after an error that may pass, its last whole one."""
        with suppress(CrawlError):  # old files may have been moved away
            return None if row.status == Status.BLOCKED else self._originals.answer(row)
        return None

    def answered(self, task: Task, capture: Capture | None) -> None:
        """A task of the run has its answer, or has ended without one."""
        if (futures := self._waiting.pop(task, None)) is None:
            return
        row = task.row
        if capture:
            loaded = Loaded(row, self.archived(row) if capture.confirms else capture)
        elif task.event is None or self._run.stop.reason:
            loaded = Loaded(row, None, Cause.PUT_OFF, task.note or row.reason)
        else:
            loaded = Loaded(
                row, None, Cause.FORBIDDEN if task.event in _REFUSALS else Cause.FAILED, task.note or row.reason
            )
        if task.extra and self._fetching_aside.get((row.url, task.script_request)) is task:
            del self._fetching_aside[row.url, task.script_request]
            self._aside[row.url, task.script_request] = loaded
            if capture and needs_its_page(task.script_request) and not self._run.context.owns(row):
                self._run.recorder.record(row, capture)  # the shard that owns it could not make this request
        for future in futures:
            if not future.done():
                future.set_result(loaded)

    async def _result(self, found: Task | Loaded) -> Loaded:
        if isinstance(found, Loaded):
            return found
        future: asyncio.Future[Loaded] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(found, []).append(future)
        self._run.process.wake()
        return await future

    def _find(self, page: Row, url: str, hint: Hint, asked: ScriptRequest) -> Task | Loaded:
        run, key = self._run, urls.request_key(asked.method, url, asked.body)
        if not run.context.owns_url(url):
            return self._fetch_aside(page, url, hint, asked)
        if needs_its_page(asked):
            row = run.store.by_key(key) or run.store.create(url, key)
            if run.context.in_crawl(row) and reach.is_page(row):
                return self._fetch_aside(page, url, hint, asked)  # its answer must not take the place of that page
            self._keep_out_of_the_crawl(row, page, hint, asked)
        else:
            row = run.link_follower.require(page, Link(Kind.REQUISITE, url, hint=hint))
        task = run.frontier.tasks.get(key)
        if task and task.state is State.REDIRECTED:
            return Loaded(row, task.capture)
        if task is None and self._is_settled(row, page, asked):
            return self._as_settled(row, hint)
        if not needs_its_page(asked):
            run.frontier.add(row)
        task = run.frontier.claim(row)
        if task.state is State.READY and not needs_its_page(task.script_request):
            task.script_request = asked
            self._sent_with_fields[key] = needs_its_page(asked)
        return task

    def _keep_out_of_the_crawl(self, row: Row, page: Row, hint: Hint, asked: ScriptRequest) -> None:
        if self._run.context.in_crawl(row) and not reach.is_requisite(row):
            return
        row.method = None if asked.method == "GET" else asked.method
        row.reach.epoch = 0
        row.reach.kind = Kind.REQUESTED.value
        row.reach.via = page.key
        row.reach.hint = hint.value
        self._run.store.put(row)

    def _is_settled(self, row: Row, page: Row, asked: ScriptRequest) -> bool:
        """A rendering that was put off builds on what was fetched for it since, or a small budget would never do."""
        since = page.page.owed_since
        if since and row.has_content and (row.last.fetched_at or 0) >= since:
            return True
        if not self._run.context.dealt_with(row) or row.timing.queued is not None:
            return False
        answered = row.has_content or row.status == Status.REDIRECT
        return answered or not needs_its_page(asked) or self._sent_with_fields.get(row.key, False)

    def _as_settled(self, row: Row, hint: Hint) -> Loaded:
        """An older copy may stand in for a script or a picture that failed, but not for data: that is the news."""
        if row.status == Status.BLOCKED:
            return Loaded(row, None, Cause.FORBIDDEN, row.reason)
        if row.status == Status.RETRY and hint == Hint.OTHER:
            return Loaded(row, None, Cause.FAILED, row.reason)
        return Loaded(row, self.archived(row), Cause.FAILED, row.reason)

    def _fetch_aside(self, page: Row, url: str, hint: Hint, asked: ScriptRequest) -> Task | Loaded:
        if known := self._aside.get((url, asked)) or self._fetching_aside.get((url, asked)):
            return known
        task = self._fetching_aside[url, asked] = Task(Row.new(url), extra=True, script_request=asked)
        task.row.reach.kind = Kind.REQUISITE.value
        task.row.reach.via = page.key
        task.row.reach.hint = hint.value
        self._run.frontier.push(task)
        return task


def _lacks_permission(capture: Capture, origin: str | None) -> bool:
    """Many servers allow another origin to read an answer only if the request named that origin."""
    if origin is None or origin == urls.origin_of(capture.url) or capture.status >= 400:
        return False
    allowed = capture.head.first(b"access-control-allow-origin")
    return allowed not in (b"*", origin.encode()) and f"\r\nOrigin: {origin}\r\n".encode() not in capture.request


def _size(loaded: Loaded) -> int:
    return min((loaded.capture.body.size if loaded.capture else 0) + 10_000, _ASIDE_BYTES)
