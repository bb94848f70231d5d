"""How often a page changes, and what interval follows from that. These functions touch no store and no clock.

A page's edits are taken to come at random, at a rate of its own. The estimate is the edits that were seen over the
time for which it was watched. Few pages have been watched for long, so each starts from its host's rate, and each host
from a general one. Old evidence fades with every fetch.

For a given number of fetches, the mean delay until an edit is seen is least when each page's interval is in proportion
to one over the root of its rate. Rates are in edits per base interval, so the rule is the same at any time scale.
"""

from math import expm1, log2, sqrt

from crawler.store.rows import Origin, Timing

_STRETCH_AT_RATE_ONE = 0.85
_STRETCH_AFTER_EDIT = 0.7  # of the last one, at most
_GENERAL_RATE = 0.2
_GENERAL_BASES = 5.0  # a host is taken to have shown the general rate for so many base intervals
# A page is taken to have shown its host's rate for as long as so many edits would take. That time is capped, since
# even a host that stands still may have one page that changes daily.
_HOST_EDITS, _HOST_BASES = 0.3, 4.0
_PAGE_MEMORY, _HOST_MEMORY = 0.85, 0.995  # what is left of the evidence after one more fetch
_JITTER = 0.15  # of an interval
_SHORTEST_SPREAD = 0.25  # of the base
_STEPS = 7  # to the base interval, so that by default each is a night


def host_rate(origin: Origin | None, base: float) -> float:
    """Return the rate of a host's typical page, or the general rate if there is no host to go by."""
    if origin is None:
        return _GENERAL_RATE
    return (origin.edits + _GENERAL_RATE * _GENERAL_BASES) / (origin.watched / base + _GENERAL_BASES)


def page_rate(timing: Timing, prior: float, base: float) -> float:
    """Return a page's rate, by its own evidence and the rate `prior` of its host."""
    weight = min(_HOST_EDITS / prior, _HOST_BASES)
    return (timing.edits + prior * weight) / (timing.watched / base + weight)


def chance_of_change(rate: float, bases: float) -> float:
    """Return the probability that a page differs after so many base intervals."""
    return -expm1(-rate * bases)


def edits_behind_change(rate: float, bases: float) -> float:
    """Return how many edits to expect of a page that differs. A fetch shows only that there was at least one."""
    chance = chance_of_change(rate, bases)
    return rate * bases / chance if chance > 0 else 1.0


def add_evidence(watched: Timing | Origin, edits: float, seconds: float) -> None:
    """Add the edits that one fetch has shown, and the time since the fetch before, to a page's or host's evidence."""
    memory = _PAGE_MEMORY if isinstance(watched, Timing) else _HOST_MEMORY
    watched.edits = watched.edits * memory + edits
    watched.watched = watched.watched * memory + seconds


def take_over(timing: Timing, base: float) -> None:
    """Give a page whose interval came from the rule `steps` the evidence that would have led to it."""
    timing.watched = _HOST_BASES * base
    timing.edits = _HOST_BASES * (_STRETCH_AT_RATE_ONE / (timing.stretch or 1)) ** 2


def stretch_for(rate: float, last: float, edited: bool) -> float:
    """Return the interval over the base interval, before any bounds. Edits cluster, so one always shortens it."""
    stretch = _STRETCH_AT_RATE_ONE / sqrt(rate)
    return min(stretch, last * _STRETCH_AFTER_EDIT) if edited else stretch


def jittered(stretch: float, last: float, most: float, chance: float) -> float:
    """Move a stretch by `chance`, from 0 to 1, so that a host's pages stay spread over the nights.

    If all their intervals grew at once, there would be nights with no fetch to notice a burst. So a stretch that grows
    is moved by as much as it grows, either way.
    """
    growth, jitter = max(0.0, stretch - last), _JITTER * stretch
    highest = min(stretch + growth + jitter / 2, most)
    lowest = min(stretch - growth, highest - jitter)
    return highest - (highest - lowest) * chance


def scattered(stretch: float, least: float, chance: float) -> float:
    """Shorten a stretch by `chance`, from 0 to 1, so that pages that were fetched together do not come due together."""
    shortest = min(stretch, max(least, _SHORTEST_SPREAD))
    return stretch - (stretch - shortest) * chance


def rounded(stretch: float) -> float:
    """Round a stretch to one of few values, since `status` counts the URLs of each wait by itself."""
    if stretch >= 2 / _STEPS:
        return round(stretch * _STEPS) / _STEPS
    return sqrt(2) ** round(2 * log2(stretch))
