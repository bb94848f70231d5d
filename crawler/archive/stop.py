"""Why a process is ending early, and since when."""

import logging
from pathlib import Path
from types import TracebackType
from typing import Literal

from crawler.clock import SYSTEM, Clock
from crawler.errors import CrawlError
from crawler.warc.files import write_fault

logger = logging.getLogger(__name__)

# After `halt`, what has been done is saved. After `fault` nothing more is committed, and the next start repairs.
Reason = Literal["budget", "signal", "halt", "fault"]


class Stop:
    """Notes why the process must end. As a context it turns any exception into that: Scrapy would carry on."""

    def __init__(self, folder: Path, clock: Clock = SYSTEM) -> None:
        self._clock = clock
        self.reason: Reason | None = None
        self.error: CrawlError | None = None
        self._folder = folder
        self._since = 0.0

    def request(self, reason: Reason, error: CrawlError | None = None) -> None:
        """Asks for the end of the process. This is safe in a signal handler."""
        self.error = self.error or error
        if not self.reason or (reason == "signal" and self.reason == "budget"):
            self.reason, self._since = reason, self._clock.monotonic()
        elif reason == "fault":
            self.reason = reason

    def longer_than(self, seconds: float) -> bool:
        """Tells whether a stop was asked for more than so many seconds ago."""
        return self.reason is not None and self._clock.monotonic() - self._since > seconds

    def overdue(self, seconds: float) -> bool:
        """Whether whoever asked for the stop has waited that long. A spent budget is in no such hurry."""
        return self.reason in ("signal", "fault") and self.longer_than(seconds)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if isinstance(error, OSError):
            error = write_fault(error, self._folder)
        elif isinstance(error, Exception) and not isinstance(error, CrawlError):
            logger.error("internal error", exc_info=error)
            error = CrawlError(f"internal error: {type(error).__name__}: {error}")
        if isinstance(error, CrawlError):
            self.request("fault", error)
        return isinstance(error, CrawlError)
