"""What the end of a task means for its URL: its status, its changes, its links and its next fetch."""

import logging
from collections import Counter

from crawler.archive.recorder import Recorded
from crawler.config import Config
from crawler.crawl import life
from crawler.crawl.life import Event
from crawler.crawl.reading import Reading, refresh_in
from crawler.crawl.recrawl.schedule import Schedule
from crawler.crawl.scope import reach
from crawler.crawl.scope.link_follower import LinkFollower
from crawler.crawl.tasks import RunContext
from crawler.parse.content.content import text_hash
from crawler.parse.link import Kind, Link
from crawler.store.rows import FELL_BACK, GOOD, Change, Row, Status
from crawler.store.store import RENDERED, Store, linked_urls, pack_links

logger = logging.getLogger(__name__)


class Outcomes:
    """Updates a URL's row when its task ends."""

    def __init__(
        self, config: Config, store: Store, context: RunContext, counters: Counter[str], link_follower: LinkFollower
    ) -> None:
        self._config = config
        self._store = store
        self._context = context
        self._counters = counters
        self._link_follower = link_follower

    def recorded(self, recorded: Recorded, reading: Reading | None, note: str | None) -> bool:
        """The URL's best capture is in the archive. Returns whether its content has changed."""
        row, best, was_gone = recorded.row, recorded.best, recorded.row.status == Status.GONE
        if best.status in (301, 308) and row.status in GOOD and row.page.original and not best.challenge:
            self._moved_for_good(row, best.started_at)
        event, reason = life.event_of(best)
        self._apply(row, event, note or reason)
        self._counters["challenged"] += bool(best.challenge)
        links = self._take_links(row, reading) if best.succeeded or best.confirms else []
        changed = (best.whole or best.confirms) and self._compare(recorded, reading, was_gone)
        if (before := recorded.last_before.redirect_to) and before != row.last.redirect_to:
            self._link_follower.unlink(row, [before])
        if (before := recorded.canonical_before) and before != row.claim.canonical_other:
            self._link_follower.unlink(row, [before])
        self._link_follower.follow(row, links)
        self._close(
            row,
            due=best.whole and (bool(reading and reading.skipped) or reach.lacks_links(row, self._config.at(row.url))),
        )
        return changed

    def unanswered(self, row: Row, event: Event | None, reason: str | None, host_silent: bool = False) -> None:
        """The URL has no capture in this run. What was known of its page stays."""
        if host_silent and row.reach.bare and not row.last.fetched_at and event in (Event.FAILED, Event.HOST_FAILED):
            row.reach.bare, event, reason = FELL_BACK, Event.MISSING, f"{reason}; trying http"
        due = event is not None and self._apply(row, event, reason)
        self._link_follower.follow(row, [])
        self._close(row, due)

    def rendered(self, row: Row, links: list[Link], text: str) -> bool:
        """A browser has shown the page. Returns whether its words are not the ones that are kept already."""
        before, row.page.rendered = row.page.rendered, text_hash(text)
        links = [link for link in dict.fromkeys(links) if link.url != row.url and len(link.url) <= reach.MAX_URL_LENGTH]
        stored = self._store.packed_links(row.key + RENDERED)
        self._link_follower.unlink(row, linked_urls(stored).difference(link.url for link in links))
        self._store.put_links(row.key + RENDERED, pack_links(links))
        differs = before != row.page.rendered
        if before:
            if differs:
                self._note_change(row, "changed", row.last.fetched_at or self._context.clock.time())
            schedule = Schedule.of(self._config.at(row.url))
            schedule.adapt(row, changed=row.page.changed_at == row.last.fetched_at)
            row.timing.wait = schedule.wait(row)
        self._counters["rendered"] += 1
        self._store.put(row)
        return differs

    def _apply(self, row: Row, event: Event, reason: str | None) -> bool:
        was_gone = row.status == Status.GONE
        due = life.apply(row, event, reason, self._config.at(row.url).recrawl_max_failures)
        if row.status == Status.GONE and not was_gone and row.page.modified_at:
            self._note_change(row, "gone", self._context.clock.time())
        return due

    def _moved_for_good(self, row: Row, at: float) -> None:
        self._note_change(row, "gone", at)
        self._link_follower.unlink(row, linked_urls(self._store.packed_links(row.key)))
        row.page.parsed = 0

    def _take_links(self, row: Row, reading: Reading | None) -> list[Link] | None:
        """Store what was read. Returns the links, if they are at hand."""
        page, links = row.page, None
        if reading and reading.shell is not None:
            page.shell = int(reading.shell and reach.is_page(row))
        self._counters["shells"] += bool(page.shell and self._config.at(row.url).render == "off")
        if reading and reading.packed is not None:
            if reading.packed:
                self._store.put_links(row.key, reading.packed)
            page.parsed, page.cut, links, refresh = 1, reading.cut, reading.links, reading.refresh
            self._link_follower.unlink(row, reading.dropped)
            if row.reach.kind != Kind.SITEMAP and reading.is_html and not reading.is_list:
                row.reach.sitemap = 0  # a sitemap that the site lacks has redirected to this page
        else:
            stored = page.parsed and reach.wants_links(row, self._config.at(row.url))
            links = self._link_follower.few_links(row) if stored else []
            refresh = refresh_in(links or [])
        self._counters["cut"] += bool(page.cut or row.last.truncated in ("length", "time"))
        if refresh:
            life.apply(row, Event.REFRESHES, row.reason)
            row.last.redirect_to = refresh
        return links

    def _compare(self, recorded: Recorded, reading: Reading | None, was_gone: bool) -> bool:
        row, before, at = recorded.row, recorded.page_before, recorded.best.started_at
        page, config = row.page, self._config.at(row.url)
        if not before.modified_at:
            self._note_change(row, "new", at)
            return False
        new_bytes = changed = page is not before and page.digest != before.digest and before.digest is not None
        if page is not before and reading and reading.content:
            page.content, earlier = reading.content, before.content or reading.content_before
            changed = page.content != earlier if earlier else new_bytes
        awaits_browser = page.rendered is not None and config.render != "off"
        if changed:  # what a browser showed is out of date
            page.rendering, page.rendered = None, page.rendered if awaits_browser else None
        if awaits_browser and page.shell:  # only what its scripts show is its content
            changed = False
        if changed or was_gone:
            self._note_change(row, "new" if was_gone else "changed", at)
        if not awaits_browser:
            Schedule.of(config).adapt(row, new_bytes if config.recrawl_change == "bytes" else changed)
        return changed

    def _note_change(self, row: Row, change: str, at: float) -> None:
        known = row.page.changed_at == at
        row.page.changed_at = row.page.changed_at if change == "gone" else at
        if not known and reach.is_page(row) and row.status != Status.REDIRECT:
            self._store.batch.changes[row.key] = Change(self._context.run, row.key, at, change)
            self._counters[f"changes/{change}"] += 1

    def _close(self, row: Row, due: bool) -> None:
        """Take the URL off the queue, and set its next fetch."""
        timing = row.timing
        self._counters["urls/settled"] += timing.queued is not None
        timing.queued, timing.run, timing.counted_from = None, self._context.run, self._context.process_start
        timing.wait = 0 if due else Schedule.of(self._config.at(row.url)).wait(row)
        self._store.put(row)
        logger.debug("%s %s %s", row.status, row.url, row.reason or "")
