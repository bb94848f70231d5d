"""One tab, in a context of its own. Opening one costs more than most pages do, so it is wiped and used again."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from http.cookiejar import Cookie
from importlib.resources import files
from typing import Any

from playwright.async_api import BrowserContext, CDPSession

from crawler.render.chromium import Chromium

_PRELUDE = files(__package__).joinpath("prelude.js").read_text()
_PAGES_PER_TAB = 25  # its process does not give all memory back
_SECONDS_TO_CLOSE = 10
_STORED = "local_storage,indexeddb,cache_storage,file_systems"


class Tab:
    """`session` and `frame` are there once it is open."""

    session: CDPSession
    frame: str

    def __init__(self, chromium: Chromium) -> None:
        self._chromium = chromium
        self._context: BrowserContext | None = None
        self.context_id: str | None = None
        self.frames: set[str] = set()
        self.pages = 0
        self.crashed = False

    async def get_ready(self, cookies: Iterable[Cookie]) -> None:
        """For another page, whose scripts are to see these cookies."""
        if self._context is None:
            await self._open()
        self.pages += 1
        for cookie in cookies:
            with suppress(Exception):  # a browser is stricter about cookies than the crawl is
                await self.session.send("Network.setCookie", _as_chromium_has_it(cookie))

    async def wipe(self, origins: Iterable[str]) -> bool:
        """Forget the page, and what documents of these origins stored. False if the tab is not to be used again.

        What a page found in a cache it would not ask for, and the archive would not know that the page needs it.
        """
        if self.pages >= _PAGES_PER_TAB:
            return False
        send = self.session.send
        try:
            async with asyncio.timeout(_SECONDS_TO_CLOSE):
                await send("Page.navigate", {"url": "about:blank"})
                await send("Runtime.evaluate", {"expression": "0"})  # it is answered once the old page has gone
                await asyncio.gather(
                    *(
                        send("Storage.clearDataForOrigin", {"origin": each, "storageTypes": _STORED})
                        for each in origins
                    ),
                    send("Network.clearBrowserCookies"),
                    send("Network.setCacheDisabled", {"cacheDisabled": True}),  # which empties the cache in memory
                    send("Network.setCacheDisabled", {"cacheDisabled": False}),
                )
        except Exception:
            return False
        self.frames = {self.frame}
        return not self.crashed

    async def close(self) -> bool:
        """False if the browser does not let go of it."""
        try:
            async with asyncio.timeout(_SECONDS_TO_CLOSE):
                if self._context:
                    await self._context.close()
        except Exception:
            return False
        return True

    async def _open(self) -> None:
        context = self._context = await self._chromium.browser.new_context(
            viewport={"width": 1280, "height": 1024}, service_workers="block", accept_downloads=False
        )
        await context.add_init_script(_PRELUDE)
        page = await context.new_page()
        page.on("crash", lambda _: setattr(self, "crashed", True))
        self.session = await context.new_cdp_session(page)
        self.session.on("Page.frameAttached", lambda event: self.frames.add(event["frameId"]))
        await self.session.send("Page.enable")
        self.frame = (await self.session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        self.frames.add(self.frame)
        self.context_id = await self._chromium.context_of(self.frame)


def _as_chromium_has_it(cookie: Cookie) -> dict[str, Any]:
    domain = cookie.domain
    if domain.endswith(".local") and (domain.count(".") == 1 or domain.startswith("[")):
        domain = domain.removesuffix(".local")  # http.cookiejar adds that to a name without a dot
    name, value = (text.encode("latin-1").decode(errors="replace") for text in (cookie.name, cookie.value or ""))
    return {"name": name, "value": value, "domain": domain, "path": cookie.path, "secure": cookie.secure}
