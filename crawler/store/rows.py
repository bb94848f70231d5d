"""What the store holds, as values. Each field is the column of that name; times are seconds since the epoch."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum, StrEnum
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

from crawler.parse import urls
from crawler.parse.link import Hint, Kind


class Status(StrEnum):
    UNFETCHED = "unfetched"
    FETCHED = "fetched"
    NOT_MODIFIED = "not_modified"
    REDIRECT = "redirect"
    RETRY = "retry"
    GONE = "gone"
    BLOCKED = "blocked"
    DUPLICATE = "duplicate"


class Loss(IntEnum):
    """Why a page that we have had is not there now."""

    GONE = 1  # it was listed as gone
    LOGIN = 2  # our login has ended


class DueFor(IntEnum):
    """Why a URL is fetched out of its turn. The numbers are stored."""

    NONE = 0
    CLAIMED = 1  # a sitemap or feed gives it a newer date, which has not been acted on
    DATED = 2  # it was queued for that date
    BURST = 3
    UNFINISHED = 4
    LINKS = 5  # they are wanted, and have not been read
    OUTAGE = 6
    RECONSIDERED = 7  # it was left out, and the grounds may be gone
    LOST = 8  # its record


@dataclass(slots=True)
class Reach:
    """How the crawl got to a URL, and how far that URL may lead. It is in the crawl while `epoch` is the store's."""

    epoch: int = 0
    kind: int = Kind.ROBOTS.value
    via: bytes | None = None  # the key of the URL that led here
    root: bytes | None = None  # the key of the seed
    depth: int = 0  # link hops that may still be made; below 0 if it lies beyond the depth of its own place
    scope: str | None = None  # None if no links are followed from it
    base_interval: int | None = None  # the seed's own RECRAWL_INTERVAL
    redirects: int = 0  # in a row, to get here
    detours: int = 0  # canonicals, frames and requisites since the last link
    bare: int = 0  # 1 for a seed with no scheme, and FELL_BACK once its http form stands in for it
    sitemap: int = 0
    lastmod: float | None = None  # as a sitemap gave it
    for_seed: int = 0  # a seed redirects here, within its own site
    hint: int = Hint.NONE.value


@dataclass(slots=True)
class Timing:
    """When a URL is fetched."""

    queued: int | None = None  # its place in its origin's queue, which it keeps until its capture is durable
    run: int | None = None  # the last run that dealt with it
    counted_from: float | None = None  # when the process of that run started
    stretch: float | None = None  # its interval over the base interval
    wait: float | None = None  # from `counted_from` to its next fetch, as `crawling/due.py` keeps it; None for at once
    retries: int = 0
    due_for: int = DueFor.NONE.value
    compared_at: float | None = None  # when the last capture began that its rate of change has learned from
    edits: float = 0  # that it has lately shown,
    watched: float = 0  # in so many seconds


@dataclass(slots=True)
class LastCapture:
    """A URL's best capture in the latest run that got one."""

    http_status: int | None = None
    content_type: str | None = None
    response_ms: int | None = None
    redirect_to: str | None = None
    bounce: int = 0  # it answered with a cookie and a redirect
    truncated: str | None = None
    fetched_at: float | None = None
    capture: bytes | None = None  # a record ID
    challenge: str | None = None  # the vendor whose bot challenge came in the page's place


