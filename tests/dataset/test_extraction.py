"""A text has the page's words, all of them and no others, whichever finder picks the article."""

import re
from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.dataset.main_text import Method, of_pages
from crawler.parse.html.page import parse_text

SENTENCE = (
    "The ferry across the river will run more often in spring, and the old bridge will open earlier than planned."
)
PROSE = f"<p>{SENTENCE}</p>" * 5
MENU = "<nav><a href=/>Home</a> Timetables, fares and how to reach us</nav>"
FOOT = "<div id=footer><p>All rights reserved</p></div>"
SPAM = "Buy cheap watches from my shop, since they are the best that you can find anywhere."
INLINE = [
    "", "b", "i", "em", "span", "span class=share", "span class=meta", "a href=/x", "time", "abbr", "code", "label",
    "button", "small", "mark", "font", "u", "cite", "q", "x-own",
]  # fmt: skip
LETTERS = st.characters(categories=["L", "M", "N", "P", "S"]) | st.sampled_from("−€✓はの日本𠀀𠀁1.\u200d\u200c   ")  # noqa: RUF001


@pytest.fixture(params=[False, True], ids=["library", "fast"], scope="module")
def fast(request):
    return request.param


def read(body, url="https://example.org/a/page", head="", **method):
    return of_pages([parse_text(f"<html><head>{head}</head><body>{MENU}{body}{FOOT}", url, "utf-8")], Method(**method))


def after_prose(body, **method):
    found = read(f"<main><article>{PROSE}{body}</article></main>", **method)
    text = found.marked_up[0] if found.marked_up else found.text
    assert text.startswith(f"{SENTENCE}\n\n" * 4 + SENTENCE)
    return text.rpartition(SENTENCE)[2].lstrip("\n")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(INLINE), st.text(LETTERS, min_size=1, max_size=8)), min_size=1, max_size=8))
def test_a_paragraph_comes_out_as_it_went_in_however_it_is_split_among_tags(fast, pieces):
    markup = "".join(f"<{tag}>{escape(text)}</{tag.split()[0]}>" if tag else escape(text) for tag, text in pieces)
    words = " ".join("".join(text for _, text in pieces).split())
    found = read(f"<article>{PROSE}<p>{markup}</p>{PROSE}</article>", fast=fast).text
    assert [line for line in found.split("\n\n") if line != SENTENCE] == ([words] if words else [])


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>It was <span>−</span>5, for <b>12</b>&nbsp;€</p>", "It was −5, for 12 €"),  # noqa: RUF001
        ("<p><a href=/a>東京</a>は<a href=/b>日本</a>の<a href=/c>首都</a>です。", "東京は日本の首都です。"),
        ("<p><ruby>漁港<rp>(<rt>ぎょこう<rp>)</ruby>で", "漁港で"),
        ("<p>10<sup>6</sup> 10<sup>-3</sup> 2<sup>n+1</sup> 1<sup>st</sup>", "10⁶ 10⁻³ 2^(n+1) 1st"),
        ("<p>H<sub>2</sub>O 101<sub>2</sub> said<sup><a href=#n>[1]</a></sup>", "H2O 101₂ said[1]"),
        ("<p><del>20</del><ins>15</ins> €", "20 15 €"),
        ("<p>Good <img alt=👍 src=a><img alt=photo src=b><span hidden>token</span>", "Good 👍"),
        ("<p>So <math><mfrac><mrow><mi>a</mi><mo>+</mo><mi>b</mi></mrow><mn>2</mn></mfrac></math>", "So (a+b)/2"),
        ("<p>So <span class=katex><math alttext='x^2'></math><span>x2</span></span>", "So $x^2$"),
        ("<p>One<br>two</p><p>Print</p>", "One\ntwo\n\nPrint"),
        ("<h2>You need</h2><ul class=recipe><li>eggs<li>milk</ul>", "You need\n\neggs\nmilk"),
        ("<figure class=highlight><pre>if a:\n    <b>b</b>  = 1</pre></figure>", "if a:\n    b  = 1"),
        (
            "<table><tr><th><th>a<th>b<tr><td rowspan=2>x<td><td>✓<tr><td><ul><li>1<li>2</ul></table>",
            "\ta\tb\nx\t\t✓\n\t1 2",
        ),
        ("<h2><button aria-expanded=false>Dogs?</button></h2><div hidden><p>Yes.</p></div>", "Dogs?\n\nYes."),
        ("<details><summary>Cats?</summary>No.</details>", "Cats?\n\nNo."),
        ("<p>Call <x-a><template shadowrootmode=open>us</template></x-a>", "Call us"),
        (f"<div style='display: none'><p>{SPAM}</p></div><p><a href=/b>Another story of the town</a>", ""),
    ],
)
def test_what_a_reader_sees_is_written(fast, markup, text):
    assert after_prose(markup, fast=fast) == text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (
            "<h2>Costs</h2><p>See <a href='../p(1)#x'>the <b>plan </b></a>now",
            "## Costs\n\nSee [the **plan**](https://example.org/p%281%29#x) now",
        ),
        ("<ol start=3><li>a<ul><li>b</ul><li>c</ol>", "3. a\n   - b\n4. c"),
        ("<p>1. a*b [c] &lt;d> <code>e*f</code><br># g", "1\\. a\\*b \\[c\\] \\<d> `e*f`  \n\\# g"),
        ("<pre><code class=language-sh>a ```\n b</code></pre>", "````sh\na ```\n b\n````"),
        ("<p>was<b>「bold」</b>and <i>a</i><i>b</i>", "was「bold」and *a*b"),
        ("<blockquote><p>So.</p></blockquote>", "> So."),
        ("<table><tr><th colspan=2>a<tr><td>b|<td>c</table>", "| a |  |\n| --- | --- |\n| b\\| | c |"),
        ("<p>Do <a href='javascript:go()'>this</a> now", "Do this now"),
    ],
)
def test_markdown(markup, text):
    assert after_prose(markup, markdown=True) == text


