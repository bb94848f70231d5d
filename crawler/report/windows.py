"""What each scan window finds and costs, for choosing CANONICAL_SCAN_BYTES."""

import time
from collections import Counter
from collections.abc import Iterable

from crawler.parse.html.canonical import detect
from crawler.parse.http.codings import decode_start
from crawler.report.tables import aligned
from crawler.text import counted
from crawler.warc.foreign import Response

_WINDOWS = [1024 << doublings for doublings in range(10)]


def compare_windows(responses: Iterable[Response]) -> str:
    """The time is the detector's, with inflating the window and without reading the file."""
    count = 0
    found: Counter[int] = Counter()
    nanoseconds: Counter[int] = Counter()
    for url, head, pieces in responses:
        count += 1
        body = [decode_start(pieces, [], 2 * _WINDOWS[-1])]
        detect(url, head, body, _WINDOWS[-1])  # or the first window would pay for filling the caches
        for window in _WINDOWS:
            began = time.process_time_ns()
            found[window] += detect(url, head, body, window).url is not None
            nanoseconds[window] += time.process_time_ns() - began
    rows = [
        (
            f"{window // 1024:>3} KiB",
            found[window],
            f"{found[window] / max(found[_WINDOWS[-1]], 1):6.1%}",
            round(nanoseconds[window] / 1e6),
            round(nanoseconds[window] / 1e3 / max(count, 1)),
        )
        for window in _WINDOWS
    ]
    header = (" window", "found", " share", "CPU ms", "µs each")
    return "\n".join([counted(count, "response"), *aligned([header, *rows], indent="")])
