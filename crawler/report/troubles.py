"""Troubles that end no run, and would otherwise be found only at replay: challenges, cuts and shrinkage."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from crawler.config import Config
from crawler.parse import urls
from crawler.report.concern import Concern, Table
from crawler.store.database import Database
from crawler.store.reporting import attention
from crawler.store.reporting.attention import Affected
from crawler.store.store import read_meta
from crawler.text import counted, iso_seconds

_CAUSES = 3
_TRUNCATED = {
    "length": "the body is longer than DOWNLOAD_MAXSIZE",
    "time": "the body took longer than DOWNLOAD_TIMEOUT, or stalled for DOWNLOAD_IDLE_TIMEOUT",
}


class Troubled(NamedTuple):
    """A site whose URLs have one kind of trouble."""

    site: str
    urls: int
    causes: list[str]
    example: str


def challenged(db: Database, since: float) -> list[Troubled]:
    """The sites that answered with a bot challenge."""
    return by_site(attention.challenged(db, since))


def cut(db: Database, since: float) -> list[Troubled]:
    """The sites on which one of our limits left a part of a URL unread."""
    truncated = (each._replace(cause=_TRUNCATED[each.cause]) for each in attention.truncated(db, since))
    return by_site(chain(attention.cut(db, since), truncated))


# By the name under which a run counts them. Each gives the sites with such a URL that was fetched since a moment.
BY_TALLY = {"challenged": challenged, "cut": cut}


def concerns(db: Database, config: Config) -> Iterator[Concern]:
    """Give one for each kind of trouble, with a row for each site that has it."""
    if sites := challenged(db, 0):
        table = _table((_with_own_agent(site, config) for site in sites), "Challenged by")
        advice = (
            "The challenge never counts as the page, and a later run tries again. The crawler does not try to get"
            " round it. Ask the site's owner to let it through, by the address that it crawls from and by its"
            f" User-Agent: `{read_meta(db, 'user_agent', config.full_user_agent)}`"
        )
        sentence = f"{counted(len(sites), 'site')} answered with a bot challenge"
        yield Concern("challenged", sentence, table.examples(-1), advice, serious=True, table=table)
    if sites := cut(db, 0):
        table = _table(sites, "What")
        sentence = f"A limit cut something short on {counted(len(sites), 'site')}"
        yield Concern("cut", sentence, table.examples(-1), "Raise the limit, which `show URL` names.", table=table)


def _table(sites: Iterable[Troubled], cause: str) -> Table:
    rows = ((site.site, site.urls, "; ".join(site.causes), site.example) for site in sites)
    return Table.of(("Site", "URLs", cause, "Example"), rows)


def _with_own_agent(site: Troubled, config: Config) -> Troubled:
    """Add the User-Agent that SITES gives to the site, if it gives one."""
    agent = config.at(site.example).full_user_agent
    if agent == config.full_user_agent:
        return site
    return site._replace(causes=[*site.causes, f"our User-Agent there is {agent}"])


def shrinkage(db: Database) -> dict[str, Any] | None:
    """The last time that a change of settings or seeds made URLs leave the crawl."""
    shrunk = read_meta(db, "shrinkage")
    return shrunk | {"at": iso_seconds(shrunk["at"])} if shrunk else None


def by_site(found: Iterable[Affected]) -> list[Troubled]:
    """Those with the most URLs come first."""
    groups: defaultdict[str, list[Affected]] = defaultdict(list)
    for each in found:
        groups[urls.site_of(each.example)].append(each)
    sites = []
    for site, group in groups.items():
        causes = list(dict.fromkeys(each.cause for each in group if each.cause))
        sites.append(Troubled(site, sum(each.urls for each in group), causes[:_CAUSES], group[0].example))
    return sorted(sites, key=lambda site: (-site.urls, site.site))
