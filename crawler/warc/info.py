"""What the `warcinfo` record at the start of each file says of the crawl."""

from collections.abc import Iterator

from crawler import SOFTWARE
from crawler.config import Config

_OF_A_SITE = ("robotstxt_obey", "robotstxt_user_agent", "user_agent", "contact", "download_delay")


def info_fields(config: Config, run: int) -> Iterator[tuple[str, object]]:
    """Give the record's fields: who crawled, under which policy, and with which settings."""
    yield "software", SOFTWARE
    yield "format", "WARC File Format 1.1"
    yield "conformsTo", "https://iipc.github.io/warc-specifications/specifications/warc-format/warc-1.1/"
    yield "operator", config.contact or "not given"
    yield "isPartOf", f"{config.warc_prefix} run {run}"
    yield "robots", _robots_policy(config)
    yield "http-header-user-agent", config.full_user_agent
    for name, value in config.public().items():
        yield "setting", f"{name}={value}"
    # The fields above would be untrue of a site for which SITES changes who we are or how we behave.
    for place, values in config.sites.only(_OF_A_SITE).items():
        for name, value in values.items():
            yield "site-setting", f"{place} {name.upper()}={value}"


def _robots_policy(config: Config) -> str:
    """A reader may take `obey` as a promise, so it is said only if it holds for every URL."""
    obeyed = {config.robotstxt_obey}
    obeyed.update(values["robotstxt_obey"] for values in config.sites.only(["robotstxt_obey"]).values())
    if len(obeyed) > 1:
        return "varies by site"
    return "obey" if config.robotstxt_obey else "ignore"
