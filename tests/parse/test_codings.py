import gzip
import random
import tracemalloc
import zlib

import brotli
import pytest

from crawler.parse.http.codings import Undecodable, decode, decode_start, growing_start, zstd

PAGE = b"<!doctype html>" + b"".join(b"<p>%x</p>" % random.Random(n).getrandbits(64) for n in range(5000))
ENCODERS = {
    "gzip": (b"gzip", lambda data: gzip.compress(data, 1)),
    "x-gzip": (b"x-gzip", lambda data: gzip.compress(data, 1)),
    "zlib": (b"deflate", zlib.compress),
    "raw deflate": (b"deflate", lambda data: zlib.compress(data, wbits=-15)),
    "gzip called deflate": (b"deflate", lambda data: gzip.compress(data, 1)),
    "br": (b"br", lambda data: brotli.compress(data, quality=2, lgwin=16)),
    "zstd": (b"zstd", zstd.compress),
}
each_encoder = pytest.mark.parametrize(("coding", "encode"), ENCODERS.values(), ids=ENCODERS)


def cut(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


@each_encoder
@pytest.mark.parametrize(("length", "size"), [(0, 1), (1, 1), (3000, 1), (None, 1000), (None, 10**6)])
def test_round_trip(coding, encode, length, size):
    pieces = cut(encode(PAGE[:length]), size)
    assert b"".join(decode(pieces, [coding], 700)) == PAGE[:length]
    for limit in (0, 1, 65536):
        assert decode_start(pieces, [coding], limit) == PAGE[:length][:limit]


@each_encoder
@pytest.mark.parametrize("limit", [1, 10**6])
def test_stacked(coding, encode, limit):
    data = gzip.compress(encode(PAGE), 1)
    assert decode_start([data], [coding, b"identity", b"gzip"], limit) == PAGE[:limit]


@pytest.mark.parametrize("coding", [b"gzip", b"deflate", b"br", b"zstd", b"utf-8"])
@pytest.mark.parametrize("start", [b"", b"\n", b"\r\n\r\n", b"  ", b"\t", b"\xef\xbb\xbf", b"x ", b"{", b"Warning: "])
def test_a_label_that_lies(coding, start):
    for text in (start + PAGE[:2000], start + PAGE[:40]):
        assert decode_start([text], [coding], 9999) == decode_start(cut(text, 1), [coding], 9999) == text


@pytest.mark.parametrize("name", ["gzip", "zstd"])
def test_members_follow_each_other(name):
    coding, encode = ENCODERS[name]
    data = encode(PAGE[:2000]) + encode(b"") + encode(b"two")
    assert decode_start([data], [coding], 9999) == decode_start(cut(data, 1), [coding], 9999) == PAGE[:2000] + b"two"


@pytest.mark.parametrize("name", ["gzip", "zlib", "raw deflate", "zstd"])
@pytest.mark.parametrize("length", [500, None])
def test_bytes_after_the_stream_are_ignored(name, length):
    coding, encode = ENCODERS[name]
    assert decode_start([encode(PAGE[:length]) + b"\n<!-- cached -->"], [coding], 10**6) == PAGE[:length]


@each_encoder
def test_a_cut_stream_gives_its_start(coding, encode):
    start = decode_start([encode(PAGE * 3)[:-20]], [coding], 10**6)
    assert len(start) > 65536
    assert (PAGE * 3).startswith(start)


@pytest.mark.parametrize("data", [gzip.compress(PAGE)[:-8] + bytes(8), zlib.compress(PAGE)[:-4] + bytes(4)], ids="gz")
@pytest.mark.parametrize("step", [100, 65536])
def test_a_wrong_checksum_loses_nothing(data, step):
    parts = []
    with pytest.raises(Undecodable):
        parts.extend(decode([data], [b"gzip"], step))
    assert b"".join(parts) == PAGE


@each_encoder
def test_damage_never_raises_or_passes_the_limit(coding, encode, rounds=150):
    chance, whole = random.Random(1), encode(PAGE[:5000])
    for _ in range(rounds):
        data = bytearray(whole)
        data[chance.randrange(len(data))] = chance.randrange(256)
        assert len(decode_start(cut(bytes(data), chance.choice([7, 9999])), [coding], 4000)) <= 4000


@each_encoder
def test_a_bomb_is_inflated_no_further_than_asked(coding, encode):
    bomb = encode(bytes(20_000_000))
    tracemalloc.start()
    try:
        assert decode_start([bomb], [coding], 1000) == bytes(1000)
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


def test_endless_padding_is_given_up():
    padding = gzip.compress(gzip.compress(b"") * 100_000)
    with pytest.raises(Undecodable, match="padding"):
        list(decode([padding], [b"gzip", b"gzip"]))


def test_growing_start():
    starts = list(growing_start([gzip.compress(PAGE)], [b"gzip"], 50000, 4096))
    assert (starts[0], starts[-1]) == (PAGE[:4096], PAGE[:50000])
    assert len(starts) <= 4
