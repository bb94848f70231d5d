"""Stacked columns over runs, as proportions for the template to draw."""

import math
from collections.abc import Callable
from typing import NamedTuple


class Column(NamedTuple):
    run: int
    labelled: bool
    parts: list[tuple[str, str, float]]  # the series, its value in words, and its height in percent


class Chart(NamedTuple):
    series: list[str]
    ticks: list[str]  # from the top down
    columns: list[Column]


def chart(runs: dict[int, dict[str, float]], words: Callable[[float], str]) -> Chart:
    """`runs` is oldest first, and each has the same series."""
    top = _ceiling(max((sum(values.values()) for values in runs.values()), default=0))
    every = math.ceil(len(runs) / 8)
    columns = [
        Column(
            run,
            (len(runs) - 1 - place) % every == 0,
            [(name, words(value), round(100 * value / top, 2)) for name, value in values.items() if value],
        )
        for place, (run, values) in enumerate(runs.items())
    ]
    series = [name for name in next(iter(runs.values()), {}) if any(values[name] for values in runs.values())]
    return Chart(series, [words(top), words(top / 2), "0"], columns)


def _ceiling(value: float) -> float:
    """A round number with a whole half."""
    power = 10 ** math.floor(math.log10(max(value, 1)))
    return float(next(top for step in (1, 2, 3, 4, 6, 8, 10) if (top := step * power) >= value and top % 2 == 0))
