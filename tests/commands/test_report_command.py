import json
import shutil

import pytest
from commands.story import MARKUP
from parsel import Selector
from support.crawl import config_of
from support.web import html, linking, response

from crawler.report.html.charts import chart


@pytest.fixture(scope="module")
def page(story, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    story.crawl.command("report", "-o", path)
    return Selector(path.read_text("utf-8"))


def table(page, name):
    rows = [row.css("td").xpath("normalize-space()").getall() for row in page.css(f"#{name} tbody tr")]
    return {first: rest for first, *rest in rows}


def test_it_leads_with_failed_seeds(story, page):
    assert page.css("main section")[0].attrib["id"] == "attention"
    failed, site = table(page, "failed-seeds"), story.site
    assert failed.keys() == {site("/to-nowhere"), site("/loop"), site("/garbled"), story.dead}
    assert failed[site("/to-nowhere")][0] == f"HTTP 404 at {site('/nowhere')}"
    assert failed[site("/loop")][0] == "redirect loop"


def test_status_shows_the_same_concerns(story, page):
    listed = json.loads(story.crawl.command("status", "--json").stdout)["attention"]
    assert [each["sentence"] for each in listed] == page.css("#attention h3::text").getall()
    assert listed[0]["key"] == "failed-seeds" and len(listed[0]["examples"]) == 3
    assert f"Needs attention\n  {listed[0]['sentence']}\n" in story.crawl.command("status").stdout


def test_a_seed_that_yields_far_less(story, page):
    assert table(page, "drops") == {story.fading("/"): ["8", "2"]}


def test_sites_and_combinations(page):
    assert table(page, "site-list")["localhost"] == ["10", "4", "0", "0", "0", "0", "6", ""]
    assert table(page, "combinations")["1×200 + 1×429"][0] == "1"


@pytest.mark.parametrize(
    ("finding", "paths"),
    [("conflicting", {"/torn"}), ("chained", {"/far"}), ("cyclic", {"/ping", "/pong"}), ("error", {"/orphan"})],
)
def test_canonical_findings(story, page, finding, paths):
    assert set(page.css(f"#canonical-{finding} a::text").getall()) == set(map(story.site, paths))


def test_refuted_and_missing_canonicals(story, page):
    refuted, missing = (page.css(f"#canonical-{name} a::text").getall() for name in ("refuted", "missing"))
    assert story.site("/liar") in refuted and story.site("/copy") not in refuted
    assert story.site("/tagged") in missing and story.site("/formula") not in missing


def test_text_from_the_web_stays_text_and_nothing_is_loaded(story, page):
    assert MARKUP in table(page, "failed-seeds")[story.site("/garbled")][0]
    assert not page.css("[src]") and page.css("link::attr(href)").getall() == ["data:,"]


@pytest.mark.parametrize(("value", "top"), [(0, "2"), (3, "4"), (10, "10"), (2100, "3000")])
def test_a_charts_scale_is_round(value, top):
    assert chart({1: {"a": value}}, "{:.0f}".format).ticks[0] == top


def test_a_count_of_failures_has_its_urls_and_reasons(story, page):
    failures = table(page, "failure-list")
    assert failures.keys() == {
        url for url, row in story.crawl.state().items() if row["status"] in ("retry", "gone")
    } - {f"https://localhost:{story.fading.port}/bare"}
    assert failures[story.fading("/0")] == ["HTTP 410", "gone", story.fading("/")]


def report_of(crawl, **settings):
    return Selector(crawl.command("report", "-o", "-", **settings).stdout)


@pytest.fixture(scope="module")
def third_night(nights):
    return report_of(nights.crawl)


def test_challenges_shells_cuts_and_growth_need_attention(nights, third_night):
    site = nights.site
    assert table(third_night, "challenged") == {"127.0.0.1": ["1", "Anubis", site("/guarded")]}
    assert config_of(**nights.crawl.settings).full_user_agent in third_night.css("#attention .paste::text").getall()
    assert table(third_night, "shells") == {"127.0.0.1": ["1", site("/app")]}
    assert "PARSE_MAX_SIZE" in table(third_night, "cut")["127.0.0.1"][1]
    one, two, three = map(int, table(third_night, "growing")["127.0.0.1"])
    assert (two - one, three - two) == (10, 9)


def test_a_challenge_for_robots_txt_names_its_site(serve, new_quick_crawl):
    web, other = serve(default=response("Just a moment", 403, ["cf-mitigated: challenge"])), serve(host="localhost")
    crawl = new_quick_crawl([web("/"), other("/")], RETRY_TIMES=0)
    done = crawl.run()
    assert "127.0.0.1, 1 URL: Cloudflare" in done.stdout + done.stderr
    assert table(report_of(crawl), "challenged") == {"127.0.0.1": ["1", "Cloudflare", web("/robots.txt")]}
    named = report_of(crawl, SITES='{"127.0.0.1": {"USER_AGENT": "Library/1.0"}}')
    assert table(named, "challenged")["127.0.0.1"][1].endswith("Library/1.0 (+ops@example.org)")


def test_changes_come_with_their_words_as_text(nights, third_night):
    rows = [
        (row.css("a::text").get(), row.css(".tight::text").get()) for row in third_night.css("#change-list tbody tr")
    ]
    assert rows[:3] == [
        (nights.site(path), change)
        for path, change in [("/notice", "changed"), ("/paper.pdf", "changed"), ("/leaves", "gone")]
    ]
    assert third_night.css("#change-list del::text").getall() == ["Closed"]
    assert third_night.css("#change-list ins::text").getall() == [MARKUP]


def test_a_withheld_page_is_not_quoted(nights, third_night):
    assert "The fee is" in third_night.get()
    text = report_of(nights.crawl, WITHHOLD="/notice$,/fees$").get()
    assert "The fee is" not in text and "Closed" not in text


def test_it_needs_no_warc_file(copy_of_nights):
    shutil.rmtree(copy_of_nights.dir / "warc")
    assert len(table(report_of(copy_of_nights), "change-list")) == 14


def test_revisits_of_identical_payloads_are_drawn_as_unchanged(nights, third_night):
    revisits = [each for each in nights.crawl.records() if each.type == "revisit" and "-r00003-" in each.file]
    pages = sum(not each.url.endswith("/robots.txt") for each in revisits)
    assert pages > 20 and f"unchanged: {pages}\n" in third_night.css(".column::attr(title)")[2].get()
    assert third_night.css("#site-list i.unchanged::attr(title)").get() == f"unchanged: {pages}"


def test_machinery_is_drawn_as_skipped_and_not_as_blocked(third_night):
    assert table(third_night, "site-list")["127.0.0.1"][3:5] == ["1", "0"]
    assert third_night.css(".column i.skipped") and not third_night.css(".column i.blocked")


def test_a_pasted_exclusion_takes_the_repeats_and_keeps_the_site(sim):
    files = {f"/repo/tree/f{n}": html(f"<p>File {n} has {n * 7} lines of code.</p>") for n in range(40)}
    views = {f"{path}?style={n}": files[path] for n, path in enumerate(list(files)[:20])}
    site = sim.serve({"/repo": linking(*files, *views), **files, **views})
    crawl = sim.crawl([site("/repo")], CRAWL_DEPTH=1, SKIP_REPEATS=False)
    crawl.run()
    rows = report_of(crawl).css("#cost-list tbody tr")
    assert [(row.css("b::text").get(), len(row.css(".paste"))) for row in rows] == [("?style=…", 1), ("/repo/tree/", 0)]
    site.take_paths()
    crawl.run(days=30, CRAWL_EXCLUDE=rows[0].css(".paste::text").get())
    assert set(site.take_paths()) == {"/repo", *files}


def test_urls_that_left_the_crawl_are_reported(copy_of_nights):
    copy_of_nights.run(CRAWL_DEPTH=0)
    assert "CRAWL_DEPTH" in report_of(copy_of_nights).css("#shrinkage").get()
    assert "URLs left the crawl: CRAWL_DEPTH" in copy_of_nights.command("status").stdout
