"""Cookies for the length of a process: a jar per site, a bounded number of jars, each of bounded size.

The cookies of COOKIES_FILE stand outside those bounds, and their values are kept out of the records.
"""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from email.message import Message
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from itertools import chain
from typing import Any
from urllib.parse import unquote_to_bytes
from urllib.request import Request

from cachetools import LRUCache

from crawler.fetch import cookie_file
from crawler.fetch.capture import Capture
from crawler.parse import urls

logger = logging.getLogger(__name__)

_SITES = 5000
_PER_SITE = 60
_MAX_COOKIE = 4096  # its name and value
_MAX_ATTRIBUTE = 1024
_MAX_DIGITS = 12  # of a lifetime in seconds, which is then as good as for ever
# The attributes that count, each with the values that it may have. A cookie with any other is kept without it.
_ATTRIBUTES = {
    b"expires": re.compile(rb".+"),
    b"max-age": re.compile(rb"-?[0-9]+"),
    b"domain": re.compile(rb".+"),
    b"path": re.compile(rb"/.*"),
    b"secure": re.compile(rb".*"),
    b"httponly": re.compile(rb".*"),
}
_MASK = b"***"
_RENEWED = 500
_TELLING = 8  # a shorter value, such as "1" or "en", may stand in another cookie by chance
_COOKIE = re.compile(rb"^(cookie:)(.*)", re.IGNORECASE | re.MULTILINE)
_SET_COOKIE = re.compile(rb"^(set-cookie2?[ \t]*:)(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)
# Any field but those that a reader needs to parse the message or to find its target.
_FIELD = re.compile(
    rb"(?<=\n)(?!host:|content-(?:length|type|encoding):|transfer-encoding:)([^\s:]*:|[ \t])(.*)", re.IGNORECASE
)
_TOKEN_FIELD = re.compile(rb"x-.*|.*(?:token|[cx]srf).*", re.IGNORECASE)


class _Fields:
    """As much of a response as http.cookiejar looks at."""

    def __init__(self, values: Iterable[bytes]) -> None:
        self._message = Message()
        for value in values:
            self._message["Set-Cookie"] = value.decode("latin-1")

    def info(self) -> Message:
        return self._message


@dataclass(slots=True)
class _Login:
    """What the file holds for one site."""

    jar: CookieJar
    keys: set[tuple[str, str, str]] = field(default_factory=set)
    names: set[bytes] = field(default_factory=set)

    def add(self, cookie: Cookie) -> None:
        self.jar.set_cookie(cookie)
        self.keys.add(_key(cookie))
        self.names.add(cookie.name.encode("latin-1"))

    def mask(self, field: re.Match[bytes], pairs: int | None = None) -> bytes:
        """Mask the cookies of a field by their names, which covers renewed values."""
        parts = field[2].split(b";")
        for index, part in enumerate(parts[:pairs]):
            name, _, value = part.partition(b"=")
            if name.strip() in self.names and value.strip():
                parts[index] = name + b"=" + value.replace(value.strip(), _MASK)
        return field[1] + b";".join(parts)


class Cookies:
    """The jars of all sites."""

    def __init__(self, file: str = "") -> None:
        """Raises BadInput if the file cannot be used."""
        # No jar spans two sites, so a cookie for a public suffix reaches nobody else.
        self._jars: LRUCache[str, CookieJar] = LRUCache(_SITES)
        self._policy = DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)
        self._logins: dict[str, _Login] = {}
        self._warned: set[str] = set()
        self._secrets: set[bytes] = set()  # the file's values
        self._renewed: LRUCache[bytes, bool] = LRUCache(_RENEWED)  # and those that sites have put in their place
        for host, cookie in cookie_file.read(file) if file else ():
            self._logins.setdefault(urls.site_of_host(host), _Login(CookieJar(self._policy))).add(cookie)
            self._secrets.update(_spellings(cookie))

    def logged_in(self, url: str) -> bool:
        """Whether the file has cookies for this URL's site."""
        return bool(self._logins) and urls.site_of(url) in self._logins

    def take(self, url: str, values: list[bytes]) -> None:
        """Keep what the `Set-Cookie` fields of a response say."""
        site = urls.site_of(url)
        login = self._logins.get(site)
        jar = login.jar if login else self._jars.setdefault(site, CookieJar(self._policy))
        kept = login.keys if login else set()
        held = kept.intersection(map(_key, jar))
        response: Any = _Fields(filter(None, map(_well_formed, values[:_PER_SITE])))
        request = Request(url)
        fresh = jar.make_cookies(response, request)
        for cookie in fresh:
            jar.set_cookie_if_ok(cookie, request)
            if _key(cookie) in kept:
                self._renewed.update(dict.fromkeys(_spellings(cookie), True))
        others = [cookie for cookie in jar if _key(cookie) not in kept]
        for cookie in [cookie for cookie in others if cookie not in fresh][: max(0, len(others) - _PER_SITE)]:
            jar.clear(*_key(cookie))
        if held and site not in self._warned and (removed := held.difference(map(_key, jar))):
            self._warned.add(site)
            logger.warning("%s removed the cookie %a of COOKIES_FILE: the login may have ended", url, min(removed)[2])

    def mask(self, capture: Capture) -> None:
        """Take the values of the file's cookies out of the header fields that will be recorded.

        A page's scripts may repeat a value in any field, and to any site. URLs and bodies stay as they are.
        """
        if not self._logins:
            return
        request, blank, body = capture.request.partition(b"\r\n\r\n")
        response = capture.head.raw
        if login := self._logins.get(urls.site_of(capture.url)):
            request = _COOKIE.sub(login.mask, request)
            response = _SET_COOKIE.sub(lambda found: login.mask(found, pairs=1), response)
        capture.request = self._without_secrets(request, is_request=True) + blank + body
        capture.head = replace(capture.head, raw=self._without_secrets(response, is_request=False))

    def _without_secrets(self, head: bytes, is_request: bool) -> bytes:
        present = sorted((each for each in chain(self._secrets, self._renewed) if each in head), key=len, reverse=True)

        def masked(field: re.Match[bytes]) -> bytes:
            name, value = field.groups()
            for secret in present:
                is_all_of_a_token = is_request and value.strip() == secret and _TOKEN_FIELD.fullmatch(name)
                if len(secret) >= _TELLING or is_all_of_a_token:
                    value = value.replace(secret, _MASK)
            return name + value

        return _FIELD.sub(masked, head) if present else head

    def for_scripts(self, url: str) -> list[Cookie]:
        """The unexpired cookies of the URL's site that are not HttpOnly."""
        jar = self._jar(url) or ()
        return [cookie for cookie in jar if not (cookie.is_expired() or cookie.has_nonstandard_attr("httponly"))]

    def header(self, url: str) -> bytes | None:
        """The `Cookie` field with all that the jar holds for this URL."""
        if (jar := self._jar(url)) is None:
            return None
        request = Request(url)
        jar.add_cookie_header(request)
        value = request.get_header("Cookie")
        return value.encode("latin-1") if value else None

    def _jar(self, url: str) -> CookieJar | None:
        site = urls.site_of(url)
        return self._logins[site].jar if site in self._logins else self._jars.get(site)


def _well_formed(field: bytes) -> bytes | None:
    """A `Set-Cookie` value as RFC 6265bis reads it. http.cookiejar would drop the cookie for one bad attribute."""
    pair, *attributes = field.split(b";")
    name, _, value = pair.partition(b"=")
    if len(name.strip()) + len(value.strip()) > _MAX_COOKIE:
        return None
    kept = {}
    for attribute in attributes:
        name, _, value = attribute.partition(b"=")
        name, value = name.strip().lower(), value.strip()
        if name in _ATTRIBUTES and len(value) <= _MAX_ATTRIBUTE and _ATTRIBUTES[name].fullmatch(value):
            value = value[:_MAX_DIGITS] if name == b"max-age" else value
            kept[name] = b"%b=%b" % (name, value) if value else name
    return b"; ".join([pair, *kept.values()])


def _key(cookie: Cookie) -> tuple[str, str, str]:
    return cookie.domain, cookie.path, cookie.name


def _spellings(cookie: Cookie) -> set[bytes]:
    """Its value as it is sent, and as a script may decode it."""
    value = (cookie.value or "").encode("latin-1")
    return {value, value.strip(b'"'), unquote_to_bytes(value)} - {b""}
