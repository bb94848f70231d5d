import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.fetch.body import IN_MEMORY, Body
from crawler.fetch.response import ResponseReader
from crawler.parse.http.chunks import MAX_LINE, Dechunker
from crawler.parse.http.head import BadResponse, parse_head, redirect_target

OK = b"HTTP/1.1 200 OK\r\n"
SIZED = b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def read(pieces, close=True, max_body=0, **options):
    reader = ResponseReader(4096, max_body, **options)
    for piece in pieces:
        reader.feed(piece)
    if close:
        reader.closed(cleanly=True)
    return reader


def splits(data):
    return [data], [data[at : at + 1] for at in range(len(data))]


def content(body):
    return b"".join(body.pieces())


@pytest.mark.parametrize(
    ("sent", "status", "body", "reusable"),
    [
        (OK + SIZED, 200, b"hello", True),
        (b"HTTP/1.1 404\r\n" + SIZED, 404, b"hello", True),
        (b"\r\nhttp/1.1  999 Go away\r\n" + SIZED, 999, b"hello", True),
        (b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello", 200, b"hello", True),
        (OK + b"no colon\r\nA : b\r\n\tfolded\r\n\xff: \xe9\r\n" + SIZED, 200, b"hello", True),
        (OK + b"Content-Length: 05, 5\r\n" + SIZED, 200, b"hello", True),
        (OK + b"Connection: Close\r\n" + SIZED, 200, b"hello", False),
        (b"HTTP/1.0 200 OK\r\n" + SIZED, 200, b"hello", False),
        (b"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n" + SIZED, 200, b"hello", True),
        (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: <a>\r\n\r\n" + OK + SIZED, 200, b"hello", True),
        (b"HTTP/1.1 204 No Content\r\n\r\n", 204, b"", True),
        (b"HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n", 304, b"", False),
        (b"HTTP/1.1 101 Switching\r\n\r\n", 101, b"", False),
        (CHUNKED + b"2;a=b\r\nhe\r\n3 \r\nllo\r\n0\r\nX: y\r\n\r\n", 200, b"hello", True),
        (CHUNKED + b"A\n0123456789\n0\n\n", 200, b"0123456789", True),
        (CHUNKED + b"0" * 20 + b"1\r\na\r\n000\r\n\r\n", 200, b"a", True),
        (OK + b"Content-Length: 1\r\nTransfer-Encoding: Chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n", 200, b"ab", True),
    ],
)
@pytest.mark.parametrize("trailing", [b"", b"HTTP/1.1 500 Stray\r\n\r\n"])
def test_a_response_that_ends_by_itself(sent, status, body, reusable, trailing):
    for pieces in splits(sent + trailing):
        reader = read(pieces, close=False)
        assert (reader.done, reader.truncated, reader.surplus) == (True, None, bool(trailing))
        assert (reader.head.status, content(reader.body), reader.reusable) == (status, body, reusable)


@pytest.mark.parametrize(
    ("sent", "body", "truncated"),
    [
        (OK + b"\r\nhello", b"hello", None),
        (OK + b"Content-Length: 2\r\n" + SIZED, b"hello", None),
        (OK + b"Content-Length: -1\r\n\r\nhello", b"hello", None),
        (OK + b"Content-Length: " + b"9" * 50 + b"\r\n\r\nhello", b"hello", None),
        (OK + SIZED[:-2], b"hel", "disconnect"),
        (OK + b"Location: /a\r\n", b"", "disconnect"),
        (CHUNKED, b"", "disconnect"),
        (CHUNKED + b"5;ext", b"", "disconnect"),
        (CHUNKED + b"5\r\nhel", b"hel", "disconnect"),
        (CHUNKED + b"5\r\nhello\r\n", b"hello", "disconnect"),
        (CHUNKED + b"2\r\nhello\r\n0\r\n\r\n", b"he", "disconnect"),
        (CHUNKED + b"5\r\nhello\r\n0\r\n", b"hello", None),
        (CHUNKED + b"<p>not\nchunked", b"<p>not\nchunked", None),
        (CHUNKED + b'{"one": "line"}', b'{"one": "line"}', None),
    ],
)
def test_a_response_that_ends_with_the_connection(sent, body, truncated):
    for pieces in splits(sent):
        reader = read(pieces)
        assert (content(reader.body), reader.truncated, reader.done, reader.reusable) == (body, truncated, True, False)


@pytest.mark.parametrize("sent", [b"", b"\r\n", b"HTTP/1.1 20", b"HTTP/1.1 100 Continue\r\n"])
def test_a_close_before_any_head(sent):
    assert read([sent]).head is None


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b"SSH-2.0-OpenSSH\r\n", "not HTTP"),
        (b"HTTP/1.1 OK\r\n\r\n", "not HTTP"),
        (b"HTTP/1.1 2000\r\n\r\n", "not HTTP"),
        (OK + b"A: b\r\n" * 1000, "past 4,096 bytes"),
        (b"HTTP/1.1 100 Continue\r\n\r\n" * 200, "past 4,096 bytes"),
    ],
    ids=["ssh", "no status", "four digits", "endless fields", "endless interim responses"],
)
def test_what_is_no_response(sent, cause):
    for pieces in splits(sent):
        with pytest.raises(BadResponse, match=cause):
            read(pieces)


