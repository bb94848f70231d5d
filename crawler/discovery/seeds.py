"""Seed lists as people save them, read as a stream of seeds and of remarks on the lines that give none."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from urllib.parse import unquote_to_bytes

import ada_url

from crawler import urls
from crawler.discovery.scope import SCOPES
from crawler.discovery.seed_layout import BARE_HOST, HAS_SCHEME, OPTIONS, Layout, looks_like_url, sniff
from crawler.discovery.seed_lines import MAX_LINE, read_lines
from crawler.text import printable

_SAMPLE = 200
_MAX_RECORD_LINES = 50
_WRAPPING = " \t\u00a0\u200b\u200e\u200f\u2060\x00\x1a"
_QUOTES = {'"': '"', "'": "'", "<": ">", "\u201c": "\u201d", "\u2018": "\u2019"}
_TRAILING_COMMENT = re.compile(r"\s#")
_URL_IN_TEXT = re.compile(r"(?<=\s)https?://", re.IGNORECASE)
_OTHER_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+-]{0,20}):(?=/)|(mailto|javascript|data|tel):", re.IGNORECASE)
_FIELD_NAMES = {"nutch.fetchinterval": "interval", **{name: name for name in OPTIONS}}
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


@dataclass(slots=True)
class Seed:
    line: int
    url: str
    bare: bool = False  # written with no scheme: https is tried, then http
    credentials: bytes | None = None  # user:password
    depth: int | None = None
    scope: str | None = None
    interval: int | None = None


@dataclass(frozen=True, slots=True)
class Remark:
    line: int
    text: str
    bad: bool = True  # the line was meant as a seed and gives none


def read_seeds(path: Path) -> Iterator[Seed | Remark]:
    lines = ((number, line) for number, line in read_lines(path) if line.strip(_WRAPPING + ',;|"'))
    sample = list(islice(lines, _SAMPLE))
    layout = sniff([each for each in sample if len(each[1]) <= MAX_LINE], ".csv" in path.name.lower())
    started = False
    for number, line in _records(chain(sample, lines), layout.delimiter):
        if line.lstrip(_WRAPPING + '"').startswith("#") and not _numbered_row(line, layout):
            continue
        if number <= layout.header_line:
            continue
        for result in _read_record(number, line, layout, started):
            started |= isinstance(result, Seed)
            yield result


def _numbered_row(line: str, layout: Layout) -> bool:
    return layout.url_column > 0 and bool(re.fullmatch(r"#\d+", layout.cells(line)[0]))


def _records(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, str]]:
    """Join the lines of a quoted cell. A quote that is never closed swallows nothing."""
    opens = re.compile(rf'(?:^|{re.escape(delimiter)}) ?"(?:[^"]|"")*$')
    closes = re.compile(rf'(?:[^"]|"")*"(?:{re.escape(delimiter)}|$)')
    ahead: deque[tuple[int, str]] = deque()
    while entry := (ahead.popleft() if ahead else next(lines, None)):
        number, line = entry
        while line.count('"') % 2 and not line.startswith("#") and opens.search(line):
            ahead.extend(islice(lines, _MAX_RECORD_LINES - len(ahead)))
            last = next((n for n, (_, text) in enumerate(ahead) if '"' in text.replace('""', "")), None)
            if last is None or not closes.match(ahead[last][1]):
                break
            line = " ".join([line, *(ahead.popleft()[1] for _ in range(last + 1))])
        yield number, line


def _read_record(number: int, line: str, layout: Layout, started: bool) -> Iterator[Seed | Remark]:
    if len(line) > MAX_LINE:
        yield Remark(number, f"the line is longer than {MAX_LINE:,} characters")
        return
    cells = layout.cells(line)
    cell = _unwrap(cells[layout.url_column]) if layout.url_column < len(cells) else ""
    if not looks_like_url(cell):
        cell = _unwrap(next((other for other in cells if HAS_SCHEME.match(other)), cell or cells[0]))
    texts = _urls_in(cell)
    if not started and not looks_like_url(texts[0]) and not _OTHER_SCHEME.match(cell):
        yield Remark(number, "no URL here: taken for a title or header", bad=False)
        return
    for text in texts:
        try:
            seed = _parse_url(number, text)
            if len(cells) > 1:
                _read_options(seed, cells, layout)
        except ValueError as error:
            yield Remark(number, str(error))
            continue
        if " " in text:
            yield Remark(number, "the space is taken as part of the URL; put a note after a tab or a #", bad=False)
        yield seed


def _unwrap(cell: str) -> str:
    cell = _TRAILING_COMMENT.split(cell, 1)[0].strip(_WRAPPING)
    if closing := _QUOTES.get(cell[:1]):
        cell = cell[1:].rstrip(",;").removesuffix(closing).strip(_WRAPPING)
    return cell


def _urls_in(cell: str) -> list[str]:
    """Several URLs may share a line, and a bullet or a label may stand before the first."""
    starts = [found.start() for found in _URL_IN_TEXT.finditer(cell)] if " " in cell else []
    if not starts:
        return [cell]
    if HAS_SCHEME.match(cell):
        starts.insert(0, 0)
    return [cell[start:end].strip().rstrip(",;") for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _parse_url(number: int, text: str) -> Seed:
    bare = not HAS_SCHEME.match(text)
    if bare and not BARE_HOST.match(text):
        if scheme := _OTHER_SCHEME.match(text):
            raise ValueError(f"only http and https are fetched, not {scheme[1] or scheme[2]}")
        raise ValueError(f"not a URL or a host name: {_shown(text)}")
    full = "https://" + text.removeprefix("//") if bare else text
    url = urls.normalize(full)
    if url is None or re.search(r"[,;\"'()]|\.\.", urls.origin_of(url)):
        raise ValueError(f"the host name or port is not valid: {_shown(text)}")
    seed = Seed(number, url, bare)
    if "@" in text:
        parts = ada_url.URL(full)
        if parts.username or parts.password:
            seed.credentials = unquote_to_bytes(f"{parts.username}:{parts.password}")
    return seed


def _shown(text: str) -> str:
    """All before an @ may be a password, even in a line that cannot be parsed."""
    _, at, rest = text.rpartition("@")
    return printable(("***@" if at else "") + rest[:100])


def _read_options(seed: Seed, cells: list[str], layout: Layout) -> None:
    values = {name: cells[column] for name, column in layout.option_columns.items() if column < len(cells)}
    for cell in cells:
        name, equals, value = cell.partition("=")
        if equals and name.lower() in _FIELD_NAMES:
            values[_FIELD_NAMES[name.lower()]] = value
    if depth := values.get("depth"):
        whole = re.fullmatch(r"([0-9]{1,6})(?:[.,]0+)?", depth)
        if not whole:
            raise ValueError(f"depth must be a whole number, not {_shown(depth)}")
        seed.depth = int(whole[1])
    if scope := values.get("scope"):
        if scope.lower() not in SCOPES:
            raise ValueError(f"scope must be one of {', '.join(SCOPES)}, not {_shown(scope)}")
        seed.scope = scope.lower()
    if interval := values.get("interval"):
        amount = re.fullmatch(r"([0-9]{1,10})(?:[.,]0{1,2})? ?([smhdw]?)", interval.lower())
        if not amount:
            raise ValueError(f"interval must be seconds, or like 12h or 7d, not {_shown(interval)}")
        seed.interval = int(amount[1]) * _UNITS[amount[2]]
