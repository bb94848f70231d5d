"""Copying a crawl's state from SQLite into PostgreSQL, whole or not at all."""

from contextlib import ExitStack, closing

from crawler.config import Config
from crawler.errors import BadInput, Busy
from crawler.store import schema
from crawler.store.database import Database
from crawler.store.db.connect import connect_postgres
from crawler.store.db.sqlite import Sqlite


def copy_to_postgres(config: Config) -> dict[str, int]:
    """Returns the number of rows in each table. The SQLite file stays."""
    if not config.state_url:
        raise BadInput("set STATE_URL to the PostgreSQL database that the crawl is to be copied into")
    if not config.state_file.exists():
        raise BadInput(f"there is no crawl in {config.crawl_dir}: set CRAWL_DIR")
    with ExitStack() as stack:
        source = stack.enter_context(closing(Sqlite(config.state_file, writing=True)))
        target = stack.enter_context(closing(connect_postgres(config, writing=True)))
        for db in (source, target):
            _refuse_live(db)  # before the lock too, which a crawl holds for as long as it prepares
            stack.enter_context(db.exclusively())
            _refuse_live(db)
        schema.migrate(source)
        tables = [name for (name,) in source.query("SELECT name FROM sqlite_master WHERE type = 'table'")]
        tables = [name for name in tables if not name.startswith("sqlite_")]

        def work() -> dict[str, int]:
            if any(target.has_table(table) for table in tables):
                raise BadInput(f"{target.name} is not empty: copy into a new database or schema")
            schema.migrate(target)
            target.query("DELETE FROM meta")
            counts = {}
            for table in tables:
                columns = [name for (name,) in source.query("SELECT name FROM pragma_table_info(?)", [table])]
                counts[table] = target.load(table, columns, source.stream(f"SELECT {','.join(columns)} FROM {table}"))
                target.query(f"ANALYZE {table}")
            return counts

        return target.transaction(work)


def _refuse_live(db: Database) -> None:
    if db.live_shards():
        raise Busy(f"a crawl is running on {db.name}: stop it first")
