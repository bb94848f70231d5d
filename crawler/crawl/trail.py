"""When a redirect chain may come back to a URL."""

from dataclasses import dataclass

_MAX_VISITS = 4  # a server can set a new cookie every time


@dataclass(frozen=True, slots=True)
class Trail:
    """The hops of one chain so far, each with the `Set-Cookie` values of its answer."""

    hops: tuple[tuple[str, tuple[bytes, ...]], ...] = ()

    def then(self, url: str, cookies: list[bytes]) -> "Trail":
        """Returns the trail with one more hop."""
        return Trail((*self.hops, (url, tuple(cookies))))

    def __contains__(self, url: str) -> bool:
        return any(url == visited for visited, _ in self.hops)

    @property
    def has_cookies(self) -> bool:
        """Whether any hop has set a cookie."""
        return any(cookies for _, cookies in self.hops)

    def may_return(self, url: str) -> bool:
        """Tells whether the chain has a cookie that its last request for the URL did not have."""
        visits = [n for n, (visited, _) in enumerate(self.hops) if visited == url]
        before, since = (
            {cookie.partition(b";")[0].strip() for _, cookies in hops for cookie in cookies}
            for hops in (self.hops[: visits[-1]], self.hops[visits[-1] :])
        )
        return len(visits) < _MAX_VISITS and not since <= before
