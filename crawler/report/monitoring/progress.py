"""The progress of a run in words."""

import time
from collections import Counter, deque
from typing import NamedTuple

from crawler.text import duration, size

_WIDTH = 20
_WINDOW = 100  # readings over which the rate is taken


class ProgressSample(NamedTuple):
    done: int
    total: int
    rate: float
    received: int


class Meter:
    def __init__(self) -> None:
        self._past: deque[tuple[float, int]] = deque(maxlen=_WINDOW)

    def read(self, counters: Counter[str]) -> ProgressSample:
        now, done = time.monotonic(), counters["urls/settled"]
        self._past.append((now, done))
        then, done_then = self._past[0]
        rate = max(0, done - done_then) / (now - then) if now > then else 0
        return ProgressSample(done, max(done, counters["urls/queued"]), rate, counters["bytes/received"])


def line(reading: ProgressSample) -> str:
    done, total, rate, received = reading
    left = f", about {duration((total - done) / rate)} left" if rate and done < total else ""
    return f"{done:,} of {total:,} URLs, {rate:.1f}/s, {size(received)}{left}"


def bar(reading: ProgressSample) -> str:
    filled = _WIDTH * reading.done // max(reading.total, 1)
    return f"[{'#' * filled}{'.' * (_WIDTH - filled)}] {line(reading)}"
