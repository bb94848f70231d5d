"""What RENDER costs on a site of plain pages, Python's documentation, beside a plain Playwright loop."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator

from benchmarks import harness
from crawler.render.chromium import find_chromium
from crawler.render.memory import memory_limit, room_within


def count_records(folder: Path, kind: str) -> int:
    count = 0
    for path in folder.rglob("*.warc.gz"):
        with path.open("rb") as file:
            count += sum(record.rec_type == kind for record in ArchiveIterator(file))
    return count


def proportional_kib(pid: int | str) -> int:
    """Of a process and its children. Chromium's processes share much, so each page counts once among them."""
    try:
        own = re.findall(r"^Pss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:
        return 0
    return sum(map(int, own)) + sum(map(proportional_kib, children.split()))


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and the most MiB that all its processes held at one time."""
    began, peak = time.monotonic(), 0
    with subprocess.Popen(command, cwd=harness.ROOT, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, proportional_kib(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
    if process.returncode:
        sys.exit(f"exit status {process.returncode}: {' '.join(command)}")
    return time.monotonic() - began, peak / 1024


def beside_playwright(seeds: Path, count: int) -> None:
    """Both load every page in the same number of tabs, with no delay, and wait for half a second of quiet."""
    tabs, folder = room_within(memory_limit()).tabs, seeds.with_name("always")
    peer = measure([sys.executable, "-c", _PLAYWRIGHT, str(seeds), find_chromium(""), str(tabs)])
    unhurried = {"DOWNLOAD_DELAY": 0, "AUTOTHROTTLE_ENABLED": False, "CONCURRENT_REQUESTS_PER_DOMAIN": 6}
    ours = measure(harness.crawl(seeds, folder, RENDER="always", **unhurried))
    if (kept := count_records(folder, "conversion")) != count:
        sys.exit(f"only {kept} of {count} pages were rendered")
    print(f"{count} pages in {tabs} tabs")
    print(f"Playwright {peer[0]:6.1f} s {peer[1]:5.0f} MiB")
    print(f"crawler    {ours[0]:6.1f} s {ours[1]:5.0f} MiB")
    print(f"ratio      {ours[0] / peer[0]:6.2f}   {ours[1] / peer[1]:5.2f}")


def beside_off(seeds: Path, wanted: set[str], modes: list[str], requisites: bool) -> None:
    """At the default delay."""
    seconds = {}
    for mode in ("off", *modes):
        folder = seeds.with_name(mode)
        seconds[mode], _ = measure(harness.crawl(seeds, folder, RENDER=mode, PAGE_REQUISITES=requisites))
        harness.check_stored(folder.rglob("*.warc.gz"), wanted)
        print(
            f"{mode:6} {seconds[mode]:6.1f} s, {seconds[mode] / seconds['off']:.2f} times off;"
            f" {count_records(folder, 'response')} responses, {count_records(folder, 'conversion')} renderings kept"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="how many pages")
    parser.add_argument("--modes", nargs="+", choices=["auto", "always"], help="compare these with RENDER=off instead")
    parser.add_argument("--requisites", action="store_true", help="with --modes: set PAGE_REQUISITES in every mode")
    options = parser.parse_args()
    harness.isolate()
    site = harness.PYTHON_DOCS
    paths = sorted(path.relative_to(site) for path in site.glob("library/*.html"))[: options.count]
    wanted = [f"http://127.0.0.1:{harness.PORT}/{path}" for path in paths] or sys.exit("install python3.11-doc")
    server = [sys.executable, "-c", _SERVER, str(harness.PORT), str(site)]
    with tempfile.TemporaryDirectory() as scratch, harness.listening(server):
        seeds = Path(scratch, "seeds.txt")
        seeds.write_text("\n".join(wanted))
        if options.modes:
            beside_off(seeds, set(wanted), options.modes, options.requisites)
        else:
            beside_playwright(seeds, len(wanted))


_PLAYWRIGHT = """
import asyncio, sys
from playwright.async_api import async_playwright
urls = iter(open(sys.argv[1]).read().split())
async def tab(browser):
    page = await browser.new_page(viewport={"width": 1280, "height": 1024})
    for url in urls:
        await page.goto(url, wait_until="networkidle")
        await page.content()
async def main():
    async with async_playwright() as driver:
        browser = await driver.chromium.launch(executable_path=sys.argv[2], args=["--disable-gpu"])
        await asyncio.gather(*(tab(browser) for _ in range(int(sys.argv[3]))))
asyncio.run(main())
"""

_SERVER = """
import functools, http.server, sys
class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_): pass
handler = functools.partial(Quiet, directory=sys.argv[2])
http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), handler).serve_forever()
"""

if __name__ == "__main__":
    main()
