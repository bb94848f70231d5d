import random
import re

import pytest

from crawler.parse.http import robots
from crawler.parse.http.robots import Rules, agent_name, groups

SITE = "https://a.example"


def rules(text, agent="warc-crawler"):
    return Rules(text.encode() if isinstance(text, str) else text, agent, 0)


@pytest.mark.parametrize(
    ("user_agent", "name"),
    [
        ("warc-crawler/0.1 (+ops@example.org)", "warc-crawler"),
        ("archive.org_bot", "archive.org_bot"),
        ("UniBot ops@example.org", "UniBot"),
        ("UniBot https://example.org/bot", "UniBot"),
        ("Linux Archive/1.0", "Linux Archive"),
        ("Town Library Bot/2", "Town Library Bot"),
        ("Mozilla/5.0 (compatible; UniBot/1.0; +https://example.org/bot)", "UniBot"),
        ("Mozilla/5.0 (compatible; UniBot +https://example.org/bot)", "UniBot"),
        (
            "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; UniBot/2.1) Chrome/120 Safari/537.36",
            "UniBot",
        ),
        ("Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/128.0 UniBot/1.0 (+https://example.org)", "UniBot"),
        ("Mozilla/5.0 (Windows NT 10.0) Chrome/120 (UniBot/1.0; +https://example.org)", "UniBot"),
        ("Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/128.0", "Mozilla"),
    ],
)
def test_the_name_in_a_user_agent(user_agent, name):
    assert agent_name(user_agent) == name


@pytest.mark.parametrize(
    ("text", "binds"),
    [
        ("User-agent: *\nDisallow: /p", True),
        ("USER-AGENT : WARC-Crawler/1.0 # us\rdisallow:/p\r", True),
        ("User agent: warc-crawler\nDissalow /p", True),
        ("User-agent: other, warc-crawler\nDisallow: /p", True),
        ("User-agent: *\r\nDisallow: /p".encode("utf-16"), True),
        ("User-agent: *\nDisallow: /p".encode("utf-8-sig"), True),
        ("User-agent: warc-crawler\nCrawl-delay: 1\n\nSitemap: /m\nUser-agent: other\nDisallow: /p", True),
        (
            "User-agent: warc-crawler\nDisallow: /a\nUser-agent: b\nAllow: /\nUser-agent: warc-crawler\nDisallow: /p",
            True,
        ),
        ("User-agent: warc-crawler\nDisallow:\nUser-agent: other\nDisallow: /p", False),
        ("User-agent: *\nDisallow: /p\nUser-agent: warc-crawler", False),
        ("User-agent: warc\nUser-agent: warc-crawler2\nUser-agent:\nDisallow: /p", False),
        ("Disallow: /p\nUser-agent: *", False),
    ],
)
def test_which_groups_bind(text, binds):
    assert rules(text).allows(SITE + "/p") != binds


@pytest.mark.parametrize("padding", [0, 100], ids=["few rules", "many rules"])
@pytest.mark.parametrize(
    ("lines", "allowed", "forbidden"),
    [
        ("Disallow: /", "/robots.txt", "/ /a"),
        ("Disallow: *\nAllow: /$", "/", "/a /?a"),
        ("Disallow: /a\nAllow: /a/b\nDisallow: /a/b/c", "/A /a/b", "/a /ab /a/b/c"),
        ("Disallow: /a\nAllow: /a", "/a", ""),
        ("Disallow: /*.gif$", "/a.gif?x /a.gifs", "/a.gif /a.gif.gif"),
        ("Disallow: /a?", "/a", "/a? /a?b"),
        ("Disallow: /ツ\nDisallow: /%62%7e", "/%E3%83", "/%E3%83%84 /%e3%83%84 /b~ /%62~"),
        ("Disallow: /à", "/%C3%A9", "/%C3%A0"),
        ("Disallow: /a%2fb\nDisallow: /c/d", "/a/b /c%2Fd", "/a%2Fb"),
        ("Disallow: /a?u=https://b", "/a?u=https", "/a?u=https%3A%2F%2Fb /a?u=https://b"),
        ("Disallow: /a-%2A\nDisallow: /b-%24\nDisallow: /c$d", "/a-x /b- /c", "/a-* /b-$ /c$d"),
        ("Disallow: https://a.example/a", "/b", "/a"),
        ("Disallow: /" + "*a" * 50 + "b", "/" + "a" * 2000, "/" + "a" * 50 + "b"),
    ],
    ids=lambda value: value[:20],
)
def test_which_rule_decides(lines, allowed, forbidden, padding):
    found = rules(f"User-agent: *\n{lines}\n" + "".join(f"Disallow: /other{n}\n" for n in range(padding)))
    assert [path for path in (allowed + " " + forbidden).split() if found.allows(SITE + path)] == allowed.split()


def test_the_index_agrees_with_trying_every_rule():
    chance = random.Random(1)

    def path(letters, most):
        return "/" + "".join(chance.choices(letters, k=chance.randrange(most)))

    for _ in range(20):
        table = [(chance.random() < 0.5, path("abc/*", 10) + chance.choice(["", "$"])) for _ in range(150)]
        found = rules("User-agent: *\n" + "".join(f"{'Allow' if ok else 'Disallow'}: {rule}\n" for ok, rule in table))
        patterns = [(re.compile(rule.replace("*", ".*")), (len(rule), ok)) for ok, rule in table]
        for target in (path("abc/", 14) for _ in range(50)):
            expected = max((rank for pattern, rank in patterns if pattern.match(target)), default=(0, True))[1]
            assert found.allows(SITE + target) == expected, target


@pytest.mark.parametrize(
    ("text", "delay"),
    [
        ("User-agent: *\nCrawl-delay: 2.5", 2.5),
        ("User-agent: *\nCrawl-delay: nan\nCrawl-delay: -1\nCrawl-delay: 3 seconds", 3),
        ("User-agent: other\nCrawl-delay: 30\n\nUser-agent: *\nDisallow: /a", 0),
        ("User-agent: *\nCrawl-delay: 1\n\nUser-agent: other\nCrawl-delay: 30", 1),
    ],
)
def test_crawl_delay(text, delay):
    assert rules(text).delay == delay


def test_unknown_lines_are_handed_on():
    text = "User-agent: other\nNote: a\nDisallow: /\nUser-agent: *\nContent-Signal: ai-train=no # é\nAllow: /é\n"
    assert groups(text.encode(), "warc-crawler") == [("content-signal", "ai-train=no"), ("allow", "/é")]


def test_many_rules_take_little_more_room_than_their_text():
    text = "User-agent: *\n" + "".join(f"Disallow: /*/c{n}/*?*s=*\n" for n in range(18_000))
    found = rules(text)
    assert len(text) / 2 < found.size < len(text) * 1.5
    assert (found.allows(SITE + "/a/c17999/b?s=1"), found.allows(SITE + "/a/c18000/b?s=1")) == (False, True)


def test_half_a_rule_at_the_size_limit_is_not_read():
    content = b"User-agent: *\n".ljust(robots.MAX_BYTES - 12, b"#") + b"\nDisallow: /only-this"
    assert rules(content).allows(SITE + "/page")


def test_rules_are_kept_for_a_day():
    assert Rules(b"", "warc-crawler", 1000).expires == 1000 + 86400
