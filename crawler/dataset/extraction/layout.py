"""Writing lines as plain text or as Markdown."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby

from selectolax.lexbor import LexborNode

from crawler.dataset.extraction.lines import Edge, Line, squeezed
from crawler.dataset.extraction.places import HEADINGS, Place

Resolver = Callable[[str], str | None]
_FIGURES = "0123456789+-\u2212\u2013=()"
_RAISED = str.maketrans(_FIGURES, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾")
_LOWERED = str.maketrans(_FIGURES, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")
_NUMBER = re.compile(rf"[{re.escape(_FIGURES)}]+(?:, ?[0-9]+)*")
# Ordinals, abbreviations, marks and notes in brackets read well without being raised.
_READS_WELL = re.compile(r"st|nd|rd|th|[eè]\w{0,3}|r|re|me|lle|[oaºª]s?|TM|SM|\W*|\[.*|.{20,}", re.DOTALL)
_EMPHASIS = {"b": "**", "strong": "**", "i": "*", "em": "*", "del": "~~", "s": "~~", "strike": "~~"}
_MARKS = _EMPHASIS | {"code": "`", "kbd": "`"}
_SYNTAX = re.compile(r"[\\`*\[\]]|(?<![^\W_])_|_(?![^\W_])|<(?=[\w/!?])|&(?=#?\w+;)|~(?=~)")
_BLOCK_SYNTAX = re.compile(r"^(\d{1,9}(?=[.)](?: |$))|(?=[>|]|#{1,6}(?: |$)|[-+](?: |$)|[-=]+$))")
_FORMULA = re.compile(r"\$.*\$", re.DOTALL)
_LANGUAGE = re.compile(r"\b(?:language|lang|highlight)-([\w+#]+)")
_WIDEST_SPAN = 50  # columns or rows that one cell may take
_DEEPEST_INDENT = 12


def written(lines: list[Line], resolve: Resolver | None = None) -> str:
    """Write the lines as plain text, or with `resolve`, which makes links absolute, as Markdown."""
    return _Writer(resolve).text(lines)


class _Writer:
    def __init__(self, resolve: Resolver | None) -> None:
        self._resolve = resolve
        self._items: dict[Place, int] = {}  # the indent of each list item that has begun
        self._numbers: dict[Place | None, int] = {}  # of each numbered list's next item

    def text(self, lines: list[Line]) -> str:
        parts: list[str] = []
        before = None
        for place, group in groupby(lines, lambda line: line.place.data_table or line.place):
            text = self._block(place, list(group))
            within = next((each for each in reversed(place.chain) if each.tag in ("ul", "ol")), None)
            starts_item = place.tag == "li" or not self._resolve
            if text:
                parts.append("\n" if within and within is before and starts_item else "\n\n")
                parts.append(self._indented(place, text) if self._resolve else text)
                before = within
        return "".join(parts[1:])

    def _block(self, place: Place, lines: list[Line]) -> str:
        if place is lines[0].place.data_table:
            return self._table(place, lines)
        if place.tag == "pre":
            return self._code(place, "\n".join(_inline(line, None) for line in lines).strip("\r\n").rstrip())
        texts = [squeezed(_inline(line, self._resolve)) for line in lines]
        if not self._resolve:
            return "\n".join(texts)
        if place.tag in HEADINGS:
            return f"{'#' * int(place.tag[1])} {' '.join(texts)}"
        return "  \n".join(_BLOCK_SYNTAX.sub(r"\1\\", text) for text in texts)

    def _code(self, place: Place, code: str) -> str:
        if not self._resolve:
            return code
        inner = place.node.css_first("code")
        names = [inner.attrs.get("class") or "" if inner else "", *(each.names for each in place.chain[:3])]
        language = _LANGUAGE.search(" ".join(names))
        fence = _ticks(code).ljust(3, "`")
        return f"{fence}{language[1] if language else ''}\n{code}\n{fence}"

    def _indented(self, place: Place, text: str) -> str:
        """Put the marks of the lists and quotations that hold a block before its lines."""
        holders = [each for each in place.chain if each.tag in ("li", "blockquote")]
        for holder in holders[:_DEEPEST_INDENT]:
            first = later = "> "
            if holder.tag == "li":
                first = " " * self._items[holder] if holder in self._items else self._bullet(holder.parent)
                self._items[holder] = len(first)
                later = " " * len(first)
            text = first + text.replace("\n", f"\n{later}")
        return text

    def _bullet(self, listing: Place | None) -> str:
        if listing is None or listing.tag != "ol":
            return "- "
        number = self._numbers.get(listing, _count(listing.attributes.get("start"), 10**8))
        self._numbers[listing] = number + 1
        return f"{number}. "

    def _table(self, table: Place, lines: list[Line]) -> str:
        """Write a row on a line. Every cell keeps its column, also after an empty one or one that spans several."""
        cells: dict[int, list[str]] = {}
        for line in lines:
            if cell := line.place.cell:
                cells.setdefault(cell.node.mem_id, []).append(squeezed(_inline(line, self._resolve)))
        rows = [[" ".join(cells.get(cell, ())) for cell in row] for row in _grid(table.node)]
        rows = [row for row in rows if any(row)]
        if not self._resolve or not rows:
            return "\n".join("\t".join(row) for row in rows)
        rows[0] += [""] * (max(map(len, rows)) - len(rows[0]))
        rows.insert(1, ["---"] * len(rows[0]))
        return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def _grid(table: LexborNode) -> Iterator[list[int]]:
    """Give each row as the `mem_id` of the cell that starts in each column, or 0."""
    taken_until: dict[int, int] = {}  # for each column, the first row that no cell from above covers
    for number, row in enumerate(table.css("tr")):
        columns: list[int] = []
        for cell in row.css("td, th"):
            while taken_until.get(len(columns), 0) > number:
                columns.append(0)
            widest = _WIDEST_SPAN if len(columns) < _WIDEST_SPAN else 1
            width, height = (_count(cell.attrs.get(name), widest) or 1 for name in ("colspan", "rowspan"))
            if height > 1:
                taken_until.update(dict.fromkeys(range(len(columns), len(columns) + width), number + height))
            columns += [cell.mem_id] + [0] * (width - 1)
        yield columns


def _count(value: str | None, most: int) -> int:
    return min(int(value[:9]), most) if value and value.isdecimal() else 1


def _inline(line: Line, resolve: Resolver | None) -> str:
    """Join a line's pieces. An element that goes on in the next line is closed at the end of this one."""
    parts = [""]
    opened: list[tuple[Edge, int]] = []  # each with the number of parts before it
    marks: Counter[str] = Counter()  # of the open elements
    struck = False  # The last words were struck out.

    def close(after: str) -> None:
        edge, start = opened.pop()
        mark = _MARKS.get(edge.tag, edge.tag)
        marks[mark] -= 1
        if (resolve or mark in ("sup", "sub")) and not marks[mark] and not marks["`"]:
            parts[start:] = [_styled(edge, "".join(parts[start:]), parts[start - 1], after, resolve)]

    for number, piece in enumerate(line.pieces):
        if isinstance(piece, str):
            if struck and piece[:1].isdecimal() and parts[-1][-1:].isdecimal():
                parts.append(" ")  # An old price and a new one are not one number.
            struck = False
            is_literal = not resolve or marks["`"] or _FORMULA.fullmatch(piece)
            parts.append(piece if is_literal else _SYNTAX.sub(r"\\\g<0>", piece))
        elif piece.opens:
            opened.append((piece, len(parts)))
            marks[_MARKS.get(piece.tag, piece.tag)] += 1
        elif opened:
            struck = struck or _MARKS.get(piece.tag) == "~~"
            close(next((each for each in line.pieces[number : number + 8] if isinstance(each, str)), ""))
    while opened:
        close("")
    return "".join(parts)


