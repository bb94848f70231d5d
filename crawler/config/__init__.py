"""The settings, checked once and typed, for the modules that know nothing of Scrapy."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any

from crawler.config.sites import Sites
from crawler.errors import BadInput
from crawler.overrides import FAULT
from crawler.parse.content.rules import Rules, checked_selector
from crawler.parse.http.robots import agent_name
from crawler.parse.url.scope import SCOPES
from crawler.text import printable

_SECRET = (
    "default_request_headers",
    "state_url",
    "metrics_push_url",
    "notify",
    "aws_access_key_id",
    "aws_secret_access_key",
    "aws_session_token",
)
_LOCAL = (
    "seeds",
    "crawl_dir",
    "metrics_file",
    "cookies_file",
    "render_browser",
    "aws_verify",
    "aws_endpoint_url",
    "aws_region_name",
)


@dataclass(frozen=True, slots=True, order=True)
class Shard:
    """One process's share of the sites."""

    number: int
    of: int
    owners: tuple[int, ...] = field(default=(), compare=False)  # by a site's remainder, if not simply that of `of`

    def owns(self, site: int) -> bool:
        """Tells whether the site with this key is in the share."""
        return (self.owners[site % len(self.owners)] if self.owners else site % self.of) == self.number

    def of_worker(self, worker: int, workers: int) -> "Shard":
        """Returns the share of one of the workers among which a command divides this shard."""
        return Shard(self.number + self.of * worker, self.of * workers)

    def of_command(self, workers: int) -> "Shard":
        """Returns the shard that this worker's share is a part of."""
        shards = self.of // workers
        return Shard(self.number % shards, shards)

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


def _number(least: float = 0, whole: bool = False, most: float = 1e15) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not least <= number <= most or (whole and not number.is_integer()):
            bounds = f"from {least:g} to {most:g}" if most < 1e15 else f"of at least {least:g}"
            raise ValueError(f"must be a {'whole ' if whole else ''}number {bounds}")
        return int(number) if whole else number

    return parse


def _flag(value: Any) -> bool:
    text = str(value).lower()
    if text not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError("must be True or False")
    return text in ("true", "1", "yes", "on")


