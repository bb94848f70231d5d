"""What a rendering means for its page: its text, its links, its changes, and when it is rendered again.

A page is `unfinished` from the moment at which it is lined up for the browser, in the same commit as its capture. So a
stop, a crash and a budget need no care of their own. `owed_since` says that the next run renders it from the archive.
"""

from collections.abc import Iterable

from crawler.config import Config
from crawler.crawl.recrawl import schedule
from crawler.crawl.run import Run
from crawler.crawl.scope import reach
from crawler.parse.content.content import text_hash
from crawler.parse.link import Kind, Link
from crawler.render.findings import Findings
from crawler.render.verdict import Cause, Unfinished
from crawler.store.rows import Row
from crawler.store.store import RENDERED, linked_urls, pack_links
from crawler.text import printable

WAITING = "it waits for the browser, or a stop or a budget (CLOSESPIDER_*) came first"
_MOST_FAILURES = 5  # the wait after so many is the usual interval


class Results:
    """Writes what became of renderings to the store and the archive."""

    def __init__(self, config: Config, run: Run) -> None:
        self._config = config
        self._run = run

    def owe(self, row: Row) -> None:
        """The page is lined up for the browser."""
        row.page.unfinished = row.page.unfinished or WAITING
        row.page.owed_since = row.page.owed_since or row.last.fetched_at
        self._run.store.put(row)

    def dismiss(self, row: Row, loaded: Iterable[Link] = ()) -> None:
        """The page needs no rendering. What it has loaded meanwhile is archived, but leaves the crawl."""
        self._let_go(row, loaded)
        if row.page.unfinished:
            row.page.unfinished = row.page.owed_since = None
            self._run.store.put(row)

    def finished(self, row: Row, loaded: list[Link], found: Findings) -> None:
        """Keep the rendering, and compare it with the last finished one."""
        run, page = self._run, row.page
        has_new_payload = (page.modified_at or 0) >= (page.owed_since or row.last.fetched_at or 0)
        page.unfinished = page.owed_since = None
        run.changes.rendered(row, found.content)
        before, page.rendered = page.rendered, text_hash(found.text)
        differs = before != page.rendered
        self._store_links(row, [*loaded, *found.links])
        if before:
            run.planner.compared(row, page.changed_at == row.last.fetched_at, row.last.fetched_at or 0)
            schedule.reschedule(row, self._config)
        run.counters["rendered"] += 1
        if differs or has_new_payload or not page.rendering:
            run.recorder.record_rendering(row, found.text, found.views)
        run.store.put(row)
        run.link_follower.follow(row)
        if row.timing.queued is None:
            run.duplicates.review(row, differs)

    def unfinished(self, row: Row, loaded: list[Link], found: Findings | None, why: Unfinished) -> None:
        """The last finished rendering stands. Where the links of this one lead is crawled all the same."""
        run, page = self._run, row.page
        page.unfinished = printable(why.reason)
        new, old = [*loaded, *(found.links if found else ())], run.store.links(row.key + RENDERED)
        needs, others = (old, new) if page.rendered is not None else (new, old)
        self._store_links(row, [*needs, *(link for link in others if link.kind == Kind.LINK)])
        self._let_go(row, loaded)
        if found and why.is_worth_keeping and page.rendered is None:
            run.recorder.record_rendering(row, found.text, found.views)
        if why.cause is Cause.PUT_OFF:
            page.owed_since = page.owed_since or row.last.fetched_at
        else:
            page.owed_since = None
        if why.cause is Cause.FAILED and row.timing.queued is None:
            row.timing.retries = min(max(why.failures, 1), _MOST_FAILURES)  # it is tried again when its data is
            schedule.reschedule(row, self._config)
        run.counters["renderings/unfinished"] += 1
        run.store.put(row)
        run.link_follower.follow(row)

    def _store_links(self, row: Row, links: list[Link]) -> None:
        store, key = self._run.store, row.key + RENDERED
        links = [link for link in dict.fromkeys(links) if link.url != row.url and len(link.url) <= reach.MAX_URL_LENGTH]
        self._run.link_follower.unlink(row, linked_urls(store.packed_links(key)).difference(link.url for link in links))
        store.put_links(key, pack_links(links))

    def _let_go(self, row: Row, loaded: Iterable[Link]) -> None:
        """A counter's URL is new each time, and each would be fetched again for ever."""
        if fetched := {link.url for link in loaded}:
            for key in (row.key, row.key + RENDERED):
                fetched -= linked_urls(self._run.store.packed_links(key))
            self._run.link_follower.unlink(row, fetched)
