"""Empty shells and unfinished renderings, for the summary of a run and for "Needs attention"."""

from collections.abc import Iterator

from crawler.config import Config
from crawler.report.concern import Concern, Table
from crawler.report.troubles import Troubled, by_site
from crawler.store import renderings
from crawler.store.database import Database
from crawler.text import counted


def shells(db: Database, since: float) -> list[Troubled]:
    """The sites with pages that are empty without their scripts, and were not rendered."""
    return by_site(renderings.shells(db, since))


def unfinished(db: Database, since: float) -> list[Troubled]:
    """The sites with unfinished renderings. A page may be rendered runs after its fetch, so all of them count."""
    return by_site(renderings.unfinished_by_origin(db))


BY_TALLY = {"shells": shells, "unfinished": unfinished}


def concerns(db: Database, config: Config) -> Iterator[Concern]:
    """Give one for the sites that send shells, and one for the pages that are unfinished."""
    if sites := shells(db, 0):
        table = Table.of(("Site", "URLs", "Example"), ((site.site, site.urls, site.example) for site in sites))
        advice = (
            "Scripts build these pages, and they were not rendered, so they may replay blank. Set `RENDER=auto`, for"
            " the whole crawl or for these sites in SITES."
        )
        sentence = f"{counted(len(sites), 'site')} sent pages that are empty shells"
        yield Concern("shells", sentence, table.examples(-1), advice, table=table)
    table = Table.of(("Page", "Why"), renderings.unfinished(db))
    if table.total:
        sentence = f"{counted(table.total, 'page')} could not be rendered to the end"
        advice = (
            "The last finished rendering of each stands, and no change is listed. What failed or was put off is tried"
            " again by itself. For the rest, raise the setting that is named: the next start renders those pages."
        )
        examples = [f"{url}: {why}" for url, why in table.rows[:3]]
        yield Concern("unfinished", sentence, examples, advice, table=table)
