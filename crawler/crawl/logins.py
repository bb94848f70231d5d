"""Noticing that a login has ended on the server, so that a site's pages are not taken for changed or gone."""

import re
from collections import Counter
from collections.abc import Callable

from crawler.config import Config
from crawler.crawl.frontier.frontier import Frontier
from crawler.crawl.frontier.hosts import Closing
from crawler.crawl.scope import reach
from crawler.fetch.capture import Capture
from crawler.parse import urls
from crawler.parse.content.fingerprint import Fingerprint
from crawler.parse.content.stand_ins import StandIn
from crawler.parse.link import Kind
from crawler.store.rows import Loss, Row
from crawler.store.store import Store

_LOGIN_URL = re.compile(
    r"(?<![a-z])(?:log[_-]?[io]n|sign[_-]?[io]n|sso|saml2?|oauth2?|authorize|authenticate|anmeld\w+|connexion)(?![a-z])",
    re.IGNORECASE,
)
_REFUSALS = 3  # pages in a row, after which a host is asked no more in the run
_MOST_HOPS = 10


class Logins:
    """Watches the sites for which COOKIES_FILE or DEFAULT_REQUEST_HEADERS gives a login."""

    def __init__(self, config: Config, store: Store, frontier: Frontier, has_cookies: Callable[[str], bool]) -> None:
        self._config = config
        self._store = store
        self._frontier = frontier
        self._has_cookies = has_cookies
        self._refusals: Counter[int] = Counter()  # by origin: pages in a row that asked for a login

    def has_one(self, url: str) -> bool:
        """Whether requests for this URL carry a login."""
        fields = self._config.at(url).default_request_headers
        return bool(self._has_cookies(url) or fields.get("Cookie") or fields.get("Authorization"))

    def has_ended(self, row: Row, best: Capture, stand_in: StandIn) -> bool:
        """Judge a URL's best capture: whether it demands a login for a seed, or for a page that we have been shown."""
        if self._demands_login(row, best, stand_in):
            self._count_refusal(row)
            return True
        is_known_page = row.page.changed_at is not None and reach.is_page(row)
        if self._refusals and (best.whole or best.confirms) and is_known_page and not self.is_form(row):
            self._refusals.pop(row.origin, None)
        return False

    def is_form(self, row: Row) -> bool:
        """Whether the URL is a login form that other pages redirect to."""
        if row.reach.kind != Kind.REDIRECT or not row.page.content:
            return False
        fingerprint = Fingerprint.unpacked(row.page.content, self._config.at(row.url).content_rules)
        return fingerprint is not None and fingerprint.looks == StandIn.LOGIN

    def _demands_login(self, row: Row, best: Capture, stand_in: StandIn) -> bool:
        if not (stand_in == StandIn.LOGIN or best.redirect_to or best.status in (401, 403)) or best.challenge:
            return False
        is_expected = row.page.lost != Loss.GONE if row.page.modified_at else row.is_seed and best.status != 403
        if not (is_expected and reach.is_page(row) and self.has_one(row.url)):
            return False
        return self._leads_to_login(row.url, best.redirect_to) if best.redirect_to else True

    def _leads_to_login(self, source: str, url: str) -> bool:
        """A chain's hops are settled after its end, so the end's row is up to date."""
        for _ in range(_MOST_HOPS):
            target = self._store.get(url)
            if target and (target.page.lost == Loss.LOGIN or self.is_form(target)):
                return True
            if target is None or not target.last.redirect_to:
                break
            url = target.last.redirect_to
        return bool(_LOGIN_URL.search(url)) and not _LOGIN_URL.search(source)

    def _count_refusal(self, row: Row) -> None:
        row.page.lost = Loss.LOGIN.value
        self._refusals[row.origin] += 1
        if self._refusals[row.origin] == _REFUSALS:
            # What is left stays in the queue, so the next run begins with it, and one that is let in goes on.
            why = f"carried over: the login to {urls.host_of(row.url)} has ended"
            self._frontier.close(self._frontier.host_of(row), why, Closing.WAITING)
