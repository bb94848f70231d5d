"""The header fields of a task's request."""

from base64 import b64encode

from cachetools import LRUCache

from crawler.archive.originals import Originals
from crawler.config import Config
from crawler.crawl.scope import reach
from crawler.crawl.tasks import Task
from crawler.parse import urls
from crawler.parse.http.request_fields import accept, referer
from crawler.parse.link import Hint, Kind
from crawler.store.rows import Row
from crawler.store.store import Store

_ACCEPT_PAGE = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_ACCEPT_ENCODING = "gzip, deflate"  # pywb replays br and zstd as garbage
_REFERRED = (Kind.LINK, Kind.REQUISITE, Kind.FRAME, Kind.REFRESH, Kind.REQUESTED)


class RequestFields:
    """Chooses each request's header fields, its validators and its Referer among them."""

    def __init__(self, config: Config, store: Store, originals: Originals, credentials: dict[str, bytes]) -> None:
        self._config = config
        self._store = store
        self._originals = originals
        self._credentials = credentials
        self._sources: LRUCache[bytes, Row] = LRUCache(2000)  # one page leads to many requests

    def of(self, task: Task) -> dict[bytes, list[bytes]]:
        """Returns the task's fields, and notes in it whether they make the request conditional."""
        row, config = task.row, self._config.at(task.row.url)
        texts: dict[str, str | None] = {
            "User-Agent": config.full_user_agent,
            "Accept-Encoding": _ACCEPT_ENCODING,
            "Accept": accept(Hint(row.reach.hint)) or _ACCEPT_PAGE,
            "Referer": self._referer(row) if config.referer_enabled else None,
        }
        texts |= config.default_request_headers
        texts.update((name.title(), value) for name, value in task.script_request.fields)
        fields = {name.encode(): [value.encode()] for name, value in texts.items() if value is not None}
        fields.update(self._validators(task, config))
        if self._credentials and (credentials := self._credentials.get(urls.origin_of(row.url))):
            fields[b"Authorization"] = [b"Basic " + b64encode(credentials)]
        return fields

    def _validators(self, task: Task, config: Config) -> dict[bytes, list[bytes]]:
        """The fields that make the request conditional."""
        row, page = task.row, task.row.page
        known = {b"If-None-Match": page.etag, b"If-Modified-Since": page.last_modified}
        fields = {name: [value] for name, value in known.items() if value}
        task.conditional = bool(
            fields
            and not (task.extra or task.searches or row.method or reach.lacks_links(row, config))
            and not reach.has_outdated_links(row, config)
            and self._originals.own(row)
        )
        return fields if task.conditional else {}

    def _referer(self, row: Row) -> str | None:
        """A redirect passes on the Referer of its source."""
        hop: Row | None = row
        for _ in range(self._config.redirect_max_times):
            if not hop or hop.reach.kind != Kind.REDIRECT:
                break
            hop = self._source(hop)
        source = self._source(hop) if hop and hop.reach.kind in _REFERRED else None
        return referer(source.url, row.url) if source else None

    def _source(self, row: Row) -> Row | None:
        key = row.reach.via
        if key and key not in self._sources and (source := self._store.by_key(key)):
            self._sources[key] = source
        return self._sources.get(key) if key else None
