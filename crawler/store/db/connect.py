"""Opening the database that the settings name."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from crawler.config import Config
from crawler.errors import BadInput
from crawler.store.database import Database
from crawler.store.db.sqlite import Sqlite

if TYPE_CHECKING:
    from crawler.store.db.postgres import Postgres


def connect(config: Config, writing: bool, give_up: Callable[[], bool] = lambda: True) -> Database:
    """`give_up` is asked during an outage."""
    if not config.state_url:
        return Sqlite(config.state_file, writing)
    return connect_postgres(config, writing, give_up)


def connect_postgres(config: Config, writing: bool, give_up: Callable[[], bool] = lambda: True) -> "Postgres":
    try:
        from crawler.store.db.postgres import Postgres
    except ImportError:
        raise BadInput("STATE_URL needs psycopg: install warc-crawler with its `postgres` extra") from None
    return Postgres(config.state_url, writing, config.state_outage_wait, give_up)
