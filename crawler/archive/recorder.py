"""Settling a URL for one run: its best capture becomes a record, and what that says goes into its row."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from crawler.archive import ranking
from crawler.archive.held import Held
from crawler.archive.originals import SHARED_SIZE, Originals
from crawler.config import Config
from crawler.fetch.capture import Capture
from crawler.store.rows import CANONICAL_SOURCES, LastCapture, Page, Payload, Row
from crawler.store.store import Store
from crawler.warc.records import Conversion, Entry, Original, digest_of

_MAX_VALIDATOR = 1024


@dataclass(frozen=True, slots=True)
class Recorded:
    """A URL's best capture that has been recorded. What the caller now changes in its row is committed with it."""

    row: Row
    best: Capture
    last_before: LastCapture
    page_before: Page
    canonical_before: str | None


class Recorder:
    """Holds a URL's captures while a better one may come, and records the best. It serves one run."""

    def __init__(
        self,
        config: Config,
        store: Store,
        originals: Originals,
        run: int,
        counters: Counter[str],
        write: Callable[[Entry | Conversion], None],
    ) -> None:
        self._config = config
        self._store = store
        self._originals = originals
        self._run = run
        self._counters = counters
        self._write = write
        self._held = Held(config.crawl_dir / "held", run)
        for row in self.holding():
            # A process may have died between committing a URL and removing what it held.
            if row.timing.queued is None and row.timing.run == run:
                self._held.release(row.key)
                self._held.remove(row.key)

    def row_for(self, capture: Capture) -> Row:
        """Returns the row of the capture's request, which is made if it is new."""
        key = capture.key
        row = self._store.by_key(key) or self._store.create(capture.url, key)
        row.method = None if capture.is_plain_get else capture.method
        return row

    def hold(self, row: Row, capture: Capture) -> None:
        """Keep the capture on disk, as a better one may come."""
        self._held.add(row.key, capture)
        self._store.put(row)

    def holding(self) -> list[Row]:
        """This shard's URLs that have such captures."""
        return [row for row in self._store.by_keys(self._held.keys()) if self._config.crawl_shard.owns(row.site)]

    def settle(self, row: Row, last: Capture | None = None, passed_over: Sequence[int] = ()) -> Recorded | None:
        """Record what WARC_DEDUP keeps of the URL's captures. None if it has none.

        `passed_over` are the statuses of further captures, which were not worth holding.
        """
        captures = self._held.read(row.key) + ([last] if last else [])
        if row.key in self._held:
            self._held.release(row.key)
            self._store.batch.afterwards.append(partial(self._held.remove, row.key))
        if not captures:
            return None
        best, kept = ranking.best(captures), ranking.to_write(self._config.warc_dedup, captures)
        lost = [*(capture.status for capture in captures if capture not in kept), *passed_over]
        if lost or len(kept) > 1:
            self._counters[f"combinations/{ranking.combination([*lost, *(capture.status for capture in kept)])}"] += 1
        entries = {capture: self.record(row, capture, lost) for capture in kept}
        recorded = Recorded(row, best, row.last, row.page, row.claim.canonical_other)
        row.last = _last_capture(best, entries.get(best) or entries[kept[0]])
        self._note_canonical(row, best)
        if ranking.unbeatable(best):
            row.page = _page(row.page, best, entries.get(best))
        self._store.put(row)
        return recorded

    def record(self, row: Row, capture: Capture, lost: Sequence[int] = ()) -> Entry:
        """Write the capture, as a revisit if it may be one, and leave the row as it is."""
        digest = row.page.digest if capture.confirms and row.page.digest else payload_digest(capture)
        entry = Entry(capture, row.key, self._run, digest, list(lost), self._original_of(row, capture, digest))
        if entry.revisits:
            way = "not_modified" if capture.confirms else "identical"
            self._counters[f"revisits/{way}"] += 1
            self._counters[f"saved_bytes/{way}"] += (row.page.size or 0) if capture.confirms else capture.body.size
        elif self._is_shared(capture):
            self._store.batch.payloads[digest] = Payload(digest, entry.id, capture.started_at, row.url)
        self._counters["records"] += 1
        self._write(entry)
        return entry

    def record_rendering(self, row: Row, text: str, views: Sequence[tuple[str, str]]) -> None:
        """Keep the words that a browser showed for the URL's latest capture.

        They are dated as that capture: pywb would replay a later record in the page's place.
        """
        conversion = Conversion(
            row.url, row.last.fetched_at or 0, row.last.capture or b"", text, row.key, self._run, views
        )
        row.page.rendering = conversion.id
        self._store.put(row)
        self._write(conversion)

    def _original_of(self, row: Row, capture: Capture, digest: bytes) -> Original | None:
        page = row.page
        if capture.confirms and page.original:
            return Original(page.original, page.original_at or 0, page.original_url)
        # Replay tools cannot find the original of a POST.
        again = capture.whole and digest == page.digest and not row.method
        own = self._originals.own(row) if again and self._is_framed_alike(page, capture) else None
        return own or (self._originals.shared(row, digest) if self._is_shared(capture) else None)

    def _is_framed_alike(self, page: Page, capture: Capture) -> bool:
        """Replay tools put a revisit's head on its original's block, so the two must agree on chunk framing."""
        if page.framed is None:
            return not self._config.warc_keep_chunking
        return bool(page.framed) == bool(capture.framed)

    def _is_shared(self, capture: Capture) -> bool:
        wanted = self._config.warc_revisit_any_url and capture.whole and capture.is_plain_get
        return wanted and capture.body.size >= SHARED_SIZE and not capture.framed  # its framing would show in replay

    def _note_canonical(self, row: Row, best: Capture) -> None:
        claim = row.claim
        if best.succeeded and not best.fragment:
            claim.canonical_source = CANONICAL_SOURCES.index(best.canonical_source)
            claim.canonical_other = None if best.canonical == row.url else best.canonical
            claim.canonical_conflict = int(best.canonical_conflict)
        if (best.confirms or best.succeeded) and claim.canonical_source:
            self._counters[f"canonicals/{CANONICAL_SOURCES[claim.canonical_source]}"] += 1


