"""Bringing the seed list into the store.

The store keeps a short hash of each seed with its options. A list that has only gained seeds is told by them, and
costs no more than hashing its lines and adding those.
"""

import logging
import pickle
import re
import tempfile
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from hashlib import blake2b
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Generic, TypeVar

from crawler.config import Config
from crawler.crawl.seeds.seed_file import read_seeds
from crawler.fetch.guard import needs_grant
from crawler.parse import urls
from crawler.parse.http.codings import GZIP_MAGIC
from crawler.parse.link import Kind
from crawler.parse.seeds.seeds import Remark, Seed
from crawler.parse.url.scope import scope_of
from crawler.progress import track
from crawler.store.crawling import reach as stored
from crawler.store.crawling.queue import Places
from crawler.store.crawling.reach import SeedRow
from crawler.store.database import Database

logger = logging.getLogger(__name__)
T = TypeVar("T")

_SEEDS_PER_COMMIT = 20_000
_REMARKS_KEPT = 20
_BUCKETS = 256
_MOST_ADDED = 10_000  # with more new seeds than this, the whole list is imported
_LAYOUT_LINES = 1000  # more than the parser looks at to tell a list's layout
_DELIMITER = re.compile("[,;|]")
_NO_OPTIONS = "False None None None"


@dataclass
class SeedList:
    """What one reading of the list found, but for its seeds."""

    granted: set[tuple[str, int]] = field(default_factory=set)  # private hosts and ports that a seed names
    credentials: dict[str, bytes] = field(default_factory=dict)  # by origin; never stored
    remarks: list[tuple[int, str]] = field(default_factory=list)

    def read(
        self, path: Path, log: bool = True, sieve: Callable[[Iterator[str]], Iterator[str]] = iter
    ) -> Iterator[Seed]:
        """Yields the seeds, and notes their remarks, credentials and private addresses."""

        def shown(lines: Iterator[str]) -> Iterator[str]:
            return sieve(track(lines, _lines_in(path), "line", "reading the seed list"))

        origin_before = None
        for entry in read_seeds(path, shown):
            if isinstance(entry, Remark):
                if log:
                    logger.log(
                        logging.WARNING if entry.warn else logging.INFO, "%s:%d: %s", path, entry.line, entry.text
                    )
                if entry.warn and len(self.remarks) < _REMARKS_KEPT:
                    self.remarks.append((entry.line, entry.text))
                continue
            origin = urls.origin_of(entry.url)
            if entry.bare or origin != origin_before:  # a host's seeds often stand together
                host, port = place = urls.host_and_port(origin_before := origin)
                if (entry.bare or place not in self.granted) and needs_grant(host):
                    self.granted |= {place, (host, 80 if entry.bare and port == 443 else port)}
            if entry.credentials:
                self.credentials.setdefault(origin, entry.credentials)
            yield entry


def _lines_in(path: Path) -> int | None:
    """For an estimate. Reading the list itself reports any fault."""
    with suppress(OSError), path.open("rb") as file:
        if not file.peek().startswith(GZIP_MAGIC):
            return 1 + sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 20), b""))
    return None


def _hash(url: str, options: str = _NO_OPTIONS) -> int:
    return int.from_bytes(blake2b(f"{url} {options}".encode(), digest_size=8).digest())


def _hash_of(seed: Seed) -> int:
    return _hash(seed.url, f"{seed.bare} {seed.depth} {seed.scope} {seed.interval}")


