"""Links that lead to a site's machinery, such as its edit and login pages, told by their URL."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from urllib.parse import unquote

from crawler.parse import urls

_OUT = r"(?:log|sign)[-_]?(?:out|off)|abmelden|ausloggen|d[eé]connexion|uitloggen|cerrar[-_]?sesi[oó]n|end[-_]?session"
_LOG_OUT_URL = re.compile(
    rf"(?:[/?&;=:]|[/=:](?:user|do|wp|customer|account|member|auth|sso|saml|cas)[-_.]?)(?:{_OUT})"
    r"(?:\.(?:php|aspx?|ashx|jsp|do|action|cgi|pl|cfm|html?))?(?:$|[/?&;=])",
    re.IGNORECASE,
)
_LOG_OUT_TEXT = re.compile(
    r"\W*(?:(?:log|sign)(?: me)?[ -]?(?:out|off)|abmelden|ausloggen|(?:se |me )?d[eé]connecter|d[eé]connexion"
    r"|cerrar (?:la )?sesi[oó]n|desconectarse|disconnetti(?:ti)?|(?:terminar|encerrar) sessão|uitloggen|afmelden"
    r"|logga ut|logg ut|log ud|kirjaudu ulos|wyloguj(?: się)?|odhlásit(?: se)?|kijelentkezés|выйти"
    r"|ログアウト|退出登录|登出|로그아웃)(?: ?[(\[].*)?\W*",
    re.IGNORECASE,
)
# Below such a segment a code browser shows files, and `wp-login.php` is a source text and no login.
_IN_A_CODE_BROWSER = re.compile(r"/(?:tree|blob|blame|plain|raw|browser|src|trunk)/(?:.*\.php$|(?:.*/)?wp-admin/)")
_MAX_TEXT = 80
_MAX_TARGET = 2048


@cache
def _signs() -> list[tuple[re.Pattern[str], str]]:
    table = tomllib.loads(files("crawler.parse.url").joinpath("machinery.toml").read_text("utf-8"))
    return [
        (re.compile(pattern), f"a {system} {what}")
        for system, signs in table.items()
        for what, patterns in signs.items()
        for pattern in patterns
    ]


@lru_cache(maxsize=1024)  # a site's menus are on each of its pages
def machinery(url: str) -> str | None:
    """What the URL is, such as "a MediaWiki edit page", if it is machinery of a well-known system."""
    target = unquote(urls.target_of(url)[:_MAX_TARGET])
    reason = next((reason for pattern, reason in _signs() if pattern.search(target)), None)
    return None if reason and _IN_A_CODE_BROWSER.search(target.partition("?")[0]) else reason


@cache
def _beacons() -> re.Pattern[str]:
    return re.compile("|".join(pattern.pattern for pattern, reason in _signs() if " beacon " in reason))


def is_beacon(url: str) -> bool:
    """Whether a picture is there only to set the server to work. It has a new URL each time that a page is made."""
    return bool(_beacons().search(url))


@lru_cache(maxsize=1024)
def logs_out(url: str) -> bool:
    """Whether the URL says that it ends a session."""
    return bool(_LOG_OUT_URL.search(unquote(urls.target_of(url))))


def says_log_out(text: str) -> bool:
    """Whether a link's whole text, the user's name aside, says so."""
    return len(text) <= _MAX_TEXT and bool(_LOG_OUT_TEXT.fullmatch(text))
