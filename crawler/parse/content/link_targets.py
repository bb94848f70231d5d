"""Which document a link leads to, in a form that stays the same while only tokens and tracking differ."""

import re
from functools import lru_cache
from urllib.parse import unquote

from crawler.parse import urls
from crawler.parse.content import noise
from crawler.parse.html.page import Page

# These say who follows a link, and where from or back to.
_TRACKING = re.compile(
    r"\w*clid|_ga|_gl|_hs\w+|__h\w+|hsctatracking|(?:mc|pk|mtm|hsa|wt|at|ns)[_.]\w+|mkt_tok|igshid|ref_?(?:src|url)?"
    r"|refer+er|trk\w*|campaign|cmpid|(?:return|redirect|redir|back)[_-]?(?:to|ur[il])?|next|continue|destination",
    re.IGNORECASE,
)
_SESSION = re.compile(r"s|sid|cfid|\w*sess\w*|state|auth\w*|\w*key|\w*hash|c?mac|\w*tok(?:en)?", re.IGNORECASE)
# Under these names, a value that looks random says which document is meant.
_NAMING = re.compile(r"\w*(?:id|doc|document|file|name|key)|v|list|h|p|d|rev|commit|sha", re.IGNORECASE)
_NEVER_NAMING = re.compile(
    r"(?:s|cf|c|v|rq|req|click|client|visitor|user|tracking|\w*(?:sess|anon|device)\w*)_?id|\w*sess\w*key", re.I
)
_SESSION_IN_PATH = re.compile(r"/\((?:[A-Z]\([\w-]+\))+\)")  # ASP.NET's, for visitors without cookies
_SCHEME = re.compile(r"https?://(?:www\.)?")
_PLAIN_PATH = re.compile(r"(?:/[\w-]++)*+(?:/|\.html|\.pdf)?", re.ASCII)
_PLAIN_URL = re.compile(r"https?://(?:www\.)?+([\w.:/-]++)(?<!\.aspx)(?<!\.asp)", re.ASCII)
_MOST_WRAPPINGS = 2


def target_of(page: Page, reference: str) -> str | None:
    """A path on the page's own site, or a URL with no scheme. None for a link to no other document."""
    reference = reference.strip()
    if not reference or reference[0] == "#":
        return None
    if _PLAIN_PATH.fullmatch(reference) and page.base is page.url:  # the usual link, which needs no more work
        target = reference.rstrip("/") or "/"
    else:
        url = page.resolve(reference)
        if url is None:
            return reference.partition("?")[0] if reference.lower().startswith(("mailto:", "tel:")) else None
        target = _seen_from(_steady(url, _MOST_WRAPPINGS), _own(page.url)[0])
    return None if target == _own(page.url)[1] else target


@lru_cache(16)
def _own(url: str) -> tuple[str, str]:
    """The page's site, and the page as a link on it would be given."""
    site = _SCHEME.sub("", urls.origin_of(url), count=1)
    return site, _seen_from(_steady(url, _MOST_WRAPPINGS), site)


def _seen_from(address: str, site: str) -> str:
    rest = address.removeprefix(site)
    return (rest or "/") if rest[:1] in ("", "/", "?") else address


def _steady(url: str, wrappings: int) -> str:
    if plain := _PLAIN_URL.fullmatch(url):
        return plain[1].rstrip("/")
    stem, _, query = noise.steady_url(url).partition("?")
    kept = []
    for pair in query.split("&") if query else ():
        name, _, value = pair.partition("=")
        if _TRACKING.fullmatch(name) or _is_token(name, value):
            continue
        # A link through a click counter or a mail filter is told by where it ends.
        if wrappings and value.startswith(("http%3", "https%3", "http:", "https:")):
            inner = urls.normalize(unquote(value))
            kept = [f"{name}={_steady(inner, wrappings - 1)}"] if inner else [pair]
            break
        kept.append(pair)
    stem = _SESSION_IN_PATH.sub("", _SCHEME.sub("", stem, count=1)).rstrip("/")
    stem = stem.lower() if stem.endswith((".aspx", ".asp")) else stem  # Windows servers ignore case.
    address = f"{stem}?{'&'.join(sorted(kept))}" if kept else stem
    readable = unquote(address).replace(" ", "%20")
    return readable if readable.isprintable() else address


def _is_token(name: str, value: str) -> bool:
    if len(value) < 8 or (_NAMING.fullmatch(name) and not _NEVER_NAMING.fullmatch(name)):
        return False
    if _SESSION.fullmatch(name) or _NEVER_NAMING.fullmatch(name):
        return not value.isalpha() and "+" not in value and (len(value) >= 12 or not value.isdigit())
    return noise.is_random(unquote(value or name))
