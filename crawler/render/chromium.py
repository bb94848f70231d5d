"""One Chromium with no network of its own: finding it, starting it, and ending a process that takes too much memory."""

import asyncio
import os
import re
import shutil
import signal
import tempfile
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from typing import Any

from playwright.async_api import Browser, CDPSession, async_playwright

from crawler.errors import BadInput
from crawler.render import memory
from crawler.render.messages import Lost
from crawler.text import printable

SECONDS_TO_START = 60
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "chromium-headless-shell")
_FEATURES_OFF = (
    # Each window would load its address bar as a web page, which costs more than most pages do.
    "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "PreloadTopChromeWebUI", "AimEnabled",
    "SpareRendererForSitePerProcess",
    # Only the last such list counts, so this one repeats what is needed of Playwright's.
    "HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "AvoidUnnecessaryBeforeUnloadCheckSync", "PaintHolding",
    "DestroyProfileOnBrowserClose", "AvoidCorsURLLoaderRestartOnRedirect", "LensOverlay", "MediaRouter", "Translate",
    "OptimizationHints", "NetworkTimeServiceQuerying", "PreconnectToSearch", "ThirdPartyStoragePartitioning",
)  # fmt: skip
_FLAGS = (
    # Whatever is not paused goes to a proxy whose name, like every name and address, does not resolve.
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--block-new-web-contents",
    "--disable-gpu",
    # A page and its frames share one process, so that a tab's memory can be told and bounded.
    "--disable-site-isolation-trials",
    f"--disable-features={','.join(_FEATURES_OFF)}",
    "--js-flags=--max-old-space-size=1024",
)
_NOT_FOR_THE_BROWSER = re.compile(r"^(CRAWLER_|AWS_|PG)|_proxy$", re.IGNORECASE)
_MEASURED_EVERY = 0.05  # seconds; a script can fill a gigabyte in one
_LISTED_EVERY = 0.25
_IS_SELECTOR = "selector => { try { document.querySelector(selector); return true; } catch { return false; } }"


def find_chromium(setting: str) -> str:
    """The path of the program. Raises BadInput."""
    if setting:
        if program := shutil.which(os.path.expanduser(setting)):  # noqa: PTH111
            return program
        raise BadInput(f"RENDER_BROWSER must name Chromium's program, not {printable(repr(setting))}")
    if program := next(filter(None, map(shutil.which, _NAMES)), None):
        return program
    raise BadInput("RENDER needs Chromium, and there is none on PATH: install it, or set RENDER_BROWSER to its path")


def try_chromium(program: str, sandbox: bool, selectors: list[tuple[str, str]]) -> None:
    """Learn before the crawl whether it can run, and whether it takes each setting's selector. Raises BadInput."""

    async def start_and_close() -> None:
        chromium = Chromium(program, sandbox)
        try:
            await chromium.started()
            page = await chromium.browser.new_page() if selectors else None
            for setting, selector in selectors:
                if page and not await page.evaluate(_IS_SELECTOR, selector):
                    raise BadInput(f"{setting} must be a CSS selector, not {printable(repr(selector))}")
        except Lost as error:
            raise BadInput(f"RENDER: {error}") from None
        finally:
            await chromium.close()

    with ThreadPoolExecutor(1) as thread:  # the caller's event loop may be running already
        thread.submit(asyncio.run, start_and_close()).result()


class Chromium:
    """A browser that begins to start when it is made. `browser` and `session` are there once it has."""

    browser: Browser
    session: CDPSession

    def __init__(self, program: str, sandbox: bool) -> None:
        self._program = program
        self._sandbox = sandbox and os.geteuid() != 0
        self._parts = AsyncExitStack()
        self._starting = asyncio.create_task(self._launch())
        self.large_answers = asyncio.Lock()
        self.ended_greedy_at = 0.0  # when a process was last ended for its memory

    async def started(self) -> None:
        """Raises Lost."""
        # A start that was cancelled halfway would leave processes that nothing knows of.
        await asyncio.shield(self._starting)

    async def close(self) -> None:
        await asyncio.wait([self._starting])
        self._starting.exception()
        await asyncio.shield(self._parts.pop_all().aclose())

    async def pause_requests(self, decide: Callable[[dict[str, Any]], Awaitable[None]]) -> None:
        """Only the browser as a whole sees the requests of every frame and worker, and each hop of a redirect."""
        self.session.on("Fetch.requestPaused", decide)
        await self.session.send("Fetch.enable", {"patterns": [{"urlPattern": "http*"}]})

    async def context_of(self, target: str) -> str:
        """The ID of the browser context that holds a page or a worker."""
        found = await self.session.send("Target.getTargetInfo", {"targetId": target})
        return str(found["targetInfo"]["browserContextId"])

    async def end_greedy_processes(self, share: int) -> None:
        """Run until cancelled, or until the browser is gone."""
        pids: list[int] = []

        async def list_processes() -> None:
            with suppress(Exception):
                while True:
                    pids[:] = (
                        each["id"] for each in (await self.session.send("SystemInfo.getProcessInfo"))["processInfo"]
                    )
                    await asyncio.sleep(_LISTED_EVERY)

        listing = asyncio.create_task(list_processes())  # a busy browser is slow to answer, and measuring must go on
        try:
            while not listing.done():
                for pid in (pid for pid in pids if memory.taken_by(pid) > share):
                    self.ended_greedy_at = time.monotonic()
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                await asyncio.sleep(_MEASURED_EVERY)
        finally:
            listing.cancel()

    async def _launch(self) -> None:
        home = self._parts.enter_context(tempfile.TemporaryDirectory(prefix="chromium-", ignore_cleanup_errors=True))
        environment = {name: value for name, value in os.environ.items() if not _NOT_FOR_THE_BROWSER.search(name)}
        try:
            async with asyncio.timeout(SECONDS_TO_START):
                driver = await async_playwright().start()
                self._parts.push_async_callback(driver.stop)  # which ends its browser too
                # Chromium is driven through a pipe, and exits when that closes, however the crawl ended.
                self.browser = await driver.chromium.launch(
                    executable_path=self._program,
                    args=_FLAGS,
                    ignore_default_args=["--disable-popup-blocking"],
                    chromium_sandbox=self._sandbox,
                    env={**environment, "XDG_CONFIG_HOME": home, "XDG_CACHE_HOME": home},
                    handle_sigint=False,
                )
                self.session = await self.browser.new_browser_cdp_session()
        except Exception as error:
            if self._sandbox and re.search(r"(?i)sandboxing failed|usable sandbox|namespace|zygote", str(error)):
                advice = "allow user namespaces and chroot, or set RENDER_SANDBOX=False"
                raise Lost(f"Chromium cannot set up its sandbox here: {advice}") from None
            raise Lost(f"{printable(self._program)} does not start as Chromium: {first_line(error)}") from None


def first_line(error: Exception) -> str:
    """What Playwright says, without the log that it appends."""
    return printable(str(error).partition("\n")[0] or "no answer")