def _matching(pattern: str, expected: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if not re.fullmatch(pattern, text := str(value or "")):
            raise ValueError(f"must be {expected}")
        return text

    return parse


def _choice(*names: str) -> Callable[[Any], str]:
    return _matching("|".join(names), f"one of {', '.join(names)}")


def _path(value: Any) -> Path:
    if not value:
        raise ValueError("must be a path")
    return Path(value).expanduser()


def _patterns(value: Any) -> tuple[re.Pattern[str], ...]:
    """Text is a JSON list, or patterns between commas; a comma in brackets or after a backslash is the pattern's."""
    if isinstance(value, str):
        parts = re.findall(r"(?:\\.|\[(?:\\.|[^\]\\])*\]|\{[\d,]*\}|\([^()]*\)|[^,\n])+", value)
        value = json.loads(value) if re.fullmatch(r'\[\s*(".*")?\s*\]', value, re.DOTALL) else map(str.strip, parts)
    try:
        return tuple(re.compile(pattern) for pattern in value or () if pattern)
    except (re.error, TypeError) as error:
        raise ValueError(f"must be regular expressions ({error})") from None


def _networks(value: Any) -> tuple[IPv4Network | IPv6Network, ...]:
    try:
        ranges = value.replace(",", " ").split() if isinstance(value, str) else value or ()
        return tuple(ip_network(each, strict=False) for each in ranges)
    except (ValueError, TypeError):
        raise ValueError("must be CIDR ranges between commas, like 10.0.0.0/8") from None


def _shard(value: Any) -> Shard:
    if isinstance(value, Shard):
        return value
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", str(value))
    if not found or int(found[1]) >= int(found[2]):
        raise ValueError("must be INDEX/COUNT, with an index from 0 to COUNT-1")
    return Shard(int(found[1]), int(found[2]))


def _headers(value: Any) -> dict[str, str | None]:
    given = json.loads(value) if isinstance(value, str) else value or {}
    if not isinstance(given, Mapping):
        raise ValueError("must be a dict, or JSON, of header fields")
    return {_text(name).title(): None if field is None else _text(field) for name, field in given.items()}


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return value.decode() if isinstance(value, bytes) else str(value)


def _as(parse: Callable[[Any], object]) -> Any:
    return field(metadata={"parse": parse})


_COUNT = _number(whole=True)
_POSITIVE = _number(1, whole=True)
_SECONDS = _number(most=1e10)
_TLS_VERSION = _matching(r"(TLSv1\.[0-3])?", "one of TLSv1.0 to TLSv1.3")
_LINE = _matching(r"[^\x00-\x1f\x7f]*", "one line of text")


@dataclass(frozen=True, repr=False)
class Config:
    """Each field is the setting of that name in capitals."""

    seeds: Path = _as(_path)
    crawl_depth: int = _as(_COUNT)
    crawl_scope: str = _as(_choice(*SCOPES))
    crawl_exclude: tuple[re.Pattern[str], ...] = _as(_patterns)
    page_requisites: bool = _as(_flag)
    sitemaps: bool = _as(_flag)
    skip_machinery: bool = _as(_flag)
    skip_repeats: bool = _as(_flag)
    follow_pagination: bool = _as(_flag)
    withhold: tuple[re.Pattern[str], ...] = _as(_patterns)
    site_budget: int = _as(_COUNT)
    urllength_limit: int = _as(_COUNT)
    segment_repeat_limit: int = _as(_COUNT)
    allowed_networks: tuple[IPv4Network | IPv6Network, ...] = _as(_networks)
    contact: str = _as(_LINE)
    user_agent: str = _as(_LINE)
    default_request_headers: dict[str, str | None] = _as(_headers)
    robotstxt_obey: bool = _as(_flag)
    robotstxt_user_agent: str = _as(_LINE)
    download_delay: float = _as(_SECONDS)
    autothrottle_enabled: bool = _as(_flag)
    autothrottle_max_delay: float = _as(_SECONDS)
    concurrent_requests: int = _as(_COUNT)
    concurrent_requests_per_domain: int = _as(_POSITIVE)
    concurrent_requests_per_address: int = _as(_POSITIVE)
    max_host_wait: float = _as(_SECONDS)
    cookies_enabled: bool = _as(_flag)
    cookies_keep: str = _as(_choice("needed", "all"))
    httpproxy_enabled: bool = _as(_flag)
    cookies_file: str = _as(_LINE)
    referer_enabled: bool = _as(_flag)
    retry_enabled: bool = _as(_flag)
    retry_times: int = _as(_number(whole=True, most=100))
    retry_backoff: float = _as(_SECONDS)
    redirect_enabled: bool = _as(_flag)
    redirect_max_times: int = _as(_COUNT)
    redirect_dedup_size: int = _as(_COUNT)
    download_maxsize: int = _as(_COUNT)
    download_timeout: float = _as(_number(0.01))
    download_idle_timeout: float = _as(_number(0.01))
    download_max_head_size: int = _as(_POSITIVE)
    download_verify_certificates: bool = _as(_flag)
    download_tls_min_version: str = _as(_TLS_VERSION)
    download_tls_max_version: str = _as(_TLS_VERSION)
    downloader_client_tls_ciphers: str = _as(_LINE)
    network_outage_wait: float = _as(_SECONDS)
    render: str = _as(_choice("off", "auto", "always"))
    render_timeout: float = _as(_number(0.01, most=1e6))
    render_wait_for: str = _as(_LINE)
    render_click: str = _as(_LINE)
    render_browser: str = _as(_LINE)
    render_sandbox: bool = _as(_flag)
    parse_max_size: int = _as(_POSITIVE)
    canonical_scan_bytes: int = _as(_COUNT)
    canonical_dedup: str = _as(_choice("off", "verified", "learned"))
    recrawl_interval: float = _as(_SECONDS)
    recrawl_min_factor: float = _as(_number(0.001, most=1))
    recrawl_max_factor: float = _as(_number(1, most=1000))
    recrawl_rule: str = _as(_choice("rates", "steps"))
    recrawl_change: str = _as(_choice("content", "bytes"))
    recrawl_unlinked: bool = _as(_flag)
    recrawl_max_failures: int = _as(_POSITIVE)
    duplicate_interval: float = _as(_SECONDS)
    revisit_max_age: float = _as(_SECONDS)
    content_selector: str = _as(checked_selector)
    content_ignore: str = _as(checked_selector)
    content_ignore_text: tuple[re.Pattern[str], ...] = _as(_patterns)
    notify: str = _as(lambda value: _text(value or "").strip())
    crawl_dir: Path = _as(_path)
    warc_dedup: str = _as(_choice("best", "chain", "first", "off"))
    warc_keep_chunking: bool = _as(_flag)
    warc_revisit_any_url: bool = _as(_flag)
    warc_replay: bool = _as(_flag)
    warc_prefix: str = _as(_matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", "letters, digits, dots, _ and -"))
    warc_max_size: int = _as(_POSITIVE)
    warc_max_age: float = _as(_SECONDS)
    min_free_space: int = _as(_COUNT)
    state_history_runs: int = _as(_COUNT)
    workers: int = _as(_number(1, whole=True, most=256))
    state_url: str = _as(_matching(r"(postgres(ql)?://.*)?", "a postgresql:// URL"))
    state_outage_wait: float = _as(_SECONDS)
    warc_store: str = _as(_matching(r"(s3://[A-Za-z0-9._-]+(/[^\s?#@]*)?)?", "like s3://bucket/prefix"))
    warc_store_wait: float = _as(_SECONDS)
    aws_endpoint_url: str = _as(_LINE)
    aws_verify: str = _as(lambda value: "" if value is None else str(value))
    aws_region_name: str = _as(_LINE)
    aws_access_key_id: str = _as(_LINE)
    aws_secret_access_key: str = _as(_LINE)
    aws_session_token: str = _as(_LINE)
    crawl_shard: Shard = _as(_shard)
    shard_wait: float = _as(_SECONDS)
    closespider_timeout: float = _as(_SECONDS)
    closespider_pagecount: int = _as(_COUNT)
    closespider_itemcount: int = _as(_COUNT)
    closespider_errorcount: int = _as(_COUNT)
    closespider_timeout_no_item: int = _as(_COUNT)
    closespider_pagecount_no_item: int = _as(_COUNT)
    log_level: str = _as(_matching(r"(?i)DEBUG|INFO|WARNING|ERROR|CRITICAL|[1-5]0", "DEBUG, INFO, WARNING or ERROR"))
    log_json: bool = _as(_flag)
    logstats_interval: float = _as(_SECONDS)
    metrics_file: str = _as(_LINE)
    metrics_push_url: str = _as(_matching(r"(https?://\S+)?", "an http(s) URL"))
    sites: Sites = field(default_factory=Sites)
    sites_parse: bool = False  # in one site's settings: `parses_pages` of the general ones
    in_effect: tuple[str, ...] | None = None  # the settings that apply, if the spider is another project's
    _variants: dict[tuple[str, ...], "Config"] = field(default_factory=dict, init=False)

    @classmethod
    def from_settings(cls, settings: Mapping[Any, Any]) -> "Config":
        if fault := settings.get(FAULT):
            raise BadInput(fault)
        values = {name: _parsed(name, settings.get(name.upper())) for name in _PARSERS}
        return cls(**values, sites=Sites.from_setting(settings.get("SITES"), _parsed, _PARSERS))

    def at(self, url: str) -> "Config":
        """The settings for one URL, with those of SITES that apply to it."""
        if not (self.sites.entries and (entries := self.sites.matching(url))):
            return self
        if entries not in self._variants:
            values = self.sites.merged(entries, vars(self))
            self._variants[entries] = replace(self, **values, sites=Sites(), sites_parse=self.parses_pages)
        return self._variants[entries]

    @property
    def warc_dir(self) -> Path:
        return self.crawl_dir / "warc"

    @property
    def state_file(self) -> Path:
        return self.crawl_dir / "state.sqlite3"

    @cached_property
    def parses_pages(self) -> bool:
        """For any site."""
        finders = ("crawl_depth", "page_requisites", "sitemaps", "follow_pagination")
        return self.sites_parse or any(map(self.anywhere, finders))

    @property
    def longest_wait(self) -> float:
        """The seconds that a run waits for a host at most."""
        return max(self.max_host_wait, self.download_delay)

    @property
    def full_user_agent(self) -> str:
        return self.user_agent if self.contact in self.user_agent else f"{self.user_agent} (+{self.contact})"

    @cached_property
    def content_rules(self) -> Rules:
        return Rules(self.content_selector, self.content_ignore, self.content_ignore_text)

    @cached_property
    def robots_name(self) -> str:
        return self.robotstxt_user_agent or agent_name(self.user_agent)

    def anywhere(self, name: str, unless: object = False) -> bool:
        """Whether that field has another value than `unless`, in general or for some site."""
        return any(values.get(name, unless) != unless for values in (vars(self), *self.sites.entries.values()))

    def withholds(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self.withhold)

    def public(self) -> dict[str, str]:
        """The settings as text, but for secrets and what only describes this machine."""
        shown = {name: getattr(self, name) for name in _PARSERS if name not in _SECRET + _LOCAL}
        shown["crawl_exclude"] = json.dumps([pattern.pattern for pattern in self.crawl_exclude])
        shown["content_ignore_text"] = json.dumps([pattern.pattern for pattern in self.content_ignore_text])
        shown["withhold"] = str(len(self.withhold))  # the patterns would name what is withheld
        shown["allowed_networks"] = ",".join(map(str, self.allowed_networks))
        return {
            name.upper(): str(value)
            for name, value in shown.items()
            if name.upper() in (self.in_effect or [name.upper()])
        }


_PARSERS = {each.name: each.metadata["parse"] for each in fields(Config) if each.metadata}


def _parsed(name: str, value: Any) -> Any:
    try:
        return _PARSERS[name](value)
    except ValueError as error:
        shown = "" if name in _SECRET or "@" in str(value) else f", not {printable(repr(value))}"
        raise BadInput(f"{name.upper()} {error}{shown}") from None