def additions(db: Database, seeds: SeedList, path: Path) -> list[Seed] | None:
    """The seeds that the stored list lacks, or None if they are many or if any seed was removed or changed.

    `seeds` gets the grants of the new seeds, but not of all the others.
    """
    known = [array("Q", stored.seed_hashes(db, bucket)) for bucket in range(_BUCKETS)]
    seen = [bytearray(len(hashes)) for hashes in known]

    def tick_off(number: int) -> bool:
        hashes = known[number % _BUCKETS]
        at = bisect_left(hashes, number)
        if found := at < len(hashes) and hashes[at] == number:
            seen[number % _BUCKETS][at] = 1
        return found

    def unknown(lines: Iterator[str]) -> Iterator[str]:
        """A line that is just a known seed's URL need not be parsed, unless it may be read as part of a table."""
        given, quoted = 0, False
        for line in lines:
            quoted = quoted or '"' in line
            if given > _LAYOUT_LINES and not quoted and not _DELIMITER.search(line) and tick_off(_hash(line)):
                line = ""
            given += line != ""
            yield line

    added: list[Seed] = []
    for seed in seeds.read(path, sieve=unknown):
        if not tick_off(_hash_of(seed)) and len(added) <= _MOST_ADDED:
            added.append(seed)
    return added if any(known) and not any(0 in marks for marks in seen) and len(added) <= _MOST_ADDED else None


def insert(config: Config, db: Database, seeds: Iterable[Seed], epoch: int, places: Places, whole: bool) -> None:
    """`whole` says that these are all the seeds, and not just new ones."""
    with closing(_Buckets[SeedRow](config.crawl_dir)) as rows, closing(_Buckets[int](config.crawl_dir)) as hashes:
        for seed in seeds:
            row, number = _row(config.at(seed.url), seed, epoch, places.next()), _hash_of(seed)
            rows.add(row[0][0], row)  # In any other order than its keys', each commit would rewrite the whole table.
            hashes.add(number % _BUCKETS, number)
        ordered = chain.from_iterable(map(rows.read, track(range(_BUCKETS), _BUCKETS, "step", "importing the seeds")))
        while page := sorted(islice(ordered, _SEEDS_PER_COMMIT), key=itemgetter(0)):
            stored.add_seeds(db, page)
        db.transaction(partial(_save_hashes, db, hashes, whole))


def _save_hashes(db: Database, hashes: "_Buckets[int]", whole: bool) -> None:
    for bucket in track(range(_BUCKETS), _BUCKETS, "step", "saving the hashes of the seeds"):
        if (new := set(hashes.read(bucket))) or whole:
            old = array("Q", b"" if whole else stored.seed_hashes(db, bucket))
            stored.save_seed_hashes(db, bucket, array("Q", sorted(new.union(old))).tobytes())


def depth_of(config: Config, seed: Seed) -> int:
    """Returns the seed's own depth, or else that of the settings."""
    return config.crawl_depth if seed.depth is None else seed.depth


def _row(config: Config, seed: Seed, epoch: int, place: int) -> SeedRow:
    depth = depth_of(config, seed)
    leads_on = depth or config.sitemaps or config.follow_pagination
    within = scope_of(seed.scope or config.crawl_scope, seed.url) if leads_on else None
    identity = urls.key_of(seed.url), seed.url, *urls.origin_keys(urls.origin_of(seed.url))
    return *identity, epoch, Kind.SEED.value, depth, within, seed.interval, int(seed.bare), place


class _Buckets(Generic[T]):
    """Sorts any number of items into buckets, through a temporary file."""

    def __init__(self, scratch: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        self._offsets = [array("Q") for _ in range(_BUCKETS)]
        self._latest: list[list[T]] = [[] for _ in range(_BUCKETS)]

    def add(self, bucket: int, item: T) -> None:
        """Puts an item in a bucket. None may be added once reading has begun."""
        latest = self._latest[bucket]
        latest.append(item)
        if len(latest) >= _SEEDS_PER_COMMIT // _BUCKETS:
            self._offsets[bucket].append(self._file.tell())
            pickle.dump(latest, self._file)
            latest.clear()

    def read(self, bucket: int) -> Iterator[T]:
        """Yields a bucket's items in the order in which they came."""
        for offset in self._offsets[bucket]:
            self._file.seek(offset)
            yield from pickle.load(self._file)
        yield from self._latest[bucket]

    def close(self) -> None:
        """Removes the file."""
        self._file.close()
