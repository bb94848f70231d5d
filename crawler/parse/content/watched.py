"""The lines by which two captures of an HTML page are compared.

They are the page's words and pictures, with notes on what else a reader learns from it: where a link leads, as
`<target>`, an icon's `[label]`, and which words are `(struck out: …)` or `(hidden: …)`. Noise is masked. Whatever a
visitor can meet that is not content is the page's rest, where a difference is a minor change.
"""

import re
from collections.abc import Iterator, Set
from contextlib import suppress
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawler.parse.content import link_targets, noise, relative_times
from crawler.parse.content.margins import set_margins_aside
from crawler.parse.content.page_text import FEW_CHARACTERS, Line, Note, PageText, inline_data, read, read_part, title_of
from crawler.parse.content.rules import DEFAULT, Rules
from crawler.parse.html.page import Page, parse_text

_ALERTS = "[role=alert], [role=status], [aria-live=assertive], [class*=alert i], [id*=alert i], [class*=emergency i]"
_ALERTS += ", [id*=emergency i], [class*=status i], [id*=status i], [class*=announcement i], [class*=warning i]"
_LONGEST_ALERT = 1500  # characters; a longer element is a wrapper that happens to have such a name
_MOST_ALERTS = 100
_NO_ALERT = re.compile(r"cookie|consent|log(?:ged)?[ _-]?in|cart|basket", re.IGNORECASE)
_DATA_ATTRIBUTES = ("data-page", "data-props", "data-react-props", "data-state", "props")
_SCRIPT_DATA = ", ".join(["script:not([src])", *(f"[{name}]" for name in _DATA_ATTRIBUTES)])

_TELLING = frozenset({"hidden", "style", "aria-label", "title", "datetime", "srcdoc"})
_STRUCK, _HIDDEN, _AGE = Note(state="struck out"), Note(state="hidden"), Note(instead=noise.MASK)
_BY_TAG = {"del": _STRUCK, "s": _STRUCK, "strike": _STRUCK, "time": _AGE, "relative-time": _AGE}
_BY_CLASS = [
    (re.compile(r"hidden|hide|d-none|is-hidden"), _HIDDEN),
    (re.compile(r"line-through|strike(?:-?through)?|text-decoration-line-through"), _STRUCK),
    (re.compile(r"age(?:-\w+)?|.*(?:time[_-]?ago|relative[_-]?(?:time|date)|timestamp).*"), _AGE),
]
_HIDING_STYLE = re.compile(r"display:\s*none|visibility:\s*hidden")
_DATED = re.compile(r"\b(?:19|20)\d\d\b.*\d:\d\d|\d{4}-\d\d-\d\d")
_NOTE = re.compile("\x01([^\x01\x02]*)\x02")
_PICTURE_HOST = re.compile(r"^\[https?://[^/]+")
_EMBEDS = ("iframe", "frame", "embed", "object")
_LONGEST_LABEL = 40  # characters

_BETWEEN_WORDS = bytes.maketrans(b"\"'`,;:{}[]()<>\\|=!?&*", b" " * 21)
# Scripts that measure visits and speed, or tell people from robots, show nothing.
_MEASURES = re.compile(r"BOOMR|go-mpulse|NREUM|newrelic|dataLayer|gtag\(|fbq\(|_paq|__CF\$cv|bazadebezolkohpepadr")
_MOST_FUNCTIONS = 5
_OF_MACHINES = re.compile(rb"csrf|xsrf|nonce|token|time|(?:request|trace|session|build|view)_?id|host|^(?:ts|now)$")
_TELLING_DATA = re.compile(rb"[^\d]{1,40}|[\W]{0,4}\d[\d.-]{0,9}\D{0,4}|(?:https?:)?/(?:[^\d]|\d{1,4}\b){1,200}")
_OPAQUE_DATA = re.compile(rb"[A-Z]{2}[a-z]{1,2}[A-Z]|[A-Z][a-z][A-Z][a-z]?[A-Z]|^[a-f]{6,}$|^\d{9}")


class Watched(NamedTuple):
    """One line as it is compared."""

    text: str
    block: LexborNode | None = None  # the element that holds it


class WatchedPage(NamedTuple):
    """A page, divided by the rules."""

    content: list[Watched]
    rest: list[Watched]
    reading: PageText  # what the content is where no user has steered
    unmatched: bool  # CONTENT_SELECTOR found nothing, so the whole page counts


