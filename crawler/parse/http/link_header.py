"""The `Link` field of RFC 8288, in one pass."""

import re
from collections.abc import Iterable, Iterator

from crawler.parse import urls

_TARGET = re.compile(rb"[\s,]*<([^<>]*)>")
_PARAMETER = re.compile(rb'\s*;\s*([^\s=;,]*)\s*(?:=\s*(?:"((?:[^"\\]|\\.)*)"?|([^;,]*)))?', re.DOTALL)
_REST_OF_LINK = re.compile(rb'[\s,]*(?:[^,"]+|"(?:[^"\\]|\\.)*"?)*', re.DOTALL)
_ESCAPE = re.compile(rb"\\(.)", re.DOTALL)


def parse_links(value: bytes) -> Iterator[tuple[bytes, dict[bytes, bytes]]]:
    """Each link's target and parameters. A malformed link is skipped, up to the next comma."""
    at = 0
    while at < len(value):
        if target := _TARGET.match(value, at):
            at = target.end()
            parameters: dict[bytes, bytes] = {}
            while found := _PARAMETER.match(value, at):
                at = found.end()
                name, quoted, token = found.groups(b"")
                parameters.setdefault(name.lower(), _ESCAPE.sub(rb"\1", quoted) or token.strip())
            yield target[1].strip(), parameters
        elif rest := _REST_OF_LINK.match(value, at):
            at = rest.end()


def canonical_in_header(values: Iterable[bytes], url: str) -> str | None:
    for value in values:
        for target, parameters in parse_links(value):
            if not target or b"canonical" not in parameters.get(b"rel", b"").lower().split():
                continue
            # An anchor makes it a statement about another resource, or a part of this one.
            anchor = parameters.get(b"anchor")
            if anchor and (b"#" in anchor or urls.from_header(anchor, url) != url):
                continue
            if canonical := urls.from_header(target, url):
                return canonical
    return None
