"""Acting on canonicals. A canonical is a claim: a URL becomes a duplicate only when the content bears it out.

`Claim.rests_on` names the URL on which a verdict rests or waits. When that URL is settled, the verdict is reviewed.
"""

from collections import Counter
from collections.abc import Callable

from crawler.archive.originals import Originals
from crawler.config import Config
from crawler.crawl import life
from crawler.crawl.dedup.learned_rules import Rules
from crawler.crawl.recrawl import schedule
from crawler.crawl.scope.families import Families
from crawler.crawl.scope.link_follower import LinkFollower
from crawler.crawl.tasks import RunContext, count_saving
from crawler.errors import confined_to
from crawler.parse import urls
from crawler.parse.content.content import difference
from crawler.parse.link import Kind, Link
from crawler.store.rows import DueFor, Row, Status
from crawler.store.store import Store

_MAX_STEPS = 8  # canonicals and redirects
_MAX_COMPARED = 2**21  # decoded bytes; the whole crawl waits for a comparison
_MAX_REVIEWED = 20  # refuted claims for each change of their target; the rest wait for their own next fetch


class Duplicates:
    """Judges each canonical claim, and keeps the verdicts true as pages change."""

    def __init__(
        self,
        config: Config,
        store: Store,
        context: RunContext,
        counters: Counter[str],
        originals: Originals,
        link_follower: LinkFollower,
        queue: Callable[[Row], None],
        families: Families,
    ) -> None:
        self._config = config
        self._store = store
        self._context = context
        self._counters = counters
        self._originals = originals
        self._link_follower = link_follower
        self._queue = queue
        self._rules = Rules(families)

    def skips(self, row: Row) -> str | None:
        """If a learned rule makes the URL a copy: queue the plain URL in its place, and return the reason."""
        if row.reach.kind not in (Kind.LINK, Kind.LISTED) or row.last.fetched_at or row.claim.claimed:
            return None
        target = self._store.get(plain) if (plain := self._offer_plain(row)) else None
        if not target or not (target.has_content or target.status == Status.UNFETCHED):
            return None
        if not self._rules.may_skip(row.url, target.url):
            return None
        self._rest(row, target)
        count_saving(self._counters, "rules", target.page.size)
        return f"not fetched: a learned rule makes it a copy of {target.url}"

    def settled(self, row: Row, was_duplicate: bool, changed: bool) -> None:
        """Judge the claim of a URL that the run is done with, and review the claims that rest on it."""
        if self._config.at(row.url).canonical_dedup == "off":
            return
        may_rest_on_a_rule = row.status == Status.BLOCKED and not row.page.original
        if row.status != Status.DUPLICATE and not may_rest_on_a_rule:
            self._judge(row, was_duplicate)
        if row.claim.claimed:
            self._review_claimants(row, changed)

    def review(self, row: Row, changed: bool) -> None:
        """A browser has shown the page, which may bear out a claim or undo one."""
        was_duplicate = row.status == Status.DUPLICATE
        life.apply(row, life.Event.DIFFERS, None)
        schedule.reschedule(row, self._config)
        self.settled(row, was_duplicate, changed)

    def _learns(self, row: Row) -> bool:
        return self._config.at(row.url).canonical_dedup == "learned"

    def _offer_plain(self, row: Row) -> str | None:
        plain = self._rules.plain(row.url) if self._learns(row) else None
        if plain:
            self._link_follower.offer(row, [Link(Kind.PLAIN, plain)])
        return plain

    def _judge(self, row: Row, was_duplicate: bool = False) -> None:
        row.claim.rests_on, row.claim.refuted, row.claim.refutation = None, 0, None
        self._store.put(row)
        if not row.has_content or row.reach.sitemap or not self._context.in_crawl(row):
            return
        url = self._offer_plain(row) or row.claim.canonical_other
        for _ in range(_MAX_STEPS):
            target = self._store.get(url) if url and urls.site_of(url) == urls.site_of(row.url) else None
            if target is None or target is row or not self._context.in_crawl(target):
                return
            if target.timing.queued is None and target.status == Status.REDIRECT:
                url = target.last.redirect_to
                continue
            try:
                refutation = self._difference(row, target)
            except _NotYet:
                self._rest(row, target)
                return
            if refutation is None:
                self._confirm(row, target, was_duplicate)
                return
            self._refute(row, target, refutation, was_duplicate)
            url = target.claim.canonical_other

    def _difference(self, row: Row, target: Row) -> str | None:
        if target.timing.queued is not None or not target.has_content or any(map(self._awaits_browser, (row, target))):
            raise _NotYet
        if row.page.rendered and target.page.rendered and row.page.rendered != target.page.rendered:
            return "a browser shows other words on it"
        limit = min(self._config.parse_max_size, _MAX_COMPARED)
        copy, original = (self._originals.opener(each, limit)() for each in (row, target))
        if copy is None or original is None:
            raise _NotYet
        if copy.complete and original.complete and copy.content and original.content:
            with confined_to(row.url):
                return difference(copy, original)
        return None if row.page.digest == target.page.digest else "its bytes differ, and its content cannot be compared"

    def _awaits_browser(self, row: Row) -> bool:
        return bool(row.page.shell) and not row.page.rendered and self._config.at(row.url).render != "off"

    def _confirm(self, row: Row, target: Row, was_duplicate: bool) -> None:
        self._rest(row, target)
        row.claim.refuted, row.claim.refutation = 0, None
        if self._leads_to(target, row):  # of a cycle, one stays
            return
        life.apply(row, life.Event.COPIES, f"same content as {target.url}")
        schedule.reschedule(row, self._config)
        if self._learns(row) and not was_duplicate:
            self._rules.confirm(row.url, target.url)

    def _leads_to(self, start: Row, goal: Row) -> bool:
        node: Row | None = start
        while node and node is not goal and node.status == Status.DUPLICATE and node.claim.rests_on:
            node = self._store.by_key(node.claim.rests_on)
        return node is goal

    def _refute(self, row: Row, target: Row, refutation: str, was_duplicate: bool) -> None:
        if row.claim.refuted:
            return
        row.claim.refuted, row.claim.refutation = 1, refutation
        self._rest(row, target)
        if was_duplicate:  # so may the others be, that have not been seen since the target changed
            changed_at = target.page.changed_at or target.page.modified_at or 0
            for other in self._store.claimants(target.key):
                if other.status == Status.DUPLICATE and (other.last.fetched_at or changed_at) < changed_at:
                    self._release(other)
        if self._learns(row) and self._rules.refute(row.url, target.url):
            for other in self._store.skipped_by_rules(row.site):
                plain = self._rules.plain(other.url)
                if plain is None or urls.key_of(plain) != other.claim.rests_on:
                    self._release(other)

    def _review_claimants(self, target: Row, changed: bool) -> None:
        copies, refuted = [], []
        # A target that is itself skipped by a rule has not failed.
        failed = not target.has_content and target.status != Status.DUPLICATE
        for row in self._store.claimants(target.key):
            if row.timing.queued is not None or not self._context.in_crawl(row):
                continue
            if row.status != Status.DUPLICATE:
                refuted.append(row) if row.claim.refuted and not failed else self._judge(row)
            elif failed:
                self._release(row)
            elif row.last.fetched_at and not self._context.dealt_with(row):
                copies.append(row)
        for row in refuted[:_MAX_REVIEWED] if changed else ():
            self._judge(row)
        if copies and changed:  # copies mostly change along with their target, and one is fetched to see that they did
            copies.sort(key=lambda row: row.last.fetched_at or 0, reverse=True)
            self._queue(copies.pop())
        for row in copies:
            count_saving(self._counters, "duplicates", row.page.size)

    def _release(self, row: Row) -> None:
        life.apply(row, life.Event.DIFFERS, None)
        fetched, dealt_with = row.last.fetched_at, self._context.dealt_with(row)
        if fetched:
            schedule.reschedule(row, self._config)
        else:
            schedule.due_now(row, DueFor.RECONSIDERED)
        self._store.put(row)
        if not fetched:
            if dealt_with and row.claim.rests_on and (target := self._store.by_key(row.claim.rests_on)):
                count_saving(self._counters, "rules", target.page.size, fetches=-1)
            row.claim.rests_on = None
        if self._context.in_crawl(row) and not (fetched and dealt_with):
            self._queue(row)

    def _rest(self, row: Row, target: Row) -> None:
        row.claim.rests_on = target.key
        self._store.put(row)
        if not target.claim.claimed:
            target.claim.claimed = 1
            self._store.put(target)


class _NotYet(Exception):
    """The two pages cannot be compared now."""
