"""What it would cost to build a page's tree, found before the parser is let loose on it.

At each tag the builder may look at every open element, compare every two attributes, and make a copy of each formatting
element that was left open. So a small page can take minutes, or gigabytes. `plainly_affordable` bounds that cost with
a few calls that run in C, which is enough for a page whose tags are mostly closed. Any other page gets an estimate, tag
by tag.
"""

import re
from collections import Counter
from collections.abc import Iterator

_MOST_ATTRIBUTES = 128  # of a modest tag
_VALUE = r"""=\s*+(?:"[^"]*+"|'[^']*+')?"""
_MODEST_ATTRIBUTES = rf"(?>(?:[^>=]{{1,32}}+|{_VALUE}){{0,{_MOST_ATTRIBUTES}}})>"
_RAW_TEXT = ("script", "style", "textarea", "title")
_NO_TAGS_INSIDE = "|".join(
    [r"!--(?:-?>|(?>(?:[^-]++|-(?!-!?>))*))"]
    + [rf"{name}(?=[\s>]){_MODEST_ATTRIBUTES}(?>(?:[^<]++|<(?!/{name}))*)" for name in _RAW_TEXT]
)
_MARKUP = re.compile(
    rf"<(?:(?P<comment>!--)(?!-?>)|(?P<raw>{'|'.join(_RAW_TEXT)})(?=[\s>]){_MODEST_ATTRIBUTES}"
    rf"|(?P<end>/?)(?P<name>[a-z][^\s/>]*+)(?P<attributes>(?:[^>=]++|{_VALUE}){{0,50000}}))",
    re.IGNORECASE | re.ASCII,
)
_END_OF_RAW = {"!--": re.compile("--!?>"), **{name: re.compile(f"</(?ai:{name})") for name in _RAW_TEXT}}
_ATTRIBUTE = re.compile(r"""[^\s/=]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?""", re.ASCII)
_NEVER_NESTED = {"p", "li", "tr", "td", "th", "br", "hr", "img", "input", "option", "meta", "link", "a"}
_FORMATTING = {"b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"}
# In steps of the tree builder, each a look at one open element or attribute.
_BASE_BUDGET = 100_000_000
_BUDGET_PER_CHARACTER = 50
_COST_OF_A_COPY = 200
_MAX_NODES = 300_000  # in one tree; each takes about 200 bytes

_LAST = "endofpage"  # a tag that is put after the text, to see whether the search gets there
_NAME = r"/?[a-zA-Z][^\s/>]*+"
_TIDY_ATTRIBUTES = rf'(?:>|(?: [a-z-]++="[^"<]*+"){{1,{_MOST_ATTRIBUTES}}}+ ?/?>)'
_CLOSED_SPANS = rf"(?:span{_TIDY_ATTRIBUTES}[^<]*+</span>[^<]*+<)*+"  # most of the tags in highlighted code
_NOT_RAW = f"(?!{'|'.join(_RAW_TEXT)})"
# Gives the name of a tidy tag, all of any other, and nothing for a comment or a script. At a tag with a great many
# attributes it skips the rest of the text.
_TAG = re.compile(
    rf"<{_CLOSED_SPANS}(?:(/[a-z]++(?=>)|{_NOT_RAW}[a-z][a-z1-6]*+(?={_TIDY_ATTRIBUTES})"
    rf"|(?!(?i:{'|'.join(_RAW_TEXT)})[\s>]){_NAME}{_MODEST_ATTRIBUTES})"
    rf"|(?i:(?:{_NO_TAGS_INSIDE})(?:</[a-z]++)?)|/?[a-zA-Z](?s:.*)|)",
    re.ASCII,
)
_TAG_NAME = re.compile(_NAME, re.ASCII)
# A page's tags are spelled with a letter for each name: `<x` for a start tag, and `x>` for an end tag.
_INLINE = {name: chr(128 + number) for number, name in enumerate([*sorted(_FORMATTING), "span", "a"])}
_FORMATTING_LETTERS = "".join(map(_INLINE.__getitem__, _FORMATTING))
_CLOSED_ELEMENT = re.compile(rf"<([^{_FORMATTING_LETTERS}])\1>")
_LEAVES = ("br", "img", "meta")  # these hold nothing, not even in a drawing
_INLINE_PASSES, _PASSES = 3, 40


