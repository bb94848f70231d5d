"""Undoing content codings, inflating no more than the reader asks for."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from itertools import chain
from typing import cast

import brotli
from zlib_ng import zlib_ng

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_CODINGS = 4
GZIP_MAGIC = b"\x1f\x8b"
_BLOCK = 16384  # decoders copy the input that they have not used, at each step and each member
_SNIFFED = 512
_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?(?:[\t\n\r -~]{32}|\s*<[!?A-Za-z][ -~]{4})[\t\n\r -~\x80-\xff]*")
ZlibError = cast("type[Exception]", zlib_ng.error)  # its stub calls it an instance
_ERRORS: tuple[type[Exception], ...] = (ZlibError, brotli.error, zstd.ZstdError)
_ZSTD_WINDOW_LOG = 25  # RFC 9659 allows 8 MiB; a frame may ask for gigabytes

Decoder = Callable[[Iterator[bytes], int], Iterator[bytes]]


class Undecodable(Exception):
    """The stream broke after part of it had been decoded."""


def decode(pieces: Iterable[bytes], codings: list[bytes], step: int = 65536) -> Iterator[bytes]:
    """Decoded pieces of about `step` bytes. A coding that is unknown, or was not really applied, is passed over."""
    stream = iter(pieces)
    for coding in reversed(codings[-MAX_CODINGS:]):
        if decoder := _DECODERS.get(coding):
            stream = _tolerantly(decoder, stream, step)
    return stream


def decode_start(pieces: Iterable[bytes], codings: list[bytes], limit: int) -> bytes:
    """The first `limit` decoded bytes, or as many as can be had."""
    return next(growing_start(pieces, codings, limit, limit), b"")


def growing_start(pieces: Iterable[bytes], codings: list[bytes], limit: int, first: int) -> Iterator[bytes]:
    """Ever longer starts, from `first` decoded bytes up to `limit`, for a reader that may have enough early."""
    parts: list[bytes] = []
    size = shown = 0
    with suppress(Undecodable):
        for part in decode(pieces, codings, min(first, limit, 65536)) if limit else ():
            parts.append(part[: limit - size])
            size += len(part)
            if size >= limit:
                break
            if size >= max(first, 3 * shown):
                shown = size
                yield b"".join(parts)
    if size > shown:
        yield b"".join(parts)


def _blocks(source: Iterator[bytes]) -> Iterator[bytes]:
    """None is empty or large, and the first is long enough to tell the format by."""
    start = b""
    while len(start) < _SNIFFED and (piece := next(source, None)) is not None:
        start += piece
    for piece in chain([start], source):
        for at in range(0, len(piece), _BLOCK):
            yield piece[at : at + _BLOCK]


def _tolerantly(decoder: Decoder, source: Iterator[bytes], step: int) -> Iterator[bytes]:
    blocks = _blocks(source)
    held: list[bytes] = []  # the input, until it is known to be in this coding
    produced = 0

    def feed() -> Iterator[bytes]:
        taken = 0
        for block in blocks:
            # An inner layer can be gigabytes of padding that decodes to nothing.
            taken += len(block)
            if taken > 4 * produced + 2**20:
                raise Undecodable("the encoded data is mostly padding")
            if not produced:
                held.append(block)
            yield block

    try:
        for part in filter(None, decoder(feed(), step)):
            produced += len(part)
            yield part
    except _ERRORS as error:
        if produced:
            raise Undecodable(str(error)) from None
        yield from chain(held, blocks)


def _inflate(source: Iterator[bytes], step: int) -> Iterator[bytes]:
    """gzip, zlib or raw deflate, by what the data is: servers mix up the names."""
    first = next(source, b"")
    gzip = first.startswith(GZIP_MAGIC)
    wrapped = len(first) > 1 and first[0] & 0x0F == 8 and int.from_bytes(first[:2]) % 31 == 0
    bits = 31 if gzip else 15 if wrapped else -15
    if bits < 0:
        _refuse_text(first, ZlibError)
    inflater = zlib_ng.decompressobj(bits)
    for data in chain([first], source):
        before = None  # the state in which this data was first given to the inflater
        while True:
            if inflater.eof:
                if not data:
                    break
                if not (gzip and GZIP_MAGIC.startswith(data[:2])):
                    return
                inflater, before = zlib_ng.decompressobj(bits), None
            if before is None:
                before, given, taken = copy(inflater), data, 0
            try:
                part = inflater.decompress(data, step)
            except ZlibError:
                if bits > 0:
                    yield from _without_start(_salvage(before, given, step), taken)
                raise
            yield part
            taken += len(part)
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            if not data and not part:
                break


def _salvage(inflater: "zlib_ng._Decompress", data: bytes, step: int) -> Iterator[bytes]:
    """What precedes the damage, such as a wrong checksum: a browser shows it."""
    for at in range(0, len(data), 4):
        rest = data[at : at + 4]
        while part := inflater.decompress(rest, step):
            yield part
            rest = inflater.unconsumed_tail


def _without_start(parts: Iterator[bytes], count: int) -> Iterator[bytes]:
    for part in parts:
        yield part[count:]
        count = max(count - len(part), 0)


def _refuse_text(start: bytes, error: type[Exception]) -> None:
    """Raw deflate and Brotli have no signature, and text can pass for either for a while."""
    if _TEXT.fullmatch(start, 0, _SNIFFED):
        raise error("this is plain text")


def _brotli(source: Iterator[bytes], step: int) -> Iterator[bytes]:
    first = next(source, b"")
    _refuse_text(first, brotli.error)
    decoder = brotli.Decompressor()
    for data in chain([first], source):
        while part := decoder.process(data, output_buffer_limit=step):
            yield part
            data = b""
        if decoder.is_finished():
            return


def _zstd(source: Iterator[bytes], step: int) -> Iterator[bytes]:
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_LOG}
    decoder = zstd.ZstdDecompressor(options=options)
    for data in source:
        while data or not (decoder.needs_input or decoder.eof):
            if decoder.eof:
                decoder = zstd.ZstdDecompressor(options=options)
            if part := decoder.decompress(data, step):
                yield part
            data = decoder.unused_data if decoder.eof else b""


_DECODERS: dict[bytes, Decoder] = {
    b"gzip": _inflate,
    b"x-gzip": _inflate,
    b"deflate": _inflate,
    b"br": _brotli,
    b"zstd": _zstd,
}


def is_compressed(codings: list[bytes]) -> bool:
    return any(coding in _DECODERS for coding in codings)
