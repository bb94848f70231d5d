"""What needs attention in watching pages: logins that have ended, and selectors that find nothing."""

import logging
from collections.abc import Iterator

from crawler.config import Config
from crawler.parse import urls
from crawler.report.concern import Concern, Table
from crawler.store.database import Database
from crawler.store.reporting import changes
from crawler.text import counted

logger = logging.getLogger(__name__)


def concerns(db: Database, config: Config) -> Iterator[Concern]:
    """Find both kinds."""
    if ended := changes.ended_logins(db):
        table = Table.of(("Host", "URLs", "Example"), ((_host(each), each.urls, each.example) for each in ended))
        yield Concern(
            "login-ended",
            f"The login has ended on {counted(len(ended), 'host')}, whose pages keep their last good text",
            table.examples(2),
            "Log in again, and renew `COOKIES_FILE`.",
            serious=True,
            table=table,
        )
    if unmatched := changes.unmatched_selectors(db):
        rows = ((_host(each), each.urls, each.detail, each.example) for each in unmatched)
        table = Table.of(("Host", "URLs", "Selector", "Example"), rows)
        pages = counted(sum(each.urls for each in unmatched), "page")
        yield Concern(
            "selector-unmatched",
            f"CONTENT_SELECTOR finds nothing in {pages}, so the whole page counts there",
            table.examples(3),
            "Try another with `show URL --diff -s CONTENT_SELECTOR=…`.",
            table=table,
        )


def warn(db: Database, config: Config) -> None:
    """Say so in the log at the end of a run, since either means that changes go unseen or are not the wanted ones."""
    for concern in concerns(db, config):
        logger.warning("%s: %s. %s", concern.sentence, ", ".join(concern.examples), concern.advice)


def _host(trouble: changes.Trouble) -> str:
    return urls.origin_of(trouble.example).partition("://")[2]
