from types import SimpleNamespace

import pytest

from crawler.parse.content.rendered_text import title_and_words
from crawler.parse.content.rules import Rules
from crawler.parse.html.page import Document
from crawler.parse.http.head import parse_head
from crawler.parse.link import Hint, Kind, Link
from crawler.render.findings import findings_of, has_gained
from crawler.render.messages import Anchor, Rendered, View
from crawler.render.sampling import RenderJob, Samples

URL = "https://www.example.org/post"
HEAD = parse_head(b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n")
ARTICLE = "<title>Marsh</title>" + "<p>A page that needs no script to be read.</p>" * 9 + '<img data-src="/known.png">'
COMMENT = "Last spring we counted seven herons along this very path, and two bitterns were booming among reeds nearby."


def found(added, served=ARTICLE, pictures=(), leads_to=(), data="", anchors=()):
    result = Rendered([View(URL, served + added)], {each.url: each for each in anchors}, list(leads_to))
    document = Document(URL, HEAD, served.encode())
    findings = findings_of(document, result, Rules())
    return SimpleNamespace(**findings._asdict(), gained=has_gained(document, findings, set(pictures), data))


@pytest.mark.parametrize(
    ("added", "pictures", "gained"),
    [
        ("", [], False),
        (f"<p>{COMMENT}</p>", [], True),
        ("<p>去年の春、この道沿いで七羽のサギを数えました。</p>", [], True),
        ("<p>You are visitor 1,234,567 on 25 December at 10:31</p>", [], False),
        ('<img src="/photo.jpg">', ["https://www.example.org/photo.jpg"], True),
        ('<img src="/known.png">', ["https://www.example.org/known.png"], False),
        ('<img src="/answered-204">', [], False),
        ("", ["https://www.example.org/beacon.gif"], False),
        ('<img src="https://counter.test/hits.png">', ["https://counter.test/hits.png"], False),
        ("".join(f'<img src="//cdn.test/{n}">' for n in "abc"), [f"https://cdn.test/{n}" for n in "abc"], True),
        ('<a href="/older">Older</a>', [], True),
        ('<link rel="prefetch" href="/assets/next-page.js">', [], True),
        ('<a href="#top">Top</a><a href="https://social.test/share">Share</a>', [], False),
    ],
)
def test_what_is_a_gain(added, pictures, gained):
    assert found(added, pictures=pictures).gained == gained


@pytest.mark.parametrize(
    ("added", "data", "gained"),
    [
        ("<li>Ann Archer<li>Ben Binder", '["Ann Archer", "Ben Binder"]', True),
        ("<li>Ann Archer<li>Ben Binder", "", False),
        ("<li>4.20<li>5.10<li>7.35", "[4.20, 5.10, 7.35]", True),
        ("<p>This page has had 1234 views so far.</p>", '{"views": 1234}', False),
    ],
)
def test_a_short_list_is_a_gain_if_a_script_fetched_it(added, data, gained):
    assert found(added, data=data).gained == gained


def test_a_frames_links_are_judged_as_the_pages_are():
    anchors = [Anchor(f'{URL}/a?b="', "", "Agenda"), Anchor(f"{URL}/leave", "", "Log out")]
    assert found("", served="<p>Frame</p>", anchors=anchors).links == [
        Link(Kind.LINK, f"{URL}/a?b=%22"),
        Link(Kind.LINK, f"{URL}/leave", None, Hint.LOGOUT),
    ]


def test_a_page_that_only_sends_its_reader_on_is_a_redirect():
    target = "https://www.example.org/new"
    assert found("", served="<p>Moved</p>", leads_to=[target]).links == [Link(Kind.REFRESH, target)]
    assert Link(Kind.LINK, target) in found("", leads_to=[target]).links


@pytest.mark.parametrize("title", ["Marsh", ""])
def test_the_text_has_the_pictures_and_gives_the_words_without_them(title):
    text = found(f'<p>{COMMENT}</p><img src="/a.jpg" alt="A heron"><p>[1]</p>', served=f"<title>{title}</title>").text
    assert text == f"{title}\n{COMMENT}\n[/a.jpg A heron]\n[1]"
    assert title_and_words(text) == (title, f"{COMMENT}\n[1]")


def offered(samples, count, site=1):
    return [job for number in range(count) for job in samples.offer(site, b"%d" % number)]


def test_one_gain_in_the_sample_decides_for_the_pages_that_wait_and_those_to_come():
    samples = Samples()
    assert [job.is_sample for job in offered(samples, 10)] == [True] * 3
    assert samples.judge(1, False) == []
    assert sorted(samples.judge(1, True)) == [RenderJob(b"%d" % number) for number in range(3, 10)]
    assert samples.judge(1, False) == []
    assert offered(samples, 1) == [RenderJob(b"0")]
    assert offered(samples, 1, site=2) == [RenderJob(b"0", is_sample=True)]


@pytest.mark.parametrize(("pages", "rendered"), [(2, 2), (30, 3), (53, 3), (54, 4), (1000, 22)])
def test_a_plain_site_is_only_sampled(pages, rendered):
    samples = Samples()
    jobs = offered(samples, pages)
    for job in jobs:
        assert job.is_sample
        jobs += samples.judge(1, False)
    assert len(jobs) == rendered


def test_a_page_without_scripts_gives_its_place_in_the_sample_to_another():
    samples = Samples()
    offered(samples, 4)
    assert samples.judge(1, None) == [RenderJob(b"3", is_sample=True)]
