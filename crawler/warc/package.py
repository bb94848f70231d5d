"""The WACZ 1.1.1 container: a ZIP file with a manifest of hashes, indexes and lists of pages."""

import gzip
import json
import struct
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from itertools import chain, islice
from typing import IO, NamedTuple

from crawler import SOFTWARE
from crawler.text import iso_seconds
from crawler.warc.browser_index import BLOCK_LINES, BrowserLine

_BROWSER_INDEX = "replayweb.cdxj.gz"  # pywb takes in each file that ends in `.cdx.gz`
_TIMESTAMP_FIELD = 0x5455


class PageEntry(NamedTuple):
    """A line in a list of pages."""

    id: str
    url: str
    ts: str
    title: str


class Package:
    """Writes the members of a WACZ file, and keeps their hashes for its manifest."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive
        self._resources: list[dict[str, object]] = []

    @contextmanager
    def member(self, path: str) -> Iterator[Callable[[bytes], None]]:
        """Give a function that writes to a new member. That is not compressed, so a reader can fetch a range of it."""
        hasher = sha256()

        def write(data: bytes) -> None:
            hasher.update(data)
            member.write(data)

        with self._open(path) as member:
            yield write
        name, size = path.rpartition("/")[2].lower(), self._zip.getinfo(path).file_size
        self._resources.append({"name": name, "path": path, "hash": f"sha256:{hasher.hexdigest()}", "bytes": size})

    def add(self, path: str, pieces: Iterable[bytes]) -> None:
        """Add a member that consists of these pieces."""
        with self.member(path) as write:
            for piece in pieces:
                write(piece)

    def add_index(self, lines: Iterator[str]) -> None:
        """Add the standard index, which pywb and other tools read whole. `lines` are sorted CDXJ."""
        batches = iter(lambda: "".join(islice(lines, BLOCK_LINES)), "")
        self.add("indexes/index.cdx.gz", map(_compressed, batches))

    def add_browser_index(self, blocks: Iterable[list[BrowserLine]]) -> None:
        """Add ReplayWeb.page's index, and the table of its blocks by which alone that tool finds it."""
        table = [f"!meta 0 {json.dumps({'format': 'cdxj-gzip-1.0', 'filename': _BROWSER_INDEX})}\n"]
        offset = 0
        with self.member(f"indexes/{_BROWSER_INDEX}") as write:
            for lines in blocks:
                block = _compressed("".join(f"{' '.join(line)}\n" for line in lines))
                write(block)
                place = {"offset": offset, "length": len(block), "digest": _hash(block)}
                table.append(f"{lines[0].key} {lines[0].stamp} {json.dumps(place)}\n")
                offset += len(block)
        self.add("indexes/index.idx", map(str.encode, table))

    def add_pages(self, pages: Iterable[PageEntry], main: bool) -> None:
        """Add a list of pages. The main list has the pages to start from, and the other has the rest."""
        name, identity, title = ("pages", "pages", "Pages") if main else ("extraPages", "extra-pages", "Other pages")
        header = {"format": "json-pages-1.0", "id": identity, "title": title}
        lines = chain([header], (page._asdict() for page in pages))
        self.add(f"pages/{name}.jsonl", (f"{json.dumps(line)}\n".encode() for line in lines))

    def finish(self, title: str, description: str | None) -> None:
        """Add the manifest, which must come last."""
        facts = {"profile": "data-package", "wacz_version": "1.1.1", "title": title, "software": SOFTWARE}
        if description:
            facts["description"] = description
        manifest = json.dumps(facts | {"created": iso_seconds(time.time()), "resources": self._resources}).encode()
        with self._open("datapackage.json") as member:
            member.write(manifest)
        with self._open("datapackage-digest.json") as member:
            member.write(json.dumps({"path": "datapackage.json", "hash": _hash(manifest)}).encode())

    def _open(self, path: str) -> IO[bytes]:
        info = zipfile.ZipInfo(path, time.gmtime()[:6])
        info.external_attr = 0o644 << 16
        # Where the directory has no extra field, ReplayWeb.page expects none before the data, but ZIP64 puts one there.
        info.extra = struct.pack("<HHBI", _TIMESTAMP_FIELD, 5, 1, int(time.time()))
        return self._zip.open(info, "w", force_zip64=True)


def _compressed(text: str) -> bytes:
    return gzip.compress(text.encode(), 6, mtime=0)


def _hash(data: bytes) -> str:
    return f"sha256:{sha256(data).hexdigest()}"
