"""What differs between two captures, for people to read: passages with their words marked `[-old-]{+new+}`."""

import json
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any, NamedTuple

from selectolax.lexbor import LexborNode

from crawler.parse.content import noise
from crawler.parse.content.page_text import HEADINGS
from crawler.parse.content.watched import Watched

_CONTEXT = 6  # words on each side of a difference
_MOST_PAIRS = 40_000  # of items that difflib is given at once: its time grows with their number, or faster
_LONGEST_MARK = 2000  # characters
_LONGEST_PLACE = 60
_MOST_DEFINITIONS = 20  # of one term
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\uff00-\uff0f\uff1a-\uffef"
# With the space before it. Scripts without spaces go by characters, and a very long word by its parts.
_WORD = re.compile(rf"\s*(?:[{_UNSPACED}]|(?<!\S)[^\s{_UNSPACED}]{{1,80}}+(?!\S)|[^\W{_UNSPACED}]{{1,40}}|\S)")
_ABSENT = object()

_Span = tuple[int, int, int, int]  # before[a:b] became after[c:d]


class Passage(NamedTuple):
    """One place where two captures differ."""

    words: str
    place: str = ""  # its heading and row, or its path in JSON, with the sign that parts them from the words
    block: LexborNode | None = None  # the element that holds it

    def __str__(self) -> str:
        return self.place + self.words


def line_diff(before: list[Watched], after: list[Watched]) -> Iterator[Passage]:
    """Each passage that differs, with a few words round it, and with its heading and its row."""
    old, new = _Side(before), _Side(after)
    for a, b, c, d in _spans(old.texts, new.texts):
        if b - a == d - c:  # Each line was edited.
            for at, to in zip(range(a, b), range(c, d), strict=True):
                yield from (new.placed(to, words) for words, _ in _passages(old.texts[at], new.texts[to]))
        elif a == b or c == d:
            yield from (old.placed(at, _marked(old.texts[at], "")) for at in range(a, b) if old.texts[at].strip())
            yield from (new.placed(at, _marked("", new.texts[at])) for at in range(c, d) if new.texts[at].strip())
        else:
            passages = _passages(" ".join(old.texts[a:b]), " ".join(new.texts[c:d]))
            ends = list(accumulate(len(text) + 1 for text in new.texts[c : d - 1]))
            yield from (new.placed(c + bisect_right(ends, offset + 1), words) for words, offset in passages)


