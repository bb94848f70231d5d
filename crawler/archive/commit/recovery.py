"""Putting the files and the store back in step after a process, or its disk, has gone."""

import fcntl
import logging
import shutil
from pathlib import Path

from crawler.archive.storage.storage import Storage
from crawler.config import Config, Shard
from crawler.errors import CrawlError
from crawler.store.crawling import files, runs
from crawler.store.database import Database
from crawler.store.rows import File
from crawler.warc.files import open_path, repair
from crawler.warc.index import index_name
from crawler.warc.reader import BrokenRecord

logger = logging.getLogger(__name__)


def recover(config: Config, db: Database, others: set[Shard]) -> list[File]:
    """Finish what dead processes left on this disk. Returns the files here that are still to be uploaded.

    `others` are the live shards but ours. Their files are theirs, if the disk is shared.
    """
    folder, to_upload = config.warc_dir, []
    present = {path.name for path in folder.iterdir()}
    last_run = latest.id if (latest := runs.latest(db)) else 0
    for file in files.all_files(db):
        writer = Shard(file.shard, file.shards)
        here, unfinished = file.name in present, f"{file.name}.open" in present
        if writer in others and file.state != "lost":
            continue
        if file.state == "uploaded":
            if here or index_name(file.name) in present:  # the process died before it removed them
                to_upload.append(file)
            continue
        if unfinished and _is_being_written(open_path(folder, file.name)):
            continue
        # Another shard's file may be on that shard's disk. After a change of count nobody else will look.
        ours = writer == config.crawl_shard or (writer.of != config.crawl_shard.of and not others)
        if file.length == 0:
            if ours or unfinished:
                open_path(folder, file.name).unlink(missing_ok=True)
                files.remove(db, file)
            continue
        if unfinished:
            here = _repair(config, file)
            ours |= not here
        elif ours and not here and config.warc_store and file.store and _may_have_arrived(file, last_run):
            here = _fetch_back(config, file, file.store)
        if here:
            store = config.warc_store or None
            if (file.state, file.store) != ("closed", store):
                files.set_state(db, file, "closed", store)
            if store:
                to_upload.append(file)
        elif ours and (file.state == "open" or (file.state == "closed" and file.store)):
            files.give_up(db, file)
            logger.warning("%s is lost: its URLs are fetched again", file.name)
    return to_upload


def _is_being_written(path: Path) -> bool:
    """A shard that is waiting out a database outage does not count as live, but still holds its file."""
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _may_have_arrived(file: File, last_run: int) -> bool:
    """A lost file is looked for again: its upload may have been slow to land, or the bucket down at the first look."""
    return file.state == "closed" or (file.state == "lost" and file.run >= last_run - 1)


def _fetch_back(config: Config, file: File, store: str) -> bool:
    """Download the file if it is in the bucket. It is then checked, indexed and uploaded like any other."""
    bucket, draft = Storage(config).bucket(store), config.warc_dir / "download.open"
    try:
        with bucket.open(file.name) as source, draft.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    except (FileNotFoundError, CrawlError):  # if the bucket is down: a second record is better than none
        draft.unlink(missing_ok=True)
        return False
    draft.rename(open_path(config.warc_dir, file.name))
    if not (whole := _repair(config, file)):
        bucket.discard(file.name)
    return whole


def _repair(config: Config, file: File) -> bool:
    try:
        repair(config.warc_dir, file.name, file.length)
    except BrokenRecord as error:
        kept = config.warc_dir / f"{file.name}.damaged"
        open_path(config.warc_dir, file.name).rename(kept)
        open_path(config.warc_dir, index_name(file.name)).unlink(missing_ok=True)
        logger.error("%s is damaged at %s", kept, error)
        return False
    logger.info("repaired and finished %s", file.name)
    return True
