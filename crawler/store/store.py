"""The crawl's view of the store: reads see every change at once, and changes reach the database in batches.

There is one object per row, for as long as anything holds it. Change it, then `put` it.
"""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from zlib_ng import zlib_ng

from crawler.config import Shard
from crawler.parse import urls
from crawler.parse.link import Hint, Kind, Link
from crawler.store.database import Database, Values, marks, of_shard
from crawler.store.rows import (
    URL_COLUMNS,
    Answer,
    Change,
    File,
    Handover,
    Origin,
    Part,
    Payload,
    Pointer,
    Row,
    Rule,
    Status,
    row_of,
    values_of,
)

T = TypeVar("T")

ORIGIN_COLUMNS = tuple(each.name for each in fields(Origin))
RULE_COLUMNS = tuple(each.name for each in fields(Rule))
SELECT_URLS = f"SELECT {', '.join(URL_COLUMNS)} FROM urls"
SELECT_RULES = f"SELECT {', '.join(RULE_COLUMNS)} FROM rules"
SELECT_FILES = f"SELECT {', '.join(File._fields)} FROM files"
SELECT_POINTERS = f"SELECT {', '.join(Pointer._fields)} FROM captures"
RENDERED = b"r"  # after a page's key, it names the links that a browser found there
_PAGE = 500

Place = tuple[int, bytes]  # in a queue
START: Place = (-1, b"")
Queue = tuple[list[Row], Place | None]  # the next rows, and the place to go on from if they are not all


@dataclass
class Batch:
    """Changes that become durable together."""

    rows: dict[bytes, Row] = field(default_factory=dict)
    origins: dict[int, Origin] = field(default_factory=dict)
    rules: dict[bytes, Rule] = field(default_factory=dict)
    traits: dict[tuple[int, int], bytes] = field(default_factory=dict)  # by origin and slot
    payloads: dict[bytes, Payload] = field(default_factory=dict)
    answers: dict[bytes, dict[bytes, Answer]] = field(default_factory=dict)  # by key, and then by `asked`
    links: dict[bytes, bytes] = field(default_factory=dict)
    unlinked: list[tuple[bytes, bytes]] = field(default_factory=list)  # a URL, and a page that no longer leads to it
    changes: dict[bytes, Change] = field(default_factory=dict)
    handed: list[Handover] = field(default_factory=list)
    taken: list[bytes] = field(default_factory=list)  # handovers that this shard is done with
    part: Part | None = None
    afterwards: list[Callable[[], None]] = field(default_factory=list)
    # What the database's indexes cannot find yet.
    by_origin: dict[int, dict[bytes, Row]] = field(default_factory=dict)
    by_claim: dict[bytes, dict[bytes, Row]] = field(default_factory=dict)

    def freeze(self) -> Callable[[Database], None]:
        """The work of committing the rows as they are now; another thread may do it while they change."""
        tables: list[tuple[str, tuple[str, ...], list[Any], int]] = [
            ("urls", URL_COLUMNS, list(map(values_of, self.rows.values())), 1),
            ("origins", ORIGIN_COLUMNS, list(map(attrgetter(*ORIGIN_COLUMNS), self.origins.values())), 1),
            ("rules", RULE_COLUMNS, list(map(attrgetter(*RULE_COLUMNS), self.rules.values())), 1),
            ("traits", ("origin", "slot", "hashes"), [(*key, hashes) for key, hashes in self.traits.items()], 2),
            ("payloads", Payload._fields, list(self.payloads.values()), 1),
            ("answers", Answer._fields, [each for one in self.answers.values() for each in one.values()], 2),
            ("links", ("key", "packed"), list(self.links.items()), 1),
            ("changes", Change._fields, list(self.changes.values()), 2),
            ("handovers", Handover._fields, self.handed, 1),
            ("parts", Part._fields, [self.part] if self.part else [], 3),
        ]

        def write(db: Database) -> None:
            for table, columns, values, keys in tables:
                db.upsert(table, columns, values, keys)
            db.insert("unlinked", ("key", "via"), self.unlinked, "DO NOTHING")
            for ids in pages(self.taken):
                db.query(f"DELETE FROM handovers WHERE id IN ({marks(ids)})", ids)

        return write


