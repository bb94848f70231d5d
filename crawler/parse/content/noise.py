"""Masks for what a server writes anew for each request or build: clocks, timings, tokens and build numbers.

A missed edit costs more than a needless fetch. So a number is masked only if its form, or the words before it, show
that a machine wrote it. A price, a deadline or an opening hour has neither.
"""

import re

_MASK = "…"

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_DATE = rf"{_WEEKDAY}(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|{_DAY}[ -]{_MONTH},?[ -]\d{{4}}|{_MONTH} {_DAY},? \d{{4}})"
_ZONE = r"(?:[.,]\d{1,9})?(?: ?[ap]\.?m\b)?(?:z\b| ?[+-]\d\d:?\d\d)?"
_TIME = rf"\d\d?:\d\d(?::\d\d)?{_ZONE}"
_ODD_SECOND = r"\d\d?:\d\d:(?!00|59)\d\d"  # People set times to the minute, or to its last second.
_AT = r"(?:t|,? (?:at |- )?)"
_STAMP = rf"(?:{_DATE}{_AT}{_TIME}|{_TIME},? (?:on )?{_DATE}|{_WEEKDAY}{_MONTH} \d\d? {_TIME}(?: \w{{3,4}})? \d{{4}})"
_MOMENT = rf"(?:{_STAMP}|{_DATE}|{_TIME})"
_OPENING = r"(?:^|(?<=[.|·•] ))"  # "The closing time is now 17:00" is no clock.
_CLOCKS = (
    rf"(?:generated|rendered|cached)(?: on| at)?:? {_MOMENT}",
    rf"(?:served|built|printed|retrieved|loaded)(?: on| at)?:? (?:{_STAMP}|\d\d?:\d\d:\d\d{_ZONE})",
    rf"(?:updated|refreshed|checked)(?: on| at)?:? (?:{_STAMP}|{_TIME})",
    rf"(?:current|server) (?:local )?(?:date and time|date|time)(?: is)?:? {_MOMENT}",
    rf"{_OPENING}(?:(?:the )?time (?:is now|now is|now|is)|it is (?:now|currently)|today is|now):? {_MOMENT}",
    rf"{_DATE}{_AT}{_ODD_SECOND}{_ZONE}",
    rf"{_WEEKDAY}{_MONTH} \d\d? {_ODD_SECOND}(?: \w{{3,4}})? \d{{4}}",
    rf"{_ODD_SECOND} ?(?:[ap]m|utc|gmt)\b",
    r"(?:(?:generated|rendered|served|created|loaded|processed) in|(?:load|render|generation|execution) time:?)"
    r" (?:\d{1,9}[.,]\d{1,20} ?(?:s|secs?|seconds?)|[\d.,]{1,20} ?(?:ms|milliseconds))\b",
    r"(?:request|trace|ray|correlation)[ _-]?id:? (?=[\w.:=-]{0,40}\d)[\w.:=-]{4,200}",
    # "We will build 200 homes" names no build.
    r"build(?:(?: id| number)?: ?| ?#| (?![\d.,]{1,12} [a-z]))[\w.-]{0,40}\d[\w.+-]{0,40}",
    r"(?:commit|revision|rev):? (?=\d{0,39}[a-f])[\da-f]{7,40}\b",
)
_CLOCK = rf"(?i)\b(?:{'|'.join(_CLOCKS)})"  # slow to compile, so that waits for its first use
# These would be part of the story in a paragraph, and are not in a byline.
_CLOCK_IN_SHORT_LINE = re.compile(
    r"\b(?:\d{1,3} ?|an? |a few )(?:sec(?:ond)?|min(?:ute)?|hour|hr|day|week|month|[smhd])s? ago\b|\bjust now\b"
    r"|\b(?:vor|il y a|hace|há) \d{1,3} (?:se[ckg]|min|stund|heure|hora|tag|jour|d[ií]a|woche|sema[in])\w*"
    r"|^(?:copyright )?(?:©|\(c\) \d{4}).*|^copyright \d{4}.*|© ?\d{4}(?: ?[-\u2013] ?\d{4})?",
    re.IGNORECASE,
)
_SHORT_LINE = 160
# Each mask holds one of these. To look for them first is many times quicker.
_HINT = re.compile(
    r":\d\d| ago\b|just now|(?:vor|y a|hace|há) \d|©|copyright|\(c\)|generated|rendered|cached|current |server "
    r"|today is|now:? \w{0,9},? ?\d|currently|ed in \d| time:? \d|id:? \S*\d|build|commit:? "
    r"|rev(?:ision)?:? [\da-f]{7}"
)