def test_a_streamed_article_takes_the_place_of_its_stand_in(fast):
    late = "".join(f"<p>Part {number}. {SENTENCE}</p>" for number in range(9))
    boundary = '<!--$?--><template id="B:0"></template><p>Loading the rest of this story for you…</p><!--/$-->'
    found = read(
        f'<main><h1>Walls</h1>{PROSE}{boundary}</main><div hidden id="S:0"><article>{late}</article></div>', fast=fast
    )
    assert found.text.split("\n\n") == ["Walls", *[SENTENCE] * 5, *(f"Part {n}. {SENTENCE}" for n in range(9))]


def test_comments_stand_apart_without_their_trimmings(fast):
    remark = f"<li class=comment><footer class=comment-meta>Ann says:</footer><p>{SPAM}<p>Yes!</p><a href=#r>Reply</a>"
    section = f"<div id=comments><h2>2 comments</h2><ol>{remark * 2}</ol></div>"
    found = read(f"<div class=comments-enabled><article><h1>Walls</h1>{PROSE}{section}</article></div>", fast=fast)
    assert found.text.split("\n\n") == ["Walls", *[SENTENCE] * 5]
    assert [line for line in found.comments.splitlines() if line] == [SPAM, "Yes!"] * 2


@pytest.mark.parametrize(
    "post",
    [
        "<div class='post bg{n}'><h3><a href=#p{n}>Re</a></h3><div class=content>{words}</div></div>",
        "<article class=message><div class=message-content><div class=bbWrapper>{words}</div></div></article>",
        "<div class=comment><form><p>{words}</p></form></div>",
    ],
)
def test_a_thread_keeps_every_post(fast, post):
    said = [f"{SENTENCE} {SENTENCE} Post {number}." for number in range(6)] + ["Thanks!"]
    posts = "".join(post.format(n=number, words=words) for number, words in enumerate(said))
    lines = read(f"<div><h1>Where to moor?</h1>{posts}</div>", fast=fast).text.splitlines()
    assert [line for line in lines if line in said] == said


