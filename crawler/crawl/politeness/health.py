"""What each answer, or the lack of one, says about its host: how long to stay away, and when to give up."""

from collections import Counter

from crawler.clock import Clock
from crawler.config import Config
from crawler.crawl.frontier.frontier import Frontier
from crawler.crawl.frontier.hosts import Closing, Host
from crawler.fetch.capture import Capture
from crawler.fetch.client import FetchRequest
from crawler.fetch.faults import FetchFault, NoSuchName, ProxyRefused, Silent, Unreachable
from crawler.parse.http.statuses import is_temporary

_TRIES_IF_NEVER_HEARD = 3
_TRIES_IF_DOWN = 5  # of a host that has answered, and can no longer be reached
_TRIES_IF_HANGING = 9  # of one that takes connections and says nothing: more than a few slow pages would use
_CHALLENGES = 5  # in a row
_LONGEST_PAUSE = 30 * 86400
_FAILING_KEPT = 100


class Health:
    """Slows down, pauses or closes a host, by its answers and failures."""

    def __init__(self, config: Config, frontier: Frontier, counters: Counter[str], clock: Clock) -> None:
        self._clock = clock
        self._config = config
        self._frontier = frontier
        self._counters = counters
        self.failing: set[str] = set()  # some origins that exist, and have answered nothing
        self.newly_failing = False
        self.timed_out = False  # in connecting; a refusal at least shows that packets get through

    def answered(self, host: Host, outgoing: FetchRequest, capture: Capture, is_page: bool) -> None:
        """Takes in what an answer asks for or shows: a wait, strain, or a challenge."""
        host.answered, host.faults = True, 0
        self._counters["responses"] += 1
        self._counters["bytes/received"] += len(capture.head.raw) + capture.body.size
        self._observe(host, outgoing, erred=is_temporary(capture.status) or bool(capture.challenge))
        if host.origin.failures:
            host.origin.failures = 0
            self._frontier.save(host)
        host.challenges = host.challenges + 1 if capture.challenge else 0
        if host.challenges >= _CHALLENGES:
            why = f"deferred: the site answers with bot challenges by {capture.challenge}"
            self._frontier.close(host, why, Closing.POSTPONED)
        asked = capture.head.retry_after(self._clock.time()) if capture.status >= 300 or capture.challenge else 0
        if is_page and host.crawl_delay:
            asked = max(asked, host.crawl_delay - (self._clock.monotonic() - outgoing.sent_at))
        if asked > 0:
            asked = min(asked, _LONGEST_PAUSE)
            self._frontier.pause(host.pace, asked)
            host.origin.not_before = max(host.origin.not_before, self._clock.time() + asked)
            self._frontier.save(host)

    def failed(self, host: Host, outgoing: FetchRequest | None, fault: FetchFault) -> None:
        """Counts a request that got no answer against its host, which is closed after a few."""
        self._counters["requests/failed"] += 1
        if outgoing:
            self._observe(host, outgoing, erred=True)
        if isinstance(fault, Unreachable):
            host.located = False  # or the next try would wait for DNS in the place of a request
        elif host.answered and not isinstance(fault, Silent):
            return
        host.faults += 1
        if isinstance(fault, ProxyRefused):
            if host.faults >= _TRIES_IF_NEVER_HEARD:
                self._frontier.close(host, f"deferred: {fault}", Closing.POSTPONED)
            return
        if host.faults == 1 and not host.answered:
            self._never_heard(host, fault)
        limit = _TRIES_IF_HANGING if isinstance(fault, Silent) else _TRIES_IF_DOWN
        if host.faults >= (limit if host.answered else _TRIES_IF_NEVER_HEARD):
            self._frontier.close(host, f"the host is down: {fault}", Closing.FAILED)
        elif host.answered and isinstance(fault, Unreachable):  # time for a restart to finish
            config = self._config.at(outgoing.url) if outgoing else self._config
            self._frontier.pause(host.pace, min(config.retry_backoff * 2 ** (host.faults - 1), config.max_host_wait))

    def _never_heard(self, host: Host, fault: FetchFault) -> None:
        if not isinstance(fault, NoSuchName):
            self.timed_out |= fault.timed_out and isinstance(fault, Unreachable)
            self.newly_failing |= not host.origin.failures
            if len(self.failing) < _FAILING_KEPT:
                self.failing.add(host.origin.name)
        host.origin.failures += 1
        self._frontier.save(host)

    def _observe(self, host: Host, outgoing: FetchRequest, erred: bool) -> None:
        # Connecting came first, so the server saw the request later than it was handed out.
        host.pace.sent_at = max(host.pace.sent_at, outgoing.sent_at)
        # A port that never answered says nothing of the name's other ports.
        host.pace.observe(self._config.at(outgoing.url), outgoing.latency, erred and host.answered)
