"""Which settings start the crawl anew. A change of one begins an epoch, in which every URL must be reached again."""

import hashlib
import json
import re

from crawler.config import Config

# Format 1 stored the values of these in this order, after the seed list's digest.
OF_FORMAT_1 = (
    "CRAWL_DEPTH", "CRAWL_SCOPE", "CRAWL_EXCLUDE", "PAGE_REQUISITES", "SITEMAPS", "URLLENGTH_LIMIT",
    "SEGMENT_REPEAT_LIMIT", "ALLOWED_NETWORKS", "ROBOTSTXT_OBEY", "ROBOTSTXT_USER_AGENT", "REDIRECT_ENABLED",
    "REDIRECT_MAX_TIMES", "CANONICAL_DEDUP",
)  # fmt: skip
# These are stored only where they differ from this value, so that an upgrade alone begins no epoch.
_ADDED_SINCE = {"FOLLOW_PAGINATION": "False", "SKIP_REPEATS": "True"}
_GENERAL = (*OF_FORMAT_1, "SKIP_MACHINERY", "RENDER", *_ADDED_SINCE)
# A site's name for robots.txt may come from its USER_AGENT. The stored hash of SITES has always had SITE_BUDGET in it,
# and never RENDER.
_BY_SITE = {name.lower() for name in (*_GENERAL, "USER_AGENT", "SITE_BUDGET")} - {"render"}
_PRIVATE = ("SITES", "WITHHOLD")


def reach_settings(config: Config) -> dict[str, str]:
    """Returns the settings that decide what is in the crawl and what is blocked, with a hash for each private one."""
    public = config.public() | {"ROBOTSTXT_USER_AGENT": config.robots_name}
    settings = {name: public[name] for name in _GENERAL if public[name] != _ADDED_SINCE.get(name)}
    for name, value in zip(_PRIVATE, (config.sites.only(_BY_SITE), config.withhold), strict=True):
        settings[name] = hashlib.sha256(json.dumps(value, default=_in_full).encode()).hexdigest()[:16]
    return settings


def differences(earlier: dict[str, str], now: dict[str, str]) -> list[str]:
    """Says in words which of those settings have changed."""
    now = _ADDED_SINCE | now
    return [
        f"{name} changed" if name in _PRIVATE else f"{name} changed from {was} to {now[name]}"
        for name, was in ((_ADDED_SINCE | earlier) if earlier else {}).items()
        if was != now[name]
    ]


def _in_full(value: object) -> str:
    """repr() cuts a long pattern short."""
    return str(value.pattern) if isinstance(value, re.Pattern) else repr(value)