def watch(page: Page, rules: Rules, with_data: bool = True) -> WatchedPage:
    """Divide a page into its content and its rest. `with_data` lets inline data be a wordless page's content."""
    watcher = _Watcher(page)
    usual = read(page, page.url, annotate=watcher.note)
    has_words = usual.characters >= FEW_CHARACTERS or not with_data
    rest = [each for node in usual.frame for each in _compared(watcher.lines_of(node), DEFAULT)]
    rest += _script_data(page)
    rest += _compared(set_margins_aside(page, usual), DEFAULT)
    if not any(rules):
        return WatchedPage(watcher.content(usual, has_words, [], rules), rest, usual, False)
    rest += watcher.content(usual, True, [], DEFAULT)
    ignored = page.tree.css(rules.ignore) if rules.ignore else []
    skipped = {node.mem_id for node in ignored}
    if selected := page.tree.css(rules.selector) if rules.selector else []:
        lines = [line for node in _outermost(selected, skipped) for line in watcher.selected(node, skipped)]
        return WatchedPage(_compared(lines, rules), rest, usual, False)
    reading = usual
    if ignored:
        reading = read(page, page.url, skipped, watcher.note)
        set_margins_aside(page, reading)
    return WatchedPage(watcher.content(reading, has_words, ignored, rules), rest, usual, bool(rules.selector))


def steered_lines(page: Page, rules: Rules) -> tuple[list[str], bool]:
    """The plain words and pictures that the two selectors leave, and whether CONTENT_SELECTOR found nothing."""
    skipped = {node.mem_id for node in page.tree.css(rules.ignore)} if rules.ignore else set()
    if selected := page.tree.css(rules.selector) if rules.selector else []:
        parts = [read_part(page, page.url, node, None, skipped) for node in _outermost(selected, skipped)]
    else:
        parts = [read(page, page.url, skipped)]
    lines = [line.text for part in parts for line in part.lines if not line.is_fallback]
    return lines, bool(rules.selector and not selected)


class _Watcher:
    def __init__(self, page: Page) -> None:
        self._page = page

    def content(self, reading: PageText, has_words: bool, ignored: list[LexborNode], rules: Rules) -> list[Watched]:
        page, skipped = self._page, {node.mem_id for node in ignored}
        title = rules.without_ignored(noise.steady_line(title_of(page)))
        found = [Watched(title)] if title else []
        for alert in _outermost([node for part in reading.frame for node in _alerts_in(part)], skipped):
            found += _compared(self.lines_of(alert, skipped), rules)
        found += _compared(reading.lines, rules)
        if not has_words:
            trackers = [node for node in page.tree.css("script") if _MEASURES.search(node.text(), 0, 1000)]
            data = inline_data(page, page.url, PageText(frame=reading.frame + ignored + trackers))
            found += [Watched(rules.without_ignored(noise.steady_line(each))) for each in data]
        return found

    def lines_of(self, node: LexborNode, skipped: Set[int] = frozenset()) -> list[Line]:
        return read_part(self._page, self._page.url, node, None, skipped, self.note).lines

    def selected(self, node: LexborNode, skipped: Set[int]) -> list[Line]:
        """A user may also point at an element that shows nothing, such as a `<meta>` or a script."""
        if node.tag in ("script", "title"):
            return [Line(" ".join(node.text().split()), node)]
        if node.tag in ("meta", "input"):
            return [Line(node.attributes.get("content") or node.attributes.get("value") or "", node)]
        return self.lines_of(node, skipped)

    def note(self, node: LexborNode, tag: str, attributes: dict[str, str | None]) -> Note | None:
        note = _BY_TAG.get(tag)
        if names := attributes.get("class"):
            note = note or _by_class(names)
        if not _TELLING.isdisjoint(attributes):
            note = self._by_attributes(node, tag, attributes) or note
        if note is _AGE and not (len(text := node.text().strip()) <= _LONGEST_LABEL and relative_times.is_age(text)):
            note = None
        if tag == "svg" and not note and (title := node.css_first("svg > title")):
            note = _labelled(title.text())
        if tag in ("a", "area") and (target := link_targets.target_of(self._page, attributes.get("href") or "")):
            return note._replace(after=f"{note.after} <{target}>") if note else Note(f"<{target}>")
        return note

    def _by_attributes(self, node: LexborNode, tag: str, attributes: dict[str, str | None]) -> Note | None:
        style = attributes.get("style") or ""
        if "hidden" in attributes or _HIDING_STYLE.search(style):
            # React sends what is slow to make in a hidden element, which its scripts then show.
            return None if (attributes.get("id") or "").startswith("S:") else _HIDDEN
        if "line-through" in style:
            return _STRUCK
        if tag == "iframe" and (markup := attributes.get("srcdoc")):
            inner = read(parse_text(markup, self._page.url, self._page.codec), self._page.url)
            return Note(instead=" ".join(line.text for line in inner.shown))
        label = attributes.get("aria-label") or attributes.get("title")
        if "datetime" in attributes or (label and _DATED.search(label[:100]) and node.first_child):
            return _AGE
        # An icon has a label in place of words.
        if label and tag not in _EMBEDS and not attributes.get("alt") and _lacks_words(node):
            return _labelled(label)
        return None


def _lacks_words(node: LexborNode) -> bool:
    text = node.text().strip()
    return len(text) <= 2 and not text.isalnum()


def _labelled(label: str) -> Note | None:
    words = noise.steady_line(" ".join(label.split()))
    return Note(f"[{words}]") if words else None


