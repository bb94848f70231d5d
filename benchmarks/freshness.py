"""A year of real edits: what each rule of the schedule fetches, and how late it sees an edit.

No crawl is run. The crawler's own planner and store are told, night by night, whether each due page has changed.

Lateness is the mean delay until an edit is fetched, over that of a fixed schedule with as many fetches. That one
fetches every N nights, and so sees an edit after (N - 1) / 2. A longer interval alone does not lower the lateness.

FILE is JSON that maps a site to its pages, and a page to the nights of its edits, from 0 to 729. Sites whose names
begin with "terms-" are reported apart. The rule `rates` was tuned on the first, third, fifth ... site of the file.
"""

import argparse
import json
import sys
import tempfile
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from statistics import mean

from scrapy.settings import Settings

from crawler.clock import Clock
from crawler.config import Config, Shard
from crawler.crawl.recrawl import schedule
from crawler.crawl.recrawl.planner import Planner
from crawler.crawl.tasks import RunContext
from crawler.parse.link import Kind
from crawler.store import schema
from crawler.store.db.sqlite import Sqlite
from crawler.store.rows import Row, Status
from crawler.store.store import Store

DAY = 86400
RECORDED, NIGHTS = 730, 365
UNCOUNTED = 60  # the last nights, whose edits might not be fetched in time
# Each site is replayed from six starting points, so that it is no matter of luck where one night of mass edits falls.
SHIFTS = (0, 131, 257, 376, 506, 623)

Differs = Callable[[str, int, int], bool]  # whether a URL's page differs between two nights


class _StoppedClock(Clock):
    def __init__(self, moment: float) -> None:
        self._moment = moment

    def time(self) -> float:
        return self._moment


def fetched_nights(pages: Collection[str], nights: int, differs: Differs, rule: str) -> dict[str, list[int]]:
    """Return the nights on which a nightly job with the default settings and this rule fetches each URL."""
    settings = Settings()
    settings.setmodule("crawler.settings")
    settings.set("RECRAWL_RULE", rule)
    config = Config.from_settings(settings)
    fetched: dict[str, list[int]] = {url: [] for url in pages}
    with tempfile.TemporaryDirectory() as folder, closing(Sqlite(Path(folder) / "state", writing=True)) as db:
        schema.migrate(db)
        store = Store(db)
        rows = [store.create(url) for url in pages]
        for night in range(nights):
            _run(config, store, rows, night, differs, fetched)
            store.flush(db)
    return fetched


def _run(
    config: Config, store: Store, rows: list[Row], night: int, differs: Differs, fetched: dict[str, list[int]]
) -> None:
    now = (night + 1) * DAY
    waiting: deque[Row] = deque()

    def queue(row: Row) -> None:
        row.timing.queued = 1
        waiting.append(row)

    planner = Planner(config, store, RunContext(night + 1, 0, Shard(0, 1), now, _StoppedClock(now)), queue)
    for row in rows:
        if schedule.is_due(row, config, now):
            queue(row)
    while waiting:
        row = waiting.popleft()
        if earlier := fetched[row.url]:
            planner.compared(row, differs(row.url, earlier[-1], night), now)
        else:
            row.reach.kind, row.status, row.page.original = Kind.SEED.value, Status.FETCHED.value, b"record"
            planner.first_seen(row, now)
        earlier.append(night)
        row.timing.queued, row.timing.run = None, night + 1
        planner.settled(row)
        store.put(row)


def _figures(pages: list[str], edits: dict[str, list[int]], fetched: dict[str, list[int]]) -> str:
    interval = len(pages) * NIGHTS / sum(len(fetched[url]) - 1 for url in pages)
    delays = [
        [*fetched[url], NIGHTS][bisect_left(fetched[url], edit)] - edit
        for url in pages
        for edit in edits[url]
        if 0 < edit < NIGHTS - UNCOUNTED
    ]
    lateness = mean(delays) / ((interval - 1) / 2)
    return f"{7 / interval:9.2f} {mean(delays):10.1f} {max(delays):8} {lateness:9.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--rule", choices=("rates", "steps"), help="only this one")
    options = parser.parse_args()
    if not options.file.is_file():
        sys.exit(f"{options.file} is not a file: see --help")
    edits: dict[str, list[int]] = {}
    groups: dict[tuple[str, str], list[str]] = {}
    for number, (site, pages) in enumerate(json.loads(options.file.read_text()).items()):
        kind = "terms" if site.startswith("terms-") else "documentation"
        for shift in SHIFTS:
            for page, nights in enumerate(pages.values()):
                url = f"https://site-{number}-{shift}.example/{page}"
                edits[url] = sorted((night + shift) % RECORDED for night in nights)
                for half in ("all", "held out" if number % 2 else "tuned on"):
                    groups.setdefault((kind, half), []).append(url)

    def differs(url: str, earlier: int, later: int) -> bool:
        return bisect_right(edits[url], earlier) != bisect_right(edits[url], later)

    print("rule   kind           sites     of weekly  mean days  longest  lateness")
    for rule in [options.rule] if options.rule else ("steps", "rates"):
        fetched = fetched_nights(edits, NIGHTS, differs, rule)
        for (kind, half), urls in sorted(groups.items()):
            print(f"{rule:<6} {kind:<14} {half:<9} {_figures(urls, edits, fetched)}", flush=True)


if __name__ == "__main__":
    main()
