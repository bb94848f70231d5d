"""How far links may lead from a seed, and which URLs are traps.

A scope is text, so that it can be stored: rules like `host:example.org`, with spaces between them.
Scheme, port and a leading `www.` never matter.
"""

from collections import Counter
from itertools import accumulate

from crawler.parse import urls

SCOPES = ("host", "domain", "prefix")
_MAX_FOLDERS = 32


def scope_of(kind: str, url: str) -> str:
    if kind == "domain":
        return f"domain:{urls.site_of(url)}"
    if kind == "prefix":
        folder, _, name = _path(url).rpartition("/")
        # A page's prefix is its folder. But nobody means the whole host by /~ann or /blog, as they do by /index.html.
        return f"prefix:{_host(url)}{folder or ('' if '.' in name or not name else f'/{name}')}/"
    return f"host:{_host(url)}"


def contains(scope: str | None, url: str) -> bool:
    for rule in (scope or "").split():
        kind, _, value = rule.partition(":")
        if kind == "prefix":
            if f"{_host(url)}{_path(url)}/".startswith(value):
                return True
        elif value == (urls.site_of(url) if kind == "domain" else _host(url)):
            return True
    return False


def rules_holding(url: str) -> list[str]:
    """Every rule that contains the URL."""
    folders = accumulate((f"{segment}/" for segment in _path(url).split("/")[:_MAX_FOLDERS]), initial=_host(url))
    return [f"domain:{urls.site_of(url)}", f"host:{_host(url)}", *(f"prefix:{folder}" for folder in folders)]


def whole_hosts(scope: str | None) -> str:
    """The scope with its prefixes widened to their hosts."""
    return " ".join(rule.replace("prefix:", "host:", 1).partition("/")[0] for rule in (scope or "").split())


def union(one: str | None, other: str | None) -> str | None:
    if one == other or not one or not other:
        return one or other
    return " ".join(dict.fromkeys([*one.split(), *other.split()]))


def moved(scope: str, source: str, target: str) -> str | None:
    """The scope of a seed that redirects within its site: the old place and the new.

    A redirect to a folder above, such as the home page, says that the old place is closed, and widens nothing.
    """
    kind = scope.partition(":")[0]
    new = scope_of(kind, target)
    if kind == "prefix" and names_folder(source, target):
        return new
    is_above = kind == "prefix" and any(rule.startswith(new) for rule in scope.split())
    return scope if is_above else union(scope, new)


def names_folder(source: str, target: str) -> bool:
    """Whether the redirect only says that the source is a folder, as from /docs/guide to /docs/guide/."""
    return _host(source) == _host(target) and f"{_path(source)}/" == _path(target)


def trap(url: str, max_length: int, max_repeats: int) -> str | None:
    """Why the URL looks like part of an endless space, if it does."""
    if max_length and len(url) > max_length:
        return f"longer than {max_length} characters (URLLENGTH_LIMIT)"
    path = _path(url)
    if max_repeats and path.count("/") > max_repeats and max(Counter(path.split("/")[1:]).values()) > max_repeats:
        return f"one path segment comes more than {max_repeats} times (SEGMENT_REPEAT_LIMIT)"
    return None


def _host(url: str) -> str:
    return urls.host_of(url).removeprefix("www.")


def _path(url: str) -> str:
    return urls.target_of(url).partition("?")[0]
