"""What the workers of one command share, beside the store. It all survives the death of any of them."""

import fcntl
import os
import zlib
from collections import Counter, defaultdict
from contextlib import suppress
from multiprocessing.sharedctypes import RawArray

PROGRESS = ("urls/settled", "urls/queued", "bytes/received")
FIGURES = (*PROGRESS, "pages", "claimed", "items", "errors", "spent", "served", "ended")


class Figures:
    """Each worker writes its own numbers, and anyone reads their sums."""

    def __init__(self, workers: int) -> None:
        self._numbers = {name: RawArray("q", workers) for name in FIGURES}

    def get(self, worker: int, name: str) -> int:
        return int(self._numbers[name][worker])

    def set(self, worker: int, name: str, value: int) -> None:
        self._numbers[name][worker] = value

    def total(self, name: str) -> int:
        return int(sum(self._numbers[name]))

    def totals(self) -> Counter[str]:
        return Counter({name: self.total(name) for name in PROGRESS})


class AddressLocks:
    """A request to an address holds a lock on one of that address's bytes in a shared file, which is empty.

    The kernel frees the locks of a process that dies.
    """

    def __init__(self) -> None:
        self._file = os.memfd_create("addresses")  # the root file system may be read-only
        self._held: defaultdict[str, list[int]] = defaultdict(list)

    def take(self, address: str, limit: int) -> bool:
        """Takes one of the address's places, and returns whether one was free."""
        first, held = zlib.crc32(address.encode()) << 20, self._held.get(address, ())
        for offset in range(first, first + limit):
            if offset not in held:
                with suppress(BlockingIOError, PermissionError):
                    fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
                    self._held[address].append(offset)
                    return True
        return False

    def give_back(self, address: str) -> None:
        """Frees one of the places that this process holds."""
        if held := self._held.pop(address, None):
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, held.pop())
            if held:
                self._held[address] = held
