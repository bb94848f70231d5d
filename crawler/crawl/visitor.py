"""Asking for each page as a new visitor would, with only the cookies that its site has shown it needs.

A site that knows us shows what we "recently viewed", and its pages then change with the order of the crawl. So a cookie
that a page sets goes with requisites and scripts' requests, and with no other page. It goes with pages too if

- a redirect, a refusal or a notice about cookies set it, as a login or a cookie check does;
- its value stands in the page's links, as a session's does when the visitor seems to take no cookies;
- a page was refused without it, and served when we asked again with it.

Such a cookie loses that standing, once, if a page gives it another value: it was a history or a message after all.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from cachetools import LRUCache

from crawler.config import Config
from crawler.crawl.scope import reach
from crawler.crawl.scope.machinery import logs_out
from crawler.crawl.tasks import Task
from crawler.fetch.capture import Capture
from crawler.fetch.cookies import Cookies
from crawler.parse import urls
from crawler.parse.http.charset import HTML_TYPES

_SITES = 5000
_MOST_NAMES = 200
_REFUSALS = frozenset({302, 303, 307, 400, 401, 403, 412, 419, 428, 440})
_VAIN_TRIES_OF_A_KIND = 2
_VAIN_TRIES = 20
_NOTICE_SIZE = 8192  # bytes of markup
_NOTICE_LENGTH = 400  # bytes of text
_SCANNED = 128 * 1024
_TELLING = 8  # a shorter value may stand in a link by chance
_SENT = re.compile(rb"^cookie:(.*)", re.IGNORECASE | re.MULTILINE)
_MARKUP = re.compile(rb"<(?:script|style)\b[^<]*+|<[^<>]*+>", re.IGNORECASE)
_REFRESH = re.compile(
    rb"""http-equiv=["']?refresh|\blocation(?:\.href)?\s*=[^=]|\blocation\.re(?:place|load)\(""", re.I
)
_IN_A_LINK = re.compile(rb"""href\s*=\s*["']?[^\s"'<>]*$""", re.IGNORECASE)

Pairs = dict[bytes, bytes]


@dataclass(slots=True)
class _Needs:
    """What is known of one site's cookies, by their names."""

    needed: set[bytes] = field(default_factory=set)
    doubted: set[bytes] = field(default_factory=set)  # these have lost their standing once
    vain_tries: Counter[tuple[int, str]] = field(default_factory=Counter)  # by status and first segment


