"""RENDER=auto: whether a site's pages, which show something as they are, show more in a browser."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from crawler.parse import urls
from crawler.parse.link import Hint, Kind, Link

SAMPLE = 3
THEN_ONE_IN = 50  # a site's first pages may not be like its others
_MANY_WORDS = 15  # more than a counter, a date or a greeting has
_MANY_PICTURES = 3  # from other sites, where one or two are badges and counters
_FEW = 3
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\d_]+")  # a character, where words have no spaces between them
_TOKEN = re.compile(rf"{_WORD.pattern}|\d+")


class Shown(NamedTuple):
    """What a page has, as it was served or as a browser finished it."""

    text: str
    links: list[Link]


def words_in(text: str) -> list[str]:
    """Without numbers."""
    return _WORD.findall(text)


def gains(url: str, served: Shown, finished: Shown, pictures: set[str], data: str = "") -> bool:
    """`pictures` are the URLs from which the browser got one, and `data` is what the page's scripts fetched."""
    known_words = set(words_in(served.text))
    known_urls = {url, *(link.url for link in served.links)}
    new = {link for link in finished.links if link.url not in known_urls}
    new_pictures = {link.url for link in new if link.hint == Hint.IMAGE} & pictures
    new_pages = {
        link.url for link in new if link.kind in (Kind.LINK, Kind.REFRESH) and link.hint in (Hint.NONE, Hint.NEXT)
    }
    new_scripts = {link.url for link in new if link.hint == Hint.SCRIPT}  # prefetched, for a click in the replay
    return (
        sum(word not in known_words for word in words_in(finished.text)) >= _MANY_WORDS
        or _shows_data(served.text, finished.text, data)
        or len(new_pictures) >= _MANY_PICTURES
        or any(urls.site_of(each) == urls.site_of(url) for each in new_pictures | new_pages | new_scripts)
    )


def _shows_data(served: str, finished: str, data: str) -> bool:
    """Whether new lines show what was fetched: a few words, or more figures than a counter has."""
    fetched = set(_TOKEN.findall(data))
    known = set(served.splitlines())
    lines = [fetched.intersection(_TOKEN.findall(line)) for line in finished.splitlines() if line not in known]
    words = words_in(" ".join(set().union(*lines)))
    return len(words) >= _FEW or sum(map(bool, lines)) >= _FEW


class RenderJob(NamedTuple):
    """A page that is to be rendered."""

    key: bytes
    is_sample: bool = False
    is_second_try: bool = False  # of a sample that was unfinished


@dataclass(slots=True)
class _Site:
    sampled: int = 0  # with those still in a browser
    judged: int = 0
    passed_over: int = 0
    gains: bool = False
    waiting: list[bytes] = field(default_factory=list)


class Samples:
    """Holds a site's pages back until its sample is judged. Each method returns the pages to render now."""

    def __init__(self) -> None:
        self._sites: defaultdict[int, _Site] = defaultdict(_Site)

    def offer(self, site: int, key: bytes) -> list[RenderJob]:
        self._sites[site].waiting.append(key)
        return _release(self._sites[site])

    def judge(self, site: int, gained: bool | None) -> list[RenderJob]:
        """None is for a page that could tell nothing, whose place in the sample goes to another."""
        state = self._sites[site]
        if gained is None:
            state.sampled -= 1
        else:
            state.judged += 1
            state.gains |= gained
        return _release(state)


def _release(site: _Site) -> list[RenderJob]:
    jobs = []
    while site.waiting and (site.gains or site.sampled < SAMPLE or site.judged == site.sampled):
        key = site.waiting.pop()
        if site.gains:
            jobs.append(RenderJob(key))
        elif site.sampled < SAMPLE or site.passed_over >= THEN_ONE_IN * (site.sampled - SAMPLE + 1):
            site.sampled += 1
            jobs.append(RenderJob(key, is_sample=True))
        else:
            site.passed_over += 1
    return jobs
