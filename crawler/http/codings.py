"""Undoing content codings, inflating no more than the reader asks for."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import brotli
from zlib_ng import zlib_ng

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_CODINGS = 4
GZIP_MAGIC = b"\x1f\x8b"
_ERRORS = (zlib_ng.error, brotli.error, zstd.ZstdError)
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
    parts = []
    try:
        for part in decode(pieces, codings, min(limit, 65536)) if limit else ():
            parts.append(part[:limit])
            limit -= len(part)
            if limit <= 0:
                break
    except Undecodable:
        pass
    return b"".join(parts)


def _tolerantly(decoder: Decoder, source: Iterator[bytes], step: int) -> Iterator[bytes]:
    first = next(source, b"")
    rest_untouched, produced = True, 0

    def feed() -> Iterator[bytes]:
        nonlocal rest_untouched
        yield first
        rest_untouched, taken = False, 0
        for piece in source:
            # An inner layer can be gigabytes of padding that decodes to nothing.
            taken += len(piece)
            if taken > 4 * produced + 2**22:
                raise Undecodable("the encoded data is mostly padding")
            yield piece

    try:
        for part in decoder(feed(), step):
            produced += len(part)
            yield part
    except _ERRORS as error:
        if produced or not rest_untouched:
            raise Undecodable(str(error)) from None
        yield from chain([first], source)


def _inflate(source: Iterator[bytes], step: int) -> Iterator[bytes]:
    """gzip, zlib or raw deflate, by what the data is: servers mix up the names."""
    first = next(source)
    gzip = first.startswith(GZIP_MAGIC)
    wrapped = len(first) > 1 and first[0] & 0x0F == 8 and int.from_bytes(first[:2]) % 31 == 0
    bits = 31 if gzip else 15 if wrapped else -15
    if bits < 0:
        zlib_ng.decompressobj(bits).decompress(first[:512])  # text can pass for raw deflate for a few bytes
    inflater = zlib_ng.decompressobj(bits)
    for data in chain([first], source):
        while True:
            if inflater.eof:
                if not data:
                    break
                if not (gzip and GZIP_MAGIC.startswith(data[:2])):
                    return
                inflater = zlib_ng.decompressobj(bits)
            before = inflater.copy() if gzip else None
            try:
                part = inflater.decompress(data, step)
            except zlib_ng.error:
                if before:
                    yield from _salvage(before, data, step)
                raise
            if part:
                yield part
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            if not data and not part:
                break


def _salvage(inflater: "zlib_ng._Decompress", data: bytes, step: int) -> Iterator[bytes]:
    """What precedes the damage, such as a wrong checksum: a browser shows it."""
    for at in range(0, len(data), 4):
        yield inflater.decompress(inflater.unconsumed_tail + data[at : at + 4], step)


def _brotli(source: Iterator[bytes], step: int) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    for data in source:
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
