"""Bringing the store in line with the seed list and the settings, before a run. Unchanged inputs cost nothing.

A removed seed, or a change of the settings of reach, starts a new epoch: the seeds are marked with it, and the marks
spread along the stored links. Whatever stays unmarked is no longer fetched, and keeps its history.
"""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from crawler.clock import SYSTEM, Clock
from crawler.config import Config, Shard
from crawler.crawl import life
from crawler.crawl.recrawl import schedule
from crawler.crawl.recrawl.schedule import Schedules
from crawler.crawl.scope import unlinked
from crawler.crawl.scope.link_follower import Walker
from crawler.crawl.seeds import epochs, seed_import
from crawler.crawl.seeds.seed_file import read_seeds, unreadable
from crawler.crawl.seeds.seed_import import SeedList
from crawler.crawl.tasks import RunContext
from crawler.errors import BadInput
from crawler.parse import urls
from crawler.parse.link import Kind
from crawler.parse.seeds.seeds import Remark, Seed
from crawler.progress import track
from crawler.store.crawling import due
from crawler.store.crawling import reach as stored
from crawler.store.crawling.queue import Places
from crawler.store.database import Database
from crawler.store.rows import DueFor, Row, Status
from crawler.store.schema import without_index
from crawler.store.store import Store, commit_meta, read_meta
from crawler.text import counted

logger = logging.getLogger(__name__)


def check_seeds(path: Path) -> None:
    """Raises BadInput unless the list has a usable seed. It comes before anything is created or changed."""
    if path.exists() and not path.is_file():
        raise BadInput(f"the seed list {path} is not a file")
    first: Remark | None = None
    for entry in read_seeds(path):
        if isinstance(entry, Seed):
            return
        first = first if first and first.bad else entry
    raise BadInput(f"no usable seeds in {path}" + (f"; {path}:{first.line}: {first.text}" if first else ""))


