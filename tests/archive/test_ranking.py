from itertools import permutations

from support.crawl_parts import capture_of
from support.web import response

from crawler.archive import ranking
from crawler.archive.held import Held
from crawler.fetch.body import Body
from crawler.fetch.capture import Capture
from crawler.parse.http.head import parse_head


def capture(status, body=b"", **options):
    head = parse_head(b"HTTP/1.1 %d X\r\n\r\n" % status)
    return Capture("http://example.org/", 1.5, b"GET / HTTP/1.1\r\n\r\n", head, Body(data=body), **options)


def test_the_best_capture_wins_in_any_order():
    cut = [capture(200, body, truncated="time") for body in (b"longer", b"short")]
    in_order = [capture(200), *cut, capture(302), capture(404), capture(429)]
    for first in range(len(in_order)):
        assert {ranking.best(order) for order in permutations(in_order[first:])} == {in_order[first]}


def test_among_equals_the_first_stays():
    for pair in (
        [capture(429), capture(503)],
        [capture(304, confirms=True), capture(200)],
        [capture(403), capture(404)],
    ):
        assert (ranking.best(pair), ranking.best(pair[::-1])) == tuple(pair)


def test_a_304_that_confirms_nothing_is_just_a_3xx():
    assert ranking.best([capture(304), capture(200, truncated="length")]).status == 200


def test_held_captures_outlive_the_process_and_a_torn_one_hides_no_other(tmp_path):
    key = bytes(16)
    held = Held(tmp_path, run=1)
    held.add(key, capture(200, b"kept", truncated="disconnect", ip_address="192.0.2.1"))
    held.add(key, capture(503, b"torn"))
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-2])
    held = Held(tmp_path, run=1)
    held.add(key, capture(429, b"later"))
    first, second = held.read(key)
    assert (first.body.read(9), first.truncated, first.ip_address) == (b"kept", "disconnect", "192.0.2.1")
    assert (second.status, second.body.read(9)) == (429, b"later")
    assert Held(tmp_path, run=2).read(key) == []
    assert list(tmp_path.iterdir()) == []


def test_a_large_capture_is_held_without_a_copy_and_keeps_its_place(tmp_path):
    bodies = [b"first", bytes(17 * 2**20), b"last"]
    held = Held(tmp_path, 1)
    for at, body in enumerate(bodies):
        held.add(b"key", capture_of(response(body), at=at, truncated="disconnect"))
    assert [capture.body.size for capture in held.read(b"key")] == list(map(len, bodies))
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 2**20
