import pytest

from crawler.parse.url.families import shape
from crawler.parse.url.machinery import logs_out, machinery, says_log_out

SITE = "https://a.example"
MACHINERY = {
    "WordPress": """/blog/wp-login.php?redirect_to=x /wp-admin/ /a/?replytocom=4 /wp-json/wp/v2/posts/3 /comments/feed/
        /2024/03/05/a/embed/ /2024/03/05/a/feed/ /a/?share=email /shop/?add-to-cart=7""",
    "MediaWiki": """/w/index.php?title=A&action=edit&section=1 /index.php?title=A&action=history /wiki/A?action=info
        /index.php?title=A&diff=prev&oldid=4 /wiki/Special:WhatLinksHere/A /index.php?title=Special%3ALog
        /index.php?title=A&printable=yes /wiki/Sp%C3%A9cial:Pages_li%C3%A9es/A /index.php?title=B:C&returnto=A""",
    "DokuWiki": """/doku.php?id=a&do=edit /doku.php?id=a&rev=1700000000 /a:b?do=revisions /a?do=login&sectok=
        /doku.php?do=export_raw&id=a /doku.php?id=a&do=index /doku.php?id=a&do=media&ns=b""",
    "Drupal": "/user/login?destination=/a /de/user/password /node/4/edit /?q=node/4/revisions /comment/reply/node/4/c",
    "phpBB": "/ucp.php?mode=login /posting.php?mode=quote&p=4 /viewtopic.php?t=4&view=print",
    "Discourse": "/t/a/4.rss /t/a/4/print /session/sso /u/ann/activity/replies",
}
PAGES = """/ /feed/ /2024/03/feed/ /docs/embed/ /docs/user/login /a?action=edit /news?title=A&action=show /a?rev=2
    /wp-admin/admin-ajax.php?action=download /wp-content/uploads/a.pdf /how-to-secure-wp-admin/ /?p=4 /page/2/
    /wiki/A /wiki/Talk:A /wiki/File:A.jpg /wiki/Special:AllPages /wiki/Special:MyLanguage/A /wiki/Special_relativity
    /index.php?title=A /index.php?title=Category:A&pagefrom=B /index.php?title=Special:AllPages&from=B /Special:Offer
    /doku.php?id=a:edit /doku.php?id=start&do=index /doku.php?id=start&idx=a /lib/exe/detail.php?id=a&media=b.jpg
    /doku.php?do=export_code&id=a /node/4 /viewtopic.php?t=4&start=20 /search.php?q=a /t/a/4 /t/a/4?page=2"""


@pytest.mark.parametrize("system", MACHINERY)
def test_machinery_is_named(system):
    assert [path for path in MACHINERY[system].split() if system not in (machinery(SITE + path) or "")] == []


def test_pages_are_no_machinery():
    assert [path for path in PAGES.split() if machinery(SITE + path)] == []


def test_urls_that_log_out():
    out = """/logout /user/logout/?to=a /wp-login.php?action=logout&_wpnonce=1 /doku.php?id=a&do=logout /users/sign_out
        /index.php?title=Special%3AUserLogout /Account/LogOff /logout.php /?logout=1 /my-account/customer-logout/"""
    others = "/blogout /how-to-log-out /logout-button.png /design-outline /catalogoffers /signoffs /login"
    assert [path for path in (out + " " + others).split() if logs_out(SITE + path)] == out.split()


def test_texts_that_log_out():
    out = ["Log Out", "Sign out »", "Logout [ ann ]", "Abmelden", "Se déconnecter", "Выйти"]
    assert list(filter(says_log_out, [*out, "Why we log out", "Log outages", "Hund abmelden", ""])) == out


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("/2024/03/a-post/?reply=1", "/2023/11/another/?reply=22", True),
        ("/index.php?title=A&action=edit", "/index.php?action=edit&title=B", True),
        ("/wiki/A", "/wiki/B", True),
        ("/index.php?title=A&action=edit", "/index.php?title=A&action=view", False),
        ("/index.php?title=A", "/index.php?title=A&oldid=4", False),
        ("/f/posting.php?t=1", "/f/viewtopic.php?t=1", False),
        ("/tag/a", "/news/a", False),
        ("/post/1/edit", "/post/1/photos", False),
        ("/post/1/edit", "/post/22/edit", True),
        ("/wiki/Special:Log", "/wiki/Apples", False),
        ("/about?print=1", "/contact?print=1", True),
        ("/login", "/about", False),
    ],
)
def test_shape(one, other, same):
    assert (shape(SITE + one) == shape(SITE + other)) == same


def test_hosts_share_no_shape():
    assert shape(SITE + "/a") != shape("https://b.example/a")
