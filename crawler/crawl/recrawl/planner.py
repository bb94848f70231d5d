"""Learning from a run's fetches when each URL is to be fetched next, and which cannot wait that long."""

from collections.abc import Callable
from dataclasses import dataclass

from cachetools import LRUCache

from crawler.config import Config
from crawler.crawl.recrawl import dates, rates, schedule
from crawler.crawl.recrawl.bursts import Burst
from crawler.crawl.recrawl.schedule import Schedule
from crawler.crawl.roles import is_page
from crawler.crawl.tasks import RunContext
from crawler.parse import urls
from crawler.parse.link import Kind
from crawler.store.crawling.due import due_from
from crawler.store.rows import DueFor, Origin, Row, Status
from crawler.store.store import Store

_SHRINK, _GROW = 0.5, 1.5  # by the rule `steps`
_FEW_URLS = 8  # a host with no more has no spike to spread
_WEIGHT_IN_BURST = 0.3  # of an edit that a burst led to: the next burst will lead to the page again
_GOLDEN = (5**0.5 - 1) / 2  # its multiples, less their whole parts, lie evenly between 0 and 1
_HOSTS = 10_000
_MOST_CLAIMS = 200_000  # that wait in memory
_REST_BEFORE_TRY = 0.25  # of the base interval, on a host whose dates are doubted
_DATED = (DueFor.CLAIMED, DueFor.DATED)
_OUT_OF_TURN = (*_DATED, DueFor.BURST)


@dataclass(slots=True)
class _Night:
    """What this run has learned of one host."""

    origin: Origin
    burst: Burst
    claims: dates.Claims
    rate_before: float | None = None  # the host's, before this run's evidence
    fetches: int = 0


