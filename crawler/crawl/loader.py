"""Answering what a page asks for while it runs in a browser: from the archive if this run has it, else by a task."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache

from crawler.archive.originals import Originals
from crawler.crawl.frontier.frontier import Frontier
from crawler.crawl.scope.link_follower import LinkFollower
from crawler.crawl.tasks import RunContext, ScriptRequest, State, Task
from crawler.errors import CrawlError
from crawler.fetch.capture import Capture
from crawler.parse import urls
from crawler.parse.link import Hint, Kind, Link
from crawler.store.rows import Row, Status
from crawler.store.store import Store

_FOREIGN_BYTES = 32 * 2**20


class Loader:
    def __init__(
        self, store: Store, context: RunContext, originals: Originals, link_follower: LinkFollower, frontier: Frontier
    ) -> None:
        self._store = store
        self._context = context
        self._originals = originals
        self._link_follower = link_follower
        self._frontier = frontier
        self._waiting: dict[Task, list[asyncio.Future[Capture | None]]] = {}
        self._insisted: LRUCache[bytes, bool] = LRUCache(10_000)
        # Another shard's URL is archived by that shard, later. Its answer is kept here, so that it is fetched once.
        self._foreign: LRUCache[str, Capture] = LRUCache(
            _FOREIGN_BYTES, lambda capture: min(capture.body.size + 10_000, _FOREIGN_BYTES)
        )

    def load(self, page: Row, url: str, hint: Hint, script_request: ScriptRequest) -> asyncio.Future[Capture | None]:
        future: asyncio.Future[Capture | None] = asyncio.get_running_loop().create_future()
        found = self._find(page, url, hint, script_request)
        if isinstance(found, Task):
            self._waiting.setdefault(found, []).append(future)
        else:
            future.set_result(found)
        return future

    def answered(self, task: Task, capture: Capture | None) -> None:
        if futures := self._waiting.pop(task, None):
            if capture and not self._context.owns(task.row):
                self._foreign[capture.url] = capture
            answer = self._archived(task.row) if capture and capture.confirms else capture
            for future in (future for future in futures if not future.done()):
                future.set_result(answer)

    def _find(self, page: Row, url: str, hint: Hint, script_request: ScriptRequest) -> Task | Capture | None:
        key = urls.request_key(script_request.method, url, script_request.body)
        if key == page.key:
            return self._archived(page)
        if not self._context.owns_url(url):
            return self._foreign.get(url) or self._fetch_foreign(page, url, hint, script_request)
        row = self._row(page, url, hint, key, script_request)
        if (task := self._frontier.tasks.get(key)) and task.state is State.REDIRECTED:
            return task.capture
        if task is None and self._context.dealt_with(row) and row.timing.queued is None:
            # It may have been fetched as a plain requisite, without the key that the script sends.
            if row.has_content or row.status == Status.REDIRECT or not script_request.fields or key in self._insisted:
                return self._archived(row)
            self._insisted[key] = True
        if not row.method:  # a POST is made only while its page runs, so it is never queued for later
            self._frontier.add(row)
        task = self._frontier.claim(row)
        task.script_request = script_request if task.state is State.READY else task.script_request
        return task

    def _row(self, page: Row, url: str, hint: Hint, key: bytes, script_request: ScriptRequest) -> Row:
        if script_request.method == "GET":
            return self._link_follower.require(page, Link(Kind.REQUISITE, url, hint=hint))
        row = self._store.by_key(key) or self._store.create(url, key)
        row.method, row.reach.kind, row.reach.via, row.reach.hint = (
            script_request.method,
            Kind.REQUESTED.value,
            page.key,
            hint.value,
        )
        return row

    def _fetch_foreign(self, page: Row, url: str, hint: Hint, script_request: ScriptRequest) -> Task:
        task = Task(Row.new(url), extra=True, script_request=script_request)
        task.row.reach.kind, task.row.reach.via, task.row.reach.hint = Kind.REQUISITE.value, page.key, hint.value
        self._frontier.push(task)
        return task

    def _archived(self, row: Row) -> Capture | None:
        with suppress(CrawlError):  # old files may have been moved away
            return None if row.status == Status.BLOCKED else self._originals.answer(row)
        return None
