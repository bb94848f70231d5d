import pytest

from crawler.parse.html.cost import plainly_affordable
from crawler.parse.html.page import Document, parse_page
from crawler.parse.http.head import parse_head
from crawler.parse.link import Kind
from crawler.parse.links.assets import css_references, script_references, srcset_urls
from crawler.parse.links.links import PageLinks
from crawler.parse.links.references import references

SITE = "https://a.example/"
HEAD = parse_head(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n")


def parsed(html):
    return parse_page(SITE, HEAD, html.encode("cp1252"))


def page_links(page):
    return PageLinks(page).links


def names(links):
    return [(link.kind, link.url.removeprefix(SITE)) for link in links]


@pytest.mark.parametrize(
    ("html", "kind", "expected"),
    [
        ('<a href="a#1"></a><A HREF=" a#2 "></A><area href=b><link rel=next href=c>', Kind.LINK, "a b c"),
        ('<a><a href><a href="#top"><a href="mailto:a@b"><!-- <a href=no> --><link rel=canonical href=c>', None, ""),
        ("<a href=a></a><base href=/d/>", Kind.LINK, "d/a"),
        (f"<base href=/{'d' * 9000}/><a href=a></a><a href={SITE}b>", Kind.LINK, "b"),
        ('<a href="é?é&amp;x">', Kind.LINK, "%C3%A9?%E9&x"),
        ('<link rel="Shortcut Icon" href=a><script src=b></script><iframe src=c></iframe>', Kind.REQUISITE, "a b c"),
        ('<img src=a srcset="b 2x,c 3x"><video poster=d><source src=e></video>', Kind.REQUISITE, "a b c d e"),
        ('<style>@import "a";</style><body background=b><p style="x:url(&quot;c&quot;)">', Kind.REQUISITE, "a b c"),
        ('<svg><use xlink:href="a#i"/><use href="#j"/></svg><noscript><img src=b></noscript>', Kind.REQUISITE, "a b"),
        ('<script type=module>import x from "./a.js"; import "bare"</script>', Kind.REQUISITE, "a.js"),
        ("<meta http-equiv=Refresh content=\"0; URL = 'a'\">", Kind.REFRESH, "a"),
        ('<meta http-equiv=refresh content="1.5,a"><meta http-equiv=refresh content="9;url=b">', Kind.REFRESH, "a"),
        ('<meta http-equiv=refresh content="30">', None, ""),
        ('<meta http-equiv=refresh content="1800; url=a">', Kind.LINK, "a"),
        ("<frameset><frame src=a><frameset><frame src=b>", Kind.FRAME, "a b"),
        ('<svg><a xlink:href="a"><text>x</text></a></svg>', Kind.LINK, "a"),
        ("<img data-original=a.gif data-lazy-src=b/c nitro-lazy-srcset='d.png 2x'>", Kind.REQUISITE, "a.gif b/c d.png"),
        ("<p data-bg=a.gif><p data-background-image='url(/b)'><p data-src=c.jpg>", Kind.REQUISITE, "a.gif b c.jpg"),
        ("<img data-interchange='[a.jpg, small], [b.jpg, large]'>", Kind.REQUISITE, "a.jpg b.jpg"),
        (
            "<img data-src='?id=7'><iframe data-src=map></iframe><img data-src='a b.jpg'>",
            Kind.REQUISITE,
            "?id=7 map a%20b.jpg",
        ),
        ("<img data-id=4 data-original-title=a.gif data-lazy=true data-pin-media=a.gif data-src=/{w}.jpg>", None, ""),
        ("<p data-bg=#fff data-background=dark data-src=/cart/add data-image=16/9 data-bg-opacity=0.5>", None, ""),
        ('<base href=/d/><iframe srcdoc="<img src=&quot;a&quot;>"></iframe>', Kind.REQUISITE, "d/a"),
        ("<p><template shadowrootmode=open><a href=a></a></template>", Kind.LINK, "a"),
        ("<template><img src=a><img src='{{ b }}'><a href=c></a></template>", Kind.REQUISITE, "a"),
        (
            '<script type=importmap>{"imports":{"a":"./a","p/":"./p/"},"scopes":{"/":{"b":"/b"}}}</script>',
            Kind.REQUISITE,
            "a b",
        ),
        ('<script type=importmap>{"imports":[1]}</script><script type=text/plain>import "./a"</script>', None, ""),
        ('<noscript><meta http-equiv=refresh content="0;url=a"></noscript>', None, ""),
    ],
    ids=lambda value: str(value)[:40],
)
def test_page_links(html, kind, expected):
    assert names(page_links(parsed(html))) == [(kind, name) for name in expected.split()]


@pytest.mark.parametrize(
    ("value", "expected"),
    [("a", "a"), ("a,b 1x,c 2x", "a,b c"), ("a, b,, c 100w ,", "a b c"), (" , ", ""), ("a\n1x,\nb", "a b")],
)
def test_srcset(value, expected):
    assert list(srcset_urls(value)) == expected.split()


@pytest.mark.parametrize(
    ("css", "expected"),
    [
        ("a{b:URL( a ),url('b'),url( \"c)\" )}", ["a", "b", "c)"]),
        ("@import'a';@import url(b) print;", ["a", "b"]),
        ("/* url(no) */ a{content:'url(no)'} /* url(no)", []),
        (r"a{b:url(a\).png) url(\62 c)}", ["a).png", "bc"]),
        (r".it\'s{b:url(a)}", ["a"]),
        ("@namespace svg url(http://www.w3.org/2000/svg);", []),
        ('a{b:image-set("a" 1x type("image/avif"), url(b) 2x, "c" 3x);content:"no"}', ["a", "b", "c"]),
    ],
)
def test_css(css, expected):
    assert [url for url, _ in css_references(css)] == expected


COSTLY = {
    "open tags": "<div>" * 20000,
    "end tags that close nothing": "<div></x><!--</div>-->" * 20000,
    "end tags inside attributes": '<div title="</div>">' * 20000,
    "end tags inside scripts": "<div><SCRIPT></div></SCRIPT>" * 20000,
    "end tags before their start tags": "</div>" * 20000 + "<div>" * 20000,
    "tags that are closed only at the end": "<div>" * 20000 + "</div>" * 20000,
    "fields that nest in a drawing": "<svg>" + "<input>" * 20000 + "</svg>",
    "list items that nest": "<li><dd>" * 20000,
    "attributes": "<p" + "".join(f" a{n}" for n in range(30000)) + ">",
    "attributes of a script": '<script a=">"' + "".join(f" a{n}" for n in range(30000)) + ">",
}


@pytest.mark.parametrize("rest", COSTLY.values(), ids=COSTLY)
def test_a_page_that_is_too_costly_to_parse_is_cut(rest):
    page = parsed("<a href=first></a>" + rest + "<a href=last>")
    found = PageLinks(page)
    assert (page.whole, found.complete, names(found.links)) == (False, False, [(Kind.LINK, "first")])


def test_formatting_that_is_reopened_without_end_makes_no_large_tree():
    page = parsed("<p>" + "".join(f"<b a={n}>" for n in range(2000)) + "<p>x" * 2000)
    assert not page.whole and len(page.tree.css("b")) < 300_000


@pytest.mark.parametrize("row", ["<tr><td><font size=2>x", "<li><a href=x><b>x</b>", "<p><span>x</span><br>"])
def test_a_long_sloppy_page_is_parsed_whole(row):
    assert parsed("<table>" + row * 4000).whole


def test_a_page_too_large_for_one_tree_is_read_in_parts(monkeypatch):
    monkeypatch.setattr("crawler.parse.html.cost._MAX_NODES", 5000)
    row = "<li><a href={0}>x</a><script>'<a href=no>'</script><!-- <a href=no> -->"
    page = parsed("<base href=/d/>" + "".join(map(row.format, range(2000))))
    found = PageLinks(page)
    assert (page.whole, len(page.later) > 1, found.complete) == (False, True, True)
    assert names(found.links) == [(Kind.LINK, f"d/{n}") for n in range(2000)]


def test_too_many_inner_documents_are_a_cut(monkeypatch):
    monkeypatch.setattr("crawler.parse.links.links._MAX_INNER_DOCUMENTS", 2)
    found = PageLinks(parsed("".join(f"<iframe srcdoc='<img src={n}>'></iframe>" for n in range(3))))
    assert (len(found.links), found.complete) == (2, False)


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<img src=a><link rel=stylesheet href=b><script src=c></script>", "IMAGE STYLE SCRIPT"),
        ("<iframe data-src=/a></iframe><video src=b poster=c><source srcset=d>", "FRAME OTHER IMAGE IMAGE"),
        ("<link rel=preload as=font href=a><link rel=prefetch as=script href=b>", "OTHER SCRIPT"),
        ("<style>@import url(a);@font-face{x:y;src:url(b)}p{x:url(c)}</style>", "STYLE OTHER IMAGE"),
        ("<a href=a></a><a href=b rel='ugc NoFollow'></a>", "NONE NOFOLLOW"),
        ("<a href=a rel=nofollow></a><a href=/></a><a href=//b.example></a>", "NONE NONE NONE"),
        ("<a href=a rel=nofollow></a><a href=a#x></a><a href=b></a>", "NONE NONE"),
        ("<link rel=alternate type=application/rss+xml href=a><link rel=shortlink href=b>", "NOT_A_PAGE NOT_A_PAGE"),
        ("<link rel=alternate hreflang=de href=a><link rel=alternate type=application/pdf href=b>", "NONE NONE"),
        ("<link rel=alternate type=application/atom+xml href=a><a href=a>Feed</a>", "NONE"),
        ("<img src='/lib/exe/taskrunner.php?id=start&1700000000'>", "NOT_A_PAGE"),
        ("<a href=a>x</a><a href=a><i></i> <b>Log\n out</b> (ann)</a><a href=a>x</a>", "LOGOUT"),
        ("<a href=a title='Sign out'><img></a><a href='?do=logout'>Bye</a>", "LOGOUT LOGOUT"),
        ("<a href=how-to-log-out>How to log out</a>", "NONE"),
        ("<meta http-equiv=refresh content='900;url=/logout'>", "LOGOUT"),
    ],
    ids=lambda value: value[:40],
)
def test_hints(html, expected):
    assert [link.hint.name for link in page_links(parsed(html)) if link.kind != Kind.FEED] == expected.split()