class Inputs:
    """Applies the seed list and the settings to the store."""

    def __init__(self, config: Config, db: Database, places: Places, clock: Clock = SYSTEM) -> None:
        self._clock = clock
        self._config = config
        self._db = db
        self._places = places
        self.epoch: int = read_meta(db, "epoch", 0)
        self.seeds = SeedList()

    def apply(self, alone: bool) -> None:
        """Brings the store in line. While other shards are at work, the inputs that they started with stay."""
        db, digest, settings = self._db, self._digest(), epochs.reach_settings(self._config)
        same_settings = settings == read_meta(db, "reach_settings") and not read_meta(db, "walking")
        same_list = digest == read_meta(db, "seed_list")
        if (same_settings and same_list) or not alone:
            if not (same_settings and same_list):
                logger.warning(
                    "the seed list or settings differ from the running shards': they apply from the next run"
                )
            self._recall()
        else:
            added = self._additions() if same_settings else None
            with self._walking():
                self._begin_epoch(settings, log=not same_settings) if added is None else self._add(added)
                self._remember(digest, settings)
        if read_meta(db, "user_agent") != self._config.full_user_agent:
            commit_meta(db, user_agent=self._config.full_user_agent)
        if alone:
            if unlinked.is_time(db):
                with self._walking():
                    unlinked.let_go(*self._walker())
            self._reschedule_if_changed()

    @contextmanager
    def _walking(self) -> Iterator[None]:
        """If this is interrupted, the next start begins a new epoch."""
        commit_meta(self._db, walking=True)
        yield
        commit_meta(self._db, walking=False)

    def _walker(self) -> tuple[Store, RunContext, Walker]:
        store, context = Store(self._db), RunContext(0, self.epoch, Shard(0, 1), 0, self._clock)
        return store, context, Walker(self._config, store, context)

    def _digest(self) -> str:
        try:
            with self._config.seeds.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise unreadable(self._config.seeds, error) from None

    def _recall(self) -> None:
        for line, text in read_meta(self._db, "remarks", []):
            logger.warning("%s:%d: %s", self._config.seeds, line, text)
        if read_meta(self._db, "has_credentials"):
            for _ in self.seeds.read(self._config.seeds, log=False):
                pass
        self.seeds.granted = self._granted()

    def _granted(self) -> set[tuple[str, int]]:
        ports: dict[int, int] = {}  # one object for each, since there may be very many hosts
        return {(host, ports.setdefault(port, port)) for host, port in read_meta(self._db, "granted", [])}

    def _remember(self, digest: str, settings: dict[str, str]) -> None:
        seeds = self.seeds
        facts = {"granted": sorted(seeds.granted), "remarks": seeds.remarks, "has_credentials": bool(seeds.credentials)}
        commit_meta(self._db, seed_list=digest, reach_settings=settings, walked_epoch=self.epoch, **facts)

    def _additions(self) -> list[Seed] | None:
        """None if the whole list must be imported."""
        config, store = self._config, Store(self._db)
        self.seeds.granted = self._granted()
        added = seed_import.additions(self._db, self.seeds, config.seeds)
        known = {row.url: row.reach for row in store.by_keys(urls.key_of(seed.url) for seed in added or ())}
        for seed in added or ():
            if (reach := known.get(seed.url)) and reach.epoch >= self.epoch:
                # Of two lines for one URL and depth the first counts, and an interval passes on along links.
                repeats = reach.kind == Kind.SEED and reach.depth == seed_import.depth_of(config.at(seed.url), seed)
                if repeats or reach.base_interval != seed.interval:
                    return None
        return added

    def _add(self, added: list[Seed]) -> None:
        db, config = self._db, self._config
        seed_import.insert(config, db, added, self.epoch, self._places, whole=False)
        store, _, walker = self._walker()
        rows = store.by_keys(urls.key_of(seed.url) for seed in added)
        for row in track(rows, len(rows), "seed", "following the stored links"):
            _reschedule(row, config, new_epoch=True)
            store.put(row)
            walker.walk(row)
        if widened := {urls.site_of(row.url) for row in rows if row.reach.scope}:  # other pages may link into these
            for page in filter(None, map(store.by_key, stored.pages_linking_into(db, widened))):
                walker.walk(page)
        store.flush(db)

    def _begin_epoch(self, settings: dict[str, str], log: bool) -> None:
        db, config, before = self._db, self._config, read_meta(self._db, "walked_epoch", self.epoch)
        self.epoch, self.seeds = self.epoch + (not self._only_upgraded(settings)), SeedList()
        commit_meta(db, epoch=self.epoch, walked_epoch=before, schedule_applied=False)
        known = stored.count_in_epochs(db, before, self.epoch) if before else 0
        with without_index(db, "urls_queue"), without_index(db, "urls_resting"):
            seed_import.insert(config, db, self.seeds.read(config.seeds, log), self.epoch, self._places, whole=True)
            store, _, walker = self._walker()
            for row in stored.seeds(store, self.epoch, unfetched_too=config.anywhere("sitemaps")):
                walker.walk(row)
            store.flush(db)
            stored.finish_walk(db, self.epoch)
        if known:
            self._tell_of_shrinking(stored.count_in_epochs(db, before, self.epoch - 1), known, settings)

    def _only_upgraded(self, settings: dict[str, str]) -> bool:
        """Under RECRAWL_UNLINKED, a format 1 store with the same inputs keeps its epoch, and so all its URLs."""
        if not self._config.recrawl_unlinked or read_meta(self._db, "reach_settings"):
            return False
        return bool(read_meta(self._db, "inputs") == [self._digest(), *map(settings.get, epochs.OF_FORMAT_1)])

    def _tell_of_shrinking(self, left: int, known: int, settings: dict[str, str]) -> None:
        digest, *values = read_meta(self._db, "inputs") or [None]
        earlier = read_meta(self._db, "reach_settings") or dict(zip(epochs.OF_FORMAT_1, values, strict=False))
        causes = epochs.differences(earlier, settings)
        if self._digest() != read_meta(self._db, "seed_list", digest):
            causes.append("the seed list changed")
        causes = causes or ["no page links to them any more"]
        if left:
            logger.warning(
                "%s of %s leave the crawl, and keep their history: %s",
                f"{left:,}",
                counted(known, "URL"),
                "; ".join(causes),
            )
        commit_meta(
            self._db,
            shrinkage={"at": self._clock.time(), "urls": left, "of": known, "causes": causes} if left else None,
        )

    def _reschedule_if_changed(self) -> None:
        """New intervals, bounds and rules apply at once."""
        db, store = self._db, Store(self._db)
        before, after = Schedules.stored(db), Schedules.of(self._config)
        new_epoch, suffix_list = not read_meta(db, "schedule_applied"), read_meta(db, "suffix_list")
        sites_moved = suffix_list not in (None, urls.SUFFIX_LIST_VERSION)
        changed = before.as_meta() != after.as_meta() or suffix_list != urls.SUFFIX_LIST_VERSION
        if not (new_epoch or changed):
            return
        is_enough = not (new_epoch or sites_moved) and after.moves_only_seconds(before)
        few = due.waiting_in_seconds(store) if is_enough else None
        with without_index(db, "urls_resting") if changed and few is None else nullcontext():
            self._reschedule_all(store, few or stored.scheduled(store, sites_moved), new_epoch, sites_moved)
        commit_meta(db, schedule_applied=True, suffix_list=urls.SUFFIX_LIST_VERSION, **after.as_meta())

    def _reschedule_all(self, store: Store, pages: Iterator[list[Row]], new_epoch: bool, sites_moved: bool) -> None:
        for page in pages:
            for row in page:
                before = row.site, row.status, row.timing.wait
                row.site = urls.site_key(row.url) if sites_moved else row.site
                _reschedule(row, self._config, new_epoch)
                if before != (row.site, row.status, row.timing.wait):
                    store.put(row)
            if store.batch.rows:
                store.flush(self._db)


def _reschedule(row: Row, config: Config, new_epoch: bool) -> None:
    skipped, mode = not row.last.fetched_at, config.at(row.url).canonical_dedup
    if row.status == Status.DUPLICATE and (mode == "off" or (skipped and (row.is_seed or mode != "learned"))):
        life.apply(row, life.Event.DIFFERS, None)
        row.claim.rests_on = None
    if row.timing.wait is None:
        return
    if row.status == Status.UNFETCHED or (new_epoch and row.status == Status.BLOCKED):
        schedule.due_now(row, DueFor.RECONSIDERED)
    else:
        schedule.reschedule(row, config)
