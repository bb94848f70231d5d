"""The SITES setting: other values for one host, with its subdomains, or for the URLs under one prefix."""

import difflib
import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

from crawler.errors import BadInput
from crawler.parse import urls
from crawler.text import printable, without_credentials

SCHEDULE = ("recrawl_interval", "recrawl_min_factor", "recrawl_max_factor", "duplicate_interval")
VARYING = (
    "crawl_depth", "crawl_scope", "crawl_exclude", "page_requisites", "sitemaps", "follow_pagination", "skip_machinery",
    "skip_repeats", "site_budget", "urllength_limit", "segment_repeat_limit",
    "robotstxt_obey", "robotstxt_user_agent", "download_delay", "autothrottle_enabled", "autothrottle_max_delay",
    "concurrent_requests_per_domain", "max_host_wait",
    "user_agent", "contact", "default_request_headers", "referer_enabled", "cookies_keep", "retry_times",
    "retry_backoff", "download_maxsize", "download_timeout",
    "render", "render_timeout", "render_wait_for", "render_click",
    *SCHEDULE, "recrawl_rule", "recrawl_change", "recrawl_max_failures",
    "content_selector", "content_ignore", "content_ignore_text", "canonical_dedup", "canonical_scan_bytes",
)  # fmt: skip


class Sites:
    def __init__(self, entries: Mapping[str, Mapping[str, Any]] | None = None) -> None:
        """Each entry is named by a host or a normalised URL prefix, and holds values by their field in `Config`."""
        self.entries = dict(entries or {})
        self._prefixes: dict[str, list[str]] = {}
        for prefix in sorted((name for name in self.entries if "/" in name), key=len):
            self._prefixes.setdefault(urls.origin_of(prefix), []).append(prefix)

    @classmethod
    def from_setting(cls, value: Any, parse: Callable[[str, Any], Any], known: Collection[str]) -> "Sites":
        try:
            given = json.loads(value) if value and isinstance(value, str) else value or {}
        except ValueError as error:
            raise BadInput(f"SITES is not valid JSON: {error}") from None
        if not isinstance(given, Mapping) or not all(isinstance(each, Mapping) for each in given.values()):
            raise BadInput('SITES must be like {"example.org": {"CRAWL_DEPTH": 3}}')
        entries: dict[str, dict[str, Any]] = {}
        for place, settings in given.items():
            try:
                values = {_field(name, known): parse(_field(name, known), each) for name, each in settings.items()}
                for name in _names(str(place)):
                    if (
                        "concurrent_requests_per_domain" in values
                        and name.count("/") > 2
                        and urls.target_of(name) != "/"
                    ):
                        raise BadInput("CONCURRENT_REQUESTS_PER_DOMAIN is a whole host's, and cannot vary by folder")
                    entries.setdefault(name, {}).update(values)
            except BadInput as error:
                raise BadInput(f"SITES, {printable(without_credentials(str(place)))}: {error}") from None
        return cls(entries)

    def matching(self, url: str) -> tuple[str, ...]:
        """The entries that apply, from the shortest match to the longest."""
        if not self.entries:
            return ()
        labels = urls.host_of(url).split(".")
        hosts = (".".join(labels[at:]) for at in reversed(range(len(labels))))
        prefixes = (prefix for prefix in self._prefixes.get(urls.origin_of(url), ()) if url.startswith(prefix))
        return *(host for host in hosts if host in self.entries), *prefixes

    def merged(self, names: tuple[str, ...], general: Mapping[str, Any]) -> dict[str, Any]:
        """A later entry wins. Exclusions and header fields are added to the general ones."""
        values = {field: value for name in names for field, value in self.entries[name].items()}
        if general.get("recrawl_interval") == 0:  # it makes everything due
            values.pop("recrawl_interval", None)
        if "crawl_exclude" in values:
            values["crawl_exclude"] = general["crawl_exclude"] + values["crawl_exclude"]
        if "default_request_headers" in values:
            values["default_request_headers"] = general["default_request_headers"] | values["default_request_headers"]
        return values

    def only(self, fields: Collection[str]) -> dict[str, dict[str, Any]]:
        """The entries that set any of these fields, without their other values."""
        picked = {name: {k: v for k, v in values.items() if k in fields} for name, values in self.entries.items()}
        return {name: values for name, values in picked.items() if values}


def _field(name: object, known: Collection[str]) -> str:
    field = str(name).lower()
    if field in VARYING:
        return field
    if field in known:
        raise BadInput(f"{field.upper()} cannot vary by site")
    close = difflib.get_close_matches(field, VARYING, 1)
    advice = f"; did you mean {close[0].upper()}?" if close else ""
    raise BadInput(f"there is no setting {printable(str(name))} for a site{advice}")


def _names(place: str) -> list[str]:
    """A host, or URL prefixes: with and without `www.`, and under both schemes if it names none."""
    place = place.strip().removeprefix("*.").lstrip(".")
    forms = [place] if "://" in place else [f"https://{place}", f"http://{place}"]
    found = [url for url in map(urls.normalize, forms) if url and "*" not in url]
    if not found:
        raise BadInput("this is not a host name or the start of a URL")
    has_port = ":" in place.rpartition("]")[2]
    if "/" not in place and not has_port:
        return [urls.host_of(found[0])]
    twins = (
        url.replace("://www.", "://", 1) if "://www." in url else url.replace("://", "://www.", 1) for url in found
    )
    return found if urls.is_address(urls.host_of(found[0])) else [*found, *twins]
