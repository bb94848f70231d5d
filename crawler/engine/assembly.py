"""Builds a Scrapy crawler's session, for whichever component asks first. `crawl/assembly.py` builds the crawl in it."""

from weakref import WeakKeyDictionary, ref

from scrapy.crawler import Crawler
from scrapy.utils.misc import load_object

from crawler.config import Config
from crawler.crawl.run import Stage
from crawler.crawl.seeds.inputs import check_seeds
from crawler.engine.configured import config_of, is_guest
from crawler.engine.guest.session import GuestSession
from crawler.engine.seeds_session import SeedsSession
from crawler.engine.session import Session
from crawler.errors import BadInput
from crawler.fetch.network import Network

# The components keep a session alive. It refers to its crawler, so a strong reference here would keep both for ever.
_sessions: WeakKeyDictionary[Crawler, ref[Session]] = WeakKeyDictionary()


def session_of(crawler: Crawler) -> Session:
    """Returns the crawler's one session. Raises CrawlError."""
    if session := crawler in _sessions and _sessions[crawler]():
        return session
    config = config_of(crawler)
    _check_handlers(crawler)
    if is_guest(crawler):
        session = GuestSession(crawler, config, Network.for_guest(config))
        session.open()  # nothing else has to be ready first, and Scrapy reports a failure best at this point
    else:
        check_seeds(config.seeds)
        worker = getattr(crawler.spider, "teammate", None)
        session = SeedsSession(crawler, config, Network.for_seeds(config), _stages(config), worker)
    _sessions[crawler] = ref(session)
    return session


def seeds_session_of(crawler: Crawler) -> SeedsSession:
    """Returns the session to a component that only `crawl seeds` has."""
    session = session_of(crawler)
    assert isinstance(session, SeedsSession)
    return session


def _stages(config: Config) -> list[Stage]:
    if not config.anywhere("render", unless="off"):
        return []
    from crawler.render.assembly import open_renderer  # only now, since it needs an extra

    return [open_renderer(config)]


def _check_handlers(crawler: Crawler) -> None:
    handlers = crawler.settings.getwithbase("DOWNLOAD_HANDLERS")
    for scheme in ("http", "https"):
        if handlers[scheme] and not getattr(load_object(handlers[scheme]), "keeps_bytes", False):
            raise BadInput(f"DOWNLOAD_HANDLERS: the handler for {scheme} does not keep the bytes that are archived")
