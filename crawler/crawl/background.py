"""One thread for parsing that would hold up the event loop. With one, only one large input is in memory at a time."""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# The event loop gives up the interpreter at each system call, and by default would wait 5 ms to get it back.
_SWITCH_INTERVAL = 0.0002
_thread = ThreadPoolExecutor(1, "parser")


def in_background(work: Callable[[], T]) -> asyncio.Future[T]:
    """Runs the work in the parser's thread, and returns the future of its result."""

    def yielding_often() -> T:
        usual = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_INTERVAL)
        try:
            return work()
        finally:
            sys.setswitchinterval(usual)

    return asyncio.get_event_loop().run_in_executor(_thread, yielding_often)