@pytest.mark.parametrize(
    ("lead", "item", "path"),
    [
        ("", "<article><h2><a href=/{n}>{headline}</a></h2><p>{teaser}</p></article>", "/news"),
        ("", "<div class=card><h2><a href=/{n}>{headline}</a></h2><p>{teaser} {teaser} {teaser}</p></div>", "/news"),
        (f"<p>{SENTENCE}</p>" * 3, "<div><a href=/{n}>{headline}</a></div>", "/news"),
        (PROSE * 3, "<div><a href=/{n}>{headline}</a></div>", "/"),
    ],
    ids=["teasers", "long teasers", "an index", "a front page"],
)
def test_a_list_of_stories_keeps_its_headlines(fast, lead, item, path):
    headlines = [f"The council meets about the harbour wall, day {number}" for number in range(12)]
    items = "".join(item.format(n=n, headline=words, teaser=f"{n}. {SENTENCE}") for n, words in enumerate(headlines))
    text = read(f"<div><h1>News</h1>{lead}{items}</div>", f"https://example.org{path}", fast=fast).text
    assert [line for line in text.splitlines() if line in headlines] == headlines
    assert "Timetables" not in text and "rights" not in text


def test_an_appended_story_is_no_part_of_the_article():
    stories = f"<article><h1>Own</h1>{PROSE * 2}</article><article><h1>Next</h1><p>{SPAM}</p></article>"
    assert read(stories).text.split("\n\n") == ["Own", *[SENTENCE] * 10]


def test_a_declared_article_does_not_take_in_the_teasers_beside_it(fast):
    teasers = "".join(f"<div><a href=/{number}>{SPAM}</a></div>" for number in range(9))
    head = '<script type="application/ld+json">{"@type": "NewsArticle"}</script>'
    assert SPAM not in read(f"<main><div class=text>{PROSE}</div>{teasers}</main>", head=head, fast=fast).text


def test_an_article_that_only_json_ld_holds():
    head = f'<script type="application/ld+json">{{"articleBody": "{SENTENCE * 3}\\n{SENTENCE}"}}</script>'
    assert read("<div id=app></div>", head=head).text == f"{SENTENCE * 3}\n\n{SENTENCE}"


def test_the_content_settings_decide():
    body = f"<article>{PROSE}</article>"
    body += "<div class=a><p>Fee 3, seen 7 times<p class=b>Advert</p><div class=a>Open</div></div>"
    chosen = {"selector": ".a", "ignore": ".b", "ignore_text": [re.compile(r", seen \d+ times$")]}
    assert read(body, **chosen).text == "Fee 3\n\nOpen"
    assert read(body, selector=".none").text == read(body).text


@pytest.mark.parametrize(
    ("head", "byline"),
    [
        (
            '<meta name=author content="Ann Lee"><meta property="article:published_time" content="2021-03-05T10:00Z">',
            ("Ann Lee", "2021-03-05"),
        ),
        (
            '<script type="application/ld+json">{"@context": "https://schema.org", "@type": "NewsArticle",'
            ' "author": {"@type": "Person", "name": "Bo Wu"}, "datePublished": "2020-01-02"}</script>',
            ("Bo Wu", "2020-01-02"),
        ),
        ("<meta name=author content=Reuters><meta name=date content=soon>", ("Reuters", None)),
        ("", (None, None)),
    ],
)
def test_author_and_date(fast, head, byline):
    assert read(PROSE, head=head, fast=fast).byline == byline


def test_a_byline_counts_and_a_commenters_name_does_not():
    remark = "<div id=comments><span class=author>Sam Spam</span><time datetime=2022-02-02></time></div>"
    byline = "<p><a rel=author class=author href=/a>Ann Lee</a> <time datetime=2021-03-05>5 March</time>"
    assert read(byline + PROSE + remark).byline == ("Ann Lee", "2021-03-05")
    assert read(PROSE + remark).byline == (None, None)