def affordable_parts(text: str) -> list[int]:
    """Returns where each part of the page ends. Each makes a tree of bounded size, and all take linear time."""
    return [len(text)] if plainly_affordable(text) else _estimate(text)


def plainly_affordable(text: str) -> bool:
    """Tells whether the page is cheap to parse even if each element that it does not plainly close stays open."""
    if (total := text.count("<")) > _MAX_NODES // 2:
        return False
    tags = _TAG.findall(f"{text}<{_LAST}>")
    if tags[-1:] != [_LAST]:
        return False
    letters, spellings = dict(_INLINE), {"": ""}
    attributes, merged = text.count("="), 0
    for tag, count in Counter(filter(None, tags)).items():
        name = _TAG_NAME.findall(tag)[0].lower()
        letter = letters.setdefault(name.lstrip("/"), chr(128 + len(letters)))
        spellings[tag] = "" if name in _LEAVES else f"{letter}>" if name[0] == "/" else f"<{letter}"
        attributes += count * min((len(tag) - len(name)) // 2, _MOST_ATTRIBUTES)
        merged += count * (name in ("html", "body"))  # their attributes pile up on one element
    left = _without_closed_elements("".join(map(spellings.__getitem__, tags)))
    depth = left.count("<") + _PASSES + _INLINE_PASSES * len(_INLINE)
    copies = sum(left.count(f"<{letter}") for letter in _FORMATTING_LETTERS)
    nodes = total * (1.5 + copies) + len(left) + attributes
    return merged <= 8 and nodes <= _MAX_NODES and total * (depth + _COST_OF_A_COPY * copies) <= _budget(text)


def _without_closed_elements(spelled: str) -> str:
    """A formatting element is taken out only if it holds no block, since the builder might copy it into each."""
    pairs = [f"<{letter}{letter}>" for letter in _INLINE.values() if letter in spelled]
    for pair in pairs * _INLINE_PASSES:
        spelled = spelled.replace(pair, "")
    for _ in range(_PASSES):
        spelled, removed = _CLOSED_ELEMENT.subn("", spelled)
        if not removed:
            break
    return spelled


def _budget(text: str) -> int:
    return _BASE_BUDGET + _BUDGET_PER_CHARACTER * len(text)


def _tags(text: str) -> Iterator[re.Match[str]]:
    """Each tag and comment, but none that stands in a comment or a script."""
    at = 0
    while tag := _MARKUP.search(text, at):
        yield tag
        at = tag.end()
        if raw := tag["comment"] or tag["raw"]:
            end = _END_OF_RAW[raw.lower()].search(text, at)
            at = end.start() if end else len(text)


def _estimate(text: str) -> list[int]:
    """Follows the open elements. Of formatting elements with one spelling, the builder copies three at most."""
    budget = _budget(text)
    ends: list[int] = []
    unclosed: Counter[str] = Counter()
    spellings = set()
    depth = formatting = nodes = 0
    for tag in _tags(text):
        if nodes > _MAX_NODES:
            ends.append(tag.start())
            unclosed.clear()
            depth = formatting = nodes = 0
        name, attributes = (tag["name"] or "br").lower(), tag["attributes"] or ""
        merged = name in ("html", "body")  # their attributes pile up on one element
        count = len(_ATTRIBUTE.findall(attributes)) if attributes else 0
        nodes += 1 + count + (not tag["end"])  # with the text after it
        count *= merged or len(attributes) > 200
        nests = name not in _NEVER_NESTED or unclosed["svg"] or unclosed["math"]
        if unclosed[name] if tag["end"] else nests:
            change = -1 if tag["end"] else 1
            unclosed[name] += change
            depth += change + count * merged
            if name in _FORMATTING:
                formatting += change
                spellings.add((name, attributes))
        copies = min(formatting, 3 * len(spellings))
        nodes += copies
        budget -= (depth + count) * (1 + count) + _COST_OF_A_COPY * copies
        if budget < 0:
            return [*ends, tag.start()]
    return [*ends, len(text)]
