"""What a site's robots.txt, tdmrep.json and licences say of a page: now, and when the page was fetched."""

from bisect import bisect_right
from functools import lru_cache

from crawler.dataset import rsl
from crawler.dataset.opt_outs import TDM_PATH, SiteFiles, SiteWishes
from crawler.dataset.reading import Archive, Missing
from crawler.parse import urls
from crawler.parse.http import robots
from crawler.store.database import Database
from crawler.store.reporting import listing
from crawler.store.reporting.site_files import Version, versions_of
from crawler.store.rows import Status

_KEPT = 32  # files that stay in memory; pages come an origin at a time


class SiteArchive:
    """The files of all sites. Its methods raise Missing if a record of one cannot be read."""

    def __init__(self, db: Database, archive: Archive) -> None:
        self._db = db
        self._archive = archive
        self._robots_txt = lru_cache(_KEPT)(self._read_robots_txt)
        self._latest = lru_cache(_KEPT)(self._read_latest)
        self._versions = lru_cache(_KEPT)(lambda url: versions_of(db, urls.key_of(url)))
        self._answer = lru_cache(_KEPT)(self._read_answer)
        self._files = lru_cache(_KEPT)(SiteFiles)
        self._licence = lru_cache(_KEPT)(rsl.Licence)

    def wishes(self, url: str, agent: str, fetched_at: float) -> SiteWishes:
        """Gather what the files of a page's origin ask. A refusal holds if it stands now, or stood at the fetch."""
        origin = urls.origin_of(url)
        robots_txt, tdmrep = self._robots_txt(origin), self._latest(origin + TDM_PATH) or b""
        now = self._files(robots_txt, tdmrep, agent).wishes(url)
        old_robots_txt = self._earlier(origin + robots.PATH, fetched_at) or robots_txt
        old_tdmrep = self._earlier(origin + TDM_PATH, fetched_at) or tdmrep
        if (old_robots_txt, old_tdmrep) == (robots_txt, tdmrep):
            return now
        then = self._files(old_robots_txt, old_tdmrep, agent).wishes(url)
        reserved = now.tdm_reserved or then.tdm_reserved
        return SiteWishes(now.opt_outs | then.opt_outs, reserved, now.licences | then.licences)

    def refusals(self, licence: str, url: str, fetched_at: float) -> set[str]:
        """Give the opt-outs of a page that names the RSL licence at this URL."""
        if (latest := self._latest(licence)) is None:
            return {rsl.UNREAD}
        documents = {latest, self._earlier(licence, fetched_at) or latest}
        return {refusal for document in documents for refusal in self._licence(document).refusals(url)}

    def _read_robots_txt(self, origin: str) -> bytes:
        found = listing.robots_txt_of(self._db, urls.origin_keys(origin)[0])
        if found is None:  # another project's spider may have fetched it
            found = self._latest(origin + robots.PATH)
        return found or b""

    def _read_latest(self, url: str) -> bytes | None:
        """Empty if the site has no such file, and None if the crawl does not know."""
        for _ in range(robots.MAX_REDIRECTS + 1):
            found = listing.by_key(self._db, urls.key_of(url))
            if found is None:
                return None
            if found.row.status == Status.GONE:
                return b""
            if found.row.status != Status.REDIRECT:
                return self._archive.document(url, found.payload).content if found.payload else None
            url = found.row.last.redirect_to or url
        return None

    def _earlier(self, url: str, at: float) -> bytes | None:
        """Give a file as it was at a time. None if it said nothing then, or is known to say the same now."""
        for hops in range(robots.MAX_REDIRECTS + 1):
            versions = self._versions(url)
            if not versions or versions[0].at > at + robots.MAX_AGE:  # A seed's turn may come after the page's.
                return None
            version = versions[max(0, bisect_right(versions, at, key=lambda each: each.at) - 1)]
            is_latest = version.payload == versions[-1].payload and (version.status < 300 or version.is_revisit)
            if version.status >= 400 or (is_latest and not hops):
                return None
            if isinstance(answer := self._answer(url, version), bytes):
                return answer
            url = answer
        return None

    def _read_answer(self, url: str, version: Version) -> bytes | str:
        """Give the file's content, or the URL to which it redirected."""
        place = version.record
        if version.is_revisit:
            original = listing.located(self._db, "captures", *self._archive.original_of(place))
            if original is None:
                raise Missing(f"the state store does not say where an earlier record of {url} is")
            place = original
        document = self._archive.document(url, place)
        if document.head.status < 300:
            return document.content
        locations = document.head.fields.get(b"location")
        return (urls.from_header(locations[0], url) if locations else None) or b""
