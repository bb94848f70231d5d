"""What a capture changes of its page: whether the page is new, changed, lost or back.

A page's row keeps a fingerprint of its content, made under the rules of that day. If there is none, or the rules are
others now, the earlier capture is read again from the archive. So both captures are always read by the same rules.

A stand-in, such as "not found" with a 200, is archived like any response. But the row goes on resting on the last good
capture, as it does after a 404, so the page keeps its text and its links.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from crawler.archive.originals import Originals
from crawler.archive.recorder import Recorded
from crawler.config import Config
from crawler.crawl.life import Event
from crawler.crawl.logins import Logins
from crawler.crawl.scope import reach
from crawler.crawl.tasks import RunContext
from crawler.fetch.capture import Capture
from crawler.parse.content.content import Content, content_of, is_pdf
from crawler.parse.content.fingerprint import Fingerprint, Verdict, judge
from crawler.parse.content.rendered_text import Shown, differs_from
from crawler.parse.content.rules import Rules
from crawler.parse.content.stand_ins import StandIn
from crawler.parse.content.tokens import Likeness, likeness
from crawler.parse.html.page import Document
from crawler.parse.http.charset import HTML_TYPES
from crawler.parse.link import Hint
from crawler.store.rows import Change, Loss, Row, Status
from crawler.store.store import Store

_REASONS = {
    StandIn.NOT_FOUND: "it says that the page was not found",
    StandIn.PARKED: "its domain is parked or suspended",
    StandIn.EMPTY: "it came empty",
    StandIn.LOGIN: "a login form stands in its place",
    StandIn.REFRESH: "it only sends its reader to another page",
}
_GLANCE = 512 * 1024  # decoded bytes of an earlier capture that the event loop may read


class Compared(NamedTuple):
    """What was found in one capture."""

    fingerprint: Fingerprint | None = None
    verdict: Verdict | None = None  # None if there was nothing to compare it with
    unmatched: bool = False  # CONTENT_SELECTOR found nothing
    same_links: bool = False  # it is sure to refer to all that the earlier capture did, and to nothing else


@dataclass(frozen=True, slots=True)
class Comparison:
    """The work of reading one capture's content. It touches no store, so any thread may do it."""

    rules: Rules
    before: Fingerprint | None
    earlier: Callable[[], Document | None] | None  # reads the earlier capture
    may_skip: bool  # if only tokens differ, neither capture need be parsed
    is_frame: bool
    is_rendered: bool

    def is_quick(self, document: Document) -> bool:
        """Whether the event loop may do it, for a document that is small."""
        return (self.before is not None or self.earlier is None) and not is_pdf(document)

    def run(self, document: Document) -> Compared:
        """Compare the document with the earlier capture."""
        before = self.before
        if self.earlier and (earlier := self.earlier()):
            if self.may_skip and (alike := likeness(earlier, document)):
                return Compared(before, Verdict(), same_links=alike == Likeness.REFERENCES)
            if before is None and (old := self._read(earlier)):
                before = Fingerprint.of(old, self.rules)
                del old
            del earlier  # Only one large tree is to be in memory at a time.
        if (content := self._read(document)) is None:
            return Compared()
        now = Fingerprint.of(content, self.rules)
        return Compared(now, before and judge(before, now, content), content.unmatched)

    def _read(self, document: Document) -> Content | None:
        content = content_of(document, self.rules, with_data=not self.is_frame)
        if content and content.looks == StandIn.EMPTY and self.is_rendered and b"<script" in document.content:
            content.looks = StandIn.NONE  # Its scripts may yet fill it.
        return content


