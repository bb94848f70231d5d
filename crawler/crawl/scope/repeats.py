"""Sparing the families of URLs whose pages bring nothing new: sort orders, filters, logins and empty calendar days.

A page is new if it has a trait that its origin's other pages lack, or if it leads to a page that is. Any other page is
a repeat, and is evidence against its family. How much depends on what it says of the next one. A list in another order
says much. A twin, which is the same as an earlier page of its family, says little: "no reviews yet" on ten products
does not tell of the eleventh. One new page wipes the evidence out, and the longer the run of repeats before it, the
more is needed from then on.

Two kinds of URL are fetched whatever their family does. One is the next page of a list that has just brought something
new. The other is each page of a list in its default order, since only that is sure to name all that the list holds.
"""

import re
from enum import Enum, auto
from zlib import crc32

from cachetools import LRUCache

from crawler.config import Config
from crawler.crawl.scope import reach
from crawler.crawl.scope.families import Families, holds
from crawler.crawl.scope.seen_traits import SeenTraits
from crawler.parse import urls
from crawler.parse.http.charset import HTML_TYPES
from crawler.parse.link import Hint, Kind
from crawler.parse.traits import Traits, inline_data, steady
from crawler.parse.url.families import Family, Relation, family_of, is_other_page, rearranges, return_address
from crawler.store.rows import SAMPLED, Page, Row, Rule, RuleKind
from crawler.store.store import Store

NEEDED = 128
# The evidence in a repeat and in a twin. So 8 sort orders in a row spare their family, and 43 empty days.
_WEIGHTS = {Relation.RETURN: (4, 16), Relation.DATED: (3, 3), Relation.VIEW: (16, 1), Relation.OTHER: (8, 1)}
_WEIGHTS_FROM_A_REPEAT = (16, 4)
_PER_NEW_PAGE = 4  # more is needed against a family that has brought much
_EXPORT = re.compile("csv|tab-separated|rss|atom|calendar")
_MOST_NEEDED = 2**30
_MOST_NOISE = 20  # unseen pieces; a page with more does not owe them to its clocks and tokens
_MOST_COUNTS = 100  # the same for a narrowed list, which may have a count beside each filter
_KEPT_OF_A_PAGE = 64  # unseen pieces of a page that has no views; enough to learn a site's frame in a few pages


class _Verdict(Enum):
    NEW = auto()
    REPEAT = auto()
    TWIN = auto()


