"""The stage of a run that decides which pages go through the browser, and hands the run what they showed."""

import asyncio
import logging
from collections import Counter, deque
from functools import partial
from importlib.util import find_spec
from itertools import chain

from crawler.config import Config
from crawler.crawl.recrawl import schedule
from crawler.crawl.run import Run
from crawler.crawl.scope import reach
from crawler.errors import BadInput, confined_to
from crawler.fetch.capture import Capture
from crawler.parse.http.charset import HTML_TYPES
from crawler.parse.link import Hint
from crawler.render.findings import findings_of, has_scripts
from crawler.render.loader import Loader
from crawler.render.messages import Limits
from crawler.render.sampling import RenderJob, Samples
from crawler.store.rows import DueFor, Row, Status

if find_spec("playwright") is None:
    raise BadInput("RENDER needs Playwright: pip install '.[browser]'")

from crawler.render.browser import TABS, Tabs, find_chromium, try_chromium

logger = logging.getLogger(__name__)


class Renderer:
    _run: Run

    def __init__(self, config: Config) -> None:
        self._config = config
        program = find_chromium(config.render_browser)
        try_chromium(program, config.render_sandbox)
        self._tabs = Tabs(program, config.render_sandbox)
        self._samples = Samples()
        self._waiting: dict[int, deque[RenderJob]] = {}  # by site
        self._active: dict[asyncio.Task[None], tuple[int, RenderJob]] = {}
        self._abandoned = False

    def attach(self, run: Run) -> None:
        self._run, self._samples, self._waiting, self._abandoned = run, Samples(), {}, False

    @property
    def busy(self) -> bool:
        return bool(self._active)

    def settled(self, row: Row, capture: Capture | None) -> None:
        mode = self._config.at(row.url).render
        if mode == "off" or not _is_html_page(row):
            return
        if mode == "always" or row.page.shell or row.page.rendered:
            self._line_up(row.site, [RenderJob(row.key)])
        else:
            self._line_up(row.site, self._samples.offer(row.site, row.key))

    def abandon(self) -> None:
        if self._abandoned:
            return
        self._abandoned = True
        if self._active and self._run.stop.reason == "budget":
            self._leave_due([*(job for _, job in self._active.values()), *chain(*self._waiting.values())])
        for task in self._active:
            task.cancel()

    async def close(self) -> None:
        self.abandon()
        await asyncio.gather(*self._active, return_exceptions=True)
        await self._tabs.close()

    def _leave_due(self, jobs: list[RenderJob]) -> None:
        """A run that has spent its budget is not resumed, so the next one must come back to these pages."""
        for job in jobs:
            if not job.is_sample and (row := self._run.store.by_key(job.key)):
                schedule.due_next_run(row, DueFor.UNFINISHED)
                self._run.store.put(row)

    def _line_up(self, site: int, jobs: list[RenderJob]) -> None:
        if self._abandoned and self._run.stop.reason == "budget":
            self._leave_due(jobs)
        elif jobs:
            self._waiting.setdefault(site, deque()).extend(jobs)
        while self._waiting and len(self._active) < TABS and not self._abandoned:
            # Sites take turns, so that one with a long delay does not keep every tab.
            tabs = Counter(each for each, _ in self._active.values())
            site = next((each for each in self._waiting if not tabs[each]), next(iter(self._waiting)))
            queue = self._waiting.pop(site)
            task = asyncio.create_task(self._work(site, job := queue.popleft()))
            if queue:
                self._waiting[site] = queue
            self._active[task] = site, job
            task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._line_up(self._active.pop(task)[0], [])

    async def _work(self, site: int, job: RenderJob) -> None:
        gained = None
        with self._run.stop:
            if row := self._run.store.by_key(job.key):
                with confined_to(row.url):
                    gained = await self._render(row, job.is_sample)
        if job.is_sample:
            self._line_up(site, self._samples.judge(site, gained))

    async def _render(self, row: Row, is_sample: bool) -> bool | None:
        """Whether the page gained by it. None if it was not worth a try."""
        config = self._config.at(row.url)
        page = await self._run.load(row, row.url, Hint.NONE)
        if page is None or not page.whole:
            return None
        served = await asyncio.to_thread(page.document, config.parse_max_size)
        if await asyncio.to_thread(lambda: served.page) is None:
            return None
        if config.render == "auto" and not row.page.rendered and not has_scripts(served):
            return None
        loader = Loader(page, partial(self._run.load, row))
        limits = Limits(characters=config.parse_max_size, route_depth=row.reach.depth)
        result = await self._tabs.render(row.url, loader.answer, limits)
        if result.fault:
            outcome = "was rendered only in part" if result.views else "was not rendered"
            logger.warning("%s %s: %s", row.url, outcome, result.fault)
        for url in result.refused:
            logger.debug("%s did not get %s", row.url, url)
        if not result.views:
            return False
        found = await asyncio.to_thread(findings_of, served, result, loader.pictures)
        # A page with a stored rendering is rendered in every later run, which one that gained nothing is not worth.
        if found.gained or not is_sample:
            self._run.rendered(row, [*loader.requisites.values(), *found.links], found.text)
        return found.gained


def _is_html_page(row: Row) -> bool:
    """The type is that of the latest answer, and a 304 need not have one."""
    return reach.is_page(row) and row.status != Status.REDIRECT and row.last.content_type in (None, *HTML_TYPES)
