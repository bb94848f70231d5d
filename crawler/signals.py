"""The signals that tell users' extensions what is archived."""

from pydispatch import dispatcher
from scrapy.crawler import Crawler

# A capture has been chosen for the archive, and is not durable yet. Argument: `capture`.
capture_recorded = object()
# Its record is on disk, and the store says so. Arguments: `capture`, `warc_file`, `warc_offset`, `warc_length`.
capture_committed = object()


def send(crawler: Crawler, signal: object, **arguments: object) -> None:
    """Sends a signal that comes with every page. Scrapy takes long to find that nobody listens."""
    by_sender = dispatcher.connections
    if signal in by_sender.get(id(crawler), ()) or signal in by_sender.get(id(dispatcher.Any), ()):
        crawler.signals.send_catch_log(signal, **arguments)