@lru_cache(4096)
def _by_class(names: str) -> Note | None:
    each = names[:300].lower().split()
    # With a class for some sizes of screen, it is shown on those.
    if any(":" in name or name.startswith(("d-sm-", "d-md-", "d-lg-")) for name in each):
        each = [name for name in each if name not in ("hidden", "d-none")]
    return next((note for pattern, note in _BY_CLASS if any(map(pattern.fullmatch, each))), None)


def alerts(page: Page, reading: PageText) -> list[Line]:
    """The lines of the alerts that stand in the frame round the page."""
    nodes = _outermost([node for part in reading.frame for node in _alerts_in(part)], frozenset())
    return [line for node in nodes for line in read_part(page, page.url, node, None).lines]


def _alerts_in(part: LexborNode) -> Iterator[LexborNode]:
    for node in part.css(_ALERTS)[:_MOST_ALERTS]:
        text = " ".join(node.text().split())
        if text and len(text) <= _LONGEST_ALERT and not _NO_ALERT.search(f"{node.attributes} {text[:300]}"):
            yield node


def _outermost(nodes: list[LexborNode], skipped: Set[int]) -> list[LexborNode]:
    """Each of the elements once, but none that stands within another or within a skipped one."""
    covered = dict.fromkeys(skipped, True)  # by `mem_id`: whether what the element holds is dealt with
    found = []
    for start in nodes:
        way = []
        node: LexborNode | None = start
        while node is not None and node.mem_id not in covered:
            way.append(node.mem_id)
            node = node.parent
        is_covered = node is not None and covered[node.mem_id]
        covered.update(dict.fromkeys(way, is_covered))
        if not is_covered:
            covered[start.mem_id] = True
            found.append(start)
    return found


def _compared(lines: list[Line], rules: Rules) -> list[Watched]:
    """Masks see the words alone. Where they take some away, the line's notes move to its end."""
    found = []
    label = ""
    for line in lines:
        if line.is_picture:
            # A site may serve one picture from any of its CDN's hosts.
            text = rules.without_ignored(line.text if line.block.tag in _EMBEDS else _PICTURE_HOST.sub("[", line.text))
        else:
            text = rules.without_ignored(_steady(label, line))
            if line.noted and text == line.text:
                text = " ".join(line.noted.replace("\x01", "").replace("\x02", "").split())
            elif line.noted and text:
                text = " ".join("".join([text, *_NOTE.findall(line.noted)]).split())
            label = line.text if len(line.text) <= _LONGEST_LABEL else ""
        if text:
            found.append(Watched(text, line.block))
    return found


def _steady(label: str, line: Line) -> str:
    """A time on a line of its own is a clock, unless a label above it says that it is the time of something."""
    text = _cached_line(line.text) if len(line.text) <= 200 else noise.steady_line(line.text)
    is_value = label.endswith(":") or line.block.tag == "dd" or _in_cell(line.block)
    if text.startswith(noise.MASK) and ":" in line.text and label and is_value:
        with_label = f"{label} {line.text}"
        return line.text if noise.steady_line(with_label) == with_label else text
    return text


def _in_cell(block: LexborNode) -> bool:
    return block.parent is not None and block.parent.tag == "td"


# Short lines cost the most for their size, and a site's pages share most of them.
_cached_line = lru_cache(8192)(noise.steady_line)


def _script_data(page: Page) -> Iterator[Watched]:
    """The words, short numbers and paths that each script holds. Anything else in it may be a token."""
    for node in page.tree.css(_SCRIPT_DATA):
        if node.tag == "script":
            data = node.text()
            if node.attributes.get("type") != "application/json" and _shows_nothing(data):
                continue
        else:
            data = " ".join(node.attributes.get(name) or "" for name in _DATA_ATTRIBUTES)
        if words := _words_in_data(data):
            yield Watched(words, node)


def _shows_nothing(script: str) -> bool:
    """Whether it measures visits, or is a whole program that was written into the page."""
    functions = script.count("function") + script.count("=>")
    return functions > max(_MOST_FUNCTIONS, len(script) // 1000) or bool(_MEASURES.search(script, 0, 1000))


def _words_in_data(data: str) -> str:
    if "\\u" in data:
        with suppress(UnicodeError):
            data = data.encode("raw_unicode_escape").decode("raw_unicode_escape")
    words = data.encode(errors="replace").translate(_BETWEEN_WORDS).split()
    kinds = bytes(map(_kind_of, words)).replace(b"\2\1", b"\0\0").replace(b"\2", b"\0")
    return b" ".join(compress(words, kinds)).decode()


@lru_cache(16384)
def _kind_of(word: bytes) -> int:
    """1 if it may mean something to people, 2 if it names a value that machines write, and else 0."""
    if not word.isascii():
        return 1
    if len(word) > 200:
        return 0
    if _OF_MACHINES.search(word.lower()):
        return 2
    return bool(_TELLING_DATA.fullmatch(word) and not _OPAQUE_DATA.search(word))
