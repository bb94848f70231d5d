"""Questions about renderings: which are owed, which are unfinished, and which pages lack one."""

from collections.abc import Iterator
from itertools import chain

from crawler.config import Shard
from crawler.parse.http.charset import HTML_TYPES
from crawler.store.database import Database, literals, of_shard
from crawler.store.reporting.attention import Affected, affected, live
from crawler.store.rows import GOOD, Row
from crawler.store.store import Store, commit_meta, read_meta

_OWED = "unfinished IS NOT NULL AND owed_since IS NOT NULL"


def any_owed(db: Database) -> bool:
    """In any shard."""
    return bool(db.query(f"SELECT 1 FROM urls WHERE {_OWED} LIMIT 1"))


def owed(store: Store, shard: Shard) -> Iterator[Row]:
    """The pages that are to be rendered from the archive, whether or not they are due."""
    keys = [
        key
        for (key,) in store.db.query(f"SELECT key FROM urls WHERE {_OWED} AND {of_shard(shard)} ORDER BY owed_since")
    ]
    return filter(None, map(store.by_key, keys))


def owe_unfinished_if_changed(db: Database, limits: str) -> None:
    """Give each unfinished rendering another try if `limits`, a digest of the settings that bound one, is new."""
    if read_meta(db, "render_limits") != limits:
        sql = "UPDATE urls SET owed_since = fetched_at WHERE unfinished IS NOT NULL AND owed_since IS NULL"
        db.transaction(lambda: db.query(sql))
        commit_meta(db, render_limits=limits)


def never_rendered(store: Store, shard: Shard, run: int) -> Iterator[Row]:
    """The HTML pages that the run has archived, and that no browser has shown."""
    condition = (
        f"run = ? AND {of_shard(shard)} AND status IN ({literals(GOOD)}) AND content_type IN ({literals(HTML_TYPES)})"
        " AND rendered IS NULL AND unfinished IS NULL"
    )
    return chain.from_iterable(store.scan(condition, [run]))


def unfinished(db: Database) -> Iterator[tuple[str, str]]:
    """Each page of the crawl whose latest rendering is not finished, and why."""
    return db.stream(f"SELECT url, unfinished FROM urls WHERE unfinished IS NOT NULL AND {live(db)} ORDER BY url")


def unfinished_by_origin(db: Database) -> Iterator[Affected]:
    """The same pages, counted by origin and reason."""
    return affected(db, "unfinished", f"unfinished IS NOT NULL AND {live(db)}", 0)


def shells(db: Database, since: float = 0) -> Iterator[Affected]:
    """Pages that are empty without their scripts, and that no browser was given."""
    return affected(
        db, "CAST('' AS TEXT)", f"shell = 1 AND rendering IS NULL AND unfinished IS NULL AND {live(db)}", since
    )
