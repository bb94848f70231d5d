"""What the end of a task means for its URL: its status, its changes, its links and its next fetch."""

import logging
from collections import Counter

from crawler.archive.recorder import Recorded
from crawler.config import Config
from crawler.crawl import life
from crawler.crawl.changes import ChangeDetector
from crawler.crawl.life import Event
from crawler.crawl.reading import Reading, refresh_in
from crawler.crawl.recrawl.planner import Planner
from crawler.crawl.scope import reach
from crawler.crawl.scope.link_follower import LinkFollower
from crawler.crawl.tasks import RunContext
from crawler.parse.link import Kind, Link
from crawler.store.rows import FELL_BACK, GOOD, DueFor, Row
from crawler.store.store import Store, linked_urls

logger = logging.getLogger(__name__)


class Outcomes:
    """Updates a URL's row when its task ends."""

    def __init__(
        self,
        config: Config,
        store: Store,
        context: RunContext,
        counters: Counter[str],
        link_follower: LinkFollower,
        changes: ChangeDetector,
        planner: Planner,
    ) -> None:
        self._config = config
        self._store = store
        self._context = context
        self._counters = counters
        self._link_follower = link_follower
        self._changes = changes
        self._planner = planner

    def recorded(self, recorded: Recorded, reading: Reading | None, note: str | None) -> bool:
        """The URL's best capture is in the archive. Returns whether its content has changed."""
        row, best = recorded.row, recorded.best
        if best.status in (301, 308) and row.status in GOOD and row.page.original and not best.challenge:
            self._moved_for_good(row)
        reading = reading or Reading(best.started_at)
        if reading.skipped and recorded.page_before.original:  # It is left to the next run to compare.
            row.page = recorded.page_before
        loss = self._changes.loss(recorded, reading.compared, reading.refresh)
        event, reason = loss or life.event_of(best)
        self._apply(row, event, reason if loss else note or reason)
        self._counters["challenged"] += bool(best.challenge)
        links = self._take_links(row, reading) if (best.succeeded or best.confirms) and not loss else []
        changed = (best.whole or best.confirms) and not loss and self._compare(recorded, reading)
        if (before := recorded.last_before.redirect_to) and before != row.last.redirect_to:
            self._link_follower.unlink(row, [before])
        if (before := recorded.canonical_before) and before != row.claim.canonical_other:
            self._link_follower.unlink(row, [before])
        self._link_follower.follow(row, links)
        unread = best.whole and not loss and (reading.skipped or reach.lacks_links(row, self._config.at(row.url)))
        self._close(row, DueFor.LINKS if unread else None)
        return changed

    def unanswered(self, row: Row, event: Event | None, reason: str | None, host_silent: bool = False) -> None:
        """The URL has no capture in this run. What was known of its page stays."""
        if host_silent and row.reach.bare and not row.last.fetched_at and event in (Event.FAILED, Event.HOST_FAILED):
            row.reach.bare, event, reason = FELL_BACK, Event.MISSING, f"{reason}; trying http"
        due = event is not None and self._apply(row, event, reason)
        self._link_follower.follow(row, [])
        self._close(row, DueFor.OUTAGE if due else None)

    def _apply(self, row: Row, event: Event, reason: str | None) -> bool:
        due = life.apply(row, event, reason, self._config.at(row.url).recrawl_max_failures)
        self._changes.note_if_gone(row, event)
        return due

    def _moved_for_good(self, row: Row) -> None:
        self._link_follower.unlink(row, linked_urls(self._store.packed_links(row.key)))
        row.page.parsed = 0

    def _take_links(self, row: Row, reading: Reading | None) -> list[Link] | None:
        """Store what was read. Returns the links, if they are at hand."""
        page, links = row.page, None
        if reading and reading.shell is not None:
            page.shell = int(reading.shell and reach.is_page(row))
        if (page.shell or page.unfinished) and self._config.at(row.url).render == "off":
            self._counters["shells"] += page.shell
            page.unfinished = page.owed_since = None
        if reading and reading.packed is not None:
            if reading.packed:
                self._store.put_links(row.key, reading.packed)
            page.parsed, page.cut, links, refresh = 1, reading.cut, reading.links, reading.refresh
            self._link_follower.unlink(row, reading.dropped)
            if row.reach.kind not in (Kind.SITEMAP, Kind.FEED) and reading.is_html and not reading.is_list:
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

    def _compare(self, recorded: Recorded, reading: Reading) -> bool:
        row, before, config = recorded.row, recorded.page_before, self._config.at(recorded.row.url)
        changed = self._changes.arrived(recorded, reading.compared)
        new_bytes = row.page.digest != before.digest and before.digest is not None
        at = recorded.best.started_at
        if not before.modified_at:
            self._planner.first_seen(row, at)
        elif row.page.rendered is None or config.render == "off":
            self._planner.compared(row, new_bytes if config.recrawl_change == "bytes" else changed, at)
        return changed

    def _close(self, row: Row, cannot_wait: DueFor | None) -> None:
        """Take the URL off the queue, and set its next fetch."""
        timing = row.timing
        self._counters["urls/settled"] += timing.queued is not None
        timing.queued, timing.run = None, self._context.run
        self._planner.settled(row, cannot_wait)
        self._store.put(row)
        logger.debug("%s %s %s", row.status, row.url, row.reason or "")
