"""The tabs of one Chromium. Each request of a page is paused, and answered by the caller or refused.

Each tab has a process of its own, so a page that spins, crashes or passes its share of memory costs no other.
"""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import nullcontext, suppress
from typing import Any

from crawler.parse import urls
from crawler.render.chromium import SECONDS_TO_START, Chromium, first_line
from crawler.render.memory import MIB, Room
from crawler.render.messages import Answer, Lost, Plan, Rendered, Reply
from crawler.render.tab import Tab
from crawler.render.traffic import Traffic, command_for
from crawler.render.visit import Visit

PAGES_PER_BROWSER = 500
_SECONDS_TO_READ = 5  # past its time, for a page to be read as it stands
_TICK = 0.1


class Tabs:
    """Renders a bounded number of pages at a time. The browser starts when it is needed."""

    def __init__(self, program: str, sandbox: bool, room: Room) -> None:
        self._program = program
        self._sandbox = sandbox
        self._share = room.share
        self._free = asyncio.Semaphore(room.tabs)
        self._browsers: list[_Browser] = []  # all but the last are worn, and close with their last page

    async def render(self, url: str, answer: Answer, plan: Plan) -> Rendered:
        """Raises only what `answer` raises. If the browser dies, which may be another page's doing, a new one tries."""
        async with self._free:
            result = await self._render(url, answer, plan)
            return await self._render(url, answer, plan) if result.browser_failed else result

    async def close(self) -> None:
        await asyncio.gather(*(browser.close() for browser in self._browsers))
        self._browsers.clear()

    async def _render(self, url: str, answer: Answer, plan: Plan) -> Rendered:
        if not self._browsers or self._browsers[-1].pages_left <= 0:
            self._browsers.append(_Browser(Chromium(self._program, self._sandbox), self._share))
        browser = self._browsers[-1]
        result = await browser.render(url, answer, plan)
        if browser.pages_left <= 0 and not browser.pages:
            await browser.close()
            self._browsers.remove(browser)
        return result


class _Browser:
    """Gives each page a tab, and hands each paused request to the page that made it."""

    def __init__(self, chromium: Chromium, share: int) -> None:
        self._chromium = chromium
        self._share = share
        self._pausing = asyncio.Lock()
        self._pauses = False
        self._watch: asyncio.Task[None] | None = None
        self._idle: list[Tab] = []
        self.pages: list[_Page] = []
        self.pages_left = PAGES_PER_BROWSER

    async def render(self, url: str, answer: Answer, plan: Plan) -> Rendered:
        """A used tab that crashes may have been worn by earlier pages, so a new one tries again."""
        tab = self._idle.pop() if self._idle else Tab(self._chromium)
        page = _Page(self._chromium, tab, answer, plan)
        self.pages.append(page)
        self.pages_left -= 1
        try:
            await self._run(page, url)
            if tab.crashed and tab.pages > 1:
                worn, page = page, _Page(self._chromium, Tab(self._chromium), answer, plan)
                self.pages[self.pages.index(worn)] = page
                await self._run(page, url)
        finally:
            self.pages.remove(page)
            if self._watch and not self.pages:
                self._watch.cancel()
                self._watch = None
        return page.result

    async def _run(self, page: "_Page", url: str) -> None:
        tab, result, is_sound = page.tab, page.result, False
        try:
            await self._get_ready()
            await page.run(url)
            is_sound = True
        except Lost as error:
            result.fault = str(error)
            result.browser_failed = not isinstance(error, _PagesFault) and not tab.crashed
            if tab.crashed and time.monotonic() - self._chromium.ended_greedy_at < _SECONDS_TO_READ:
                result.fault = f"it took more than a tab's {self._share // MIB:,} MiB (the memory limit, WORKERS)"
        finally:
            page.end()
            if is_sound and await tab.wipe(page.origins):
                self._idle.append(tab)
            elif not await tab.close() or result.browser_failed:
                self.pages_left = 0

    async def close(self) -> None:
        await self._chromium.close()

    async def _get_ready(self) -> None:
        await self._chromium.started()
        async with self._pausing:
            if not self._pauses:
                try:
                    await self._chromium.pause_requests(self._on_paused)
                except Exception:
                    raise Lost("the browser died") from None
                self._pauses = True
        self._watch = self._watch or asyncio.create_task(self._chromium.end_greedy_processes(self._share))

    async def _on_paused(self, paused: dict[str, Any]) -> None:
        page = await self._page_of(paused["frameId"])
        if not (page and page.take(paused)):
            await _tell(self._chromium, paused, None)

    async def _page_of(self, frame: str) -> "_Page | None":
        """A shared worker is no page's frame, and a new frame may ask before its page has announced it."""
        context = None
        for attempt in range(20):
            for page in self.pages:
                if frame in page.tab.frames or (context and context == page.tab.context_id):
                    return page
            if attempt == 0:
                with suppress(Exception):
                    context = await self._chromium.context_of(frame)
            else:
                await asyncio.sleep(_TICK)
        return None


