"""What each origin's pages have shown so far, as hashes of 4 bytes, in bounded memory and from run to run."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable

from cachetools import LRUCache

from crawler.store.store import Store

_SLOT = 256  # hashes in a row of the store; adding one rewrites only the last row
_PER_ORIGIN = 512 * _SLOT  # past this the older half is forgotten, which can only make a page seem new
_IN_MEMORY = 2_000_000  # hashes of all origins, at about 16 bytes each


class Seen:
    """One origin's hashes."""

    def __init__(self, store: Store, origin: int) -> None:
        self._store = store
        self._origin = origin
        self._by_age = array("I", store.seen_traits(origin))
        self._sorted = array("I", sorted(self._by_age))
        self._recent: set[int] = set()  # not yet sorted in, which costs a pass over all

    def __len__(self) -> int:
        return len(self._by_age)

    def lacks(self, hashes: Iterable[int]) -> list[int]:
        """Returns those of the hashes that it does not hold."""
        held, last = self._sorted, len(self._sorted) - 1
        others = set(hashes) - self._recent
        return [each for each in others if last < 0 or held[bisect_left(held, each, 0, last)] != each]

    def add(self, hashes: list[int]) -> None:
        """Take hashes that it lacks."""
        start, end = len(self), len(self) + len(hashes)
        self._by_age.extend(hashes)
        self._recent.update(hashes)
        if end > _PER_ORIGIN:
            start = 0
            self._by_age = self._by_age[-_PER_ORIGIN // 2 :]
            self._sorted = array("I", sorted(self._by_age))
            self._recent.clear()
        elif len(self._recent) > len(self._sorted) // 8:
            self._sorted = array("I", sorted([*self._sorted, *self._recent]))
            self._recent.clear()
        for at in range(start - start % _SLOT, min(end, _PER_ORIGIN), _SLOT) if hashes else ():
            self._store.batch.traits[self._origin, at // _SLOT] = self._by_age[at : at + _SLOT].tobytes()


class SeenTraits:
    """The hashes of the origins that were used last. The rest are in the store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._origins: LRUCache[int, Seen] = LRUCache(_IN_MEMORY, getsizeof=lambda seen: len(seen) + _SLOT)

    def of(self, origin: int) -> Seen:
        """The origin's hashes."""
        seen = self._origins.get(origin)
        if seen is None:
            seen = Seen(self._store, origin)
        self._origins[origin] = seen  # each time, so that the cache knows its size
        return seen
