"""Really Simple Licensing: where a licence is named, and which uses of a page it refuses."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree

from crawler.dataset.path_pattern import PathPattern
from crawler.parse import urls
from crawler.parse.http import robots
from crawler.parse.http.charset import asset_text
from crawler.parse.http.link_header import parse_links

MEDIA_TYPE = "application/rsl+xml"
UNREAD = "rsl:unread"  # the opt-out of a page whose licence the archive lacks
# The words that cover each use, those of the drafts among them.
_USES = {
    "ai-train": {"all", "ai-all", "ai", "ai-train", "train-ai", "train-genai"},
    "ai-input": {"all", "ai-all", "ai", "ai-input", "ai-use"},
}
_FREE = ("free", "attribution")
_LICENSE_LINE = re.compile(r"^[ \t]*+license[ \t]*+:[ \t]*+([^\s#]++)", re.IGNORECASE | re.MULTILINE)
_AGENT_LINE = re.compile(r"^[ \t]*+user-agent", re.IGNORECASE | re.MULTILINE)


class _Terms(NamedTuple):
    origin: str | None  # None if the pattern is only a path
    path: PathPattern
    rank: float  # the higher, the more specific
    refusals: frozenset[str]


class Licence:
    """An RSL document. One that cannot be read refuses nothing."""

    def __init__(self, document: bytes) -> None:
        parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True)
        try:
            root = etree.fromstring(document.strip(), parser)
        except etree.XMLSyntaxError:
            root = None
        self._terms = [] if root is None else [_terms(content) for content in root.iter("{*}content")]

    def refusals(self, url: str) -> set[str]:
        """Give the opt-outs of a page that names this licence. The most specific `content` that matches decides."""
        origin = urls.origin_of(url)
        matching = [terms for terms in self._terms if terms.origin in (None, origin) and terms.path.matches(url)]
        best = max((terms.rank for terms in matching), default=0)
        return {refusal for terms in matching if terms.rank == best for refusal in terms.refusals}


def _terms(content: etree._Element) -> _Terms:
    """A use is refused if a licence prohibits it. Training is also refused unless a licence grants it for nothing."""
    offers = content.findall("{*}license")
    refused = {use for use, words in _USES.items() if any(words & _uses(offer, "prohibits") for offer in offers)}
    if content.get("server") or (offers and not any(map(_grants_training, offers))):
        refused.add("ai-train")
    pattern, origin = (content.get("url") or "").strip(), None
    if "://" in pattern and (absolute := urls.from_page(pattern, "http://-/", "utf-8")):
        pattern, origin = urls.target_of(absolute), urls.origin_of(absolute)
    path = PathPattern(pattern)
    # An empty pattern means the very page that names the licence.
    return _Terms(origin, path, path.length or float("inf"), frozenset(f"rsl:{use}" for use in refused))


def _grants_training(offer: etree._Element) -> bool:
    permitted = _uses(offer, "permits")
    is_free = all(payment.get("type", "free") in _FREE for payment in offer.findall("{*}payment"))
    return is_free and (not permitted or not permitted.isdisjoint(_USES["ai-train"]))


def _uses(offer: etree._Element, verb: str) -> set[str]:
    lists = (node.text or "" for node in offer.findall(f"{{*}}{verb}") if node.get("type", "usage") == "usage")
    return set(" ".join(lists).lower().replace(",", " ").split())


def named_in_robots_txt(content: bytes, agent: str) -> list[str]:
    """Give the licences of the crawler's own group, or else those that stand apart from every group."""
    named = [value for field, value in robots.groups(content, agent) if field == "license"]
    for paragraph in () if named else re.split(r"\n[ \t\r]*+\n", asset_text(content, None)):
        named += _LICENSE_LINE.findall(_AGENT_LINE.split(paragraph, 1)[0])
    return list(filter(None, named))


def named_in_header(values: list[bytes], url: str) -> Iterator[str]:
    """Give the licences that `Link` fields name."""
    for target, parameters in (link for value in values for link in parse_links(value)):
        is_licence = b"license" in parameters.get(b"rel", b"").lower().split()
        is_rsl = parameters.get(b"type", b"").lower().startswith(MEDIA_TYPE.encode())
        if is_licence and is_rsl and (found := urls.from_header(target, url)):
            yield found
