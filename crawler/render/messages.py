"""What passes between the browser and whoever answers its requests."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from http.cookiejar import Cookie
from typing import NamedTuple


class Request(NamedTuple):
    """A request that the browser has paused."""

    method: str
    url: str
    fields: dict[str, str]  # by lower-case name
    body: bytes
    resource: str  # as Chromium names it: Document, Script, Stylesheet, Image, Font, XHR and so on

    @property
    def is_for_data(self) -> bool:
        """Whether a script asks, and not an element."""
        return self.resource in ("XHR", "Fetch")


class Reply(NamedTuple):
    """What the browser is given for a request."""

    status: int
    fields: Sequence[tuple[bytes, bytes]]
    body: bytes  # with its content codings undone


Answer = Callable[[Request], Awaitable[Reply | None]]  # None refuses the request


class View(NamedTuple):
    """A page or a `#/` route, as its scripts have left it."""

    url: str  # which its scripts may have changed
    html: str


class Anchor(NamedTuple):
    """A link that is in no view."""

    url: str
    rel: str
    words: str


@dataclass
class Rendered:
    """What the browser made of a page."""

    views: list[View] = field(default_factory=list)  # the page, then its `#/` routes; none if the rendering was lost
    anchors: dict[str, Anchor] = field(default_factory=dict)  # by URL: its frames', and those that it had for a while
    leads_to: list[str] = field(default_factory=list)  # where the page tried to send the browser
    streams: list[str] = field(default_factory=list)  # the WebSockets and event streams that it was refused
    fault: str | None = None  # why it was lost or cut short, with the setting to raise
    browser_failed: bool = False  # the fault is not the page's


class Plan(NamedTuple):
    """What to do with a page, and within which limits. Seconds and requests are counted anew for each `#/` route."""

    seconds: float = 30  # not counting the time in which a request waits for its answer
    requests: int = 500
    characters: int = 16 * 2**20  # of all views together
    route_depth: int = 0  # link hops among `#/` routes
    routes: Sequence[str] = ()  # those that seeds name, each with its `#`
    wait_for: str = ""
    click: str = ""
    cookies: Sequence[Cookie] = ()  # those that its scripts may read


class Lost(Exception):
    """Nothing more can be had from this page."""
