"""One process's hold on the archive: it takes the lock, repairs, records captures, and leaves everything saved.

It knows nothing of where captures come from. Whoever does know listens, and changes rows in the same batch.
"""

import asyncio
import logging
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing

from crawler.archive.commit import lock
from crawler.archive.commit.committer import Committer
from crawler.archive.commit.recovery import recover
from crawler.archive.commit.uploader import Uploader
from crawler.archive.commit.writer import Writer, Written
from crawler.archive.originals import Originals
from crawler.archive.recorder import Recorder
from crawler.archive.stop import Stop
from crawler.archive.storage.storage import Storage
from crawler.config import Config
from crawler.errors import CrawlError
from crawler.fetch.capture import Capture, Role
from crawler.store import schema
from crawler.store.db.connect import connect
from crawler.store.rows import File
from crawler.store.store import Store
from crawler.text import size
from crawler.warc.records import Conversion, Entry

logger = logging.getLogger(__name__)

# Seconds after a signal for which a database outage, and uploads, are still waited for.
_OUTAGE_GRACE, _UPLOAD_GRACE = 6.0, 14.0


class Archive:
    def __init__(self, config: Config) -> None:
        self.stop = Stop(config.crawl_dir)
        self.is_open = False
        # What it announces.
        self.on_opening: Callable[[], None] = lambda: None  # no other process can start or end a run meanwhile
        self.on_added: Callable[[Capture], None] = lambda capture: None
        self.on_recorded: Callable[[Capture], None] = lambda capture: None
        self.on_committed: Callable[[Written], None] = lambda written: None
        self.on_room: Callable[[], object] = lambda: None  # a commit has ended; this comes from another thread
        self.on_closing: Callable[[], None] = lambda: None
        self._config = config
        self._resources = ExitStack()
        self._uploader: Uploader | None = None

    def open(self) -> None:
        config, storage = self._config, Storage(self._config)
        if config.warc_store:
            storage.bucket(config.warc_store).check()
        config.warc_dir.mkdir(parents=True, exist_ok=True)
        if not config.warc_store:
            self._require_space()
        self.db = self._resources.enter_context(closing(connect(config, True, self._out_of_patience)))
        lock.wait_for_turn(self.db, config.crawl_shard)
        with self.db.exclusively():
            others = lock.take(self.db, config.crawl_shard)
            schema.migrate(self.db)
            left_behind = recover(config, self.db, others)
            self.store = Store(self._resources.enter_context(closing(connect(config, False, self._out_of_patience))))
            writer = Writer(config, self.db, self._upload)
            self.committer = Committer(self.store, writer, lambda: self.on_room(), lambda each: self.on_committed(each))
            self.originals = Originals(config, self.store, storage, self.committer.unwritten)
            self.on_opening()
        if config.warc_store:
            self._uploader = Uploader(config, self.db, storage)
            for file in left_behind:
                self._uploader.add(file)
            if self._lack_of_space():  # what an outage left behind may be what fills the disk
                self._uploader.wait(config.warc_store_wait, lambda: False)
            self._require_space()
        self.is_open = True

    def begin_run(self, run: int, counters: Counter[str]) -> Recorder:
        self.originals.begin_run(run)
        self._recorder = Recorder(self._config, self.store, self.originals, run, counters, self._write)
        return self._recorder

    def add(self, capture: Capture) -> None:
        if capture.role is Role.FINAL:
            self._recorder.settle(self._recorder.row_for(capture), capture, capture.passed_over)
        elif capture.role is Role.PROVISIONAL:
            self._recorder.hold(self._recorder.row_for(capture), capture)
        self.on_added(capture)

    async def room(self) -> None:
        """Wait while captures come faster than they are written."""
        while self.stop.reason != "fault":
            with self.stop:
                self.committer.pump()
            if not self.committer.congested:
                return
            await asyncio.sleep(0.01)

    def tend(self) -> None:
        """To be called a few times a second."""
        self.committer.pump()
        if not self.stop.reason and (error := self._lack_of_space()):
            self.stop.request("halt", error)

    def close(self) -> None:
        """What goes wrong here is in `stop.error`."""
        with self.stop, self._resources:
            if self.is_open:
                self.is_open = False
                with self.stop:
                    self.on_closing()
                self.committer.close()
                self._finish_uploads()

    def _write(self, entry: Entry | Conversion) -> None:
        self.committer.add(entry)
        if isinstance(entry, Entry):
            self.on_recorded(entry.capture)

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
