"""Counting millions of URLs by a few columns."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from crawler.store.database import Database

Group = tuple[Any, ...]

_MOST_GROUPS = 20_000


def count_by(db: Database, index: str, condition: str, columns: tuple[str, ...]) -> Counter[Group]:
    """The URLs that meet the condition by the values of `columns`, with which the index begins.

    SQLite counts a range of an index about twice as fast as it groups one. So while the groups are few, each is
    found by seeks and counted by itself. Beside a crawl, the counts are then of slightly different moments.
    """
    if db.is_file and db.has_table(index):
        found = list(islice(_groups(db, condition, columns, ()), _MOST_GROUPS))
        if len(found) < _MOST_GROUPS:
            return +Counter(dict(found))
    return count_plainly(db, condition, columns)


def count_plainly(db: Database, condition: str, columns: tuple[str, ...]) -> Counter[Group]:
    names = ", ".join(columns)
    rows = db.stream(f"SELECT {names}, COUNT(*) FROM urls WHERE {condition} GROUP BY {names}")
    return Counter({tuple(row[:-1]): row[-1] for row in rows})


def _groups(db: Database, condition: str, columns: tuple[str, ...], group: Group) -> Iterator[tuple[Group, int]]:
    if len(group) == len(columns):
        yield group, db.value(f"SELECT COUNT(*) FROM urls WHERE {condition}", group)
        return
    column = columns[len(group)]
    lowest = f"SELECT {column} FROM urls WHERE {condition} {{}} ORDER BY {column} LIMIT 1"  # NULL comes first
    found = db.query(lowest.format(""), group)
    while found:
        (value,) = found[0]
        yield from _groups(db, f"{condition} AND {column} IS ?", columns, (*group, value))
        if value is None:
            found = db.query(lowest.format(f"AND {column} IS NOT NULL"), group)
        else:
            found = db.query(lowest.format(f"AND {column} > ?"), (*group, value))