_LONG_WORD = re.compile(r"(?<![\w+/.-])[\w+-]{16,}+=*+(?![/.]\w)", re.ASCII)  # in a path, it names something
# Account and part numbers are in capitals, and shorter.
_HEX = re.compile(
    r"(?:[a-z]+[_-])?(?:(?=\d*[a-f])[\da-f]{16,}|(?=\d*[A-F])[\dA-F]{32,}|(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}))"
)
_CHANGE_OF_CASE = re.compile(r"[a-z][A-Z\d]|\d[a-zA-Z]")

_SECRET = r"csrf|xsrf|nonce|token|sectok|(?:request|trace|session|build)[_-]?id|sessid|form[_-]?key"
_NAMED_IN_DATA = re.compile(
    rf"""(?:{_SECRET})[\w-]{{0,20}}\\?["']?\s{{0,9}}[:=]\s{{0,9}}\\?["']?(?P<token>[\w+/=.:%-]{{8,512}})"""
    r"|(?:timestamp|(?:server|response|render|load|cpu|wall)_?time|hostname|generated(?:_?at)?|build(?:_?number)?|\bnow|\bts)"
    r"""\\?["']?\s{0,9}[:=]\s{0,9}\\?["']?[\w+.:-]{1,64}"""
    r"|\b1[5-9]\d{8}(?:\d{3}|\.\d{1,9})?\b"  # the time since 1970
    r"|[.-][\w-]{8,32}\.(?:m?js|css)\b",  # a bundle's hash
    re.IGNORECASE,
)
_VALUE = re.compile(r"[\w+/.%-]{8,}=*", re.ASCII)
_OPAQUE = re.compile(r"(?=[a-f]{0,7}\d)[\da-f]{8}|(?=[A-Za-z]{0,15}\d)[A-Za-z\d]{16}|\w{14}==")

_VOLATILE = r"_|ts|timestamp|cb|cache\w*|nocache|rnd|rand|i?tok|sig|signature|expires|policy"
_VOLATILE += rf"|(?:x-amz-|x-goog-|utm_)[\w-]*|[\w-]{{0,20}}(?:{_SECRET})[\w-]{{0,20}}"
_VOLATILE_PARAMETER = re.compile(rf"(?:{_VOLATILE})=.*|(?:t=|time=)?1\d{{9}}(?:\d{{3}})?", re.IGNORECASE)
_PICTURE_FILE = re.compile(r"\.(?:avif|gif|jpe?g|png|svg|webp|mp[34]|webm)$", re.IGNORECASE)
_VERSION_OR_SIZE = re.compile(
    r"(?:v|ver|version|rev|t|s|dpl|build|w|h|width|height|q|quality|fit|auto|fm|format|dpr)=.*|[\da-f]*", re.IGNORECASE
)
_SESSION_IN_PATH = re.compile(r";jsessionid=[^/?]*", re.IGNORECASE)


def without_clocks(line: str) -> str:
    """The line without clocks, timings, and the numbers that it calls a request's or a build's."""
    if not _HINT.search(line.lower()):
        return line
    line = re.sub(_CLOCK, _MASK, line)
    return _CLOCK_IN_SHORT_LINE.sub(_MASK, line) if len(line) <= _SHORT_LINE else line


def without_tokens(line: str) -> str:
    """The line without words that look random."""
    if len(line) < 16 or max(map(len, line.split(" "))) < 16:
        return line
    return _LONG_WORD.sub(lambda word: _MASK if _is_random(word[0]) else word[0], line)


def _is_random(word: str) -> bool:
    if _HEX.fullmatch(word):
        return True
    mixed = len(word) >= 20 and word not in (word.upper(), word.lower()) and not word.isalpha()
    return mixed and len(_CHANGE_OF_CASE.findall(word)) > len(word) / 6


def steady_data(data: str, url: str) -> str:
    """A script or attribute without its tokens and times. One that the URL holds is what the page is about."""
    return _NAMED_IN_DATA.sub(lambda found: found[0] if (found["token"] or found[0]) in url else _MASK, data)


def without_opaque_values(data: str, url: str) -> str:
    """A script or attribute without the values that mean nothing to people, but for those that the URL holds."""
    return _VALUE.sub(lambda value: _MASK if _OPAQUE.search(value[0]) and value[0] not in url else value[0], data)


def steady_url(url: str) -> str:
    """The URL without cache-busters, signatures and sessions; a picture's also without its size."""
    stem, _, query = url.partition("?")
    stem = _SESSION_IN_PATH.sub("", stem) if ";" in stem else stem
    kept = [pair for pair in query.split("&") if pair and not _VOLATILE_PARAMETER.fullmatch(pair)]
    if kept and _PICTURE_FILE.search(stem):
        kept = [pair for pair in kept if not _VERSION_OR_SIZE.fullmatch(pair)]
    return f"{stem}?{'&'.join(kept)}" if kept else stem