@dataclass(slots=True)
class Page:
    """A URL's last whole 2xx that was archived. Revisits and conditional requests rest on it."""

    original: bytes | None = None  # the ID of the record that holds the payload
    original_at: float | None = None
    original_url: str | None = None  # if that record is another URL's
    framed: int | None = None  # 1 if that record has its chunk framing; None if an earlier release wrote it
    digest: bytes | None = None
    size: int | None = None
    etag: bytes | None = None
    last_modified: bytes | None = None
    modified_at: float | None = None  # when its bytes last changed
    changed_at: float | None = None  # when its content last changed
    content: bytes | None = None  # the fingerprint of its content, made once there is something to compare
    lost: int | None = None  # a `Loss`
    unmatched: str | None = None  # the CONTENT_SELECTOR that found nothing in it
    shown: bytes | None = None  # the fingerprint of the content that a browser showed
    parsed: int = 0  # 1 if its links are stored, and 2 or 3 if a release with format 1 or 2 read them
    cut: str | None = None  # which limit kept a part of it from being searched for links
    shell: int = 0  # it shows next to nothing until its scripts have run
    rendering: bytes | None = None  # the ID of the conversion record with the words that a browser showed
    rendered: bytes | None = None  # a hash of those words
    unfinished: str | None = None  # why its latest rendering is not finished
    repeats: int = 0  # 1 if it brought nothing new, and SAMPLED if its family's other URLs were being skipped by then
    default_order: int = 0  # if it is a list, it is as the site first shows it: neither sorted nor filtered
    owed_since: float | None = None  # a run is to render it from the archive, with what was fetched since then

    def keep_reading_of(self, earlier: "Page") -> None:
        """Takes over what reading an earlier payload has shown, since this one differs only in tokens."""
        self.parsed, self.repeats, self.default_order = earlier.parsed, earlier.repeats, earlier.default_order


@dataclass(slots=True)
class Claim:
    """A URL's canonical, and what became of it. A page that names itself pays with `canonical_source` alone."""

    canonical_source: int = 0  # an index into CANONICAL_SOURCES
    canonical_other: str | None = None
    canonical_conflict: int = 0
    rests_on: bytes | None = None  # the key of the URL or rule on which its verdict rests; the column is named `claim`
    claimed: int = 0  # another URL's verdict rests on it
    refuted: int = 0  # its content differs from its target's
    refutation: str | None = None  # how it differs


@dataclass(slots=True, eq=False, weakref_slot=True)
class Row:
    """One URL. Flags are 0 or 1, which both databases store alike."""

    key: bytes
    url: str
    origin: int
    site: int
    method: str | None = None  # None for a GET without a body; the key then covers method and body too
    status: str = Status.UNFETCHED.value
    reason: str | None = None
    cause: str | None = None  # a `Cause`, while it is blocked
    reach: Reach = field(default_factory=Reach)
    timing: Timing = field(default_factory=Timing)
    last: LastCapture = field(default_factory=LastCapture)
    page: Page = field(default_factory=Page)
    claim: Claim = field(default_factory=Claim)

    @classmethod
    def new(cls, url: str, key: bytes | None = None) -> "Row":
        return cls(key or urls.key_of(url), url, *urls.origin_keys(urls.origin_of(url)))

    @property
    def canonical(self) -> str | None:
        return (self.claim.canonical_other or self.url) if self.claim.canonical_source else None

    @property
    def is_seed(self) -> bool:
        return self.reach.kind in (Kind.SEED, Kind.FALLBACK)

    @property
    def has_content(self) -> bool:
        """Its latest answer was a whole page, and the archive holds that page."""
        return self.status in GOOD and self.page.original is not None and not self.last.truncated

    @property
    def original_key(self) -> bytes:
        """The key under which the record with its payload is listed."""
        return urls.key_of(self.page.original_url) if self.page.original_url else self.key


_PARTS: dict[str, Any] = {"reach": Reach, "timing": Timing, "last": LastCapture, "page": Page, "claim": Claim}
_OWN = [each.name for each in fields(Row) if each.name not in _PARTS]
_PATHS = [*_OWN, *(f"{name}.{each.name}" for name, part in _PARTS.items() for each in fields(part))]
_ENDS = list(accumulate((len(fields(part)) for part in _PARTS.values()), initial=len(_OWN)))
_SPANS = list(zip(_PARTS.values(), map(slice, _ENDS, _ENDS[1:]), strict=True))
URL_COLUMNS = tuple(path.rpartition(".")[2].replace("rests_on", "claim") for path in _PATHS)
values_of = attrgetter(*_PATHS)


def row_of(values: Sequence[Any]) -> Row:
    """From values in the order of URL_COLUMNS."""
    return Row(*[*values[: len(_OWN)], *[part(*values[span]) for part, span in _SPANS]])


FELL_BACK = 2
SAMPLED = 2
CANONICAL_SOURCES = (None, "header", "html")
GOOD = (Status.FETCHED, Status.NOT_MODIFIED, Status.DUPLICATE)


