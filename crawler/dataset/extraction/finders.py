"""Two ways to find a page's article among its lines: a good one and a quick one."""

import re
from collections import Counter

from selectolax.lexbor import LexborHTMLParser

from crawler.dataset.extraction.lines import PROSE, Line
from crawler.dataset.extraction.places import Place

# A mark is one rare Chinese character: the library keeps it as a letter, and it hardly changes what is measured.
_MARKS = range(0x20000, 0x2A6D0)
_MOST_LINES = 10_000
_MOST_TAGS = 60_000  # The library takes too long over more of either.
_SPANS = re.compile(r' (?:col|row)span="\d+"')  # It would fill in every cell that they cover.
_RARE = re.compile(f"[{chr(_MARKS[0])}-{chr(_MARKS[-1])}]")
# These would only cost the library time. It runs many tests on each element.
_EMPTY = re.compile(r"<(div|span|i|a|li|ul|figure|picture|button)(?: [^>]*+)?>\s*+</\1>")
_ROUNDS = 3  # of removing empty elements, each of which may leave its parent empty


def by_library(tree: LexborHTMLParser, lines: list[Line]) -> set[Line]:
    """Put a mark in each line, have trafilatura read the page, and give the lines whose marks are in its answer."""
    from crawler.dataset.extraction.library import bare_extraction

    if len(lines) > _MOST_LINES or tree.body is None:
        return by_density(tree, lines)
    used = set(_RARE.findall(tree.body.text()))
    free = (mark for mark in map(chr, _MARKS) if mark not in used)
    marked = dict(zip(free, lines, strict=False))
    for mark, line in marked.items():
        line.longest.insert_before(mark)
    markup = _SPANS.sub("", tree.body.html or "")
    for _ in range(_ROUNDS):
        markup = _EMPTY.sub(" ", markup)
    if markup.count("<") > _MOST_TAGS:
        return by_density(tree, lines)
    found = bare_extraction(f"<html>{markup}</html>", include_comments=False, output_format="txt")
    answer = "" if found is None or isinstance(found, dict) else "".join(found.body.itertext())
    return {marked[mark] for mark in _RARE.findall(answer) if mark in marked}


def by_density(tree: LexborHTMLParser, lines: list[Line]) -> set[Line]:
    """Give the words of the element that holds most prose. Prose counts less for each element further up."""
    prose = [line for line in lines if line.own >= max(PROSE, line.linked) and not line.place.is_in_frame]
    weights: Counter[Place] = Counter()
    for line in prose:
        holders = line.place.chain[line.place.tag != "div" :]
        for holder, share in zip(holders, (6, 3, 2), strict=False):
            weights[holder] += share * line.own
    best = max(weights, key=weights.__getitem__, default=None)
    found = [line for line in prose if best in line.place.chain]
    if 3 * sum(line.own for line in found) < sum(line.own for line in prose):  # The page is made of many small parts.
        return {line for line in prose if not line.place.is_aside_within(line.place.chain[-1])} or set(found)
    within = (line for line in lines if line.own > line.linked and best in line.place.chain)
    return {line for line in within if not line.place.is_aside_within(best)}
