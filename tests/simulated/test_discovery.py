"""Links, scopes, requisites, sitemaps and traps."""

import gzip

from support.web import html, linking, moved, response

OK = html()


def test_depth_scope_and_interval_per_seed(sim):
    def around(visit):
        site = visit.fields["host"]
        links = ["page", "/up", f"//www.{site}/dir/page", f"//sub.{site}/page", "//far.org/"]
        return linking(*links) if visit.path == "/dir/" else linking("/too-deep")

    options = {"h": "1,,", "d": "1,domain,", "p": "1,prefix,12h", "none": ",,"}
    names = ["far", *(prefix + name for name in options for prefix in ("", "www.", "sub."))]
    webs = {name: sim.serve(host=f"{name}.org", default=around) for name in names}
    crawl = sim.crawl(["url,depth,scope,interval", *(f"{webs[name]('/dir/')},{row}" for name, row in options.items())])
    crawl.run()
    asked = sorted(name + path for name, web in webs.items() for path in web.take_paths())
    wanted = {"h": ["/up"], "d": ["/up"], "p": []}
    expected = [f"{name}{path}" for name, more in wanted.items() for path in ("/dir/", "/dir/page", *more)]
    assert asked == sorted([*expected, *(f"www.{name}/dir/page" for name in wanted), "sub.d/page", "none/dir/"])
    assert crawl.state()["http://p.org/dir/page"]["interval"] == 43200


def test_a_seed_that_redirects_to_another_site_brings_that_page_alone(sim):
    other = sim.serve({"/": html('<a href="/more">more</a><img src="/picture">')}, default=OK)
    web = sim.serve({"/": moved(other("/"))})
    sim.crawl([web("/")], CRAWL_DEPTH=3, PAGE_REQUISITES=True).run()
    assert other.take_paths() == ["/", "/picture"]


def test_a_shorter_way_found_later_extends_the_crawl_without_a_second_fetch(sim):
    web = sim.serve({"/": linking("/a"), "/a": linking("/b"), "/b": linking("/c")}, default=OK)
    late = sim.serve({"/": [1.0, moved(web("/b"))]})
    web.pages["/late"] = moved(late("/"))
    sim.crawl([web("/late"), web("/")], CRAWL_DEPTH=2).run()
    assert web.take_paths() == ["/", "/a", "/b", "/c", "/late"]


def test_a_meta_refresh_is_a_redirect_only_when_pages_are_parsed(sim):
    refresh = '<meta http-equiv="refresh" content="0; url={}">'
    pages = {
        "/": html(head=refresh.format("/next")),
        "/quiet": html(head=f"<noscript>{refresh.format('/no')}</noscript>"),
    }
    web = sim.serve(pages, default=OK)
    sim.crawl(map(web, pages)).run()
    assert web.take_paths() == ["/", "/quiet"]
    crawl = sim.crawl(map(web, pages), PAGE_REQUISITES=True)
    crawl.run()
    assert web.take_paths() == ["/", "/next", "/quiet"]
    row = crawl.state()[web("/")]
    assert (row["status"], row["http_status"], row["redirect_to"]) == ("redirect", 200, web("/next"))


def test_requisites_are_followed_through_styles_and_frames(sim):
    pages = {
        "/": html('<iframe src="/frame"></iframe><a href="/link">no</a>', '<link rel="stylesheet" href="/a.css">'),
        "/a.css": response(gzip.compress(b'@import "b.css";'), fields=["Content-Encoding: gzip"], media="text/css"),
        "/b.css": response("@font-face { src: url(font.woff2) }", media="text/css"),
        "/frame": html('<video src="/film" poster="/still"></video>'),
    }
    web = sim.serve(pages, default=OK)
    sim.crawl([web("/")], PAGE_REQUISITES=True).run()
    assert web.take_paths() == sorted([*pages, "/font.woff2", "/film", "/still"])


def test_a_newer_lastmod_makes_a_url_due(sim):
    def publish(**dates):
        entries = "".join(
            f"<url><loc>{web('/' + name)}</loc><lastmod>{date}</lastmod></url>" for name, date in dates.items()
        )
        web.pages["/sitemap.xml"] = response(
            f"<urlset>{entries}<url><loc>{other('/')}</loc></url></urlset>", media="text/xml"
        )

    web, other = sim.serve({"/robots.txt": response("", 404)}, default=OK), sim.serve()
    crawl = sim.crawl([web("/")], SITEMAPS=True)
    publish(same="2020-01-01", changed="2020-01-01", future="2999-01-01")
    crawl.run()
    assert (web.count("/robots.txt"), other.visits) == (1, [])
    assert web.take_paths() == ["/", "/changed", "/future", "/same", "/sitemap.xml"]
    publish(same="2020-01-01", changed="2021-01-01", future="2999-01-01", new="2019")
    crawl.run()
    assert web.take_paths() == ["/changed", "/new", "/sitemap.xml"]


def test_one_sitemap_serves_all_the_seeds_of_its_host(sim):
    web = sim.serve(default=OK)
    web.pages["/robots.txt"] = response(f"Sitemap: {web('/list.txt')}", media="text/plain")
    web.pages["/list.txt"] = response("\n".join(web(f"/{name}/page") for name in "abc"), media="text/plain")
    crawl = sim.crawl([web("/a/"), web("/b/")], CRAWL_SCOPE="prefix")
    crawl.run()
    web.take_paths()
    crawl.run(SITEMAPS=True)
    assert {"/a/page", "/b/page", "/c/page"} & set(web.take_paths()) == {"/a/page", "/b/page"}


def test_traps_end_with_a_reason_and_seeds_are_exempt(sim):
    long, seed = "/" + "l" * 3000, "/s/s/s/s/s/s/" + "l" * 3000
    deeper = sim.serve({"/": linking("x/", long)}, default=linking("x/"))
    calendar = sim.serve(default=lambda visit: linking(f"/day/{len(calendar.page_visits)}"))
    crawl = sim.crawl([deeper("/"), deeper(seed), calendar("/")], CRAWL_DEPTH=1000, SITE_BUDGET=20)
    crawl.run()
    state = crawl.state()
    assert (deeper.count("/x/x/x/x/"), deeper.count(seed), len(calendar.page_visits)) == (1, 1, 21)
    skipped = [deeper("/x/x/x/x/x/"), deeper(long), calendar("/day/21")]
    settings = ["SEGMENT_REPEAT_LIMIT", "URLLENGTH_LIMIT", "SITE_BUDGET"]
    assert [name in state[url]["reason"] for url, name in zip(skipped, settings, strict=True)] == [True] * 3


def test_links_are_followed_from_urls_that_were_queued_by_a_clock_that_was_ahead(sim):
    web = sim.serve({"/first": OK, "/left": linking("/0", "/1"), "/0": OK, "/1": OK})
    crawl = sim.crawl([web("/first"), web("/left")], CRAWL_DEPTH=1)
    crawl.run(CLOSESPIDER_PAGECOUNT=1)
    assert web.take_paths() == ["/first"]
    sim.clock.set_back(3600)
    crawl.run()
    assert web.take_paths() == ["/0", "/1", "/first", "/left"]  # A fetch that lies in the future is made again.
    assert [crawl.statuses(web(path)) for path in ("/left", "/0", "/1")] == [[200]] * 3
