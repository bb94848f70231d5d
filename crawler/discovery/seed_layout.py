"""Whether a seed file is a plain list or a table, and which column holds what."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, field

HAS_SCHEME = re.compile(r"""["'<“‘]?https?:/""", re.IGNORECASE)  # noqa: RUF001
BARE_HOST = re.compile(
    r"(?://)?(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[0-9A-Fa-f:.]+\]|(?:[^\s.,;:/?#@\"'<>|()=]+\.)+(?:xn--[\w-]+|[^\W\d_]{2,})\.?)"
    r"(?::\d+)?(?:[/?#]|$)",
    re.IGNORECASE,
)
OPTIONS = ("depth", "scope", "interval")
# In order of preference, where a header has several.
_URL_HEADINGS = ("url", "urls", "uri", "seed", "seeds", "link", "links", "website", "homepage", "address", "domain")
_DELIMITERS = ("\t", ",", ";", "|")


@dataclass(frozen=True)
class Layout:
    delimiter: str = "\t"  # a plain list is a table too: Nutch puts fields after a tab
    url_column: int = 0
    header_line: int = 0
    option_columns: dict[str, int] = field(default_factory=dict)

    def cells(self, line: str) -> list[str]:
        return split(line, self.delimiter)


def split(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        return [line]


def looks_like_url(cell: str) -> bool:
    return bool(HAS_SCHEME.match(cell) or BARE_HOST.match(cell))


def sniff(sample: list[tuple[int, str]], named_csv: bool) -> Layout:
    """`sample` is the first lines that are not blank."""
    data = [(n, line) for n, line in sample if not line.lstrip().startswith("#") and _holds_url(line)]
    above = [(n, line.lstrip("# ")) for n, line in sample if not data or n < data[0][0]]
    lines = [line for _, line in data]
    for number, line in reversed(above):
        if layout := _from_header(number, line, lines):
            return layout
    headed = [line for _, line in above[-1:]]
    delimiter = next((each for each in _DELIMITERS if _delimits(each, lines, headed, named_csv)), "\t")
    return Layout(delimiter, _best_column([split(line, delimiter) for line in lines], []))


def _holds_url(line: str) -> bool:
    return any(looks_like_url(cell) for delimiter in _DELIMITERS for cell in split(line, delimiter))


def _from_header(number: int, line: str, lines: list[str]) -> Layout | None:
    delimiter = max(_DELIMITERS, key=lambda each: len(split(line, each)))
    names = [re.findall(r"[^\W_]+", cell.lower()) for cell in split(line, delimiter)]
    named = [n for heading in _URL_HEADINGS for n, words in enumerate(names) if heading in words and len(words) < 4]
    alone = len(names) == 1
    if not named or (alone and len(names[0]) > 1) or not (alone or any(delimiter in each for each in lines)):
        return None
    options = {word: n for n, words in enumerate(names) for word in OPTIONS if word in words and len(words) < 3}
    return Layout(delimiter, _best_column([split(each, delimiter) for each in lines], named), number, options)


def _delimits(delimiter: str, lines: list[str], headed: list[str], named_csv: bool) -> bool:
    """URLs hold commas and semicolons too, so it takes more than finding one."""
    rows = [split(line, delimiter) for line in lines]
    wide = [(line, row) for line, row in zip(lines, rows, strict=True) if len(row) > 1]
    if len(wide) * 2 <= len(rows):
        return False
    widths = {len(row) for row in rows}
    regular = len(widths) == 1 and (named_csv or any(len(split(line, delimiter)) in widths for line in headed))
    telling = sum(
        not looks_like_url(row[0])
        or line.startswith('"')
        or " " in line.partition(delimiter)[2].strip(" ").partition(" #")[0]
        or delimiter + " " in line
        or "/" not in row[0].partition("//")[2]  # a host name cannot hold it
        or not row[-1]
        for line, row in wide
    )
    return delimiter == "\t" or regular or telling * 2 > len(rows)


def _best_column(rows: list[list[str]], named: list[int]) -> int:
    scores: Counter[int] = Counter()
    for row in rows:
        for column, cell in enumerate(row):
            scores[column] += 3 if HAS_SCHEME.match(cell) else bool(BARE_HOST.match(cell))
    for column in named:
        if scores[column]:
            return column
    return min(scores, key=lambda column: (-scores[column], column), default=0)
