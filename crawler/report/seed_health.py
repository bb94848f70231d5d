"""The seeds that need attention: those that lead to no whole page, to far fewer than before, or to ever more."""

from collections import Counter
from collections.abc import Iterator

from crawler.config import Config
from crawler.parse import urls
from crawler.report.concern import Concern, Table
from crawler.report.url.url_details import redirect_chain
from crawler.store.database import Database
from crawler.store.reporting import attention
from crawler.store.rows import Status
from crawler.store.store import Store
from crawler.text import counted, iso_or_none

_FAILED = (Status.RETRY, Status.GONE, Status.BLOCKED)
_LEAST_YIELD = 4  # below it, a page or two is half of all
_LEAST_GAIN = 10  # pages, over three runs
_LEAST_GROWTH = 1.05  # from each run to the next
_FEW = 10  # failed seeds, which need no summary
_CAUSES = 4


def concerns(db: Database, config: Config) -> Iterator[Concern]:
    """Give one for each kind of trouble, with a row for each seed or site that has it."""
    if (table := Table.of(("Seed", "Why", "Last good capture"), _failed(db))).total:
        sentence = f"{table.total:,} of {counted(attention.seed_count(db), 'seed')} failed"
        causes = Counter(str(row[1]).partition(" at http")[0] for row in table.rows).most_common(_CAUSES)
        mostly = f" The commonest causes: {'; '.join(f'{cause} ({count:,})' for cause, count in causes)}."
        advice = f"Mend or remove them.{mostly if table.total > _FEW else ''}"
        yield Concern("failed-seeds", sentence, table.examples(0), advice, serious=True, table=table)
    if (table := Table.of(("Seed", "Before", "Now"), attention.halved_seeds(db, _LEAST_YIELD))).total:
        sentence = f"{counted(table.total, 'seed')} yielded far less than last time"
        advice = "Each leads to at most half the live pages of a run earlier. Look for a redesign or a move."
        yield Concern("drops", sentence, table.examples(0), advice, table=table)
    if (table := Table.of(("Site", "Two runs ago", "A run ago", "Now"), _growing(db))).total:
        sentence = f"{counted(table.total, 'site')} grew from run to run"
        advice = (
            "Unless the site publishes that many pages, or a budget has kept the crawl from reaching all of it, it"
            " makes up new URLs: see what costs most, in the report."
        )
        yield Concern("growing", sentence, table.examples(0), advice, table=table)


def _failed(db: Database) -> Iterator[tuple[str, str, str]]:
    """Each seed that leads to no whole page, why, and when it last did. Those that once worked come first."""
    store = Store(db)
    for seed in attention.seeds_without_a_page(db):
        *hops, end = redirect_chain(store, seed)
        if end.status in (*_FAILED, Status.REDIRECT) or end.last.truncated:
            looped = any(hop.key == end.key for hop in hops)
            reason = "redirect loop" if looped else end.reason or "the redirect was not followed"
            where = "" if end.key == seed.key else f" at {end.url}"
            last_good = max(filter(None, (attention.last_good_at(db, row) for row in (*hops, end))), default=None)
            yield seed.url, reason + where, iso_or_none(last_good) or "never"


def _growing(db: Database) -> Iterator[tuple[str, int, int, int]]:
    """Sites that had markedly more live pages after each of the last two runs; the greatest gain first."""
    for seed, one, two, three in attention.grown_sites(db, _LEAST_GAIN):
        if two >= one * _LEAST_GROWTH and three >= two * _LEAST_GROWTH:
            yield urls.site_of(seed), one, two, three