class Planner:
    """Sets the next fetch of each URL that a run deals with, and queues those that a burst or a date makes due."""

    def __init__(self, config: Config, store: Store, context: RunContext, queue: Callable[[Row], None]) -> None:
        self._config = config
        self._store = store
        self._context = context
        self._queue = queue
        self._nights: LRUCache[int, _Night] = LRUCache(_HOSTS)
        self._claims = 0  # that were put in line and not taken from it

    # What a fetch has shown.

    def first_seen(self, row: Row, at: float) -> None:
        """Start watching a URL whose first whole capture began at that time."""
        config, timing = self._config.at(row.url), row.timing
        if config.recrawl_rule == "steps" or not _is_watched(row):
            return
        timing.compared_at = at
        origin = self._store.origin(urls.origin_of(row.url))
        origin.watched_urls += 1
        self._store.put_origin(origin)
        if origin.watched_urls > _FEW_URLS:
            chance = origin.watched_urls * _GOLDEN % 1
            timing.stretch = rates.rounded(rates.scattered(1, config.recrawl_min_factor, chance))

    def compared(self, row: Row, changed: bool, at: float) -> None:
        """Learn from whether the capture that began at that time differs from the one before. `reschedule` follows."""
        config, timing, cause = self._config.at(row.url), row.timing, DueFor(row.timing.due_for)
        if timing.compared_at == at and not changed:  # the same capture was rendered again
            return
        if cause in _OUT_OF_TURN:
            timing.due_for = DueFor.NONE.value
        if config.recrawl_rule == "steps" or not _is_watched(row):
            timing.stretch = Schedule.of(config).bounded((timing.stretch or 1) * (_SHRINK if changed else _GROW))
            timing.compared_at = None
            return
        night = self._night(row)
        night.origin.watched_urls += timing.compared_at is None
        if cause is DueFor.DATED:
            self._judge_date(night, right=changed)
        if Schedule.of(config).base_of(row):  # with a base of 0 there is no unit for a rate, and no interval to set
            # An edit that a date told of needs no schedule to find it, so it does not count towards the rate.
            told = cause in _DATED and not dates.is_doubted(night.origin)
            self._weigh(row, night, changed and not told, cause, at)
            self._set_stretch(row, night, changed and not told, cause)
        timing.compared_at = at
        self._store.put_origin(night.origin)
        self._follow_burst(night, cause)

    def settled(self, row: Row, cannot_wait: DueFor | None = None) -> None:
        """Set the next fetch of a URL whose turn in this run is over."""
        timing = row.timing
        if timing.due_for == DueFor.DATED and row.status in (Status.REDIRECT, Status.GONE):
            self._judge_date(self._night(row), right=timing.retries == 1)  # only a page that has just gone is news
        # A page that is rendered is compared later, and the cause of its fetch still matters then.
        if not (timing.due_for in _OUT_OF_TURN and row.has_content and row.page.rendered):
            timing.due_for = DueFor.NONE.value
        timing.counted_from = self._context.process_start
        if cannot_wait:
            schedule.due_next_run(row, cannot_wait)
        else:
            schedule.reschedule(row, self._config)

    def _weigh(self, row: Row, night: _Night, edited: bool, cause: DueFor, at: float) -> None:
        """Add a fetch to the evidence of its URL and, if that is a page, of its host."""
        own, timing = Schedule.of(self._config.at(row.url)), row.timing
        base, host = own.base_of(row), night.origin if is_page(row) else None
        if timing.compared_at is None:
            rates.take_over(timing, base)
            seconds = own.interval(row)
        else:
            seconds = max(0.0, at - timing.compared_at)
        edits = 0.0
        if edited:
            rate = rates.page_rate(timing, rates.host_rate(host, base), base)
            edits = rates.edits_behind_change(rate, seconds / base) * (_WEIGHT_IN_BURST if cause is DueFor.BURST else 1)
        if host:
            if cause not in _DATED:
                self._note_surprise(night, row, edited, seconds / base, base)
            rates.add_evidence(host, edits, seconds)
        rates.add_evidence(timing, edits, seconds)

    def _set_stretch(self, row: Row, night: _Night, edited: bool, cause: DueFor) -> None:
        config, timing = self._config.at(row.url), row.timing
        own, host = Schedule.of(config), night.origin if is_page(row) else None
        base, last = own.base_of(row), own.bounded(timing.stretch)
        prior = rates.host_rate(host, base) * (dates.share_untold(host) if host and config.sitemaps else 1)
        rate = rates.page_rate(timing, prior, base)
        stretch = own.bounded(rates.stretch_for(rate, last, edited and cause is not DueFor.BURST))
        if night.origin.watched_urls > _FEW_URLS:
            night.fetches += 1
            chance = (night.fetches + self._context.run**2) * _GOLDEN % 1
            if timing.compared_at is None or cause is DueFor.BURST:
                stretch = rates.scattered(stretch, own.min_factor, chance)
            elif cause is not DueFor.DATED:  # a date has taken the page out of step already
                stretch = rates.jittered(stretch, last, own.max_factor, chance)
        timing.stretch = own.bounded(rates.rounded(own.bounded(stretch)))

    def _night(self, row: Row) -> _Night:
        night = self._nights.get(row.origin)
        if night is None:
            origin = self._store.origin(urls.origin_of(row.url))
            night = self._nights[row.origin] = _Night(origin, Burst(origin.key), dates.Claims(origin))
        return night

    # Bursts.

    def _note_surprise(self, night: _Night, row: Row, changed: bool, bases: float, base: float) -> None:
        if night.rate_before is None:
            night.rate_before = rates.host_rate(night.origin, base) / base
        rate = rates.page_rate(row.timing, night.rate_before * base, base)
        night.burst.note(changed, rates.chance_of_change(rate, bases))
        if changed:
            dates.note_missed(night.origin)

    def _follow_burst(self, night: _Night, cause: DueFor) -> None:
        origin, start = night.origin, self._context.process_start
        # A burst may take several runs. The pages that were seen since it was noticed have been through it.
        noticed_at = min(origin.burst_at, start) if cause is DueFor.BURST else start
        for row in night.burst.candidates(self._store, noticed_at) if origin.watched_urls > 1 else ():
            if self._bring_forward(row):
                night.burst.take()
                origin.burst_at = noticed_at

    def _bring_forward(self, row: Row) -> bool:
        """Give a page the shortest interval that the bounds allow, and queue it if that is over."""
        timing, own, now = row.timing, Schedule.of(self._config.at(row.url)), self._context.clock.time()
        if not self._is_at_rest(row) or not row.has_content or not is_page(row) or row.status == Status.DUPLICATE:
            return False
        if own.bounded(timing.stretch) == own.min_factor or schedule.is_due(row, self._config, now):
            return False
        timing.due_for = DueFor.BURST.value
        timing.stretch = own.min_factor
        schedule.reschedule(row, self._config)
        self._store.put(row)
        if due_from(timing.counted_from, own.wait(row), now) <= now:
            self._queue(row)
        return True

    def _is_at_rest(self, row: Row) -> bool:
        return row.timing.queued is None and self._context.in_crawl(row) and not self._context.dealt_with(row)

    # Dates.

    def dated(self, row: Row, date: float) -> None:
        """Take the date that a sitemap or feed gives the URL, and queue it if that is worth a fetch."""
        known, timing = row.reach.lastmod, row.timing
        is_news = dates.take_date(row, date, self._context.clock.time())
        if row.reach.lastmod != known:
            self._store.put(row)
        if not (is_news or timing.due_for == DueFor.CLAIMED) or row.status in (Status.UNFETCHED, Status.DUPLICATE):
            return
        if self._config.at(row.url).recrawl_rule == "steps" or not is_page(row) or row.status == Status.BLOCKED:
            if is_news and self._is_at_rest(row):
                self._queue(row)
        elif self._context.dealt_with(row):
            self._dated_after_fetch(row, date, is_news)
        elif is_news or not dates.is_doubted(self._night(row).origin):
            self._claim(row)
        else:
            self._mark(row, DueFor.NONE)

    def _dated_after_fetch(self, row: Row, date: float, is_news: bool) -> None:
        timing, fetched_at = row.timing, row.last.fetched_at or 0
        if not is_news or timing.due_for or dates.is_doubted(origin := self._night(row).origin):
            return
        if fetched_at < date <= self._context.clock.time():
            self._mark(row, DueFor.CLAIMED)  # the next run reads the list again, and takes it up
        elif row.page.changed_at == fetched_at:  # the edit was counted as one that no date told of
            timing.edits = max(0.0, timing.edits - 1)
            origin.edits = max(0.0, origin.edits - 1)
            self._store.put_origin(origin)

    def _claim(self, row: Row) -> None:
        if row.timing.due_for in (DueFor.NONE, DueFor.BURST):
            self._mark(row, DueFor.CLAIMED)
        night = self._night(row)
        if row.timing.queued is not None or not night.claims.has_room(night.origin):
            return
        night.claims.waiting.append(row.key)
        self._claims += 1
        if self._claims > _MOST_CLAIMS and not dates.is_doubted(night.origin):
            night.claims.tries += 1  # the store's queue holds any number
        self._try_claims(night)

    def _judge_date(self, night: _Night, right: bool) -> None:
        dates.judge(night.origin, right)
        self._store.put_origin(night.origin)
        if right:
            night.claims.proved_right()
            self._try_claims(night)

    def _try_claims(self, night: _Night) -> None:
        claims = night.claims
        while claims.waiting and claims.tries:
            row = self._store.by_key(claims.waiting.pop())
            self._claims -= 1
            if row and self._is_at_rest(row) and self._is_fair_try(row, night.origin):
                claims.tries -= 1
                self._mark(row, DueFor.DATED)
                self._queue(row)

    def _is_fair_try(self, row: Row, origin: Origin) -> bool:
        """Sitemaps begin with home pages, which may change daily and so would bear out any date."""
        rested = self._context.clock.time() - (row.last.fetched_at or 0)
        base = Schedule.of(self._config.at(row.url)).base_of(row)
        return not dates.is_doubted(origin) or rested >= _REST_BEFORE_TRY * base

    def _mark(self, row: Row, cause: DueFor) -> None:
        row.timing.due_for = cause.value
        self._store.put(row)


def _is_watched(row: Row) -> bool:
    """Sitemaps are read in every run, and a robots.txt whenever its host is visited."""
    return not row.reach.sitemap and row.reach.kind != Kind.ROBOTS
