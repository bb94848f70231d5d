"""Which lines of a page are its main text, and which are its readers' comments.

A finder picks the article. Then its choice is completed from the page's own structure: a line counts if it stands
where chosen lines stand.
"""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from crawler.dataset.extraction.lines import PROSE, Edge, Line
from crawler.dataset.extraction.places import HEADINGS, Place

Finder = Callable[[LexborHTMLParser, list[Line]], set[Line]]

_ARTICLE = 200  # characters of prose that make a page more than a list
_INTRODUCTION = 600  # characters of prose that may stand above a list
_HEADLINE = 25  # characters

_COMMENTS = "[class*=comment i], [id*=comment i], [itemprop=comment], #disqus_thread"
_COMMENTS_NAME = re.compile(
    r"(?<!\S)(?:(?:user|reader|article|post|blog|wp-block)[-_]*)?comment(?!ary|aries|ator|ed|s?-(?:open|closed))|disqus"
)
_ONE_COMMENT = re.compile(r"(?<!\S)comment(?:[-_]*(?:\d+|body|content|text|item))?(?!\S)")
_ABOUT_A_COMMENT = re.compile(
    r"(?<![a-z])(?:meta|metadata|author|tagline|reply|comment.?form|footer|header|date|actions)(?![a-z])"
)
_STRUCTURE = HEADINGS | {"p", "ul", "ol", "li", "dl", "dt", "dd", "blockquote", "div", "section", "address"}


class Genre(Enum):
    """What a page says that it is."""

    UNKNOWN = auto()
    ARTICLE = auto()
    FRONT_PAGE = auto()
    THREAD = auto()


class Choice(NamedTuple):
    """The lines that count, in the page's order."""

    text: list[Line]
    comments: list[Line]


def choose(tree: LexborHTMLParser, lines: list[Line], find: Finder, genre: Genre) -> Choice:
    """Choose among the lines of a tree, which is used up in doing so."""
    remarks = _remarks(tree, lines)
    comments = _without_trimmings(remarks)
    lines_left = [line for line in lines if line not in remarks]
    for section in {sections[-1] for sections in remarks.values()}:
        section.node.decompose(recursive=False)
    chosen = find(tree, lines_left)
    chosen = {line for line in chosen if not _is_frame(line)} or chosen  # A library may give all of a short page.
    for story in _stories(_own_article(lines_left, chosen) if genre is Genre.ARTICLE else lines_left, chosen):
        added = list(_overlooked(story, chosen))
        # An article's headline is in its title already.
        chosen.update(line for line in added if line.place.tag != "h1" or genre is not Genre.ARTICLE)
    chosen.update(_listed(lines_left, chosen, genre))
    if genre is Genre.THREAD or sum(line.size for line in chosen if line.place.tag not in HEADINGS) < PROSE:
        chosen.update(comments)  # They are what the page is for.
        comments = []
    return Choice([line for line in lines if line in chosen or not chosen], comments)


def _remarks(tree: LexborHTMLParser, lines: list[Line]) -> dict[Line, list[Place]]:
    """Find the lines in the comment section, each with the places that are named so, innermost first."""
    named = {node.mem_id for node in tree.css(_COMMENTS)}

    @cache
    def sections_of(place: Place) -> list[Place]:
        if place.parent is None:
            return []
        outer = sections_of(place.parent)
        return [place, *outer] if place.node.mem_id in named and _is_for_comments(place) else outer

    return {line: sections for line in lines if (sections := sections_of(line.place))} if named else {}


def _is_for_comments(place: Place) -> bool:
    """A wrapper of the whole article may have a class such as `comments-enabled`."""
    says_so = _COMMENTS_NAME.search(place.names) or place.attributes.get("itemprop") == "comment"
    may_be = place.tag not in ("p", "pre", "td") and place.tag not in HEADINGS
    return bool(says_so) and may_be and not place.node.css_first("h1, main, [itemprop=articleBody], .entry-content")


def _without_trimmings(remarks: dict[Line, list[Place]]) -> list[Line]:
    """Leave out headings, names, dates and buttons. Where single comments are not marked, only prose counts."""
    said: list[Line] = []
    for line, sections in remarks.items():
        chain = line.place.chain
        is_marked = any(_ONE_COMMENT.search(place.names) or "itemprop" in place.attributes for place in sections)
        inner = chain[: chain.index(sections[0]) + 1]
        is_trimming = any(_ABOUT_A_COMMENT.search(place.names) for place in inner)
        if line.place.tag not in HEADINGS and not is_trimming and line.own >= (1 if is_marked else PROSE):
            said.append(line)
    return said


def _is_frame(line: Line) -> bool:
    """A page's header may hold its heading and its lead."""
    if line.own >= PROSE or line.place.tag == "h1":
        return any(place.tag == "nav" for place in line.place.chain)
    return line.place.is_in_frame


def _own_article(lines: list[Line], chosen: set[Line]) -> list[Line]:
    """Leave out each <article> of which nothing was chosen, since some sites append the next ones to a page."""
    own = {line.place.article for line in chosen}
    return [line for line in lines if line.place.article is None or line.place.article in own]


def _stories(lines: list[Line], chosen: set[Line]) -> Iterator[list[Line]]:
    """Cut the page where another story starts, since teasers and appended articles are built like the page's own.

    If the chosen text is itself headed by a link, the page is a list of stories, and is not cut.
    """
    first = next((number for number, line in enumerate(lines) if line in chosen and line.own >= PROSE), None)
    if first is None:
        return
    heading = next((line for line in reversed(lines[:first]) if line.place.tag in HEADINGS), None)
    is_list = heading and heading.place.tag != "h1" and _starts_story(heading)
    starts = [] if is_list else [number for number, line in enumerate(lines) if _starts_story(line)]
    for start, end in pairwise([0, *starts, len(lines)]):
        if not chosen.isdisjoint(story := lines[start:end]):
            yield story


