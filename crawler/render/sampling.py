"""RENDER=auto: whether a site's pages, which show something as they are, show more in a browser."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from crawler.parse import urls
from crawler.parse.link import Hint, Kind, Link

SAMPLE = 3
THEN_ONE_IN = 50  # a site's first pages may not be like its others
_MANY_WORDS = 15  # more than a counter, a date or a greeting has
_MANY_PICTURES = 3  # from other sites, where one or two are badges and counters


class Shown(NamedTuple):
    """What a page has, as it was served or as a browser finished it."""

    words: list[str]
    links: list[Link]


def gains(url: str, served: Shown, finished: Shown, pictures: set[str]) -> bool:
    """`pictures` are the URLs from which the browser got one."""
    known_words, known_urls = set(served.words), {url, *(link.url for link in served.links)}
    new = {link for link in finished.links if link.url not in known_urls}
    new_pictures = {link.url for link in new if link.hint == Hint.IMAGE} & pictures
    new_pages = {link.url for link in new if link.kind in (Kind.LINK, Kind.REFRESH) and link.hint == Hint.NONE}
    return (
        sum(word not in known_words for word in finished.words) >= _MANY_WORDS
        or len(new_pictures) >= _MANY_PICTURES
        or any(urls.site_of(each) == urls.site_of(url) for each in new_pictures | new_pages)
    )


class RenderJob(NamedTuple):
    key: bytes
    is_sample: bool = False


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