def payload_digest(capture: Capture) -> bytes:
    """Returns the payload's digest, which is made once. For a large body, call it in another thread first."""
    capture.digest = capture.digest or digest_of(capture.body.pieces())
    return capture.digest


def _last_capture(best: Capture, entry: Entry) -> LastCapture:
    return LastCapture(
        http_status=best.status,
        content_type=best.content_type,
        response_ms=best.response_ms,
        redirect_to=best.redirect_to,
        bounce=int(best.bounces),
        truncated=best.truncated,
        fetched_at=best.started_at,
        capture=entry.id,
        challenge=best.challenge,
    )


def _page(before: Page, best: Capture, entry: Entry | None) -> Page:
    """What later fetches rest on, after a whole capture."""
    if best.confirms:
        return before
    if entry is None:  # under WARC_DEDUP=first the page was not written, so nothing may rest on the older one
        return replace(before, original=None)
    page = before
    if entry.digest != before.digest:
        page = Page(digest=entry.digest, size=best.body.size, modified_at=best.started_at)
        page.changed_at, page.rendering, page.rendered = before.changed_at, before.rendering, before.rendered
        page.unfinished = before.unfinished
        page.owed_since = before.owed_since
    page.original, page.original_at, page.original_url = entry.revisits or (entry.id, best.started_at, None)
    page.framed = int(bool(best.framed))
    page.etag, page.last_modified = _validator(best, b"etag"), _validator(best, b"last-modified")
    return page


def _validator(capture: Capture, name: bytes) -> bytes | None:
    value = capture.head.first(name)
    return value if value and len(value) <= _MAX_VALIDATOR else None
