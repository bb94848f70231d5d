"""The fields of a request that depend on where its URL was found."""

from crawler.parse import urls
from crawler.parse.link import Hint

_MAX_REFERER = 4096
# What the Fetch standard has browsers send. The image types are those that every replaying browser shows.
_ACCEPT = {
    Hint.IMAGE: "image/png,image/svg+xml,image/*;q=0.8,*/*;q=0.5",
    Hint.STYLE: "text/css,*/*;q=0.1",
    Hint.SCRIPT: "*/*",
    Hint.OTHER: "*/*",
}


def referer(source_url: str, url: str) -> str | None:
    """The `Referer` for a URL that `source_url` led to, by the browsers' policy, strict-origin-when-cross-origin."""
    source = urls.normalize(source_url)
    if source is None or (source.startswith("https:") and not url.startswith("https:")):
        return None
    origin = urls.origin_of(source)
    return source if origin == urls.origin_of(url) and len(source) <= _MAX_REFERER else origin + "/"


def accept(hint: Hint) -> str | None:
    """The `Accept` for a requisite. None for a page or a frame, which take the crawl's usual one."""
    return _ACCEPT.get(hint)
