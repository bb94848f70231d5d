import gzip

import pytest

from crawler.parse.link import Kind, Link
from crawler.parse.links import sitemaps
from crawler.parse.links.sitemaps import MAX_URLS, listing

SITE = "https://a.example/"


def links_of(content):
    found = listing(SITE, content, plain_too=True)
    return found and found.links


def names(links):
    return [(link.kind, link.url.removeprefix(SITE)) for link in links]


def urlset(entries):
    return f'<?xml version="1.0"?>\n<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'


TWO = urlset(f"<url><loc>\n {SITE}é </loc></url><url><loc>{SITE}?a&amp;b</loc></url>")
SITEMAPS = {
    "plain": TWO.encode(),
    "gzip": gzip.compress(TWO.encode()),
    "UTF-16": TWO.encode("utf-16"),
    "Latin-1": TWO.replace("?>", ' encoding="ISO-8859-1"?>').encode("latin-1"),
    "a warning first": b"<b>Warning</b>: line 3\n" + TWO.encode(),
    "prefixed": TWO.replace("<", "<s:").replace("<s:/", "</s:").encode(),
    "bare ampersand": TWO.replace("&amp;", "&").encode(),
    "unclosed entries": TWO.replace("</url>", "").encode(),
    "entries of an index": TWO.replace("url>", "sitemap>").encode(),
    "cut short": TWO.replace("</urlset>", f"<url><loc>{SITE}cu").encode(),
    "CDATA": TWO.replace(f"{SITE}?a&amp;b", f"<![CDATA[{SITE}?a&b]]>").encode(),
    "images": TWO.replace("<url>", "<url><image:image><image:loc>/no</image:loc></image:image>").encode(),
    "comments": TWO.replace("<url>", "<!-- <url><loc>/no</loc></url> --><url >").encode(),
    "text": f"{SITE}é\r\n\r\nnote\r{SITE}?a&b".encode("utf-8-sig"),
}


@pytest.mark.parametrize("content", SITEMAPS.values(), ids=SITEMAPS)
def test_sitemap(content):
    assert names(links_of(content)) == [(Kind.LISTED, "%C3%A9"), (Kind.LISTED, "?a&b")]


@pytest.mark.parametrize(
    "content",
    [b"<sitemapindex><sitemap><loc>/m.xml</loc></sitemap></sitemapindex>", b"Disallow: /\rSITEMAP : /m.xml # all\r"],
)
def test_what_names_sitemaps(content):
    assert links_of(content) == [Link(Kind.SITEMAP, SITE + "m.xml")]


def test_an_error_page_lists_nothing():
    assert links_of(f"<html>\nSitemap: missing\n{SITE}\n".encode()) is None


@pytest.mark.parametrize(
    ("written", "moment"),
    [("1970", 0), ("1970-02", 31 * 86400), ("1970-01-01T02:00+01:00", 3600), ("0000-00-00", None), ("", None)],
)
def test_lastmod(written, moment):
    content = urlset(f"<url><lastmod>{written}</lastmod><loc>/a</loc></url><url><loc>/b</loc></url>").encode()
    assert [link.lastmod for link in links_of(content)] == [moment, None]


@pytest.mark.parametrize(("count", "too_many"), [(MAX_URLS, False), (MAX_URLS + 1, True)])
def test_a_sitemap_gives_no_more_than_the_protocol_allows(count, too_many):
    found = listing(SITE, f"{SITE}a\n".encode() * count, plain_too=True)
    assert (len(found.links), found.too_many) == (MAX_URLS, too_many)


def test_a_packed_sitemap_is_unpacked_only_to_the_limit(monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_BYTES", TWO.index("?a"))
    found = listing(SITE, SITEMAPS["gzip"], plain_too=False)
    assert (names(found.links), found.too_long) == ([(Kind.LISTED, "%C3%A9")], True)


def test_entries_after_thousands_of_other_tags():
    assert names(links_of(urlset("<x/>" * 4001 + "<url><loc>/a</loc></url>").encode())) == [(Kind.LISTED, "a")]


FEEDS = {
    "RSS 2": f"""<rss version="2.0"><channel><link>/no</link><atom:link href="/no" rel="self"/>
        <image><link>/no</link></image>
        <item><description><![CDATA[<link>/no</link></item>]]></description><source url="/no">S</source>
          <guid>{SITE}no</guid><link>/a?b&amp;c</link><pubDate>Thu, 01 Jan 1970 02:00:00 +0100</pubDate></item>
        <item><guid isPermaLink="false">{SITE}no</guid></item><item><guid>17</guid></item>
        <item><link/><guid>{SITE}d</guid></item></channel></rss>""",
    "RSS 1": """<rdf:RDF><channel><link>/no</link><items><rdf:Seq/></items></channel>
        <item rdf:about="x"><link>/a?b&amp;c</link><dc:date>1970-01-01T01:00:00Z</dc:date></item>
        <item><link><![CDATA[/d]]></link></item></rdf:RDF>""",
    "Atom": """<?xml version="1.0"?><!-- <html> --><feed xml:base="/x/"><link href="/no"/><updated>2000</updated>
        <entry><source><link href="/no"/><updated>2000</updated></source><link rel="edit" href="/no"/>
          <link href='../a?b&amp;c'/><published>1970</published><updated>1970-01-01T01:00:00Z</updated></entry>
        <entry><link rel="alternate" type="text/html" href="/d"></link></entry></feed>""",
}


@pytest.mark.parametrize("content", FEEDS.values(), ids=FEEDS)
def test_a_feed_lists_its_entries(content):
    assert links_of(content.encode()) == [Link(Kind.LISTED, SITE + "a?b&c", 3600), Link(Kind.LISTED, SITE + "d")]


@pytest.mark.parametrize(
    "content",
    [
        f"Read me\n\nSee\n{SITE}a\nand also\n{SITE}b\n",
        "<!doctype html><script>x = '<urlset><url><loc>/a</loc></url>'</script>",
        "A sitemap looks like this: <urlset><url><loc>/a</loc></url></urlset>",
        "",
    ],
)
def test_what_only_quotes_urls_is_no_list(content):
    assert links_of(content.encode()) is None