class Visitor:
    """Chooses the cookies of each request, and learns from each answer."""

    def __init__(self, config: Config, cookies: Cookies) -> None:
        self._config = config
        self._cookies = cookies
        self._needs: LRUCache[str, _Needs] = LRUCache(_SITES)
        # The URLs that are asked for again with all cookies, each with its kind of refusal and what was left out.
        self._tries: LRUCache[str, tuple[tuple[int, str], set[bytes]]] = LRUCache(_SITES)

    def header(self, task: Task) -> bytes | None:
        """The `Cookie` field of the task's request."""
        url, of_chain = task.row.url, set[bytes]()
        # A chain's own cookies come first: another chain may have overwritten them since.
        for hop, values in task.chain.trail.hops if task.chain else ():
            if values:
                self._cookies.take(hop, list(values))
                of_chain.update(_set_by(values))
        whole = self._cookies.header(url)
        if whole is None:
            return None
        if self._may_log_out(task):
            names = of_chain
        elif self._sends_all(task) or url in self._tries:
            return whole
        else:
            names = of_chain | self._needs.get(urls.site_of(url), _Needs()).needed
        return b"; ".join(pair for pair in whole.split(b"; ") if pair.partition(b"=")[0] in names) or None

    def answered(self, task: Task, capture: Capture) -> bool:
        """Take the answer's cookies, and mask what is secret. True if the page is to be asked for again with more."""
        values = capture.head.fields.get(b"set-cookie", [])
        again = (bool(values) or bool(self._needs)) and self._learn(task, capture, _set_by(values))
        if values and not self._may_log_out(task):
            self._cookies.take(capture.url, values)
        self._cookies.mask(capture)
        return again

    def has_session(self, url: str) -> bool:
        """Whether a request for this URL would carry a login of COOKIES_FILE, or carries a session in itself."""
        if self._cookies.logged_in(url):
            return True
        return any(len(value) >= _TELLING and value in url.encode() for value in self._held(url).values())

    def _sends_all(self, task: Task) -> bool:
        url = task.row.url
        is_page = reach.is_page(task.row) and not task.script_request.fields
        return not is_page or self._config.at(url).cookies_keep == "all" or self._cookies.logged_in(url)

    def _may_log_out(self, task: Task) -> bool:
        """A link with such a name may be a manual's page. It is fetched, but without the session that it might end."""
        return reach.is_page(task.row) and logs_out(task.row) and not self._cookies.logged_in(task.row.url)

    def _held(self, url: str) -> Pairs:
        return _pairs((self._cookies.header(url) or b"").split(b";"))

    def _learn(self, task: Task, capture: Capture, given: Pairs) -> bool:
        site = urls.site_of(capture.url)
        if not (given or site in self._needs) or self._may_log_out(task):
            return False
        needs = self._needs.setdefault(site, _Needs())
        if len(needs.needed) + len(needs.doubted) > _MOST_NAMES:  # the jar has long dropped most of them
            needs.needed.intersection_update(self._held(capture.url))
            needs.doubted.clear()
        line = _SENT.search(capture.request)
        sent = _pairs(line[1].split(b";")) if line else {}
        is_page = not self._sends_all(task)
        refused = capture.status in _REFUSALS or (is_page and _is_notice(capture))
        if refused or capture.redirect_to or capture.status in (429, 503):
            needs.needed.update(given)
        elif is_page and given:
            changed = {name for name, value in given.items() if sent.get(name, value) != value} - needs.doubted
            needs.doubted |= changed & needs.needed
            needs.needed -= changed
            needs.needed.update(self._in_links(capture, given))
        if tried := self._tries.pop(capture.url, None):
            kind, left_out = tried
            if refused or capture.status >= 400:
                needs.vain_tries[kind] += 1
            else:
                needs.needed |= left_out
            return False
        return refused and is_page and not task.extra and self._tries_again(capture, needs, sent, given)

    def _tries_again(self, capture: Capture, needs: _Needs, sent: Pairs, given: Pairs) -> bool:
        held = self._held(capture.url).keys()
        kind = capture.status, urls.target_of(capture.url).partition("?")[0].split("/")[1]
        in_vain = needs.vain_tries[kind] >= _VAIN_TRIES_OF_A_KIND or needs.vain_tries.total() >= _VAIN_TRIES
        is_a_check = capture.redirect_to and given.keys() - held  # its chain comes back with that cookie
        if in_vain or is_a_check or not (left_out := held - sent.keys()):
            return False
        # If one of them has become needed since the request was made, that was the one.
        self._tries[capture.url] = kind, left_out & needs.needed or left_out
        return True

    def _in_links(self, capture: Capture, given: Pairs) -> list[bytes]:
        telling = {name: value for name, value in given.items() if len(value) >= _TELLING}
        if not (telling and capture.head.media_type in HTML_TYPES and self._config.parses_pages):
            return []
        markup = capture.content(_SCANNED)
        return [name for name, value in telling.items() if _is_in_a_link(markup, value)]


def _is_in_a_link(markup: bytes, value: bytes) -> bool:
    return any(_IN_A_LINK.search(before[-500:]) for before in markup.split(value, 20)[:-1])


def _is_notice(capture: Capture) -> bool:
    """Whether it is a page of a few words that speaks of cookies, or only sends its reader on."""
    if capture.status != 200 or capture.body.size > _NOTICE_SIZE or capture.head.media_type not in HTML_TYPES:
        return False
    markup = capture.content(_NOTICE_SIZE + 1)
    if len(markup) > _NOTICE_SIZE or not (b"cookie" in markup.lower() or _REFRESH.search(markup)):
        return False
    text = b" ".join(_MARKUP.sub(b" ", markup).split())
    return len(text) <= _NOTICE_LENGTH and bool(b"cookie" in text.lower() or _REFRESH.search(markup))


def _set_by(fields: tuple[bytes, ...] | list[bytes]) -> Pairs:
    return _pairs([each.partition(b";")[0] for each in fields])


def _pairs(texts: list[bytes]) -> Pairs:
    parts = (text.partition(b"=") for text in texts)
    return {name.strip(): value.strip() for name, _, value in parts if name.strip()}
