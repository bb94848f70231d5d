"""Captures that a better one may yet beat. They wait on disk, a file per URL, and outlive a stop.

The files are not synced. Until a URL is settled it stays in the store's queue, so a torn file costs one fetch.
So does a stop for a very large body, which stays in its spool file: the whole crawl would wait for a copy.
"""

import json
from collections.abc import Iterator
from heapq import merge
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import IO

from crawler.fetch.body import PIECE, Body
from crawler.fetch.capture import Capture
from crawler.parse.http.head import BadResponse, parse_head
from crawler.warc.records import digest_of

_MAX_COPIED = 16 * 2**20
_PLAIN_FIELDS = (
    "url", "started_at", "chunked", "truncated", "response_ms", "ip_address", "tls_protocol", "tls_cipher",
    "certificate_error", "canonical", "canonical_source", "canonical_conflict", "redirect_to", "method", "challenge",
    "fragment",
)  # fmt: skip


class Held:
    """Keeps one run's unsettled captures, by their URL's key."""

    def __init__(self, folder: Path, run: int) -> None:
        self._folder = folder
        self._prefix = f"{run}-"
        self._keys: set[bytes] = set()
        self._large: dict[bytes, list[Capture]] = {}
        folder.mkdir(exist_ok=True)
        for path in folder.glob("*-*"):
            if path.name.startswith(self._prefix):
                self._keys.add(bytes.fromhex(path.name.removeprefix(self._prefix)))
            else:
                path.unlink(missing_ok=True)

    def __contains__(self, key: bytes) -> bool:
        return key in self._keys

    def keys(self) -> list[bytes]:
        """Returns the keys that have captures."""
        return list(self._keys)

    def _path(self, key: bytes) -> Path:
        return self._folder / f"{self._prefix}{key.hex()}"

    def add(self, key: bytes, capture: Capture) -> None:
        """Keeps a capture."""
        if capture.body.size > _MAX_COPIED:
            self._large.setdefault(key, []).append(capture)
            self._keys.add(key)
            return
        parts = [Body(data=data) for data in (capture.request, capture.head.raw, capture.trailers)]
        parts += [capture.body, capture.framed] if capture.framed else [capture.body]
        fields = {name: getattr(capture, name) for name in _PLAIN_FIELDS}
        line = json.dumps({"fields": fields, "sizes": [part.size for part in parts], "sha1": _checksum(parts)})
        self.read(key)  # cuts off a torn end, which would hide what follows it
        with self._path(key).open("ab" if key in self._keys else "wb") as file:
            file.writelines(chain([line.encode() + b"\n"], *(part.pieces() for part in parts)))
        self._keys.add(key)

    def read(self, key: bytes) -> list[Capture]:
        """Returns the key's captures in the order of arrival."""
        large = self._large.get(key, [])
        if key not in self._keys or not self._path(key).exists():
            return list(large)
        with self._path(key).open("r+b") as file:
            return list(merge(self._captures(file), large, key=attrgetter("started_at")))

    def _captures(self, file: IO[bytes]) -> Iterator[Capture]:
        while line := file.readline(2**22):
            start = file.tell() - len(line)
            try:
                entry = json.loads(line)
                parts = [self._part(file, size) for size in entry["sizes"]]
                if _checksum(parts) != entry["sha1"]:
                    raise ValueError("torn")
                request, head, trailers = (part.read(part.size) for part in parts[:3])
                framed = parts[4] if len(parts) > 4 else None
                yield Capture(
                    request=request,
                    head=parse_head(head),
                    trailers=trailers,
                    body=parts[3],
                    framed=framed,
                    **entry["fields"],
                )
            except (ValueError, KeyError, TypeError, BadResponse):
                file.truncate(start)
                return

    def _part(self, file: IO[bytes], size: int) -> Body:
        body = Body(self._folder)
        while piece := file.read(min(PIECE, size - body.size)):
            body.append(piece)
        return body

    def release(self, key: bytes) -> None:
        """Forgets the captures of a URL that is settled. `remove` follows once that is durable."""
        self._keys.discard(key)
        self._large.pop(key, None)

    def remove(self, key: bytes) -> None:
        """Deletes the file of a key that was released."""
        if key not in self._keys:
            self._path(key).unlink(missing_ok=True)


def _checksum(parts: list[Body]) -> str:
    return digest_of(chain.from_iterable(part.pieces() for part in parts)).hex()
