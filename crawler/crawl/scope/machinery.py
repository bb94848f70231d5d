"""Which links lead to a site's machinery (its edit, diff, login, reply, embed and API pages) and not to its pages.

A table knows the common systems, and a `<link>` says what it names. For any other system the crawl learns: where
`nofollow` links of one shape have led only to `noindex` pages, further ones are skipped. A site that says `noindex` on
every page teaches nothing, and a shape that one ordinary page has is never skipped.
"""

from crawler.crawl.scope.families import Families, holds
from crawler.parse import urls
from crawler.parse.link import Hint, Kind
from crawler.parse.url import machinery
from crawler.parse.url.families import shape
from crawler.store.rows import Row, Rule, RuleKind

PAGES_NEEDED = 3


def logs_out(row: Row) -> bool:
    """Whether the URL, or the text of a link to it, says that it ends a session."""
    return not row.is_seed and (row.reach.hint == Hint.LOGOUT or machinery.logs_out(row.url))


class Machinery:
    """Tells machinery from pages, by the table and by what the site has shown."""

    def __init__(self, families: Families) -> None:
        self._families = families

    def reason(self, row: Row) -> str | None:
        """Why the URL is machinery, if it is. What a page needs to display never is."""
        if row.reach.kind != Kind.LINK:
            return None
        if known := machinery.machinery(row.url):
            return known
        if row.reach.hint == Hint.NOT_A_PAGE:
            return "a <link> to a feed, an API or another form of its page"
        return self._learned(row) if row.reach.hint == Hint.NOFOLLOW else None

    def learn(self, row: Row, noindex: bool) -> None:
        """From a page that has just been read, before its row says so. A page that is read again counts once."""
        if not noindex:
            self._families.retire(self._of_origin(row), row.url)
            self._families.retire(self._of_shape(row), row.url)
        elif (row.reach.kind, row.reach.hint) == (Kind.LINK, Hint.NOFOLLOW) and not row.page.parsed:
            self._families.support(self._of_shape(row))

    def _learned(self, row: Row) -> str | None:
        rule = self._of_shape(row)
        if not (holds(rule) and self._of_origin(row).retired_by and self._families.skips(rule)):
            return None
        self._families.rest(row, rule)
        return f"a nofollow link, and {rule.pairs} others like {rule.path} led to noindex pages"

    def _of_shape(self, row: Row) -> Rule:
        return self._rule(row, shape(row.url))

    def _of_origin(self, row: Row) -> Rule:
        """The rule that the whole origin says `noindex`. Nothing is skipped until a page has refuted it."""
        return self._rule(row, urls.origin_of(row.url))

    def _rule(self, row: Row, pattern: str) -> Rule:
        return self._families.rule(urls.key_of(pattern), RuleKind.MACHINERY, row.url, pattern, PAGES_NEEDED)
