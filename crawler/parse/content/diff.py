"""The words that differ between two versions of a text, for people to read."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

_CONTEXT = 6  # words on each side of a difference
_MOST_PAIRS = 40_000  # of items that difflib is given at once: its time grows with their number, or faster
_LONGEST_MARK = 2000  # characters

_Span = tuple[int, int, int, int]  # before[a:b] became after[c:d]


def word_diff(before: list[str], after: list[str]) -> Iterator[str]:
    """A line for each passage that differs, with its words marked as `[-old-]{+new+}` and a few more round them."""
    for a, b, c, d in _spans(before, after):
        if b - a == d - c:  # Each line was edited.
            for old, new in zip(before[a:b], after[c:d], strict=True):
                yield from _passages(old.split(), new.split())
        elif a == b or c == d:
            yield from (_marked(line.split(), []) for line in before[a:b] if line.strip())
            yield from (_marked([], line.split()) for line in after[c:d] if line.strip())
        else:
            yield from _passages(" ".join(before[a:b]).split(), " ".join(after[c:d]).split())


def _passages(old: list[str], new: list[str]) -> Iterator[str]:
    parts: list[str] = []
    end = 0
    for a, b, c, d in _spans(old, new):
        if parts and a - end > 2 * _CONTEXT:
            yield " ".join([*parts, *old[end : end + _CONTEXT], "…"])
            parts = []
        if not parts and a > _CONTEXT:
            parts, end = ["…"], a - _CONTEXT
        parts += [*old[end:a], _marked(old[a:b], new[c:d])]
        end = b
    if parts:
        yield " ".join([*parts, *old[end : end + _CONTEXT], *["…"] * (len(old) > end + _CONTEXT)])


def _marked(old: list[str], new: list[str]) -> str:
    return (f"[-{_shortened(old)}-]" if old else "") + (f"{{+{_shortened(new)}+}}" if new else "")


def _shortened(words: list[str]) -> str:
    text = " ".join(words)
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
