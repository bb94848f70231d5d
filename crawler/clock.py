"""The time, as an argument. A test passes a clock of its own, and runs a month of nights in a moment."""

import asyncio
import time


class Clock:
    """Tells the system's time, and waits by it."""

    def time(self) -> float:
        """Returns the seconds since the epoch, for what is stored."""
        return time.time()

    def monotonic(self) -> float:
        """Returns seconds that never run backwards, for delays within a process."""
        return time.monotonic()

    def block(self, seconds: float) -> None:
        """Holds up the calling thread."""
        time.sleep(seconds)

    async def sleep(self, seconds: float) -> None:
        """Lets the event loop do other work meanwhile."""
        await asyncio.sleep(seconds)


SYSTEM = Clock()
