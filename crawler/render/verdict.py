"""Whether a rendering is finished.

Nearly every real page asks for something in vain: a tracker, an advert, a login that it does not have. So a miss counts
only on evidence that the page needed it: it is the site's own, it used to work, or the page looks broken.
A page that shows what it showed when it was last finished has missed nothing.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from crawler.parse import urls
from crawler.parse.content.rendered_text import title_and_words

_NIGHTS_OF_DOUBT = 3  # runs in a row; what fails for longer is how the site is
_FEW_CHARACTERS = 100
_SHORT_PAGE = 500
_MOST_OF_A_URL = 200
_APOLOGY = re.compile(
    r"went wrong|\berrors?\b|\bfailed\b|could not|couldn.t|unable to|unavailable|try again|timed out|too long"
    r"|\bloading\b|not found|fehler|erreur|errore|ошибка|エラー|错误",
    re.IGNORECASE,
)
_STILL_LOADING = re.compile(r"(?:.{0,60}\n)?(?:loading|please wait)(?:.{0,20}(?:\.\.\.|…))?", re.IGNORECASE)


class Cause(Enum):
    """Why a page did not get what it asked for."""

    PUT_OFF = auto()  # by a budget, or a host that asks for a long wait
    FAILED = auto()  # in a way that may pass
    DENIED = auto()  # by the server
    FORBIDDEN = auto()  # by robots.txt or a limit
    UNWANTED = auto()  # by the user's exclusions, or since the crawler sends no such request


class Miss(NamedTuple):
    """A script, or data for one, that a page asked for in vain."""

    url: str
    cause: Cause
    why: str
    failures: int = 0  # runs in a row
    used_to_work: bool = False


class Unfinished(NamedTuple):
    """Why a rendering is not finished, and what follows from that."""

    reason: str
    cause: Cause = Cause.FORBIDDEN
    failures: int = 0
    is_worth_keeping: bool = True  # its text is better than none


class Evidence(NamedTuple):
    """What became of one rendering."""

    url: str
    fault: str | None  # why the browser lost it or cut it short
    misses: Sequence[Miss]
    text: str | None  # None if it was lost
    got_data: bool = False
    as_before: bool = False  # its text is that of the last finished rendering
    browser_failed: bool = False
    was_finished: bool = False  # it has a finished rendering


def judge(evidence: Evidence) -> Unfinished | None:
    """None if the rendering is finished."""
    broken = evidence.text is None or _looks_broken(evidence.text, evidence.got_data)
    needed = [miss for miss in evidence.misses if _was_needed(miss, evidence, broken)]
    if miss := min(needed, key=lambda miss: (miss.cause.value, not _is_own(miss, evidence)), default=None):
        reason = f"it did not get {miss.url[:_MOST_OF_A_URL]}: {miss.why}"
        may_pass = miss.cause in (Cause.PUT_OFF, Cause.FAILED)
        return Unfinished(reason, miss.cause, miss.failures, is_worth_keeping=not (broken or may_pass))
    if evidence.fault:
        cause = Cause.FAILED if evidence.browser_failed else Cause.FORBIDDEN
        return Unfinished(evidence.fault, cause, is_worth_keeping=not broken)
    content = (evidence.text or "").partition("\n")[2].strip()
    if _STILL_LOADING.fullmatch(content):
        return Unfinished("it only says that it is loading (RENDER_WAIT_FOR can wait longer)", is_worth_keeping=False)
    if not content and evidence.was_finished and not evidence.as_before:
        return Unfinished("it stayed blank (RENDER_WAIT_FOR can wait longer)", is_worth_keeping=False)
    return None


def apologises(text: str) -> bool:
    """Whether a rendering's text is short, and speaks of an error."""
    words = title_and_words(text)[1]
    return len(words) < _SHORT_PAGE and bool(_APOLOGY.search(words))


def _was_needed(miss: Miss, evidence: Evidence, broken: bool) -> bool:
    if miss.cause is Cause.PUT_OFF:
        return True
    if evidence.as_before:
        return False
    if broken:
        return True
    if miss.failures > _NIGHTS_OF_DOUBT:
        return False
    if miss.used_to_work and miss.cause in (Cause.FAILED, Cause.DENIED):
        return True
    return _is_own(miss, evidence) and miss.cause in (Cause.FAILED, Cause.FORBIDDEN)


def _is_own(miss: Miss, evidence: Evidence) -> bool:
    return miss.url.startswith("http") and urls.site_of(miss.url) == urls.site_of(evidence.url)


def _looks_broken(text: str, got_data: bool) -> bool:
    is_empty = not text.partition("\n")[2].strip()
    return is_empty or apologises(text) or (len(title_and_words(text)[1]) < _FEW_CHARACTERS and not got_data)