class _PagesFault(Lost):
    """The page is lost by its own doing, and the browser is fit for others."""


class _Page:
    """One page's life in a browser."""

    def __init__(self, chromium: Chromium, tab: Tab, answer: Answer, plan: Plan) -> None:
        self.tab = tab
        self._chromium = chromium
        self._answer = answer
        self._plan = plan
        self._traffic: Traffic | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._errors: list[BaseException] = []
        self._over = False
        self.result = Rendered()
        self.origins: set[str] = set()  # of its documents

    async def run(self, url: str) -> None:
        """Raises Lost, or what the answering function raises."""
        work = self._begin(self._browse(url))
        deadline = time.monotonic() + SECONDS_TO_START
        while not work.done() and not self._errors:
            await asyncio.wait([work], timeout=_TICK)
            if self.tab.crashed:
                raise _PagesFault("it crashed its tab")
            if self._traffic and self._traffic.spent > self._plan.seconds + _SECONDS_TO_READ:
                raise _PagesFault(f"its scripts did not let go within {self._plan.seconds:g} s (RENDER_TIMEOUT)")
            if not self._chromium.browser.is_connected() or (not self._traffic and time.monotonic() > deadline):
                raise Lost("the browser died")
        await asyncio.sleep(0)  # for the task that ended to hand in its error
        if self._errors:
            raise self._errors[0]

    def end(self) -> None:
        self._over = True
        for task in self._tasks:
            task.cancel()

    def take(self, paused: dict[str, Any]) -> bool:
        if self._traffic is None or self._over:
            return False
        if paused["resourceType"] == "Document":
            self.origins.add(urls.origin_of(paused["request"]["url"]))
        self._begin(self._settle(self._traffic, paused))
        return True

    async def _settle(self, traffic: Traffic, paused: dict[str, Any]) -> None:
        await _tell(self._chromium, paused, await traffic.decide(paused))

    async def _browse(self, url: str) -> None:
        try:
            tab = self.tab
            await tab.get_ready(self._plan.cookies)
            self._traffic = Traffic(self._answer, tab.frame, self._plan.requests, self.result)
            await Visit(tab.session, tab.frame, self._traffic, self._plan, self.result).read(url)
        except Lost as error:
            raise _PagesFault(str(error)) from None
        except Exception as error:  # Playwright reports the death of its own driver as a plain Exception
            await asyncio.sleep(3 * _TICK)  # a crash is announced after the calls that it cut off have failed
            raise Lost(f"the browser failed ({first_line(error)})") from None

    def _begin(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._errors.append(error)


async def _tell(chromium: Chromium, paused: dict[str, Any], reply: Reply | None) -> None:
    """Large answers take turns, since each is copied several times on its way."""
    async with chromium.large_answers if reply and len(reply.body) > MIB else nullcontext():
        method, arguments = command_for(reply)
        with suppress(Exception):  # the page may have dropped the request meanwhile, or the browser may be gone
            await chromium.session.send(method, {"requestId": paused["requestId"], **arguments})
