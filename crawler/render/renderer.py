"""The stage of a run that decides which pages go through the browser, and in which order."""

import asyncio
import hashlib
import logging
from collections import Counter, deque
from functools import partial
from typing import Protocol

from cachetools import LRUCache

from crawler.config import Config
from crawler.crawl.run import Run
from crawler.crawl.scope import reach
from crawler.crawl.tasks import Task
from crawler.errors import confined_to
from crawler.fetch.capture import Capture
from crawler.parse.content.content import text_hash
from crawler.parse.html.page import Document
from crawler.parse.http.charset import HTML_TYPES, is_html
from crawler.parse.link import Kind
from crawler.render.fetcher import Fetcher
from crawler.render.findings import Findings, findings_of, has_gained, has_scripts
from crawler.render.loader import Loader
from crawler.render.memory import Room
from crawler.render.messages import Answer, Plan, Rendered
from crawler.render.results import WAITING, Results
from crawler.render.routes import seeds_routes
from crawler.render.sampling import RenderJob, Samples
from crawler.render.verdict import Cause, Evidence, Miss, Unfinished, apologises, judge
from crawler.store import renderings
from crawler.store.database import Database
from crawler.store.rows import Row, Status

logger = logging.getLogger(__name__)

# A change of one of these may let a rendering finish that could not.
_LIMITS = (
    "render_wait_for",
    "render_click",
    "render_timeout",
    "parse_max_size",
    "download_maxsize",
    "robotstxt_obey",
    "crawl_exclude",
)
_LISTED = 5000  # answers that a link may yet show to be pages


class Browser(Protocol):
    """Runs pages, and has `answer` answer their requests."""

    async def render(self, url: str, answer: Answer, plan: Plan) -> Rendered: ...

    async def close(self) -> None: ...


