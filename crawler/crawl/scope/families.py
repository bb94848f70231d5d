"""Learning from a site which families of URLs need not be fetched.

Repeats, learned machinery and learned canonical rules all work alike, and differ only in what they take as evidence.
A family's rule holds once it has enough evidence. From then on its URLs are skipped, but for a share that is fetched
as a check. Each skipped URL rests on the rule, so that a counter-example can bring all of them back.

Rules are in the store, and one process owns all of a site's. Memory holds the ones that were used last.
"""

from collections.abc import Callable
from math import isqrt

from cachetools import LRUCache

from crawler.crawl import life
from crawler.crawl.recrawl import schedule
from crawler.crawl.tasks import RunContext
from crawler.parse import urls
from crawler.store.rows import DueFor, Row, Rule, RuleKind, Status
from crawler.store.store import Store

_RAREST_CHECK = 100


def holds(rule: Rule) -> bool:
    """Whether the rule's URLs are skipped."""
    return not rule.retired_by and rule.pairs >= rule.needed


class Families:
    """The rules of all three kinds, and the URLs that rest on them."""

    def __init__(self, store: Store, context: RunContext, queue: Callable[[Row], None]) -> None:
        self._store = store
        self._context = context
        self._queue = queue
        self._cache: LRUCache[bytes, Rule] = LRUCache(20_000)

    def rule(self, key: bytes, kind: RuleKind, url: str, pattern: str, needed: int, parameter: str = "") -> Rule:
        """The rule with this key. If there is none, a new one for the URL's site, which is stored once it changes."""
        if (rule := self._cache.get(key)) is None:
            rule = self._store.rule(key) or Rule(key, "", "", parameter, kind=kind.value, needed=needed)
            rule.site, rule.path = urls.site_of(url), pattern  # format 2 stored no names with its machinery
            self._cache[key] = rule
        return rule

    def support(self, rule: Rule, weight: int = 1) -> None:
        """Add evidence for the rule."""
        rule.pairs += weight
        self._store.put_rule(rule)

    def skips(self, *rules: Rule, doubted: bool = False) -> bool:
        """Count a URL that these rules apply to. False if it is `doubted`, or it is its turn to check one of them.

        The 4th, 12th, 24th and 40th are checked, and so on up to every hundredth. With a fixed share, a space of
        filters in which each page links to enough others would never end.
        """
        for rule in rules:
            rule.matched += 1
            square = 2 * rule.matched + 1
            doubted |= isqrt(square) ** 2 == square or rule.matched % _RAREST_CHECK == 0
        for rule in rules:
            rule.skipped += not doubted
            self._store.put_rule(rule)
        return not doubted

    def rest(self, row: Row, rule: Rule) -> None:
        """Note that the URL is skipped by this rule."""
        if not row.has_content:  # else the archive has it, and it may rest on its canonical
            row.claim.rests_on = rule.key
            self._store.put(row)

    def retire(self, rule: Rule, counter_example: str) -> None:
        """End the rule for good."""
        if not rule.retired_by:
            held, rule.retired_by = holds(rule), counter_example
            self._store.put_rule(rule)
            if held:
                self._release(rule, owed=False)

    def start_over(self, rule: Rule, needed: int, owed: bool) -> None:
        """Forget the evidence. With `owed`, the URLs that were skipped are fetched even if the rule comes back."""
        held = holds(rule)
        rule.pairs, rule.needed, rule.matched = 0, needed, 0
        self._store.put_rule(rule)
        if held:
            self._release(rule, owed)

    @staticmethod
    def is_owed(row: Row) -> bool:
        """Whether the URL was skipped by a rule that has been refuted since."""
        return row.status == Status.UNFETCHED and row.claim.rests_on is not None

    def _release(self, rule: Rule, owed: bool) -> None:
        for row in self._store.claimants(rule.key):
            if row.status == Status.BLOCKED:
                life.apply(row, life.Event.REPRIEVED, None)
                schedule.due_now(row, DueFor.RECONSIDERED)
                row.claim.rests_on = rule.key if owed else None
                self._store.put(row)
                if self._context.in_crawl(row):
                    self._queue(row)