class Store:
    def __init__(self, db: Database) -> None:
        self.db = db
        self.batch = Batch()
        self._batches = deque([self.batch])  # newest first
        self._rows: WeakValueDictionary[bytes, Row] = WeakValueDictionary()
        self._origins: WeakValueDictionary[int, Origin] = WeakValueDictionary()

    def seal(self) -> Batch:
        """The changes so far. Reads go on seeing them until `committed`."""
        sealed, self.batch = self.batch, Batch()
        self._batches.appendleft(self.batch)
        return sealed

    def committed(self) -> None:
        for action in self._batches.pop().afterwards:
            action()

    def flush(self, db: Database) -> None:
        """Commit at once: for changes that rest on no new record."""
        write = self.seal().freeze()
        db.transaction(lambda: write(db))
        self.committed()

    def _pending(self, table: Callable[[Batch], dict[bytes, T]], key: bytes) -> T | None:
        return next((table(batch)[key] for batch in self._batches if key in table(batch)), None)

    # URLs.

    def get(self, url: str) -> Row | None:
        return self.by_key(urls.key_of(url))

    def by_key(self, key: bytes) -> Row | None:
        return self._rows.get(key) or next(iter(self.select("key = ?", [key])), None)

    def by_keys(self, wanted: Iterable[bytes]) -> list[Row]:
        known = {key: self._rows.get(key) for key in wanted}
        found = [row for row in known.values() if row]
        for keys in pages([key for key, row in known.items() if not row]):
            found += self.select(f"key IN ({marks(keys)})", keys)
        return found

    def get_or_create(self, wanted: Iterable[str]) -> dict[str, Row]:
        """A new row is stored only once it is `put`."""
        keys = {urls.key_of(url): url for url in wanted}
        found = {row.url: row for row in self.by_keys(keys)}
        return {url: found.get(url) or self.create(url, key) for key, url in keys.items()}

    def peek(self, url: str) -> Row | None:
        """The row as it was last committed, such as another shard's."""
        found = self.db.query(f"{SELECT_URLS} WHERE key = ?", [urls.key_of(url)])
        return row_of(found[0]) if found else None

    def select(self, condition: str, values: Values = ()) -> list[Row]:
        """For this package's queries: rows that met the condition when they were last committed, as they are now."""
        return self._live(self.db.query(f"{SELECT_URLS} WHERE {condition}", values))

    def scan(self, condition: str = "1 = 1", values: Values = ()) -> Iterator[list[Row]]:
        """As `select`, a page at a time, so that the caller may commit between pages."""
        after = b""
        while page := self.select(f"key > ? AND ({condition}) ORDER BY key LIMIT {_PAGE}", [after, *values]):
            after = page[-1].key
            yield page

    def _live(self, found: Iterable[Values]) -> list[Row]:
        return [self._rows.get(values[0]) or self._remember(row_of(values)) for values in found]

    def create(self, url: str, key: bytes | None = None) -> Row:
        return self._remember(Row.new(url, key))

    def _remember(self, row: Row) -> Row:
        self._rows[row.key] = row
        return row

    def put(self, row: Row) -> None:
        self.batch.rows[row.key] = row
        if row.timing.queued is not None:
            self.batch.by_origin.setdefault(row.origin, {})[row.key] = row
        if row.claim.rests_on is not None:
            self.batch.by_claim.setdefault(row.claim.rests_on, {})[row.key] = row

    def queues(self, places: dict[int, Place], limit: int) -> dict[int, Queue]:
        """The rows that follow each origin's place in its queue, by one question to the database."""
        one = (
            f"SELECT * FROM ({SELECT_URLS} WHERE origin = ? AND queued IS NOT NULL AND (queued, key) > (?, ?)"
            f" ORDER BY queued, key LIMIT {limit}) AS part"
        )
        stored: dict[int, list[Row]] = {origin: [] for origin in places}
        values = [value for origin, place in places.items() for value in (origin, *place)]
        for row in map(row_of, self.db.query(" UNION ALL ".join([one] * len(places)), values)):
            stored[row.origin].append(row)
        return {origin: self._queue(origin, places[origin], rows, limit) for origin, rows in stored.items()}

    def _queue(self, origin: int, after: Place, stored: list[Row], limit: int) -> Queue:
        # From the stored places: a row may have left the queue since.
        until = max(map(place_of, stored)) if len(stored) == limit else None
        rows = {row.key: self._rows.get(row.key) or self._remember(row) for row in stored}
        for batch in self._batches:
            rows.update(batch.by_origin.get(origin, ()))
        waiting = (row for row in rows.values() if row.timing.queued is not None and place_of(row) > after)
        ordered = sorted((row for row in waiting if until is None or place_of(row) <= until), key=place_of)
        return (ordered[:limit], place_of(ordered[limit - 1])) if len(ordered) > limit else (ordered, until)

    def claimants(self, key: bytes) -> list[Row]:
        """The URLs whose verdict as duplicates rests on this one."""
        rows = {row.key: row for row in self.select("claim = ?", [key])}
        for batch in self._batches:
            rows.update(batch.by_claim.get(key, ()))
        return [row for row in rows.values() if row.claim.rests_on == key]

    def skipped_by_rules(self, site: int) -> list[Row]:
        stored = self.select("claim IS NOT NULL AND fetched_at IS NULL AND site = ?", [site])
        rows = dict.fromkeys(chain(stored, *(batch.rows.values() for batch in self._batches)))
        return [row for row in rows if row.site == site and row.status == Status.DUPLICATE and not row.last.fetched_at]

    # Origins.

    def origin(self, name: str) -> Origin:
        return self._origins.get(urls.origin_keys(name)[0]) or self.origins([name])[0]

    def origins(self, names: Iterable[str]) -> list[Origin]:
        wanted = {urls.origin_keys(name)[0]: name for name in names}
        sql = f"SELECT {', '.join(ORIGIN_COLUMNS)} FROM origins WHERE key IN ({marks(wanted)})"
        found = {values[0]: Origin(*values) for values in self.db.query(sql, list(wanted))} if wanted else {}
        return [self._origins.setdefault(key, found.get(key) or Origin(key, name)) for key, name in wanted.items()]

    def put_origin(self, origin: Origin) -> None:
        self.batch.origins[origin.key] = origin

    # What the crawl has learned.

    def rule(self, key: bytes) -> Rule | None:
        if pending := self._pending(lambda batch: batch.rules, key):
            return pending
        found = self.db.query(f"{SELECT_RULES} WHERE key = ?", [key])
        return Rule(*found[0]) if found else None

    def put_rule(self, rule: Rule) -> None:
        self.batch.rules[rule.key] = rule

    def seen_traits(self, origin: int) -> bytes:
        """The hashes of what the origin's pages have shown, oldest first."""
        slots = dict(self.db.query("SELECT slot, hashes FROM traits WHERE origin = ?", [origin]))
        for batch in reversed(self._batches):
            slots.update((slot, hashes) for (owner, slot), hashes in batch.traits.items() if owner == origin)
        return b"".join(slots[slot] for slot in sorted(slots))

    # Links.

    def packed_links(self, key: bytes) -> bytes | None:
        pending = self._pending(lambda batch: batch.links, key)
        return pending or self.db.value("SELECT packed FROM links WHERE key = ?", [key])

    def links(self, key: bytes) -> list[Link]:
        return unpack_links(self.packed_links(key))

    def put_links(self, key: bytes, packed: bytes) -> None:
        self.batch.links[key] = packed

    @property
    def hands_over(self) -> bool:
        """A handover is not committed yet, so no shard can see it."""
        return any(batch.handed for batch in self._batches)

    def handovers(self, shard: Shard, limit: int) -> dict[bytes, str]:
        """Returns some of the messages that wait for the shard, by their IDs."""
        return dict(self.db.query(f"SELECT id, message FROM handovers WHERE {of_shard(shard)} LIMIT {limit}"))

    # Records.

    def locate(self, key: bytes, record: bytes) -> tuple[File, Pointer] | None:
        """Where a committed record is."""
        found = self.db.query(f"{SELECT_POINTERS} WHERE key = ? AND record = ?", [key, record])
        if not found:
            return None
        pointer = Pointer(*found[0])
        return File(*self.db.query(f"{SELECT_FILES} WHERE id = ?", [pointer.file])[0]), pointer

    def answers(self, key: bytes) -> dict[bytes, Answer]:
        """Returns the latest answer to each request with this key, by what was asked."""
        stored = self.db.query(f"SELECT {', '.join(Answer._fields)} FROM answers WHERE key = ?", [key])
        found = {answer.asked: answer for answer in map(Answer._make, stored)}
        for batch in reversed(self._batches):
            found.update(batch.answers.get(key, {}))
        return found

    def payload(self, digest: bytes) -> Payload | None:
        """The response that holds a payload, under whatever URL."""
        if pending := self._pending(lambda batch: batch.payloads, digest):
            return pending
        found = self.db.query(f"SELECT {', '.join(Payload._fields)} FROM payloads WHERE digest = ?", [digest])
        return Payload(*found[0]) if found else None