class ChangeDetector:
    """Decides what each outcome means for its page, and lists the changes of a run."""

    def __init__(
        self,
        config: Config,
        store: Store,
        context: RunContext,
        counters: Counter[str],
        originals: Originals,
        logins: Logins,
    ) -> None:
        self._config = config
        self._store = store
        self._context = context
        self._counters = counters
        self._originals = originals
        self._logins = logins

    def comparison(self, row: Row, capture: Capture, new_bytes: bool) -> Comparison | None:
        """The work that a capture calls for, if any. Most first captures and repeated payloads need none."""
        config, page, is_frame = self._config.at(row.url), row.page, _is_frame(row)
        is_html = capture.head.media_type in (None, *HTML_TYPES)
        if not (capture.whole and (reach.is_page(row) or is_frame)):
            return None
        rules = config.content_rules._replace(selector="") if is_frame else config.content_rules
        before = Fingerprint.unpacked(page.content, rules)
        earlier = None
        if new_bytes and page.modified_at:
            if before is None:
                earlier = self._originals.opener(row, config.parse_max_size)
            elif is_html and not (rules.selector or config.warc_store):
                earlier = self._originals.opener(row, _GLANCE)
        # A new selector is tried at once, and a login form must be known when a page redirects to it.
        elif before or not (is_html and (rules.selector or (new_bytes and self._logins.has_one(row.url)))):
            return None
        # Without a fingerprint the next run needs this capture again, which a bucket is slow to give.
        may_skip = not (rules.selector or config.warc_store)
        return Comparison(rules, before, earlier, may_skip, is_frame, config.render != "off")

    def loss(self, recorded: Recorded, compared: Compared | None, refresh: str | None) -> tuple[Event, str] | None:
        """What the capture means, if a stand-in or a demand for a login has come in the page's place.

        The row then rests on its last good capture again. `refresh` is where the capture's meta refresh leads.
        """
        row, best = recorded.row, recorded.best
        stand_in = compared.verdict.lost if compared and compared.verdict else StandIn.NONE
        if stand_in:
            row.page = recorded.page_before
            row.page.etag = row.page.last_modified = None  # A 304 might speak of the stand-in.
        if self._logins.has_ended(row, best, stand_in):
            return Event.POSTPONED, "the login has ended: the site asks for a new one"
        if stand_in and refresh:
            row.last.redirect_to = refresh
            return Event.REDIRECTED, _REASONS[stand_in]
        event = Event.CAME_EMPTY if stand_in == StandIn.EMPTY else Event.MISSING
        return (event, f"{_REASONS[stand_in]} (HTTP {best.status})") if stand_in else None

    def note_if_gone(self, row: Row, event: Event) -> None:
        """List the page as gone, if the event that it has just had is the first to say so."""
        if row.status not in (Status.GONE, Status.REDIRECT) and event is not Event.CAME_EMPTY:
            return
        if not row.page.modified_at:
            row.page.lost = None
        elif row.page.lost != Loss.GONE:
            self._note(row, "gone", self._context.clock.time())
            row.page.lost = Loss.GONE.value

    def cut_short(self, row: Row) -> None:
        """The run has ended in the middle of the URL's redirects, which might have come back to it."""
        if (change := self._store.batch.changes.get(row.key)) and change.change == "gone":
            del self._store.batch.changes[row.key]
            self._counters["changes/gone"] -= 1
            row.page.lost = None

    def arrived(self, recorded: Recorded, compared: Compared | None) -> bool:
        """The page itself has come, or a 304 for it. Returns whether its content has changed."""
        row, before, at = recorded.row, recorded.page_before, recorded.best.started_at
        page, config = row.page, self._config.at(row.url)
        was_gone, is_gone = before.lost == Loss.GONE, row.status == Status.REDIRECT  # by a meta refresh
        page.lost, page.shown = Loss.GONE.value if is_gone else None, before.shown
        if compared:
            page.content = compared.fingerprint and compared.fingerprint.packed()
            page.unmatched = config.content_selector if compared.unmatched else None
        elif page.unmatched != config.content_selector:
            page.unmatched = None
        if not before.modified_at:
            page.changed_at = at
            if not (is_gone or self._logins.is_form(row)):
                self._note(row, "new", at)
            return False
        change, difference, _ = self._verdict(recorded, compared)
        if change == "changed":
            page.changed_at = at
        if was_gone != is_gone:
            self._note(row, "gone" if is_gone else "new", at)
        elif change and not is_gone:
            self._note(row, change, at, difference)
        return change == "changed"

    def _verdict(self, recorded: Recorded, compared: Compared | None) -> Verdict:
        """Where the content could not be compared, the bytes are."""
        page, before = recorded.row.page, recorded.page_before
        if page.digest == before.digest or before.digest is None:
            return Verdict()
        verdict = (compared and compared.verdict) or Verdict("changed")
        awaits_browser = bool(page.rendered or page.unfinished) and self._config.at(recorded.row.url).render != "off"
        # What a browser showed is out of date. A shell has nothing else, so there it stands until the next is finished.
        if verdict.change == "changed" and not (awaits_browser and page.shell):
            page.rendering = None
            page.rendered, page.shown = (page.rendered, page.shown) if awaits_browser else (None, None)
        if awaits_browser and (page.shell or page.unmatched or verdict.change == "minor"):
            return Verdict()  # Only what its scripts show is its content.
        return verdict

    def rendered(self, row: Row, shown: Shown) -> bool:
        """A browser has shown the page, and no record of that is made yet. Returns whether its content has changed."""
        page, config = row.page, self._config.at(row.url)
        rules, at = config.content_rules, row.last.fetched_at or self._context.clock.time()
        before, page.shown = page.shown, shown.fingerprint
        page.unmatched = rules.selector if shown.unmatched else None
        if page.rendered is None:
            return False
        if before and before.startswith(rules.id):
            changed = before != shown.fingerprint
        else:
            earlier = self._originals.rendered_words(row)
            changed = earlier is None or differs_from(earlier, shown, rules)
        if changed and page.changed_at != at:
            page.changed_at = at
            self._note(row, "changed", at)
        return changed

    def became_page(self, row: Row) -> None:
        """A link leads to what this run has fetched as a requisite."""
        if row.page.original_at == row.page.changed_at == row.last.fetched_at and row.last.fetched_at:
            self._note(row, "new", row.last.fetched_at)

    def _note(self, row: Row, change: str, at: float, difference: int | None = None) -> None:
        """Of a page's frame only edits to its words are listed, and of any other requisite nothing."""
        if reach.is_page(row) or (change == "changed" and _is_frame(row) and row.page.content):
            self._store.batch.changes[row.key] = Change(self._context.run, row.key, at, change, difference)
            self._counters[f"changes/{change}"] += 1


def _is_frame(row: Row) -> bool:
    return row.reach.hint == Hint.FRAME and not row.method
