"""Changes as an Atom feed (RFC 4287)."""

import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from html import escape

from crawler import SOFTWARE
from crawler.store.reporting.changes import PageChange
from crawler.text import iso_seconds, printable

_NOT_XML = re.compile("[\ufffe\uffff]")
_PASSAGES = 50


def atom(
    name: str, identity: str, updated: float, changes: Iterable[PageChange], details: Callable[[PageChange], list[str]]
) -> Iterator[str]:
    """The feed's lines. Its ID rests on `identity`, and an entry's on its URL and time, so each stays the same."""
    yield '<?xml version="1.0" encoding="utf-8"?>'
    yield '<feed xmlns="http://www.w3.org/2005/Atom">'
    yield f"<id>{_id(identity)}</id><title>Changes in {_text(name)}</title><updated>{iso_seconds(updated)}</updated>"
    yield f"<author><name>{_text(SOFTWARE)}</name></author>"
    for change in changes:
        lines = details(change) or [f"{change.change.capitalize()} in run {change.run}."]
        lines[_PASSAGES:] = [f"And {len(lines) - _PASSAGES:,} more passages."] if lines[_PASSAGES:] else []
        # As HTML, so that readers keep the lines apart. So the words are escaped once for that, and once for XML.
        content = "".join(f"<p>{_text(line)}</p>" for line in lines)
        yield (
            f"<entry><id>{_id(f'{change.url} {change.run} {change.at:.3f}')}</id>"
            f"<title>{change.change.capitalize()}: {_text(change.url)}</title>"
            f'<link href="{_text(change.url)}"/><category term="{change.change}"/>'
            f'<updated>{iso_seconds(change.at)}</updated><content type="html">{escape(content)}</content></entry>'
        )
    yield "</feed>"


def _id(name: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_URL, name).urn


def _text(text: str) -> str:
    return escape(_NOT_XML.sub("", printable(text)))
