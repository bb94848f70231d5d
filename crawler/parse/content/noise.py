"""Masks for what a server writes anew for each request or build: clocks, timings, tokens and build numbers.

A missed edit costs more than a needless fetch. So a number is masked only if its form, or the words before it, show
that a machine wrote it. A price, a deadline or an opening hour has neither.
"""

import re
import unicodedata

from crawler.parse.content import relative_times

MASK = "…"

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
_OPENING = r"(?:^|(?<=[.|·•/–—-] ))"  # "The closing time is now 17:00" is no clock.
# The page speaks of itself. "Notice served on", "Decision rendered on" and "Download build" speak of other things.
_ITSELF = rf"(?:{_OPENING}|(?<=[(\[])|(?<=page )|(?<=site )|(?<=last )|(?<=page was )|(?<=data )|(?<=ally ))"
_PRECISE = (
    rf"(?:{_DATE}{_AT}{_ODD_SECOND}{_ZONE}|{_WEEKDAY}{_MONTH} \d\d? {_ODD_SECOND}(?: \w{{3,4}})? \d{{4}}"
    rf"|{_ODD_SECOND}(?= ?(?:[ap]m|utc|gmt)\b){_ZONE})"
)
_CLOCKS = (
    rf"{_ITSELF}(?:generated|rendered|cached)(?: on| at)?:? {_MOMENT}",
    rf"generated(?: by .{{1,60}}?)?(?: on| at)?:? (?:{_STAMP}|{_TIME})",
    rf"{_ITSELF}(?:served|built|printed|retrieved|loaded)(?: on| at)?:? (?:{_STAMP}|\d\d?:\d\d:\d\d{_ZONE})",
    rf"{_ITSELF}(?:updated?|refreshed|checked)(?: on| at)?:? (?:{_STAMP}|{_TIME})",
    rf"(?:as of|stand|generiert|généré\w?|generad[oa]|generat[oa]|gerad[oa])(?: am| le| el| il| em)?:? {_PRECISE}",
    rf"(?:current|server) (?:local )?(?:date and time|date|time)(?: is)?:? {_MOMENT}",
    rf"{_OPENING}(?:(?:the )?time (?:is now|now is|now|is)|it is (?:now|currently)|today is|now):? {_MOMENT}",
    rf"{_OPENING}{_PRECISE}(?=(?: [a-z]{{2,4}})?(?:$| [|·•]))",  # With other words, it is the time of something.
    r"(?:(?:generated|rendered|served|created|loaded|processed) in|(?:load|render|generation|execution) time:?)"
    r" (?:\d{1,9}[.,]\d{1,20} ?(?:s|secs?|seconds?)|[\d.,]{1,20} ?(?:ms|milliseconds))\b",
    r"(?:request|trace|ray|correlation)[ _-]?id:? (?=[\w.:=-]{0,40}\d)[\w.:=-]{4,200}",
    # With more words after it, as in "Build 4812 fixes the crash", a build is what the page tells of.
    rf"(?:{_OPENING}|(?<=site ))build(?: id| number)?(?::? ?#|: ?| )[\w.-]{{0,40}}\d[\w.+-]{{0,40}}(?=$| [^\w(])",
    rf"{_OPENING}(?:commit|revision|rev):? (?=\d{{0,39}}[a-f])[\da-f]{{7,40}}(?=$| [^\w(])",
)
_CLOCK = rf"(?i)\b(?:{'|'.join(_CLOCKS)})"  # slow to compile, so that waits for its first use
# Each clock holds one of these. To look for them first is many times quicker.
_HINT = re.compile(
    r":\d\d|generated|rendered|cached|current |server |today is|now:? \w{0,9},? ?\d|currently|ed in \d| time:? \d"
    r"|id:? \S*\d|build[ :#]|commit:? |rev(?:ision)?:? [\da-f]{7}"
)
_DIGIT = re.compile(r"\d")
# The year, and a bare number at the end of the line, which is the site's own version.
_COPYRIGHT = re.compile(r"(?i)(?:©|\(c\)|copyright).{0,60}?\b(?:19|20)\d\d\b|\b20\d\d ?©")
_YEAR_OR_VERSION = re.compile(r"\b(?:19|20)\d\d(?: ?[-–] ?20\d\d)?\b(?![.:/-]\d)|(?<=[|·•] )v?\d[\w.+-]{1,40}$")
_SHORT_LINE = 160  # In a longer one, "30 days ago" is part of the story.
_PARAGRAPH = 1000  # A longer line holds no clock.
_INVISIBLE = re.compile("[\xad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0e\ufe0f\ufeff]")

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


def steady_line(line: str) -> str:
    """The line as it is compared: without clocks, tokens and characters that nobody sees."""
    if not line.isascii():
        line = unicodedata.normalize("NFC", line)
        if _INVISIBLE.search(line):
            line = " ".join(_INVISIBLE.sub("", line).split())
    return without_tokens(without_clocks(line))


def without_clocks(line: str) -> str:
    """The line without clocks, timings, and the numbers that it calls a request's or a build's."""
    if _DIGIT.search(line):
        if len(line) <= _PARAGRAPH and _HINT.search(line.lower()):
            line = re.sub(_CLOCK, MASK, line)
        if len(line) <= _SHORT_LINE and _COPYRIGHT.search(line):
            line = _YEAR_OR_VERSION.sub(MASK, line)
    return relative_times.masked(line, MASK) if len(line) <= _SHORT_LINE else line


def without_tokens(line: str) -> str:
    """The line without words that look random."""
    if len(line) < 16 or max(map(len, line.split(" "))) < 16:
        return line
    return _LONG_WORD.sub(lambda word: MASK if is_random(word[0]) else word[0], line)


def is_random(word: str) -> bool:
    """Whether a machine seems to have drawn the word."""
    if _HEX.fullmatch(word):
        return True
    mixed = len(word) >= 20 and word not in (word.upper(), word.lower()) and not word.isalpha()
    return mixed and len(_CHANGE_OF_CASE.findall(word)) > len(word) / 6


def steady_data(data: str, url: str) -> str:
    """A script or attribute without its tokens and times. One that the URL holds is what the page is about."""
    return _NAMED_IN_DATA.sub(lambda found: found[0] if (found["token"] or found[0]) in url else MASK, data)


def without_opaque_values(data: str, url: str) -> str:
    """A script or attribute without the values that mean nothing to people, but for those that the URL holds."""
    return _VALUE.sub(lambda value: MASK if _OPAQUE.search(value[0]) and value[0] not in url else value[0], data)


def steady_url(url: str) -> str:
    """The URL without cache-busters, signatures and sessions; a picture's also without its size."""
    stem, _, query = url.partition("?")
    stem = _SESSION_IN_PATH.sub("", stem) if ";" in stem else stem
    kept = [pair for pair in query.split("&") if pair and not _VOLATILE_PARAMETER.fullmatch(pair)]
    if kept and _PICTURE_FILE.search(stem):
        kept = [pair for pair in kept if not _VERSION_OR_SIZE.fullmatch(pair)]
    return f"{stem}?{'&'.join(kept)}" if kept else stem
