"""The gaps in figures, for the summary and the report, and those of them that probably matter."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from crawler.config import Config
from crawler.parse import urls
from crawler.report.concern import Concern, Table
from crawler.report.gaps.finder import Finder
from crawler.report.gaps.obstacles import OBSTACLES
from crawler.store.causes import Cause
from crawler.store.database import Database
from crawler.store.reporting import gaps as stored
from crawler.store.reporting.gaps import GapCount
from crawler.store.reporting.url_details import any_links
from crawler.store.scratch.gap_notes import GapNotes
from crawler.text import counted

# Pages whose links are searched, and gaps that are taken from them. It bounds what a run's end and `status` pay.
SEARCH_LIMIT = 20_000
_EXAMPLES = 3
_MANY = 10  # pages of a site
_LARGE_SHARE = 0.05  # of a site's archived pages
_BROKEN = ("failed", "loop", "redirect")
_ALWAYS_MATTER = (*_BROKEN, "next_page")
_MATTER_IF_MANY = ("depth", Cause.ROBOTS, Cause.TRAP, Cause.ADDRESS)
_MATTER_FOR_REQUISITES = (*_BROKEN, "missing", Cause.ROBOTS, Cause.TRAP, Cause.ADDRESS)


class Survey(NamedTuple):
    """The gaps by site, obstacle and role, the largest group first."""

    groups: list[GapCount]
    complete: bool  # False if there may be more

    def by_cause(self) -> dict[str, int]:
        """The commonest cause comes first."""
        counts = Counter[str]()
        for group in self.groups:
            counts[OBSTACLES[group.obstacle].cause] += group.urls
        return dict(counts.most_common())


def survey(db: Database, config: Config) -> Survey | None:
    """Count the gaps. None for a crawl that has read no links, whose only gaps are its failed seeds."""
    if not any_links(db):
        return None
    with GapNotes.open() as notes:
        finder = Finder(db, config, notes, SEARCH_LIMIT)
        found = (
            GapCount(urls.site_of(gap.url), gap.obstacle, gap.role, 1, frozenset([gap.url])) for gap in finder.gaps()
        )
        return Survey(_by_site(chain(stored.known_gap_counts(db), found)), finder.complete)


def _by_site(counts: Iterable[GapCount]) -> list[GapCount]:
    groups: dict[tuple[str, str, str], GapCount] = {}
    for each in counts:
        if known := groups.get(each[:3]):
            examples = known.examples | each.examples if len(known.examples) < _EXAMPLES else known.examples
            groups[each[:3]] = GapCount(*each[:3], known.urls + each.urls, examples)
        else:
            groups[each[:3]] = each
    return sorted(groups.values(), key=lambda group: (-group.urls, group[:3]))


def gap_figures(db: Database, config: Config) -> dict[str, Any] | None:
    """The gaps as a run's summary gives them."""
    found = survey(db, config)
    return {"by_cause": found.by_cause(), "complete": found.complete} if found else None


def gap_rows(figures: dict[str, Any] | None) -> Iterator[tuple[str, str]]:
    """Those figures as a row of the summary's text."""
    if figures is None:
        return
    counts = ", ".join(f"{cause} {count:,}" for cause, count in figures["by_cause"].items())
    if figures["complete"]:
        yield "Gaps", f"{counts}; `gaps` lists them" if counts else "none"
    else:
        yield "Gaps", f"{f'at least {counts}' if counts else 'none in a sample of the pages'}; `gaps` finds them all"


def concerns(db: Database, config: Config) -> Iterator[Concern]:
    """Give the gaps that probably matter. Failed seeds, challenges, cuts and leftovers have concerns of their own."""
    if (found := survey(db, config)) is None:
        return
    at_least = "" if found.complete else "At least "
    needed = [each for each in found.groups if each.role == "requisite" and each.obstacle in _MATTER_FOR_REQUISITES]
    if needed:
        sentence = f"{at_least}{_counted(needed, 'file')} that pages need could not be fetched"
        advice = "Those pages may not replay as they looked. `gaps` tells where each is needed, and what to do."
        table = table_of(needed)
        yield Concern("gaps-requisites", sentence, table.examples(-1), advice, serious=True, table=table)
    pages = _pages_that_matter(db, [each for each in found.groups if each.role == "page"])
    for name in dict.fromkeys(each.obstacle for each in pages):
        obstacle, groups = OBSTACLES[name], [each for each in pages if each.obstacle == name]
        sentence = f"{at_least}{_counted(groups, 'linked page')} not archived: {obstacle.words}"
        advice = f"{obstacle.remedy} `gaps --cause {obstacle.cause}` lists them."
        table = table_of(groups)
        yield Concern(f"gaps-{name}", sentence, table.examples(-1), advice, serious=name in _BROKEN, table=table)


def table_of(groups: Iterable[GapCount]) -> Table:
    """A row for each group."""
    rows = ((each.site, each.urls, OBSTACLES[each.obstacle].words, " ".join(sorted(each.examples))) for each in groups)
    return Table.of(("Site", "URLs", "Why", "Examples"), rows)


def _counted(groups: list[GapCount], noun: str) -> str:
    return counted(sum(each.urls for each in groups), noun)


def _pages_that_matter(db: Database, groups: list[GapCount]) -> list[GapCount]:
    archived = Counter[str]()
    if any(each.obstacle in _MATTER_IF_MANY and each.urls < _MANY for each in groups):
        for url, count in stored.archived_by_origin(db):
            archived[urls.site_of(url)] += count

    def matters(group: GapCount) -> bool:
        many = min(_MANY, _LARGE_SHARE * archived[group.site])
        return group.obstacle in _ALWAYS_MATTER or (group.obstacle in _MATTER_IF_MANY and group.urls >= many)

    return list(filter(matters, groups))
