"""Whether a seed list is a table, and which column holds what."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, field

HAS_SCHEME = re.compile(r"""["'<]?https?:/""", re.IGNORECASE)
BARE_HOST = re.compile(
    r"(?://)?(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[0-9A-Fa-f:.]+\]|(?:[^\s.,;:/?#@\"'<>|()=]+\.)+"
    r"(?:xn--[\w-]+|[^\s\x00-@\[-`{-\xbf\u2000-\u2bff]{2,})\.?)"
    r"(?::\d+)?(?:[/?#]|$)",
    re.IGNORECASE,
)
OPTIONS = ("depth", "scope", "interval")
_SECONDS = {"second": 1, "sec": 1, "minute": 60, "min": 60, "hour": 3600, "day": 86400, "week": 604800}
UNITS = {word: seconds for unit, seconds in _SECONDS.items() for word in (unit, unit + "s", unit[0])}
_DELIMITERS = "\t,;|"
# In order of preference, where a header has several.
_URL_HEADINGS = ("url", "urls", "uri", "seed", "seeds", "link", "links", "website", "homepage", "address", "domain")
# Words that may stand beside an option's name in its heading. Any other makes it another column: "scope note".
_QUALIFIERS = {"crawl", "recrawl", "fetch", "max", "maximum", "link", "seed", "in", *UNITS}
_LIKE_A_SETTING = re.compile(
    r"\b(?:depth|hops|scope|interval|frequency|recrawl|delay|wait|(?:auto)?throttle|concurren\w+|timeout|retr(?:y|ies)"
    r"|exclu\w+|include|budget|limit|max ?(?:size|pages)|(?:user)?agent|headers|cookies?|referer|robots(?:txt)?|obey"
    r"|sitemaps?|requisites|machinery|dedup|scan|render|repeats|pagination|content (?:selector|ignore))\b"
    r"(?!.*\bnotes?\b)"
)


@dataclass(frozen=True)
class Layout:
    delimiter: str = "\t"  # a plain list is a table too: Nutch puts fields after a tab
    url_column: int = 0
    header_line: int = 0
    option_columns: dict[str, int] = field(default_factory=dict)
    interval_unit: int = 1  # seconds, from a heading like "interval (days)"
    unread: tuple[str, ...] = ()  # headings that look like settings


def split(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def looks_like_url(cell: str) -> bool:
    return bool(HAS_SCHEME.match(cell) or BARE_HOST.match(cell))


def looks_like_setting(name: str) -> bool:
    return len(words := _words(name)) < 6 and bool(_LIKE_A_SETTING.search(" ".join(words)))


def is_comment(line: str) -> bool:
    return line.lstrip(' \t\u00a0"').startswith("#")


def sniff(sample: list[tuple[int, str]], named_csv: bool) -> Layout:
    """`sample` is the first lines that are not blank, with their numbers."""
    data = {number: line for number, line in sample if not is_comment(line) and _holds_url(line)}
    lines, above = list(data.values()), [entry for entry in sample if entry[0] < min(data, default=0)]
    for number, line in reversed(above):
        if layout := _from_header(number, line, lines):
            return layout
    titles = [line for _, line in above if not is_comment(line)]
    delimiter = next((each for each in _DELIMITERS if _delimits(each, lines, titles, named_csv)), "\t")
    return Layout(delimiter, _url_column([split(line, delimiter) for line in lines], []))


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())


def _holds_url(line: str) -> bool:
    return "://" in line or any(looks_like_url(cell) for delimiter in _DELIMITERS for cell in split(line, delimiter))


def _from_header(number: int, line: str, lines: list[str]) -> Layout | None:
    delimiter = max(_DELIMITERS, key=lambda each: len(split(line, each)))
    headings, rows = split(line, delimiter), [split(each, delimiter) for each in lines]
    names = list(map(_words, headings))
    if len(names) == 1 or (is_comment(line) and max(map(len, names)) > 2):  # a title, or a sentence with a comma
        return None
    named = [n for heading in _URL_HEADINGS for n, words in enumerate(names) if heading in words and len(words) < 3]
    options = {name: n for n, words in enumerate(names) for name in OPTIONS if set(words) - _QUALIFIERS == {name}}
    certain = ["url"] in names and not is_comment(line)
    column = names.index(["url"]) if certain else _url_column(rows, named)
    read = {column, *options.values()}
    unread = tuple(heading for n, heading in enumerate(headings) if n not in read and looks_like_setting(heading))
    if not (certain or ((named or options or unread) and max(map(len, rows)) > 1)):
        return None
    units = [UNITS[word] for word in names[options["interval"]] if word in UNITS] if "interval" in options else []
    return Layout(delimiter, column, number, options, units[0] if units else 1, unread)


def _delimits(delimiter: str, lines: list[str], titles: list[str], named_csv: bool) -> bool:
    """For a table with no header that we know. URLs hold commas and semicolons too, so finding one is not enough."""
    if delimiter != "\t" and all(" " in line and all(map(HAS_SCHEME.match, line.split())) for line in lines):
        return False  # several URLs a line
    rows = [split(line, delimiter) for line in lines]
    widths = {len(row) for row in rows}
    regular = len(widths) == 1 and (named_csv or any(len(split(line, delimiter)) in widths for line in titles[-1:]))
    # No URL has a delimiter in its host name, at its end, or before a quote or a space.
    sign = re.compile(rf'^(?:https?://)?[^/]*[{delimiter}]|[{delimiter}](?:$|\S*[ "])|^"')
    telling = sum(
        len(row) > 1 and (regular or delimiter == "\t" or not looks_like_url(row[0]) or bool(sign.search(line)))
        for line, row in zip((line.partition(" #")[0].strip(" ") for line in lines), rows, strict=True)
    )
    return telling * 2 > len(rows)


def _url_column(rows: list[list[str]], named: list[int]) -> int:
    scores: Counter[int] = Counter()
    for row in rows:
        for column, cell in enumerate(row):
            scores[column] += 3 if HAS_SCHEME.match(cell) else bool(BARE_HOST.match(cell))
    return next((column for column in named if scores[column]), max(scores, key=scores.__getitem__, default=0))
