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
_MANUAL = re.compile(r"/(?:docs?|documentation|manual|guides?|help|reference|wiki|tags?)[/.](?!.*:)", re.IGNORECASE)
_MAX_TEXT = 80
_MAX_TARGET = 2048
# The value of such a parameter says what kind of page it is.
_ACTIONS = frozenset({"action", "act", "do", "mode", "op", "cmd", "task", "view", "format", "feed", "tab", "type"})
_VERBS = frozenset(
    {"edit", "new", "delete", "reply", "quote", "report", "history", "revisions", "diff", "print", "share", "embed"}
    | {"feed", "login", "register", "search", "download"}
)
_WORD = re.compile(r"[A-Za-z_-]{1,30}")
_SCRIPT = re.compile(r"[^/]*\.(?:php|aspx?|jsp|cgi|pl|cfm|do)")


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
    return next((reason for pattern, reason in _signs() if pattern.search(target)), None)


@cache
def _beacons() -> re.Pattern[str]:
    return re.compile("|".join(pattern.pattern for pattern, reason in _signs() if " beacon " in reason))


def is_beacon(url: str) -> bool:
    """Whether a picture is there only to set the server to work. It has a new URL each time that a page is made."""
    return bool(_beacons().search(url))


def logs_out(url: str) -> bool:
    """Whether the URL says that it ends a session."""
    return bool(_LOG_OUT_URL.search(unquote(urls.target_of(url))))


def is_in_a_manual(url: str) -> bool:
    return bool(_MANUAL.search(url.partition("?")[0]))


def says_log_out(text: str) -> bool:
    """Whether a link's whole text, the user's name aside, says so."""
    return len(text) <= _MAX_TEXT and bool(_LOG_OUT_TEXT.fullmatch(text))


def shape(url: str) -> str:
    """What the URLs of one kind of page on a host have in common, such as `a.example/wiki/*?action=edit&id`."""
    path, _, query = urls.target_of(url).partition("?")
    segments = path.split("/")[1:]
    # `/login` is a page of its own, but `/about?print=1` is one of many.
    is_slug = bool(query) and not any(segments[1:])
    kept = [_segment(segment, may_be_word=at == 0 and not is_slug) for at, segment in enumerate(segments)]
    parameters = sorted({_parameter(each) for each in re.split("[&;]", query) if each})
    host = urls.origin_of(url).partition("://")[2]
    return "/".join([host, *kept]) + ("?" + "&".join(parameters) if parameters else "")


def _segment(segment: str, may_be_word: bool) -> str:
    if not segment or _SCRIPT.fullmatch(segment) or segment.lower() in _VERBS:
        return segment
    if may_be_word and _WORD.fullmatch(segment):
        return segment
    namespace, colon, _ = segment.partition(":")
    return namespace + ":*" if colon and _WORD.fullmatch(namespace) else "*"


def _parameter(text: str) -> str:
    name, _, value = text.partition("=")
    return text if name.lower() in _ACTIONS and _WORD.fullmatch(value) else re.sub(r"\d+", "0", name)
