"""Putting the files and the store back in step after a process, or its disk, has gone."""

import logging

from crawler.archive import files
from crawler.archive.index import index_name
from crawler.archive.reader import BrokenRecord
from crawler.archive.writer import set_state
from crawler.config import Config, Shard
from crawler.state.database import Database, Values
from crawler.state.rows import File
from crawler.state.store import SELECT_FILES

logger = logging.getLogger(__name__)


def recover(config: Config, db: Database, others: set[Shard]) -> list[File]:
    """Finish what dead processes left on this disk. Returns the files here that are still to be uploaded.

    `others` are the live shards but ours. Their files are theirs, if the disk is shared.
    """
    folder, to_upload = config.warc_dir, []
    present = {path.name for path in folder.iterdir()}
    for file in map(File._make, db.query(f"{SELECT_FILES} ORDER BY name")):
        writer = Shard(file.shard, file.shards)
        here = file.name in present
        if writer in others or (file.state == "uploaded" and not here and index_name(file.name) not in present):
            continue
        # Another shard's file may be on that shard's disk. After a change of count nobody else will look.
        ours = writer == config.crawl_shard or (writer.of != config.crawl_shard.of and not others)
        if file.length == 0:
            if ours or f"{file.name}.open" in present:
                files.open_path(folder, file.name).unlink(missing_ok=True)
                db.query("DELETE FROM files WHERE id = ?", [file.id])
            continue
        if f"{file.name}.open" in present:
            here = _repair(config, file)
            ours |= not here
        if file.state == "uploaded" or (here and config.warc_store):
            to_upload.append(file)
        if here and file.state in ("open", "lost"):
            set_state(db, file, "closed")
        elif not here and ours and (file.state == "open" or (file.state == "closed" and file.store)):
            _give_up(db, file)
    return to_upload


def _repair(config: Config, file: File) -> bool:
    try:
        files.repair(config.warc_dir, file)
    except BrokenRecord as error:
        kept = config.warc_dir / f"{file.name}.damaged"
        files.open_path(config.warc_dir, file.name).rename(kept)
        files.open_path(config.warc_dir, index_name(file.name)).unlink(missing_ok=True)
        logger.error("%s is damaged at %s", kept, error)
        return False
    logger.info("repaired and finished %s", file.name)
    return True


def _give_up(db: Database, file: File) -> None:
    def work() -> None:
        forget_records(db, "SELECT record FROM captures WHERE file = ?", [file.id])
        db.query("UPDATE files SET state = 'lost' WHERE id = ?", [file.id])

    db.transaction(work)
    logger.warning("%s is lost: its URLs are fetched again", file.name)


def forget_records(db: Database, records: str, values: Values) -> None:
    """Make due the URLs that rest on the records that the query `records` names, and rest nothing more on those."""
    db.query(
        "UPDATE urls SET status = 'unfetched', reason = 'its record was lost or damaged', capture = NULL,"
        " wait = NULL, run = NULL, original = NULL, original_at = NULL, digest = NULL, etag = NULL,"
        f" last_modified = NULL, fingerprint = NULL WHERE (capture IN ({records}) OR original IN ({records}))",
        [*values, *values],
    )