@pytest.mark.parametrize("sent", [OK + SIZED, OK + b"\r\nhello", CHUNKED + b"5\r\nhello\r\n0\r\n\r\n"])
@pytest.mark.parametrize(("limit", "truncated"), [(4, "length"), (5, None)])
def test_the_size_limit(sent, limit, truncated):
    for pieces in splits(sent):
        reader = read(pieces, max_body=limit)
        assert (content(reader.body), reader.truncated) == (b"hello"[:limit], truncated)


@pytest.mark.parametrize("sent", [OK + SIZED[:-2], OK + b"\r\nhel", CHUNKED + b"5\r\nhel", CHUNKED + b"hel"])
def test_a_timeout_keeps_what_came(sent):
    reader = read([sent], close=False)
    reader.cut("time")
    assert (content(reader.body), reader.truncated) == (b"hel", "time")


def test_chunk_framing_can_be_kept():
    framed = b"2;x\r\nhe\r\n3\r\nllo\r\n0\r\nA: b\r\n\r\n"
    for pieces in splits(CHUNKED + framed + b"stray"):
        reader = read(pieces, keep_chunks=True)
        assert (content(reader.framed), content(reader.body), reader.trailers) == (framed, b"hello", b"A: b\r\n")


@given(st.lists(st.binary(min_size=1, max_size=40), max_size=6), st.binary(max_size=9), st.integers(1, 50))
def test_dechunking_undoes_chunking(chunks, trailing, step):
    framed = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks) + b"0\r\n\r\n"
    dechunker, data = Dechunker(), framed + trailing
    payloads, used = zip(*(dechunker.feed(data[at : at + step]) for at in range(0, len(data), step)), strict=True)
    assert (b"".join(payloads), sum(used), dechunker.done) == (b"".join(chunks), len(framed), True)


@pytest.mark.parametrize("data", [b"1;" + b"x" * MAX_LINE, b"0\r\n" + b"A: b\r\n" * 20000], ids=["line", "trailers"])
def test_endless_framing_is_given_up(data):
    dechunker = Dechunker()
    dechunker.feed(data)
    assert dechunker.broken


def outcome(pieces, **options):
    try:
        reader = read(pieces, **options)
    except BadResponse:
        return None
    return reader.head, content(reader.body), reader.truncated


def test_any_input_reads_the_same_however_it_is_split(rounds=1500):
    starts = [b"", OK, CHUNKED, CHUNKED, b"HTTP/1.1 100 x\r\n\r\n"]
    parts = [OK, SIZED, b"Content-Length:", b"1\r\na\r\n", b"0\r\n", b"\r\n", *splits(b"\r\n 019af;:,\xff\0")[1]]
    chance = random.Random(1)
    for _ in range(rounds):
        data = chance.choice(starts) + b"".join(chance.choices(parts, k=chance.randrange(12)))
        whole, bytewise = splits(data)
        limit = chance.choice([0, 3])
        assert outcome(whole, max_body=limit) == outcome(bytewise, max_body=limit), data
        assert outcome(whole, keep_chunks=True) == outcome(bytewise), data


def test_fields():
    head = parse_head(
        OK + b"X-A : 1\r\n  2\r\nx-a:3\r\nContent-Type: a/b\r\nContent-Type: Text/HTML;charset=x\r\n"
        b"Content-Encoding: BR\r\nTransfer-Encoding: gzip, chunked\r\n\r\n"
    )
    assert (head.fields[b"x-a"], head.media_type, head.codings) == ([b"1 2", b"3"], "text/html", [b"br", b"gzip"])


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        (b"120", 120),
        (b"-5", 0),
        (b"soon", 0),
        (b"Thu, 01 Jan 1970 00:20:00 GMT", 200),
        (b"Thu, 01 Jan 1970 00:00:01 GMT", 0),
        (b"Mon, 01 Jan 2024 00:01:00 GMT\r\nDate: Mon, 01 Jan 2024 00:00:00 GMT", 60),
        (b"Mon, 01 Jan 99999999999999999999 00:01:00 GMT", 0),
    ],
)
def test_retry_after(value, seconds):
    assert parse_head(OK + b"Retry-After: " + value + b"\r\n\r\n").retry_after(now=1000) == seconds


@pytest.mark.parametrize(
    ("status", "location", "target"),
    [(301, b"../\xe9#x", "http://a.example/%E9"), (300, b"/x", None), (302, b"", None), (302, b"ftp://a/", None)],
)
def test_redirect_target(status, location, target):
    assert redirect_target("http://a.example/b/c", status, location) == target


def test_a_large_body_moves_to_a_nameless_file(tmp_path):
    data, body = random.Random(1).randbytes(IN_MEMORY + 70000), Body(tmp_path)
    for at in range(0, len(data), 300):
        body.append(data[at : at + 300])
    assert (content(body), body.read(9), body.in_memory, list(tmp_path.iterdir())) == (data, data[:9], False, [])