class Renderer:
    """Lines up archived pages for a bounded number of tabs. Sites take turns."""

    _run: Run
    _fetcher: Fetcher
    _results: Results

    def __init__(self, config: Config, tabs: Browser, room: Room) -> None:
        self._config = config
        self._tabs = tabs
        self._room = room
        self._routes = seeds_routes(config.seeds)
        self._active: dict[asyncio.Task[None], tuple[int, RenderJob]] = {}
        self._forget_run()

    def _forget_run(self) -> None:
        self._samples = Samples()
        self._waiting: dict[int, deque[RenderJob]] = {}  # by site
        self._lined_up: set[bytes] = set()
        self._overdue: set[bytes] = set()  # left by an earlier run
        self._no_pages_yet: LRUCache[bytes, tuple[Row, bool]] = LRUCache(_LISTED)
        self._abandoned = False

    def prepare(self, db: Database) -> bool:
        """Return whether renderings are owed, which is reason for a run though no URL is due."""
        limits = [
            self._room.share,
            *(getattr(self._config, name) for name in _LIMITS),
            self._config.sites.only(_LIMITS),
        ]
        renderings.owe_unfinished_if_changed(db, hashlib.sha256(repr(limits).encode()).hexdigest()[:16])
        return renderings.any_owed(db)

    def attach(self, run: Run) -> None:
        """Begin a run with the pages that earlier processes left."""
        self._forget_run()
        self._run = run
        self._fetcher = Fetcher(run, run.process.archive.originals)
        self._results = Results(self._config, run)
        run.counters["renderings/waiting"] = 0
        # A page that is due anyway is rendered after its fetch, unless fetches would use up the budget first.
        counts_pages = self._config.closespider_pagecount or self._config.closespider_itemcount
        for row in renderings.owed(run.store, run.context.shard):
            if not (run.context.in_crawl(row) and row.has_content and self._is_rendered(row)):
                self._results.dismiss(row)
            elif counts_pages:
                self._overdue.add(row.key)
                self._offer(row)
            elif row.timing.queued is None:
                self._offer(row)
        if run.context.resumed:  # the pages that only waited for their site's sample
            for row in renderings.never_rendered(run.store, run.context.shard, run.context.run):
                self.settled(row, None)
        self.poll()

    @property
    def busy(self) -> bool:
        return bool(self._active)

    def settled(self, row: Row, capture: Capture | None) -> None:
        """A URL has a whole capture in this run."""
        if self._is_rendered(row):
            self._offer(row)
        elif row.page.unfinished:
            self._results.dismiss(row)
        elif row.reach.kind == Kind.REQUESTED and not row.method:
            self._no_pages_yet[row.key] = row, True
        elif reach.is_requisite(row) and row.last.content_type in HTML_TYPES:
            self._no_pages_yet[row.key] = row, False

    def answered(self, task: Task, capture: Capture | None) -> None:
        """A task has its answer, or has ended without one."""
        self._fetcher.answered(task, capture)

    def poll(self) -> None:
        """Take up what an app had fetched ahead of a click, once a link has made it a page."""
        self._run.frontier.holds_back = bool(self._overdue)
        for row, had_fields in [each for each in self._no_pages_yet.values() if reach.is_page(each[0])]:
            del self._no_pages_yet[row.key]
            self._run.changes.became_page(row)
            if had_fields:  # a script may have got another answer than a reader does
                self._run.frontier.add(row)
            else:
                self.settled(row, None)

    def abandon(self) -> None:
        """The run is stopping. The store knows already which pages are owed."""
        if not self._abandoned:
            self._abandoned = True
            for task in self._active:
                task.cancel()
            if self._lined_up:
                self._run.counters["renderings/waiting"] = len(self._lined_up)

    async def close(self) -> None:
        self.abandon()
        await asyncio.gather(*self._active, return_exceptions=True)
        await self._tabs.close()

    def _is_rendered(self, row: Row) -> bool:
        """The type is that of the latest answer, and a 304 need not have one."""
        may_be_html = row.status != Status.REDIRECT and row.last.content_type in (None, *HTML_TYPES)
        return may_be_html and reach.is_page(row) and self._config.at(row.url).render != "off"

    def _must_be_rendered(self, row: Row) -> bool:
        """Whether the user or an earlier run says so. Any other page is rendered only if its site's sample gains."""
        config, page = self._config.at(row.url), row.page
        named = config.render == "always" or config.render_click or self._routes_of(row)
        return bool(named or page.rendering or page.rendered is not None)

    def _routes_of(self, row: Row) -> list[str]:
        """A seed's fragment passes along its redirects."""
        seed = (
            self._run.store.by_key(row.reach.root) if self._routes and row.reach.for_seed and row.reach.root else None
        )
        return self._routes.get(row.url) or (self._routes.get(seed.url, []) if seed else [])

    def _offer(self, row: Row) -> None:
        if row.key in self._lined_up:
            return
        if row.page.shell or self._must_be_rendered(row):
            self._line_up(row.site, [RenderJob(row.key)])
        elif row.page.unfinished:
            self._line_up(row.site, [RenderJob(row.key, is_second_try=row.page.unfinished != WAITING)])
        else:
            self._line_up(row.site, self._samples.offer(row.site, row.key))

    def _line_up(self, site: int, jobs: list[RenderJob]) -> None:
        for job in jobs:
            self._waiting.setdefault(site, deque()).append(job)
            if not job.is_sample and (row := self._run.store.by_key(job.key)):
                self._lined_up.add(job.key)
                self._results.owe(row)
        if self._abandoned:
            self._run.counters["renderings/waiting"] = len(self._lined_up)
        while self._waiting and len(self._active) < self._room.tabs and not (self._abandoned or self._run.stop.reason):
            # Sites take turns, so that one with a long delay does not keep every tab.
            tabs = Counter(each for each, _ in self._active.values())
            site = next((each for each in self._waiting if not tabs[each]), next(iter(self._waiting)))
            queue = self._waiting.pop(site)
            job = queue.popleft()
            if queue:
                self._waiting[site] = queue
            task = asyncio.create_task(self._work(site, job))
            self._active[task] = site, job
            task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        site, _ = self._active.pop(task)
        if not self._abandoned:
            self._line_up(site, [])
            self._run.process.wake()

    async def _work(self, site: int, job: RenderJob) -> None:
        gained = None
        with self._run.stop:
            if row := self._run.store.by_key(job.key):
                owed_since = row.page.owed_since
                with confined_to(row.url):
                    gained = await self._render(row, job)
                    owed_since = None
                if owed_since:  # the fault has been logged, and would only come again in every run
                    self._results.unfinished(row, [], None, Unfinished("the crawler could not read it: see the log"))
            self._lined_up.discard(job.key)
            self._overdue.discard(job.key)
            if job.is_sample:
                self._line_up(site, self._samples.judge(site, gained))

    async def _render(self, row: Row, job: RenderJob) -> bool | None:
        """Whether the page gained by it. None if it was not worth a try."""
        page = self._fetcher.archived(row)
        if page is None and not job.is_sample:
            self._results.unfinished(row, [], None, Unfinished("its capture cannot be read from the archive"))
            return None
        capture = row.last.capture
        served = await asyncio.to_thread(_as_html, page, self._config.parse_max_size) if page and page.whole else None
        if page is None or served is None or not (self._must_be_rendered(row) or has_scripts(served)):
            self._results.dismiss(row)
            return None
        loader, result, found = await self._run_page(row, page, served)
        # A page's timers do not stop for our delays. Its answers are in the archive now, and will come at once.
        if found and loader.kept_waiting and not (loader.misses or result.fault) and apologises(found.text):
            loader, result, found = await self._run_page(row, page, served)
        if row.last.capture != capture and row.has_content:  # it came due, and was fetched meanwhile
            return await self._render(row, job)
        gained = found is not None
        if found and (job.is_sample or job.is_second_try):
            data = loader.data.decode(errors="replace")
            gained = await asyncio.to_thread(has_gained, served, found, loader.pictures, data)
        self._conclude(row, job, loader, result, found, gained)
        return gained

    async def _run_page(self, row: Row, page: Capture, served: Document) -> tuple[Loader, Rendered, Findings | None]:
        config = self._config.at(row.url)
        loader = Loader(self._config, page, partial(self._fetcher.load, row))
        result = await self._tabs.render(row.url, loader.answer, self._plan(row, config))
        if not result.views:
            return loader, result, None
        return loader, result, await asyncio.to_thread(findings_of, served, result, config.content_rules)

    def _plan(self, row: Row, config: Config) -> Plan:
        return Plan(
            seconds=config.render_timeout,
            characters=config.parse_max_size,
            route_depth=row.reach.depth,
            routes=self._routes_of(row),
            wait_for=config.render_wait_for,
            click=config.render_click,
            cookies=self._run.process.network.cookies.for_scripts(row.url) if config.cookies_enabled else (),
        )

    def _conclude(
        self, row: Row, job: RenderJob, loader: Loader, result: Rendered, found: Findings | None, gained: bool
    ) -> None:
        loaded = list(loader.requisites.values())
        misses = list(loader.misses.values())
        misses += (Miss(url, Cause.UNWANTED, "WebSockets and event streams are off") for url in result.streams)
        evidence = Evidence(
            row.url,
            result.fault,
            misses,
            found.text if found else None,
            got_data=bool(loader.data),
            as_before=found is not None and text_hash(found.text) == row.page.rendered,
            browser_failed=result.browser_failed,
            was_finished=row.page.rendered is not None,
        )
        why = judge(evidence)
        for miss in misses:
            logger.debug("%s did not get %s: %s", row.url, miss.url, miss.why)
        # A page with a stored rendering is rendered in every later run, which one that gained nothing is not worth.
        in_vain = found and not gained
        may_yet_gain = why and (why.cause is Cause.PUT_OFF or (why.cause is Cause.FAILED and job.is_sample))
        if in_vain and not may_yet_gain:
            self._results.dismiss(row, loaded)
        elif why:
            logger.warning("%s: its rendering is unfinished: %s", row.url, why.reason)
            self._results.unfinished(row, loaded, found, why)
        elif found:
            self._results.finished(row, loaded, found)


def _as_html(page: Capture, limit: int) -> Document | None:
    document = page.document(limit)
    return document if is_html(document.head.media_type, document.content) else None
