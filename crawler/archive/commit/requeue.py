"""Acting on an audit: nothing more may rest on a faulty record."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice

from crawler.archive.commit import lock
from crawler.config import Config, Shard
from crawler.errors import Busy
from crawler.store import schema
from crawler.store.crawling import files
from crawler.store.database import Database
from crawler.store.db.connect import connect
from crawler.store.rows import File

_PAGE = 5000
_ONLY_SHARD = Shard(0, 1)


@contextmanager
def holding_crawl(config: Config) -> Iterator[Database]:
    """The store, in today's format, as the only shard: that keeps out a crawl of any shard count. Raises Busy."""
    with closing(connect(config, writing=True)) as db:
        try:
            lock.wait_for_turn(db, _ONLY_SHARD)
            with db.exclusively():
                lock.take(db, _ONLY_SHARD)
                schema.migrate(db)
        except Busy:
            raise Busy(f"a crawl is running on {db.name}: wait for its end, or leave out --requeue") from None
        yield db


def requeue(db: Database, records: Iterator[bytes], missing: list[File]) -> None:
    """Marks a file as lost, and makes the URLs due whose records were in it."""
    while page := list(islice(records, _PAGE)):
        files.forget_records(db, page)
    for file in missing:
        files.give_up(db, file)