@dataclass(slots=True, eq=False, weakref_slot=True)
class Origin:
    """A scheme, host and port."""

    key: int
    name: str
    served_at: float = 0
    not_before: float = 0  # as the host asked
    failures: int = 0  # runs in a row in which it gave no answer
    closed_run: int | None = None  # the last run that gave up on it,
    closed_why: str | None = None
    closed_failed: int = 0  # and how, as a `Closing`
    robots: bytes | None = None  # its robots.txt, compressed, for the rest of that run
    robots_run: int | None = None
    robots_at: float = 0
    watched_urls: int = 0  # how many of its URLs have a rate of change
    edits: float = 0  # that its pages have lately shown,
    watched: float = 0  # in so many seconds, added up over the pages
    burst_at: float = 0  # the start of the process that last noticed a burst
    dates_right: float = 0  # how often a newer date in its sitemaps and feeds has lately proved right,
    dates_wrong: float = 0  # and how often wrong


class RuleKind(StrEnum):
    """What a rule says of its family of URLs."""

    CANONICAL = "canonical"  # one query parameter makes no difference
    MACHINERY = "machinery"
    REPEATS = "repeats"


@dataclass(slots=True, eq=False)
class Rule:
    """What a site has shown of one family of its URLs."""

    key: bytes
    site: str
    path: str
    parameter: str
    pairs: int = 0  # the evidence: verified pairs of URLs, noindex pages, or the weight of a run of repeats
    tried: str = ""  # the values in the first of those pairs, joined by &
    matched: int = 0
    skipped: int = 0
    retired_by: str | None = None  # the counter-example
    kind: str = RuleKind.CANONICAL.value
    needed: int = 3  # the evidence from which on it holds


class Pointer(NamedTuple):
    """Where a response or revisit record is: a row of `captures`."""

    key: bytes
    record: bytes
    run: int
    file: int
    start: int
    length: int
    at: float
    http_status: int
    revisit: int
    refers_to: bytes | None = None  # how the ID of a revisit's original begins; None in format 1


class Answer(NamedTuple):
    """Which record answered a request of another project's spider, for the add-on."""

    key: bytes
    asked: bytes  # tells it from other requests with that key; see `crawl/variants.py`
    run: int
    record: bytes
    signature: bytes  # equal for answers that a spider cannot tell apart
    whole: int


class File(NamedTuple):
    """A WARC file. `length` bytes of it are durable."""

    id: int
    name: str
    run: int
    shard: int
    shards: int
    state: str  # open, closed, uploaded or lost
    length: int
    store: str | None  # the WARC_STORE that it is bound for, or in


class Part(NamedTuple):
    """One shard's share of a run."""

    run: int
    shard: int
    shards: int
    token: str  # of the process that last took it up
    state: str  # busy, waiting, idle or done
    tally: str  # JSON


@dataclass(slots=True)
class LivePart:
    """A shard's share of a run while the shard works on it. It is committed with each batch of that work."""

    run: int
    shard: int
    shards: int
    token: str
    counters: Counter[str]
    state: str = "busy"

    def frozen(self) -> Part:
        return Part(self.run, self.shard, self.shards, self.token, self.state, json.dumps(+self.counters))


class Handover(NamedTuple):
    """Work that waits for a shard: a URL that another shard found, or a page whose links are still to be followed."""

    id: bytes
    site: int
    message: str  # JSON


class Change(NamedTuple):
    """What a run found out about a page or document."""

    run: int
    key: bytes
    at: float
    change: str  # new, changed, gone or minor
    difference: int | None = None  # equal for pages that differ in the same lines


class Rendering(NamedTuple):
    """Where a conversion record is."""

    key: bytes
    record: bytes
    run: int
    file: int
    start: int
    length: int
    at: float


class RunRow(NamedTuple):
    id: int
    started_at: float
    ended_at: float | None
    ending: str | None
    shards: int
    resumed: int


class Payload(NamedTuple):
    """The response that holds a payload, for revisits under other URLs."""

    digest: bytes
    record: bytes
    at: float
    url: str