def data_diff(before: Any, after: Any, path: str = "") -> Iterator[Passage]:
    """Each JSON value that differs, by its path. An item that a list gains does not make all later ones differ."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from data_diff(before.get(key, _ABSENT), after.get(key, _ABSENT), f"{path}.{key}" if path else key)
    elif isinstance(before, list) and isinstance(after, list):
        for a, b, c, d in _spans(list(map(_as_json, before)), list(map(_as_json, after))):
            for step in range(max(b - a, d - c)):
                old = before[a + step] if a + step < b else _ABSENT
                new = after[c + step] if c + step < d else _ABSENT
                yield from data_diff(old, new, f"{path}[{(a if new is _ABSENT else c) + step}]")
    else:
        yield from (Passage(words, f"{path or '.'}: ") for words, _ in _passages(_as_json(before), _as_json(after)))


def _as_json(value: Any) -> str:
    return "" if value is _ABSENT else json.dumps(value, ensure_ascii=False, sort_keys=True)


class _Side:
    """The lines of one capture, and where each stands."""

    def __init__(self, lines: list[Watched]) -> None:
        self.texts = [line.text for line in lines]
        self._lines = lines
        self._names: dict[int, str] = {}  # of headings and rows, by `mem_id`
        self._headings = [at for at, line in enumerate(lines) if line.block and line.block.tag in HEADINGS]

    def placed(self, at: int, words: str) -> Passage:
        block, count = self._lines[at].block, bisect_left(self._headings, at)
        if block is None or block.tag in HEADINGS:
            return Passage(words, "", block)
        if block.tag == "script":
            return Passage(words, "(data for scripts) ", block)
        heading = self._lines[self._headings[count - 1]].block if count else None
        names = [self._name(node) for node in (heading, _head_of_row(block)) if node]
        unsaid = [name for name in names if name and name not in words and self.texts[at] != name]
        return Passage(words, "".join(f"{name} › " for name in unsaid), block)

    def _name(self, node: LexborNode) -> str:
        if node.mem_id not in self._names:
            text = noise.steady_line(" ".join(node.text().split())).rstrip(" ¶#")
            self._names[node.mem_id] = text if len(text) <= _LONGEST_PLACE else f"{text[:_LONGEST_PLACE]}…"
        return self._names[node.mem_id]


def _head_of_row(block: LexborNode) -> LexborNode | None:
    """The first cell with words of the table row that holds the element, or the term that it defines."""
    node: LexborNode | None = block
    for _ in range(6):
        if node is None:
            break
        if node.tag in ("tr", "dd") or (node.is_element_node and node.attributes.get("role") == "row"):
            return next((cell for cell in _heads(node) if cell.is_element_node and cell.text().strip()), None)
        node = node.parent
    return None


def _heads(row: LexborNode) -> Iterator[LexborNode]:
    if row.tag != "dd":
        yield from row.iter()
        return
    node = row.prev
    for _ in range(_MOST_DEFINITIONS):
        if node is None:
            return
        if node.tag == "dt":
            yield node
        node = node.prev


def _passages(before: str, after: str) -> Iterator[tuple[str, int]]:
    """Each passage, and how many characters of `after` come before its first difference."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    offsets = list(accumulate(map(len, new), initial=0))
    text, end, offset = "", 0, 0
    for a, b, c, d in _spans([word.lstrip() for word in old], [word.lstrip() for word in new]):
        if text and a - end > 2 * _CONTEXT:
            yield f"{text}{''.join(old[end : end + _CONTEXT])} …".strip(), offset
            text = ""
        offset = offset if text else offsets[c]
        if not text and a > _CONTEXT:
            text, end = "…", a - _CONTEXT
        gone, come = "".join(old[a:b]), "".join(new[c:d])
        space = " " if (gone or come)[0].isspace() else ""
        text += "".join(old[end:a]) + space + _marked(gone, come)
        if a == b == 0 and old and new[d : d + 1] and new[d][0].isspace():  # The word that was first has no space.
            text += " "
        end = b
    if text:
        yield (text + "".join(old[end : end + _CONTEXT]) + (" …" if len(old) > end + _CONTEXT else "")).strip(), offset


def _marked(old: str, new: str) -> str:
    return (f"[-{_shortened(old)}-]" if old else "") + (f"{{+{_shortened(new)}+}}" if new else "")


def _shortened(words: str) -> str:
    text = words.strip()
    more = len(text) - _LONGEST_MARK
    return f"{text[:_LONGEST_MARK]}… ({more:,} more characters)" if more > 0 else text


def _spans(before: list[str], after: list[str]) -> Iterator[_Span]:
    """Where two lists differ. Items that each holds once cut them into pieces, as in a patience diff."""
    a = c = 0
    for b, d in [*_anchors(before, after), (len(before), len(after))]:
        if a < b or c < d:
            yield from _spans_within(before, after, (a, b, c, d))
        a, c = b + 1, d + 1


def _spans_within(before: list[str], after: list[str], piece: _Span) -> Iterator[_Span]:
    a, b, c, d = piece
    while a < b and c < d and before[a] == after[c]:
        a, c = a + 1, c + 1
    while a < b and c < d and before[b - 1] == after[d - 1]:
        b, d = b - 1, d - 1
    if (b - a) * (d - c) > _MOST_PAIRS:
        yield a, b, c, d
        return
    for kind, i, j, k, m in SequenceMatcher(None, before[a:b], after[c:d], autojunk=False).get_opcodes():
        if kind != "equal":
            yield a + i, a + j, c + k, c + m


def _anchors(before: list[str], after: list[str]) -> list[tuple[int, int]]:
    """The places of the most items that each list holds once, and both in the same order."""
    ours, theirs = Counter(before), Counter(after)
    places = {item: at for at, item in enumerate(after) if theirs[item] == ours[item] == 1}
    ends: list[int] = []  # the lowest place in `after` at which a rising chain of each length ends
    previous: dict[int, int | None] = {}
    partner = {places[item]: at for at, item in enumerate(before) if item in places}
    for place in partner:
        length = bisect_left(ends, place)
        previous[place] = ends[length - 1] if length else None
        ends[length : length + 1] = [place]
    chain, last = [], ends[-1] if ends else None
    while last is not None:
        chain.append((partner[last], last))
        last = previous[last]
    return chain[::-1]
