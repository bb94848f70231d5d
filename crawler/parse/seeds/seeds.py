"""The lines of a seed list, read as a stream of seeds and of remarks on the lines that give none."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, tee
from urllib.parse import unquote_to_bytes

import ada_url

from crawler.parse import urls
from crawler.parse.seeds.seed_layout import (
    BARE_HOST,
    HAS_SCHEME,
    OPTIONS,
    UNITS,
    Layout,
    is_comment,
    looks_like_setting,
    looks_like_url,
    sniff,
    split,
)
from crawler.parse.url.scope import SCOPES
from crawler.text import printable

MAX_LINE = 65536
_SAMPLE = 200
_MAX_ROW_LINES = 50
_SPACE = " \t\n\u00a0\u200b\u200e\u200f\u2060\x00\x1a"
_QUOTES = {'"': '"', "'": "'", "<": ">", "\u201c": "\u201d", "\u2018": "\u2019"}
_BULLET_OR_COMMENT = re.compile(r"^(?:[-*\u2022]|\d{1,6}[.)]) +|\s#.*")
_BEFORE_A_URL = re.compile(r"[,;]?\s(?=https?://)", re.IGNORECASE)
_OTHER_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+-]{0,20}):(?=/)|(mailto|javascript|data|tel):", re.IGNORECASE)
_GARBLED = re.compile("\ufffd|\xc3[\xa0-\xbf]")  # another encoding read as UTF-8, or the reverse
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:[,.'\s][0-9]{3}){1,3}")
_FIELDS = {"nutch.fetchinterval": "interval", "nutch.fetchinterval.fixed": "interval"} | {n: n for n in OPTIONS}


@dataclass(slots=True)
class Seed:
    line: int
    url: str
    bare: bool = False  # written with no scheme: https is tried, then http
    credentials: bytes | None = None  # user:password
    depth: int | None = None
    scope: str | None = None
    interval: int | None = None
    route: str | None = None  # a fragment such as `#/guide`, which names a view of an app


@dataclass(frozen=True, slots=True)
class Remark:
    line: int
    text: str
    bad: bool = True  # the line was meant as a seed and gives none
    warn: bool = True  # worth a warning at every start, as every bad line is


@dataclass
class _Unusable(Exception):
    cause: str
    value: str = ""


def parse_seeds(text: Iterable[str], named_csv: bool = False) -> Iterator[Seed | Remark]:
    """`text` is lines without their ends. `named_csv` says that the file's name makes it a table."""
    lines: Iterator[tuple[int, str]] = (entry for entry in enumerate(text, 1) if entry[1])
    sample = list(islice(lines, _SAMPLE))
    layout = sniff([entry for entry in sample if len(entry[1]) <= MAX_LINE], named_csv)
    for heading in layout.unread:
        yield _unread(layout.header_line, "column", heading)
    lone_url = re.compile(rf"https?://[\w.:-]++(?:/[^\s#\"\ufffd\xc3{layout.delimiter}]*+)?(?<=[!-~])")
    lines = chain((entry for entry in sample if entry[0] > layout.header_line), lines)
    started, warned = False, set[str]()
    while entry := next(lines, None):
        number, line = entry
        if len(line) > MAX_LINE:
            yield Remark(number, f"the line is longer than {MAX_LINE:,} characters")
        # A shortcut for the usual line, of which there may be millions.
        elif lone_url.fullmatch(line) and ".." not in line and (url := urls.normalize(line)):
            started = True
            yield Seed(number, url)
        elif is_comment(line):
            if layout.url_column and "://" in line:  # its first cell may be a name or a number
                yield Remark(number, "this row starts with #: taken for a comment", bad=False, warn=False)
        else:
            cells, lines = _row(line, lines, layout.delimiter)
            fields = {name.lower(): value for name, _, value in (c.partition("=") for c in cells[1:]) if value}
            for name in sorted(fields.keys() - _FIELDS.keys() - warned):
                if re.fullmatch(r"[\w.-]+", name) and looks_like_setting(name):
                    warned.add(name)
                    yield _unread(number, "field", name)
            for result in _read_row(number, cells, fields, layout, started):
                started |= isinstance(result, Seed)
                yield result


def _unread(number: int, kind: str, name: str) -> Remark:
    advice = f"a seed can set only {', '.join(OPTIONS)}; give other settings for a site in SITES"
    return Remark(number, f'the {kind} "{printable(name[:100])}" is not read: {advice}', bad=False)


