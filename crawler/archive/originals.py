"""The records that later fetches rest on: whether one may be relied on, and what it holds."""

import logging
import math
import time
from collections.abc import Callable
from typing import cast

from crawler.archive.storage.storage import Storage
from crawler.clock import SYSTEM, Clock
from crawler.config import Config
from crawler.errors import CrawlError
from crawler.fetch.body import Body
from crawler.fetch.capture import Capture
from crawler.fetch.response import Truncation
from crawler.parse import urls
from crawler.parse.html.page import Document
from crawler.parse.http.codings import decode_start
from crawler.parse.http.statuses import is_temporary
from crawler.store.crawling import files
from crawler.store.crawling.queue import CLOCK_SKEW
from crawler.store.reporting import url_details
from crawler.store.rows import Row
from crawler.store.store import Store
from crawler.warc.records import Original

logger = logging.getLogger(__name__)

_SLOW_FAILURE, _RESPITE = 1.0, 60.0
SHARED_SIZE = 1024  # a smaller payload costs less than a revisit of another URL's record


class Originals:
    """Finds and reads the archived payloads that revisits, comparisons and replayed answers rest on."""

    def __init__(
        self,
        config: Config,
        store: Store,
        storage: Storage,
        unwritten: Callable[[bytes], Capture | None],
        clock: Clock = SYSTEM,
    ) -> None:
        """`unwritten` finds the payload of a record that is not in a file yet."""
        self._config = config
        self._store = store
        self._storage = storage
        self._unwritten = unwritten
        self._clock = clock
        self._unreadable_until = 0.0
        self._at_risk_from = math.inf

    def begin_run(self, run: int) -> None:
        """Notes from when on records may still be waiting for their upload."""
        # Only a record of these runs can be waiting for its upload. Older ones need no look-up.
        since = files.earliest_not_uploaded(self._store.db, run if self._config.warc_store else 0)
        self._at_risk_from = math.inf if since is None else since - CLOCK_SKEW

    def own(self, row: Row) -> Original | None:
        """The record with the URL's last whole payload, if a revisit may refer to it."""
        page = row.page
        if not page.original:
            return None
        return self._if_sound(row.original_key, Original(page.original, page.original_at or 0, page.original_url))

    def shared(self, row: Row, digest: bytes) -> Original | None:
        """The record with this payload under any URL, if a revisit may refer to it."""
        if (found := self._store.payload(digest)) is None or self._config.withholds(found.url):
            return None
        url = None if found.url == row.url else found.url
        return self._if_sound(urls.key_of(found.url), Original(found.record, found.at, url))

    def _if_sound(self, key: bytes, original: Original) -> Original | None:
        """Not if it is too old, or bound for WARC_STORE and not yet there."""
        if max(self._clock.time() - original.at, 0) >= self._config.revisit_max_age:
            return None
        if original.at < self._at_risk_from:
            return original
        found = self._store.locate(key, original.record)
        return original if found and (found[0].store is None or found[0].state == "uploaded") else None

    def opener(self, row: Row, limit: int) -> Callable[[], Document | None]:
        """A function for any thread, which reads the URL's last whole payload. It gives None if that cannot be had."""
        url, record = row.url, row.page.original
        if record and (capture := self._unwritten(record)):
            return lambda: Document(url, capture.head, *_start(capture.content(limit + 1), limit))
        found = self._store.locate(row.original_key, record) if record else None

        def read() -> Document | None:
            began = time.monotonic()
            if found is None or (found[0].state == "uploaded" and began < self._unreadable_until):
                return None
            try:
                with self._storage.record(*found) as stored:
                    head, payload = stored.http()
                    return (
                        Document(url, head, *_start(decode_start(payload, head.codings, limit + 1), limit))
                        if head
                        else None
                    )
            except CrawlError as error:  # old files may have been moved away
                logger.debug("cannot compare %s: %s", url, error)
                if time.monotonic() - began > _SLOW_FAILURE:  # each try at a bucket that is down takes that long
                    self._unreadable_until = time.monotonic() + _RESPITE
                return None

        return read

    def rendered_words(self, row: Row) -> str | None:
        """The text of the URL's latest conversion record, or None if that cannot be had."""
        try:
            for file, rendering in url_details.renderings(self._store.db, row.key)[:1]:
                with self._storage.record(file, rendering) as stored:
                    return b"".join(stored.block).decode(errors="replace")
        except CrawlError as error:  # old files may have been moved away
            logger.debug("cannot compare %s: %s", row.url, error)
        return None

    def answer(self, row: Row) -> Capture | None:
        """The URL's latest capture, to be given in place of a fetch. Raises CrawlError.

        After a 304, a challenge or an error that may pass, it is the last whole page.
        """
        status = row.last.http_status or 0
        passing = status == 304 or is_temporary(status) or row.last.challenge or row.last.truncated
        key, record = (
            (row.original_key, row.page.original) if passing and row.page.original else (row.key, row.last.capture)
        )
        if record is None:
            return None
        # A revisit that is not committed yet is found only by its original.
        return self.capture(row, key, record) or (self._unwritten(row.page.original) if row.page.original else None)

    def capture(self, row: Row, key: bytes, record: bytes) -> Capture | None:
        """Reads the capture of the row's URL in a record that is listed under `key`. Raises CrawlError."""
        if capture := self._unwritten(record):
            return capture
        if (found := self._store.locate(key, record)) is None:
            return None
        with self._storage.record(*found) as stored:
            own_head = stored.http()[0]
        with self._storage.response(self._store, key, record) as stored:
            head, payload = stored.http()
            body, truncated = Body(), cast("Truncation | None", stored.fields.get("warc-truncated"))
            for piece in payload:
                body.append(piece)
        head = own_head or head
        return (
            Capture(row.url, found[1].at, b"", head, body, truncated=truncated, method=row.method or "GET")
            if head
            else None
        )


def _start(content: bytes, limit: int) -> tuple[bytes, bool]:
    return content[:limit], len(content) <= limit
