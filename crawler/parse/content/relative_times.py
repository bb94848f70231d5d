"""Finding "3 hours ago" in any language. The phrases are Unicode's CLDR's: `time_phrases.py` makes their table."""

import json
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import NamedTuple

# CLDR writes every amount in digits, and sites also write "an hour ago".
_ARTICLES = frozenset({
    "a", "an", "one", "eine", "einem", "einer", "un", "un'", "une", "una", "uno", "um", "uma", "een", "et", "ett", "en",
    "quelques", "wenigen",
})  # fmt: skip
_AMOUNT = re.compile(rf"\b(?:{'|'.join(sorted(_ARTICLES, key=len, reverse=True))})\b|(?<![\d.,])\d{{1,3}}")
_ENGLISH_SPAN = r"(?:\d{1,3} ?|an? |a few )(?:sec(?:ond)?|min(?:ute)?|hour|hr|day|week|month|year|[smhdwy])s?\.?"
_ENGLISH = re.compile(
    rf"\b(?:(?:about|over|almost|less than) )?(?:{_ENGLISH_SPAN},? (?:and )?){{1,3}}ago\b|\b(?:just now|moments ago)\b"
)
_WORD = re.compile(r"[\w-]+")
_DIGITS = re.compile(r"\d+")
_UNSPACED = "\u2e80"  # Scripts from here on need no space after a phrase.
_GOES_ON = re.compile("[\u3041-\u3096]")  # With a particle, the Japanese "3 days ago" means "3 days before".
_SHORTEST_WORD = 5  # A shorter word for "yesterday" is another word in some language, as "hier" is.
_BYLINE = 40  # characters


class _Table(NamedTuple):
    by_start: dict[str, list[tuple[str, str]]]  # what stands before and after the amount, by how the latter starts
    words: frozenset[str]  # the phrases with no amount
    spans: frozenset[str]


@cache
def _table() -> _Table:
    phrases = json.loads(files(__package__).joinpath("time_phrases.json").read_bytes())
    by_start: dict[str, list[tuple[str, str]]] = {}
    for phrase in sorted(phrases["past"], key=len, reverse=True):
        before, _, after = phrase.partition("#")
        if after := after.lstrip():
            by_start.setdefault(after[:2], []).append((before, after))
    words = frozenset(phrase for phrase in phrases["past"] if "#" not in phrase)
    return _Table(by_start, words, frozenset(span.replace(" ", "") for span in phrases["spans"]))


def masked(line: str, mask: str) -> str:
    """The line with the mask in place of each time that is counted back from now."""
    lowered = line.lower()
    if len(lowered) != len(line):  # The Turkish capital I grows, which would shift every place after it.
        lowered = line.replace("\u0130", "i").lower()
    if not (places := list(_places(lowered))):
        return line
    pieces, done = [], 0
    for start, end in sorted(places, key=lambda place: (place[0], -place[1])):
        if start >= done:
            pieces += [line[done:start], mask]
        done = max(done, end + lowered.startswith(".", end))
    return "".join([*pieces, line[done:]])


def _places(line: str) -> Iterator[tuple[int, int]]:
    table = _table()
    if " ago" in line or "just now" in line:
        yield from (found.span() for found in _ENGLISH.finditer(line))
    words = _WORD.findall(line) if len(line) <= _BYLINE else []
    has_amount = _DIGITS.search(line) or not _ARTICLES.isdisjoint(words or line.split())
    for amount in _AMOUNT.finditer(line) if has_amount else ():
        start = amount.end() + line.startswith(" ", amount.end())
        key = line[start : start + 2]
        for before, after in table.by_start.get(key) or table.by_start.get(key[:1]) or ():
            if line.startswith(after, start) and line.endswith(before, 0, amount.start()):
                first, end = amount.start() - len(before), start + len(after)
                if _stands_alone(line, first, end):
                    yield first, end
                    break
    if not table.words.isdisjoint(words):
        for word in _WORD.finditer(line):
            if word[0] in table.words and (len(word[0]) >= _SHORTEST_WORD or word[0][0] >= _UNSPACED):
                yield word.span()


def _stands_alone(line: str, start: int, end: int) -> bool:
    following = line[end : end + 1]
    if line[end - 1] >= _UNSPACED:
        return not _GOES_ON.match(following)
    return not following.isalnum() and not (start and line[start].isalpha() and line[start - 1].isalpha())


def is_age(text: str) -> bool:
    """Whether a text that its markup calls a moment gives that moment's age, as "22 min." or "ieri" does."""
    phrase = _DIGITS.sub("#", " ".join(text.lower().split()).rstrip("."))
    return phrase.replace(" ", "") in _table().spans or phrase in _table().words or masked(text, "") != text
