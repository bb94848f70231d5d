"""One page in a tab: open it, wait until it is quiet, scroll to its end, click what the user has named, and read it."""

import asyncio
import json
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from typing import Any

from playwright.async_api import CDPSession, Error

from crawler.render.messages import Anchor, Lost, Plan, Rendered, View
from crawler.render.traffic import Traffic

_SCRIPT = "".join(files(__package__).joinpath(name).read_text() for name in ("snapshot.js", "page.js"))
_FRAMES_LINKS = "[...document.links].slice(0, 10000).map((a) => [a.href, a.rel, a.textContent.slice(0, 50)])"
_CONSENT_FRAME = re.compile(r"consent|privacy-mgmt|cookiebot|[/.]cmp[/.]")
_TICK = 0.1
_QUIET = 0.5  # seconds without a request or a change
_PATIENCE = 3.0  # seconds without a request, for a page that is still blank or never stops changing
MAX_CLICKS = 200  # in one view
MAX_ROUTES = 1000
_MAX_FAULTS = 3  # views that are cut short, after which no further route is opened
_MAX_FRAMES = 50


class Visit:
    """Takes one tab through a page and its `#/` routes."""

    def __init__(self, session: CDPSession, frame: str, traffic: Traffic, plan: Plan, result: Rendered) -> None:
        self._session = session
        self._frame = frame
        self._traffic = traffic
        self._plan = plan
        self._result = result
        self._world = 0
        self._size: dict[str, int] = {}
        self._room = plan.characters
        self._faults = 0

    async def read(self, url: str) -> None:
        """Add each view to the result as soon as it is finished, so that a later fault does not cost it.

        A `#/` route has no URL of its own to be crawled under, so it is read as a part of its page.
        """
        await self._load(url)
        await self._finish_view("" if self._plan.routes else self._plan.wait_for)  # it is meant for what seeds name
        named = {url + route for route in self._plan.routes}
        waiting = deque((link, 0) for link in sorted(named))
        seen = {"", *(_route(link) for link in (*named, self._result.views[0].url))}
        depth = 0
        while self._faults < _MAX_FAULTS and self._room > 0:
            for link in await self._call("routes") if depth < self._plan.route_depth else ():
                if _route(link) not in seen:
                    seen.add(_route(link))
                    waiting.append((link, depth + 1))
            if not waiting:
                return
            if len(self._result.views) > MAX_ROUTES:
                self._cut_short(f"it has more than {MAX_ROUTES:,} routes (CRAWL_DEPTH)")
                return
            link, depth = waiting.popleft()
            self._traffic.begin_view()
            if link in named:  # an app may read its route only as it starts
                await self._session.send("Page.navigate", {"url": "about:blank"})
                await self._load(link)
            else:
                await self._call("openRoute", link)
            await self._finish_view(self._plan.wait_for)

    async def _load(self, url: str) -> None:
        self._traffic.expect_page()
        if error := (await self._session.send("Page.navigate", {"url": url})).get("errorText"):
            raise Lost(f"the browser could not open it ({error})")
        self._world = await self._new_world(self._frame)
        await self._evaluate(_SCRIPT, self._world)

    async def _finish_view(self, selector: str) -> None:
        await self._wait_for_quiet()
        if selector and not await self._wait_for(selector):
            self._cut_short(f"nothing matched RENDER_WAIT_FOR within {self._plan.seconds:g} s (RENDER_TIMEOUT)")
        await self._scroll()
        view = await self._snapshot()
        if self._plan.click:
            view = await self._click() or view
        self._result.views.append(view)
        self._room -= len(view.html)
        if self._out_of_time:
            self._cut_short(f"it was still busy after {self._plan.seconds:g} s (RENDER_TIMEOUT)")
        elif self._traffic.exhausted:
            self._cut_short(f"it made more than {self._plan.requests} requests (CRAWL_EXCLUDE can spare it some)")
        elif self._room <= 0:
            self._cut_short(f"it grew past {self._plan.characters:,} characters (PARSE_MAX_SIZE)")
        await self._note_links()
        self._result.streams += await self._call("refusedSockets")

    def _cut_short(self, why: str) -> None:
        self._faults += 1
        self._result.fault = self._result.fault or why

    @property
    def _out_of_time(self) -> bool:
        return self._traffic.spent > self._plan.seconds

    @property
    def _may_go_on(self) -> bool:
        return not (self._out_of_time or self._traffic.exhausted)

    async def _wait_for_quiet(self, seconds: float = _QUIET) -> None:
        began = changed = time.monotonic()
        while not self._out_of_time:
            size = await self._call("measure")
            now = time.monotonic()
            if size != self._size:
                changed = now
            if size["elements"] != self._size.get("elements"):
                self._traffic.page_changed()
            self._size = size
            idle = min(self._traffic.idle, now - began)
            if idle >= _PATIENCE or (min(idle, now - changed) >= seconds and not await self._call("isWaiting")):
                return
            await asyncio.sleep(_TICK)

    async def _wait_for(self, selector: str) -> bool:
        """What it names may come only with scrolling."""
        waited = False
        while not await self._evaluate(f"matching({json.dumps(selector)}).length", self._world):
            if not self._may_go_on:
                return False
            waited = True
            await self._scroll()
            await asyncio.sleep(_TICK)
        if waited:
            await self._wait_for_quiet()
        return True

    async def _scroll(self) -> None:
        """Go to the end, and on for as long as that makes the page longer."""
        while self._may_go_on and await self._call("findPanes") and await self._call("scrollOn"):
            while self._may_go_on:
                self._traffic.page_changed()
                if self._traffic.awaits_data:  # the rows that it brings may be gone again after the next step
                    await self._wait_for_quiet(_TICK)
                if not await self._call("scrollOn"):
                    break
            await self._wait_for_quiet()

    async def _click(self) -> View | None:
        """The page after the last click that brought more: a later one may have closed what that one opened."""
        view = None
        for _ in range(MAX_CLICKS):
            if not (self._may_go_on and await self._click_next()):
                return view
            self._traffic.page_changed()
            for seconds in (_TICK, 2 * _QUIET):
                await self._wait_for_quiet(seconds)
                if await self._call("bringsMore"):
                    await self._call("keepRows", True)
                    await self._scroll()
                    view = await self._snapshot()
                    break
        self._cut_short(f"it was clicked {MAX_CLICKS} times, and may have more (RENDER_CLICK)")
        return view

    async def _click_next(self) -> bool:
        """A button may be out of use for a moment after it has been clicked."""
        if await self._call("clickNext", self._plan.click):
            return True
        await self._wait_for_quiet()
        return bool(await self._call("clickNext", self._plan.click))

    async def _snapshot(self) -> View:
        return View(**await self._call("snapshot", self._room))

    async def _note_links(self) -> None:
        links = await self._call("linksGone")
        tree = (await self._session.send("Page.getFrameTree"))["frameTree"]
        for frame in list(_frames_in(tree))[:_MAX_FRAMES]:
            with suppress(Error, Lost):  # a frame may go at any time
                links += await self._evaluate(_FRAMES_LINKS, await self._new_world(frame))
        self._result.anchors.update((url, Anchor(url, *rest)) for url, *rest in links)

    async def _new_world(self, frame: str) -> int:
        world = await self._session.send("Page.createIsolatedWorld", {"frameId": frame})
        return int(world["executionContextId"])

    async def _call(self, function: str, *values: object) -> Any:
        return await self._evaluate(f"{function}(...{json.dumps(values)})", self._world)

    async def _evaluate(self, expression: str, world: int) -> Any:
        options = {"contextId": world, "returnByValue": True, "awaitPromise": True}
        outcome = await self._session.send("Runtime.evaluate", {"expression": expression, **options})
        if "exceptionDetails" in outcome:
            raise Lost(f"it could not be read ({outcome['result'].get('className')})")
        return outcome["result"].get("value")


def _frames_in(tree: dict[str, Any]) -> Iterator[str]:
    for child in tree.get("childFrames", ()):
        if not _CONSENT_FRAME.search(child["frame"]["url"]):
            yield child["frame"]["id"]
            yield from _frames_in(child)


def _route(url: str) -> str:
    """Without what names a heading of the same view: a second `#`, or an `id` that is no number, as in docsify."""
    return re.sub(r"^[^#]*(#!?/?)?|#.*|\?id=(?!\d+$)[^&]*$", "", url)