def _row(line: str, lines: Iterator[tuple[int, str]], delimiter: str) -> tuple[list[str], Iterator[tuple[int, str]]]:
    """The cells of the row that starts with `line`, and the lines after that row."""
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)], lines
    lines, ahead = tee(lines)
    row = (f"{text}\n" for _, text in chain([(0, line)], islice(ahead, _MAX_ROW_LINES)))
    try:
        cells = next(csv.reader(row, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:  # a quote that is never closed must swallow no other line
        return split(line, delimiter), lines
    return [cell.strip() for cell in cells], ahead


def _read_row(
    number: int, cells: list[str], fields: dict[str, str], layout: Layout, started: bool
) -> Iterator[Seed | Remark]:
    if not "".join(cells).strip(_SPACE + ',;|"-:`'):  # an empty row, or a rule
        return
    cell = _unwrap(cells[layout.url_column]) if layout.url_column < len(cells) else ""
    if not looks_like_url(cell):
        # Under a header, a name like "Amazon.com" in another column is no seed.
        fallback = cell if cell or layout.header_line else next(filter(None, cells), "")
        cell = _unwrap(next(filter(HAS_SCHEME.match, cells), fallback))
    if not cell:
        yield Remark(number, "this row has no URL")
        return
    texts = [text.strip() for text in _BEFORE_A_URL.split(cell)]
    if len(texts) > 1 and not HAS_SCHEME.match(cell):
        del texts[0]  # a label
    if not started and not looks_like_url(texts[0]) and not _OTHER_SCHEME.match(cell):
        yield Remark(number, "no URL here: taken for a title or header", bad=False, warn=False)
        return
    values = {name: cells[column] for name, column in layout.option_columns.items() if column < len(cells)}
    values |= {_FIELDS[name]: value for name, value in fields.items() if name in _FIELDS}
    for text in texts:
        try:
            seed = _parse_url(number, text)
            _read_options(seed, values, layout)
        except _Unusable as error:
            # With an @ in the row, any part of it may be a password that a delimiter cut loose.
            hidden = "@" in "".join(cells) or not error.value
            yield Remark(number, error.cause if hidden else f"{error.cause}: {printable(error.value[:100])}")
            continue
        if " " in text:
            advice = "the space is taken as part of the URL; put a note after a tab or a #"
            yield Remark(number, advice, bad=False, warn=False)
        yield seed


def _unwrap(cell: str) -> str:
    cell = _BULLET_OR_COMMENT.sub("", cell.strip(_SPACE)).strip(_SPACE)
    if closing := _QUOTES.get(cell[:1]):
        cell = cell[1:].rstrip(",;").removesuffix(closing).strip(_SPACE)
    return cell


def _parse_url(number: int, text: str) -> Seed:
    if _GARBLED.search(text):
        raise _Unusable("the URL is not in the encoding of the rest: save the list as UTF-8", text)
    bare = not HAS_SCHEME.match(text)
    if bare and not BARE_HOST.match(text):
        if scheme := _OTHER_SCHEME.match(text):
            raise _Unusable(f"only http and https are fetched, not {scheme[1] or scheme[2]}")
        raise _Unusable("not a URL or a host name", text)
    full = "https://" + text.removeprefix("//") if bare else text
    url = urls.normalize(full)
    if url is None or re.search(r"[,;\"'()]|\.\.", urls.origin_of(url)):
        raise _Unusable("the host name or port is not valid", text)
    seed = Seed(number, url, bare)
    if "#/" in text or "#!" in text:
        fragment = ada_url.URL(full).hash
        seed.route = fragment if fragment.startswith(("#/", "#!")) else None
    if "@" in text:
        parts = ada_url.URL(full)
        if parts.username or parts.password:
            seed.credentials = unquote_to_bytes(f"{parts.username}:{parts.password}")
    return seed


def _read_options(seed: Seed, values: dict[str, str], layout: Layout) -> None:
    if depth := values.get("depth"):
        whole = re.fullmatch(r"([0-9]{1,6})(?:[.,]0+)?", depth)
        if not whole:
            raise _Unusable("depth must be a whole number", depth)
        seed.depth = int(whole[1])
    if scope := values.get("scope"):
        if scope.lower() not in SCOPES:
            raise _Unusable(f"scope must be one of {', '.join(SCOPES)}", scope)
        seed.scope = scope.lower()
    if interval := values.get("interval"):
        if layout.interval_unit == 1 and _THOUSANDS.fullmatch(interval):  # no one means 3.6 seconds by 3.600
            interval = re.sub(r"\D", "", interval)
        amount = re.fullmatch(r"([0-9]{1,10})(?:[.,]0{1,2})? ?([a-z]*)", interval.lower())
        if not amount or (amount[2] and amount[2] not in UNITS):
            raise _Unusable("interval must be seconds, or like 12h or 7d", interval)
        seed.interval = int(amount[1]) * UNITS.get(amount[2], layout.interval_unit)
