"""One process's hold on the archive: it takes the lock, repairs, records captures, and leaves everything saved.

It knows nothing of where captures come from. Whoever does know is given what was recorded, and changes rows in the same
batch.
"""

import asyncio
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Self

from crawler.archive.commit import lock
from crawler.archive.commit.committer import Committer, Listener
from crawler.archive.commit.recovery import recover
from crawler.archive.commit.uploader import Uploader
from crawler.archive.commit.writer import Writer
from crawler.archive.originals import Originals
from crawler.archive.recorder import Recorder
from crawler.archive.stop import Stop
from crawler.archive.storage.storage import Storage
from crawler.clock import SYSTEM, Clock
from crawler.config import Config
from crawler.errors import CrawlError
from crawler.store import schema
from crawler.store.db.connect import connect
from crawler.store.rows import File, LivePart
from crawler.store.store import Store
from crawler.text import size
from crawler.warc.packer import Packer

logger = logging.getLogger(__name__)

# Seconds after a signal for which a database outage, and uploads, are still waited for.
_OUTAGE_GRACE, _UPLOAD_GRACE = 6.0, 14.0


__all__ = ["Archive", "Listener"]


class Archive:
    """The open store and WARC files of one shard. `opening` makes one."""

    def __init__(self, config: Config, stop: Stop, listener: Listener, clock: Clock, resources: ExitStack) -> None:
        self.stop = stop
        self._config = config
        self._resources = resources
        self._uploader: Uploader | None = None
        self._storage = Storage(config)
        if config.warc_store:
            self._storage.bucket(config.warc_store).check()
        config.warc_dir.mkdir(parents=True, exist_ok=True)
        if not config.warc_store:
            self._require_space()
        self.db = resources.enter_context(closing(connect(config, True, self._out_of_patience)))
        lock.wait_for_turn(self.db, config.crawl_shard)
        self._exclusive = resources.enter_context(ExitStack())
        self._exclusive.enter_context(self.db.exclusively())
        others = lock.take(self.db, config.crawl_shard)
        schema.migrate(self.db)
        self._left_behind = recover(config, self.db, others)
        self.store = Store(resources.enter_context(closing(connect(config, False, self._out_of_patience))))
        packer = Packer(has_core=len(os.sched_getaffinity(0)) > config.workers)
        self.committer = Committer(self.store, Writer(config, self.db, packer, self._upload), packer, listener, clock)
        self.originals = Originals(config, self.store, self._storage, self.committer.unwritten, clock)

    @classmethod
    @contextmanager
    def opening(cls, config: Config, stop: Stop, listener: Listener, clock: Clock = SYSTEM) -> Iterator[Self]:
        """Locks and repairs the archive, which stays open after the block unless that fails. Raises CrawlError.

        No other process can start or end a run during the block.
        """
        resources = ExitStack()
        with ExitStack() as on_failure:
            on_failure.push(resources)
            archive = cls(config, stop, listener, clock, resources)
            yield archive
            archive._exclusive.close()
            archive._start_uploads()
            on_failure.pop_all()

    def _start_uploads(self) -> None:
        if not self._config.warc_store:
            return
        self._uploader = Uploader(self._config, self.db, self._storage)
        for file in self._left_behind:
            self._uploader.add(file)
        if self._lack_of_space():  # what an outage left behind may be what fills the disk
            self._uploader.wait(self._config.warc_store_wait, lambda: False)
        self._require_space()

    def begin_run(self, part: LivePart) -> Recorder:
        """Returns the recorder for this shard's part in a run."""
        self.originals.begin_run(part.run)
        self.committer.commit_along(part)
        return Recorder(self._config, self.store, self.originals, part.run, part.counters, self.committer.add)

    async def room(self) -> None:
        """Wait while captures come faster than they are written."""
        while self.stop.reason != "fault":
            with self.stop:
                self.committer.pump()
            if not self.committer.congested:
                return
            await asyncio.sleep(0.01)

    def tend(self) -> None:
        """Starts a commit if it is time, and watches the free space. Call it a few times a second."""
        self.committer.pump()
        if not self.stop.reason and (error := self._lack_of_space()):
            self.stop.request("halt", error)

    def close(self) -> None:
        """Waits for the uploads and gives up the lock. What goes wrong here is in `stop.error`."""
        with self.stop, self._resources:
            self.committer.close()
            self._finish_uploads()

    def _out_of_patience(self) -> bool:
        return self.stop.overdue(_OUTAGE_GRACE)

    def _upload(self, file: File) -> None:
        if self._uploader:
            self._uploader.add(file)

    def _finish_uploads(self) -> None:
        if uploader := self._uploader:
            uploader.wait(self._config.warc_store_wait, lambda: self.stop.overdue(_UPLOAD_GRACE))
            text = f"{uploader.left} file(s) stay in {self._config.warc_dir} and go up in the next run"
            if uploader.left and self.stop.reason == "signal":
                logger.warning(text)
            elif uploader.left:
                self.stop.request("halt", CrawlError(f"{uploader.fault}; {text}"))

    def _require_space(self) -> None:
        if error := self._lack_of_space():
            raise error

    def _lack_of_space(self) -> CrawlError | None:
        config = self._config
        free, wanted = shutil.disk_usage(config.warc_dir).free, config.min_free_space
        if free >= wanted:
            return None
        return CrawlError(f"only {size(free)} of space is free in {config.crawl_dir}; MIN_FREE_SPACE is {size(wanted)}")