class Repeats:
    """Judges each page that is read for its links, and says which URLs to spare."""

    def __init__(self, config: Config, store: Store, families: Families) -> None:
        self._config = config
        self._store = store
        self._families = families
        self._seen = SeenTraits(store)
        self._sources: LRUCache[bytes, Row] = LRUCache(2000)  # one page leads to many

    def reason(self, row: Row) -> str | None:
        """Why the URL is spared, if it is. The pages from which a rule was learned go on being fetched."""
        if (row.last.fetched_at and row.page.repeats != SAMPLED) or self._families.is_owed(row):
            return None
        source = self._source(row) if row.reach.kind == Kind.LINK else None
        if source is None:
            return None
        family = family_of(row.url, source.url)
        rule = self._rule(row, family)
        continues = row.reach.hint == Hint.NEXT and (source.page.default_order or not source.page.repeats)
        if continues or not holds(rule) or self._may_be_the_only_way(row, family) or not self._families.skips(rule):
            return None
        self._families.rest(row, rule)
        return f"the last pages like {family.pattern} brought nothing new"

    def _may_be_the_only_way(self, row: Row, family: Family) -> bool:
        """`/item/5?from=list` repeats `/item/5` only if the crawl knows of that too."""
        stem, _, query = row.url.partition("?")
        if not query or family.relation is not Relation.OTHER:
            return False
        pairs = query.split("&")
        shorter = ("&".join(pairs[:at] + pairs[at + 1 :]) for at in range(len(pairs)))
        return not self._store.by_keys(urls.key_of(f"{stem}?{each}" if each else stem) for each in shorter)

    def learn(self, row: Row, traits: Traits | None, before: Page) -> None:
        """From a whole page or document that has just been recorded. `before` is what the URL had until then."""
        if row.reach.scope is None or row.page.digest == before.digest or not reach.is_page(row):
            return
        row.page.repeats, row.page.default_order = before.repeats, before.default_order
        is_first = before.digest is None
        source = self._source(row)
        family = self._family(row, source)
        verdict = self._judge(row, traits, source, family) if traits else self._judge_file(row)
        if source and family and source.page.default_order and _turns_page(row, source):
            row.page.default_order = int(verdict is not _Verdict.TWIN and family.relation is not Relation.DATED)
        elif verdict is _Verdict.NEW:
            row.page.default_order = int(not (source and family and rearranges(row.url, source.url, family)))
        if verdict is _Verdict.NEW:
            self._is_new(row, source, family, is_first)
        elif is_first:
            self._is_repeat(row, source, family, verdict)

    def _judge(self, row: Row, traits: Traits, source: Row | None, family: Family | None) -> _Verdict:
        seen = self._seen.of(row.origin)
        has_views = traits.has_views
        if not has_views and len(unseen := seen.lacks(map(crc32, traits.glance()))) > _MOST_NOISE:
            seen.add(sorted(unseen)[:_KEPT_OF_A_PAGE])
            return _Verdict.NEW
        pieces = traits.pieces()
        hashes = list(map(crc32, pieces))
        unseen = seen.lacks(hashes)
        is_narrowed = bool(family and family.is_narrowed)
        if len(unseen) > (_MOST_COUNTS if is_narrowed else _MOST_NOISE):
            seen.add(unseen if has_views else sorted(unseen)[:_KEPT_OF_A_PAGE])
            return _Verdict.NEW
        echo = return_address(row.url, source.url) if source and family and family.relation is Relation.RETURN else None
        steadied = {each: crc32(steady(pieces[hashes.index(each)], row.url, echo, is_narrowed)) for each in unseen}
        news = seen.lacks(steadied.values())
        # A piece with a clock in it is kept only without the clock, or it would fill the memory.
        seen.add(news)
        if news or not hashes:
            return _Verdict.NEW
        if family is None:
            return _Verdict.REPEAT
        whole = crc32(repr([family.pattern, *(steadied.get(each, each) for each in hashes)]).encode())
        with_data = whole if echo else crc32(inline_data(row.url, traits.markup), whole)
        seen.add(lacking := seen.lacks({whole, with_data}))
        if whole in lacking:
            return _Verdict.REPEAT
        may_load_more = self._config.at(row.url).render == "always" and not echo
        return _Verdict.NEW if lacking or may_load_more else _Verdict.TWIN

    def _judge_file(self, row: Row) -> _Verdict:
        """A file is a twin only by its bytes. A page with no traits is new: its scripts may show anything."""
        if row.last.content_type in (None, *HTML_TYPES) or row.reach.kind != Kind.LINK:
            return _Verdict.NEW
        seen = self._seen.of(row.origin)
        seen.add(lacking := seen.lacks([crc32(row.page.digest or b"")]))
        return _Verdict.NEW if lacking else _Verdict.TWIN

    def _is_repeat(self, row: Row, source: Row | None, family: Family | None, verdict: _Verdict) -> None:
        row.page.repeats = 1
        if not (source and family):
            return
        rule = self._rule(row, family)
        if rule.skipped and row.reach.hint != Hint.NEXT:
            row.page.repeats = SAMPLED
        onward = source.page.repeats and family.relation in (Relation.VIEW, Relation.OTHER)
        of_repeat, of_twin = _WEIGHTS_FROM_A_REPEAT if onward else _WEIGHTS[family.relation]
        self._families.support(rule, of_twin if verdict is _Verdict.TWIN else of_repeat)

    def _is_new(self, row: Row, source: Row | None, family: Family | None, is_first: bool) -> None:
        was_repeat, row.page.repeats = row.page.repeats, 0
        if source and is_first and row.reach.kind in reach.REDIRECTS:
            self._credit(source, None)
        if not (source and family and (is_first or was_repeat)):
            return
        rule = self._rule(row, family)
        has_repeats = bool(rule.pairs or rule.skipped)
        # A page that has changed tells that the site has, and not that the run of repeats misled.
        needed = max(rule.needed + _PER_NEW_PAGE, 2 * min(rule.pairs, rule.needed)) if is_first else rule.needed
        if has_repeats or needed > NEEDED + 2 * _PER_NEW_PAGE:
            self._families.start_over(rule, min(needed, _MOST_NEEDED), owed=is_first)
        else:
            rule.needed = needed  # many families have a page or two, and are not worth a row of the store
        # One more filter, or the same list or day as a feed, is no merit of the page that links to it.
        is_export = (family.is_narrowed or family.relation is Relation.DATED) and _EXPORT.search(
            row.last.content_type or ""
        )
        if is_first and not (has_repeats or is_export):
            self._credit(source, family)

    def _credit(self, row: Row, led_to: Family | None) -> None:
        """A repeat or a redirect was worth its fetch after all, since it led to a new page of another family."""
        if (row.page.repeats or row.last.redirect_to) and (source := self._source(row)):
            family = self._family(row, source)
            if family and family != led_to:
                self._is_new(row, source, family, is_first=True)
                self._store.put(row)

    def _family(self, row: Row, source: Row | None) -> Family | None:
        return family_of(row.url, source.url) if source and row.reach.kind == Kind.LINK else None

    def _rule(self, row: Row, family: Family) -> Rule:
        key = urls.key_of(f"{family.relation.name} {family.pattern}")
        return self._families.rule(key, RuleKind.REPEATS, row.url, family.pattern, NEEDED)

    def _source(self, row: Row) -> Row | None:
        """The page on which the URL was found, if it is of the same site, and so this process's own."""
        if (key := row.reach.via) is None:
            return None
        if (source := self._sources.get(key) or self._store.by_key(key)) is None or source.site != row.site:
            return None
        self._sources[key] = source
        return source


def _turns_page(row: Row, source: Row) -> bool:
    """A list's third page may be fetched before its second has said that it is the next."""
    return row.reach.hint == Hint.NEXT or is_other_page(row.url, source.url)
