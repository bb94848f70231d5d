"""A run's progress: a bar on a terminal, and otherwise a line in the log now and then."""

import logging
import time
from collections import Counter

from crawler.report.monitoring import logs, progress

logger = logging.getLogger(__name__)


class RunProgress:
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._meter = progress.Meter()
        self._logged_at = time.monotonic()

    def show(self, counters: Counter[str]) -> None:
        reading = self._meter.read(counters)
        if not logs.show_status(progress.bar(reading)) and 0 < self._interval <= time.monotonic() - self._logged_at:
            self._logged_at = time.monotonic()
            logger.info("%s", progress.line(reading))

    def clear(self) -> None:
        logs.show_status("")