def _starts_story(line: Line) -> bool:
    """A heading that links to an anchor is that of a section, or of a post in a thread."""
    if line.place.tag not in HEADINGS:
        return False
    links = [piece.node for piece in line.pieces if isinstance(piece, Edge) and piece.tag == "a"]
    leads_away = any("#" not in (link.attrs.get("href") or "#") for link in links)
    return line.place.tag == "h1" or (leads_away and not line.own)


def _overlooked(lines: list[Line], chosen: set[Line]) -> Iterator[Line]:
    """Give the lines that a library drops for being short, rich in links, closed, or in a later post of a thread."""
    prose = [line.place for line in lines if line in chosen and line.own >= PROSE]
    paths = {place.path for place in prose}
    bodies = {place.parent if place.tag == "p" else place for place in prose}
    bodies.update(outer for place in prose for outer in place.chain if outer.tag in ("main", "article"))
    started = {line.place for line in lines if line in chosen and line.place.tag == "p"}
    if lines[0].place.tag == "h1" and prose and not lines[0].linked:
        yield lines[0]
    groups = {_list_or_table(line) for line in lines if line in chosen}
    for group, members in groupby(lines, _list_or_table):
        run = list(members)
        if group is None:
            for line in (line for line in run if line not in chosen and not line.place.is_in_frame):
                belongs = line.place in started or line.place.path in paths or _is_plainly_in(bodies, line)
                if belongs and not _is_pointer(line):
                    yield line
        elif group in groups or any(line.place.path in paths and line.own >= PROSE for line in run):
            yield from run
        elif 2 * sum(line.own for line in run) > sum(line.size for line in run):
            is_menu_free = group.parent in bodies and not any(line.linked for line in run)
            if _is_plainly_in(bodies, run[0], is_special=is_menu_free):
                yield from run


def _list_or_table(line: Line) -> Place | None:
    """Find the list or table of data of which the line is an entry. Such a one is kept whole or not at all."""
    place = line.place.parent if line.place.tag == "p" else line.place
    if place and place.tag in ("li", "dt", "dd"):
        return place.parent
    return line.place.data_table


def _is_plainly_in(bodies: set[Place | None], line: Line, is_special: bool = False) -> bool:
    """Say whether only plain structure lies between the line and the article's body.

    A box beside the text has a class. So may what is special, such as code, a table or a panel, which counts anyway.
    """
    body = next((place for place in line.place.chain if place in bodies), None)
    if body is None or line.place.tag == "body" or line.place.is_aside_within(body):
        return False
    between = line.place.chain[: line.place.depth - body.depth]
    if is_special or all(place.tag in _STRUCTURE and place.kind == place.tag for place in between):
        return True
    return any(place.tag in ("pre", "table") or place.is_part_of_panel for place in between)


def _is_pointer(line: Line) -> bool:
    """Say whether the line only leads elsewhere, as "Read also: …" does. A sentence with links in it does more."""
    if not line.linked or line.place.tag in HEADINGS or line.place.is_part_of_panel:
        return False
    outside, depth = "", 0
    for piece in line.pieces:
        if isinstance(piece, Edge):
            depth += (1 if piece.opens else -1) * (piece.tag == "a")
        elif depth <= 0:
            outside += piece
    is_label = outside.strip(" \n\t\r\xa0,|").endswith(":") or not any(map(str.isalnum, outside))
    words = line.words
    is_headline = line.linked >= _HEADLINE and len(words.split()) > 4 and not words.endswith((".", "。"))
    return is_label and (is_headline or line.place.kind != "p")


def _listed(lines: list[Line], chosen: set[Line], genre: Genre) -> list[Line]:
    """Give the content of a front page, an index or the like, which libraries drop since it is mostly links."""
    prose = sum(line.own for line in chosen if line.own >= PROSE)
    if genre is Genre.ARTICLE and prose >= 2 * PROSE:
        return []
    is_short = prose < _INTRODUCTION or genre is Genre.FRONT_PAGE
    kept = [number for number, line in enumerate(lines) if line in chosen and line.own >= PROSE]
    candidates = lines if is_short else lines[kept[0] : kept[-1]]
    content = [line for line in candidates if not line.place.is_in_frame or line.place.tag == "h1"]
    headlines = [line for line in content if line not in chosen and _is_headline(line)]
    size, chosen_size = (sum(line.size for line in each) for each in (content, chosen))
    if (genre is Genre.FRONT_PAGE and len(headlines) >= 5) or (prose < _ARTICLE and size > 4 * chosen_size):
        return content
    holders = {lines[number].place.parent for number in kept}
    near = {line for line in content if line.place.is_in_main or not holders.isdisjoint(line.place.chain[:4])}
    if is_short and sum(line.size for line in headlines if line in near) > prose:
        return list(near)
    # Teasers: the library has kept what they say, and dropped the headlines between them.
    between = set(lines[kept[0] : kept[-1]]) if kept else set()
    heads = [line.place.path for line in headlines if line in between]
    paths = set(heads) if len(heads) >= max(2, len(kept) / 2) else set()
    return [line for line in lines if line.place.path in paths] if paths else []


def _is_headline(line: Line) -> bool:
    return line.linked >= (1 if line.place.tag in HEADINGS else _HEADLINE) and line.linked > line.own
