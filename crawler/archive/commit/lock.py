"""One process at a time writes a shard's part of the archive."""

import time

from crawler.config import Shard
from crawler.errors import Busy
from crawler.store.database import Database

_PATIENCE = 3.0  # for a process that was just killed to be gone


def wait_for_turn(db: Database, shard: Shard) -> None:
    """Waits a moment for a rival to go, or raises Busy. It comes before the lock that the rival may hold."""
    deadline = time.monotonic() + _PATIENCE
    while rival := _rival(db, shard):
        if time.monotonic() > deadline:
            raise rival
        time.sleep(0.1)


def take(db: Database, shard: Shard) -> set[Shard]:
    """Take the shard, and return the other live ones."""
    if rival := _rival(db, shard):
        raise rival
    for _ in range(25):
        if db.lock_shard(shard):
            return db.live_shards() - {shard}
        time.sleep(0.02)  # a look at who is alive holds each lock for an instant
    raise _taken(db, shard)


def _rival(db: Database, shard: Shard) -> Busy | None:
    live = db.live_shards()
    if other := next((each for each in live if each.of != shard.of), None):
        return Busy(f"a run with {other.of} shard(s) is live on {db.name}; CRAWL_SHARD is {shard}")
    return _taken(db, shard) if shard in live else None


def _taken(db: Database, shard: Shard) -> Busy:
    what = f"shard {shard} of " if shard.of > 1 else ""
    return Busy(f"another process is running {what}the crawl in {db.name}")
