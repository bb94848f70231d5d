"""What the archive holds of one URL over time: a capture's payload, and the words that differ between two."""

from collections.abc import Callable, Iterator
from itertools import tee
from typing import NamedTuple

from crawler.archive.storage.storage import Storage
from crawler.config import Config
from crawler.errors import CrawlError
from crawler.parse.content.content import Content, content_of, text_content
from crawler.parse.content.diff import Passage, data_diff, line_diff
from crawler.parse.content.fingerprint import Fingerprint, judge
from crawler.parse.content.page_text import FEW_CHARACTERS
from crawler.parse.content.stand_ins import StandIn
from crawler.parse.html.page import Document
from crawler.parse.http.codings import Undecodable, decode, decode_start
from crawler.parse.http.false_pages import challenge_of, fragment_of
from crawler.parse.http.head import Head
from crawler.store.database import Database
from crawler.store.reporting import url_details
from crawler.store.rows import Pointer, Row
from crawler.store.store import Store
from crawler.text import iso_seconds, parse_iso
from crawler.warc.reader import Record

_CHALLENGE_BYTES = 32 * 1024
_NO_WORDS = Passage("(The bytes differ. This type of file has no words to compare.)")
_OTHER_BYTES = Passage("(The bytes differ, but the words that could be read do not.)")
_OTHER_RULES = Passage("(Nothing differs under the rules that this command was given.)")
_NO_EARLIER = Passage("(The earlier capture is no longer listed.)")


class Version(NamedTuple):
    """A capture of the whole page."""

    run: int
    at: float
    served: Content
    rendered: Content | None


class Comparison(NamedTuple):
    """Two versions, and what differs in their content."""

    earlier: Version
    later: Version
    passages: list[str]  # empty if the content is the same


