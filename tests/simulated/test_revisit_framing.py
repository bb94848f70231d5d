from support.web import response

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\ntext\r\n0\r\n\r\n"


def test_a_revisit_is_framed_as_its_original_is(sim):
    web = sim.serve({})
    crawl = sim.crawl([web("/a")], RECRAWL_INTERVAL=0)
    nights = [(CHUNKED, True), (CHUNKED, True), (response("text"), True), (CHUNKED, False), (CHUNKED, True)]
    for answer, keep in [*nights, (CHUNKED, False)]:
        web.pages["/a"] = answer
        crawl.run(days=1, WARC_KEEP_CHUNKING=keep)
    types = [record.type for record in crawl.captures()[web("/a")]]
    assert types == ["response", "revisit", "response", "revisit", "response", "response"]