def test_the_first_feed_that_a_page_names_is_its_feed():
    types = {"a": "application/json+oembed", "b": "Application/RSS+XML", "c": "application/atom+xml"}
    html = "".join(f"<link rel='home Alternate' type={kind} href={name}>" for name, kind in types.items())
    assert [link.url[-1] for link in page_links(parsed(html)) if link.kind == Kind.FEED] == ["b"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('import"./a";import b from"/b.js";import*as c from "../c";export{d}from"./d"', "./a /b.js ../c ./d"),
        ("import( './a.js').then();import(`./b.js`);import('./c.json', {with: {}})", "./a.js ./b.js ./c.json"),
        ("import('./' + a);import(`./${a}.js`);import 'bare';x.import('./no');reimport('./no')", ""),
        ("// copied from 'https://b.example/x'\nArray.from('/no')", ""),
    ],
)
def test_imports(script, expected):
    assert [path for path, _ in script_references(script)] == expected.split()


def test_a_wikis_trace_of_our_own_visits_is_not_followed():
    trace = b'<bdi><a class="breadcrumbs" href="/deep">x</a></bdi><p><a class="breadcrumbs" href="/up">y</a>'
    document = Document("http://a.test/", parse_head(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"), trace)
    assert [link.url for link in references(document, False).links] == ["http://a.test/up"]


def test_formatting_that_is_closed_only_after_many_blocks_makes_no_large_tree():
    page = parsed("<p>" + "".join(f"<b a={n}>" for n in range(30)) + "<p>x</p>" * 30000 + "</b>" * 30 + "</p>")
    assert not page.whole and len(page.tree.css("b")) < 300_000


def test_a_long_page_whose_tags_are_closed_needs_no_estimate():
    row = '<li><a href="x"><code class="c"><span>x</span></code></a> <em>y</em><br><!-- <b> --></li>'
    assert plainly_affordable("<ul hidden>" + row * 8000 + "</ul>")