class History:
    """One URL's captures, read under the content rules of the given settings."""

    def __init__(self, db: Database, config: Config, storage: Storage, row: Row) -> None:
        """Raises CrawlError if the URL has no captures."""
        self._store, self._storage, self._row = Store(db), storage, row
        self._limit = config.parse_max_size
        self._rules = config.at(row.url).content_rules
        self._captures = [pointer for file, pointer in url_details.captures(db, row.key) if file.state != "lost"]
        self._renderings = [each for each in url_details.renderings(db, row.key) if each[0].state != "lost"]
        self._last_read: tuple[str, Content | None] = "", None  # a revisit reads as its original did
        if not self._captures:
            raise CrawlError(f"{row.url} has no capture: {row.reason or 'it is waiting for its turn'}")

    def payload(self, at: float | None, note: Callable[[str], None]) -> Iterator[bytes]:
        """Decoded, of the latest capture or the last one up to `at`. `note` is told if that is no whole page."""
        row = self._row
        if at is not None:
            # Where a run kept several captures, its page counts, and not a redirect on the way to it.
            chosen = max(self._until(at), key=lambda pointer: (pointer.run, _succeeded(pointer), pointer.at))
            note(f"this is the capture of run {chosen.run}, at {iso_seconds(chosen.at)}")
            key, record_id = row.key, chosen.record
        elif row.last.challenge and row.page.original:
            note(f"the latest capture is a bot challenge by {row.last.challenge}; this is the last whole page")
            key, record_id = row.original_key, row.page.original
        else:
            key, record_id = row.key, row.last.capture or self._captures[0].record
        with self._storage.response(self._store, key, record_id) as record:
            head, payload, flaw = _read(record)
            if flaw:
                whole = row.page.original_at and f"; a whole page was archived at {iso_seconds(row.page.original_at)}"
                note(f"the {'latest ' if at is None else ''}capture is {flaw}{whole or ''}")
            try:
                yield from decode(payload, head.codings if head else [])
            except Undecodable as error:
                record.finish()  # damage to the file is the likelier cause, and the one to name
                raise CrawlError(f"the rest of the payload cannot be decoded: {error}") from None
            record.finish()

    def compare(self, since: float | None = None, at: float | None = None) -> Comparison:
        """The last whole page up to `at` against the last up to `since`, or else the last whose content differed."""
        versions = self._versions(self._until(at))
        if (later := next(versions, None)) is None:
            raise CrawlError(f"{self._row.url} has no capture of a whole page to compare")
        if since is not None:
            if (earlier := next(self._versions(self._until(since)), None)) is None:
                raise CrawlError(f"{self._row.url} has no capture of a whole page up to {iso_seconds(since)}")
            return Comparison(earlier, later, list(map(str, _passages(earlier, later))))
        earlier = later
        for earlier in self._without_stand_ins(versions, later):
            if passages := _passages(earlier, later):
                return Comparison(earlier, later, list(map(str, passages)))
        return Comparison(earlier, later, [])

    def change_in(self, run: int, kind: str) -> list[Passage]:
        """What differs between the page of that run and the one before. Nothing for one that came back as it was."""
        versions = self._versions([pointer for pointer in self._captures if pointer.run <= run])
        if (later := next(versions, None)) is None:
            raise CrawlError(f"{self._row.url} has no capture of a whole page to compare")
        versions = self._without_stand_ins((each for each in versions if each.run < later.run), later)
        if (earlier := next(versions, None)) is None:
            return [] if kind == "new" else [_NO_EARLIER]
        if later.rendered and not earlier.rendered:  # The rendering of that night may have failed.
            earlier = next((each for each in versions if each.rendered), earlier)
        passages = [] if kind == "minor" else _passages(earlier, later)
        if passages or kind == "new":
            return passages
        return list(line_diff(earlier.served.rest, later.served.rest)) or _passages(earlier, later) or [_OTHER_RULES]

    def _without_stand_ins(self, versions: Iterator[Version], later: Version) -> Iterator[Version]:
        """A page that has come back is compared with what it was, and not with what stood in its place meanwhile."""
        for version in versions:
            if version.served.looks in (StandIn.NONE, later.served.looks):
                yield version
                continue
            older = next((each for each in versions if not each.served.looks), None)
            if older is None or not self._is_lost(older.served, version.served):
                yield version
            if older:
                yield older

    def _is_lost(self, before: Content, now: Content) -> bool:
        return bool(judge(Fingerprint.of(before, self._rules), Fingerprint.of(now, self._rules), now).lost)

    def _until(self, moment: float | None) -> list[Pointer]:
        if found := [pointer for pointer in self._captures if moment is None or pointer.at <= moment]:
            return found
        raise CrawlError(
            f"{self._row.url} has no capture that early: the first is of {iso_seconds(self._captures[-1].at)}"
        )

    def _versions(self, captures: list[Pointer]) -> Iterator[Version]:
        for pointer in filter(_succeeded, captures):
            with self._storage.response(self._store, pointer.key, pointer.record) as record:
                if self._last_read[0] != record.fields["warc-record-id"]:
                    self._last_read = record.fields["warc-record-id"], self._served(record)
            if served := self._last_read[1]:
                rendered = self._rendered(pointer, parse_iso(record.fields["warc-date"]))
                yield Version(pointer.run, pointer.at, served, rendered)

    def _served(self, record: Record) -> Content | None:
        head, payload, flaw = _read(record)
        if head is None or flaw:
            return None
        content = decode_start(payload, head.codings, self._limit + 1)
        document = Document(self._row.url, head, content[: self._limit], len(content) <= self._limit)
        return content_of(document, self._rules) or Content(record.fields["warc-payload-digest"].encode())

    def _rendered(self, pointer: Pointer, payload_at: float) -> Content | None:
        """What a browser showed of that capture. For a revisit that was not rendered, what it last showed."""
        for file, rendering in self._renderings:
            of_payload = pointer.revisit and rendering.run < pointer.run and rendering.at >= payload_at - 0.001
            if rendering.run == pointer.run or rendering.at == pointer.at or of_payload:
                with self._storage.record(file, rendering) as record:
                    text = b"".join(record.block).decode("utf-8", "replace")
                return text_content(text, self._rules)
        return None


def _succeeded(pointer: Pointer) -> bool:
    return bool(pointer.revisit) or pointer.http_status // 100 == 2


def _read(record: Record) -> tuple[Head | None, Iterator[bytes], str | None]:
    """A response's head and payload, and what it is if it is no whole page."""
    head, pieces = record.http()
    if head is None:
        return None, pieces, None
    payload, ahead = tee(pieces)
    size = int(record.fields["content-length"]) - len(head.raw)
    if vendor := challenge_of(head, lambda: decode_start(ahead, head.codings, _CHALLENGE_BYTES), size):
        return head, payload, f"a bot challenge by {vendor}"
    if "warc-truncated" in record.fields:
        return head, payload, "truncated"
    whole = head.status // 100 == 2 and not fragment_of(head, size)
    return head, payload, None if whole else f"an HTTP {head.status}"


def _passages(earlier: Version, later: Version) -> list[Passage]:
    """Rendered words are compared only with rendered words: against a shell, every one of them would be new."""
    if earlier.rendered and later.rendered:
        passages = _differences(earlier.rendered, later.rendered)
        if passages or sum(map(len, later.served.words)) < FEW_CHARACTERS:
            return passages
    return _differences(earlier.served, later.served)


def _differences(old: Content, new: Content) -> list[Passage]:
    if old.hash == new.hash:
        return []
    if old.data and new.data:
        try:
            return list(data_diff(old.data[0], new.data[0])) or [_OTHER_BYTES]
        except RecursionError:
            return [_OTHER_BYTES]
    if old.lines is None or new.lines is None:
        return [_NO_WORDS]
    return list(line_diff(old.lines, new.lines)) or [_OTHER_BYTES]
