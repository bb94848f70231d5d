"""What can keep a URL out of the archive, and what would fetch it. Each obstacle belongs to one cause of `gaps`."""

from typing import NamedTuple

from crawler.store.causes import Cause

CAUSES = ("depth", "robots", "machinery", "repeats", "excluded", "budget", "failed", "challenge", "rendering")


class Obstacle(NamedTuple):
    """One way in which URLs come to be missing."""

    cause: str
    words: str
    remedy: str


_AS_SEEDS = "or add those that you want to the seeds"
OBSTACLES: dict[str, Obstacle] = {
    "depth": Obstacle("depth", "beyond the depth", f"Raise `CRAWL_DEPTH`, {_AS_SEEDS}."),
    "next_page": Obstacle("depth", "beyond the depth, since a list's pages cost hops", "Set `FOLLOW_PAGINATION=True`."),
    Cause.ROBOTS: Obstacle(
        "robots",
        "forbidden by robots.txt",
        "Ask the site's owner. With their consent, set `ROBOTSTXT_OBEY=False` for the site in SITES.",
    ),
    Cause.MACHINERY: Obstacle("machinery", "skipped as machinery", f"Set `SKIP_MACHINERY=False`, {_AS_SEEDS}."),
    Cause.LOGOUT: Obstacle("machinery", "skipped, as they would log out", "Fetch them in a crawl that has no login."),
    Cause.REPEATS: Obstacle("repeats", "spared as repeats", f"Set `SKIP_REPEATS=False`, {_AS_SEEDS}."),
    "rule": Obstacle("repeats", "skipped by a learned rule", f"Set `CANONICAL_DEDUP=verified`, {_AS_SEEDS}."),
    Cause.EXCLUDED: Obstacle("excluded", "excluded", "Change `CRAWL_EXCLUDE`."),
    Cause.WITHHELD: Obstacle("excluded", "withheld", "Change `WITHHOLD`."),
    Cause.TRAP: Obstacle("excluded", "taken for a trap", f"Raise the limit that the reason names, {_AS_SEEDS}."),
    Cause.ADDRESS: Obstacle("excluded", "at an address that is not public", "Add it to `ALLOWED_NETWORKS`."),
    Cause.COMPONENT: Obstacle("excluded", "refused by a middleware or pipeline", "Change that component."),
    "unwanted": Obstacle("excluded", "requisites, which were not asked for", "Set `PAGE_REQUISITES=True`."),
    Cause.BUDGET: Obstacle("budget", "waiting for their turn", "Run the crawl again, or raise its budget."),
    "failed": Obstacle("failed", "failing", "Later runs try again, and `refetch URL` makes one due at once."),
    "missing": Obstacle("failed", "missing from the site", "Only the site's owner can mend these links."),
    "truncated": Obstacle("failed", "archived only in part", "Raise the limit that the reason names, and `refetch`."),
    "loop": Obstacle("failed", "in a loop of redirects", "The site may want cookies: see COOKIES_FILE."),
    "redirect": Obstacle(
        "failed", "behind a redirect that was not followed", "See `REDIRECT_MAX_TIMES` and `REDIRECT_ENABLED`."
    ),
    "challenge": Obstacle("challenge", "behind a bot challenge", "Ask the site's owner to let the crawler through."),
    "rendering": Obstacle(
        "rendering", "not rendered to the end", "Run the crawl again, or change what the reason names."
    ),
}