def pack_links(links: Iterable[Link]) -> bytes:
    """A line for each, like `4,1 https://example.org/a.png`: the kind, then the hint and `lastmod` if it has them."""
    lines = (
        f"{kind:d},{hint:d},{lastmod} {url}" if lastmod else f"{kind:d},{hint:d} {url}" if hint else f"{kind:d} {url}"
        for kind, url, lastmod, hint in links
    )
    return zlib_ng.compress("\n".join(lines).encode(), 3)


def each_link(packed: bytes | None) -> Iterator[Link]:
    return map(link_of, link_lines(packed))


def link_lines(packed: bytes | None) -> list[bytes]:
    """The links as they are stored, which is far cheaper to compare than to read."""
    lines = zlib_ng.decompress(packed) if packed else b""
    return lines.split(b"\n") if lines else []


def link_of(line: bytes) -> Link:
    """Read one of `link_lines`."""
    facts, _, url = line.decode().partition(" ")
    kind, hint, lastmod = _link_facts(facts)
    return Link(kind, url, lastmod, hint)


@lru_cache(maxsize=256)
def _link_facts(facts: str) -> tuple[Kind, Hint, float | None]:
    kind, hint, lastmod, *_ = *facts.split(","), "", ""
    return Kind(int(kind)), Hint(int(hint or 0)), float(lastmod) if lastmod else None


def unpack_links(packed: bytes | None) -> list[Link]:
    return list(each_link(packed))


def linked_urls(packed: bytes | None) -> set[str]:
    return set(zlib_ng.decompress(packed).decode().split()[1::2]) if packed else set()


def place_of(row: Row) -> Place:
    return row.timing.queued or 0, row.key


def read_meta(db: Database, name: str, default: Any = None) -> Any:
    value = db.value("SELECT value FROM meta WHERE name = ?", [name])
    return default if value is None else json.loads(value)


def write_meta(db: Database, **values: object) -> None:
    db.upsert("meta", ("name", "value"), [(name, json.dumps(value)) for name, value in values.items()])


def commit_meta(db: Database, **values: object) -> None:
    db.transaction(lambda: write_meta(db, **values))


def pages(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """As many as one statement takes."""
    return (items[at : at + _PAGE] for at in range(0, len(items), _PAGE))
