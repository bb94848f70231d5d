"""A path pattern, which every kind of opt-out matches as robots.txt matches a `Disallow`."""

from urllib.parse import quote

from crawler.parse.http import robots


class PathPattern:
    """A pattern with `*` and `$`. An empty one matches every URL."""

    def __init__(self, pattern: str) -> None:
        encoded = quote(pattern, safe="/%*$?&=:;,@+!'()[]", errors="replace")
        self.length = len(encoded)
        self._rules = robots.Rules(f"User-agent: *\nDisallow: {encoded or '/'}".encode(), "*", 0)

    def matches(self, url: str) -> bool:
        """Say whether the URL's path and query start as the pattern does."""
        return not self._rules.allows(url)
