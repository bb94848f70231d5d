"""Letting go of the URLs that nothing in the crawl links to any more, such as those with last night's session ID.

Each URL remembers the one page through which it was found, and a run notes the links that pages drop. Before the next
run, the URLs that lost that one link leave the crawl, with all that was found through them. Then the stored links are
searched for other ways to them, which bring them back. Those that stay out keep their history.
"""

from crawler.crawl.scope.link_follower import Walker
from crawler.crawl.tasks import RunContext
from crawler.parse import urls
from crawler.progress import track_share
from crawler.store.crawling import reach as stored
from crawler.store.database import Database
from crawler.store.rows import Status
from crawler.store.store import Store, linked_urls

_FEW_PAGES = 100_000
_PAGES_PER_DROPPED_LINK = 100


def is_time(db: Database) -> bool:
    """The search reads the links of every page. So a large crawl waits until enough links have been dropped."""
    dropped = stored.count_unlinked(db)
    return dropped > 0 and not stored.has_links_of_more_than(db, max(_FEW_PAGES, dropped * _PAGES_PER_DROPPED_LINK))


def let_go(store: Store, context: RunContext, walker: Walker) -> None:
    """The caller sees to it that this is done again, by a walk of the whole crawl, if it is interrupted."""
    left, unfetched = _take_out(store, context, walker, stored.lost_their_way(store.db, context.epoch))
    if left:
        sources = {
            key for key, *targets in stored.named_targets(store.db, context.epoch) if not left.isdisjoint(targets)
        }
        sources.update(key for key, packed in stored.all_links(store.db) if not left.isdisjoint(linked_urls(packed)))
        for row in filter(None, map(store.by_key, sources)):
            walker.walk(row, (link for link in walker.all_links(row) if link.url in left))
    store.flush(store.db)
    stored.set_unlinked(store.db, unfetched)


def _take_out(
    store: Store, context: RunContext, walker: Walker, keys: list[bytes]
) -> tuple[set[str], list[tuple[bytes, bytes]]]:
    """Returns the URLs that left, and the ways to those that stay until they have had their first fetch."""
    left, unfetched = set(), []
    # The list grows as it is read.
    for _, key in track_share(enumerate(keys), lambda at: at[0] / len(keys), "taking out URLs that lost their links"):
        row = store.by_key(key)
        if row is None or row.is_seed or not context.in_crawl(row):
            continue
        if row.status == Status.UNFETCHED and not row.last.fetched_at:
            unfetched.append((row.key, row.reach.via or b""))
            continue
        targets = store.by_keys(urls.key_of(link.url) for link in walker.all_links(row))
        keys.extend(target.key for target in targets if target.reach.via == row.key)
        row.reach.epoch, row.timing.queued = 0, None
        left.add(row.url)
        store.put(row)
        if len(store.batch.rows) > 5000:
            store.flush(store.db)
    store.flush(store.db)
    return left, unfetched