def _styled(edge: Edge, text: str, before: str, after: str, resolve: Resolver | None) -> str:
    """Put an element's marks round its text, and inside the space at the text's ends."""
    core = text.strip()
    if not core:
        return text
    marked = core
    if edge.tag == "sup" and _NUMBER.fullmatch(core):
        marked = core.translate(_RAISED)
    elif edge.tag == "sup" and not _READS_WELL.fullmatch(core.lstrip("\\")):
        marked = f"^{core}" if core.isalnum() else f"^({core})"
    elif edge.tag == "sub" and before[-1:].isdecimal() and _NUMBER.fullmatch(core):
        marked = core.translate(_LOWERED)
    elif edge.tag in ("code", "kbd"):
        padding = " " if "`" in core else ""
        marked = f"{_ticks(core)}{padding}{core}{padding}{_ticks(core)}"
    elif edge.tag in _EMPHASIS and _takes_emphasis(text, before, after):
        marked = f"{_EMPHASIS[edge.tag]}{core}{_EMPHASIS[edge.tag]}"
    elif edge.tag == "a" and resolve and (target := _target(edge.node, resolve)):
        marked = f"[{core}]({target})"
    return text.replace(core, marked, 1)


def _takes_emphasis(text: str, before: str, after: str) -> bool:
    """Markdown shows the marks as they are if they stand between punctuation and a word, or beside other marks."""
    starts_well = text[0].isalnum() or text[0].isspace() or not before[-1:].isalnum()
    ends_well = text[-1].isalnum() or text[-1].isspace() or not after[:1].isalnum()
    return starts_well and ends_well and not before.endswith(("*", "~")) and any(map(str.isalnum, text))


def _target(link: LexborNode, resolve: Resolver) -> str | None:
    reference, mark, fragment = (link.attrs.get("href") or "").strip().partition("#")
    if not reference or not (url := resolve(reference)):
        return None
    return re.sub(r"[\s()<>\\]", lambda found: f"%{found[0].encode()[0]:02X}", url + mark + fragment, flags=re.ASCII)


def _ticks(code: str) -> str:
    """Give one backtick more than the longest run of them in the code."""
    return "`" + max(re.findall("`+", code), key=len, default="")
