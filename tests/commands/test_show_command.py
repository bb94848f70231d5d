import json
from contextlib import closing

import pytest
from commands.story import ZIPPED
from support.crawl import config_of

from crawler.report.url.absence import explain
from crawler.report.url.terminal import for_terminal, url_text
from crawler.report.url.url_details import details_of, find
from crawler.store.db.connect import connect


@pytest.fixture
def ask(story):
    """What `show --json` prints, without a process for each question."""
    config = config_of(**story.crawl.settings)
    with closing(connect(config, writing=False)) as db:

        def answer(text):
            url, row = find(db, text)
            return details_of(db, config, row) if row else explain(db, config, url)

        yield answer


def test_a_record_has_its_history_and_who_names_it(story):
    site = story.site
    facts = json.loads(story.crawl.command("show", site("/same#part"), "--json").stdout)
    assert facts.items() >= story.crawl.state()[site("/same")].items()
    assert [(each["run"], each["type"]) for each in facts["captures"]] == [(2, "revisit"), (1, "response")]
    assert facts["found"] == [{"url": site("/"), "as": "seed"}, {"url": site("/same"), "as": "link"}]
    assert {"url": site("/copy"), "status": "duplicate"} in facts["canonical_of"]["urls"]
    assert facts["redirected_from"] == {"count": 1, "urls": [{"url": site("/older"), "status": "redirect"}]}


def test_redirect_chains_end(story, ask):
    assert [hop["url"] for hop in ask(story.site("/old"))["redirect_chain"]] == [
        story.site(path) for path in ("/old", "/older", "/same")
    ]
    assert len(ask(story.site("/loop"))["redirect_chain"]) == 2


def test_it_says_why_a_url_was_not_fetched(story, ask):
    assert "robots.txt" in url_text(ask(story.site("/private/page")))
    assert "refuted" in url_text(ask(story.site("/liar")))


def test_with_no_scheme_the_captured_form_is_shown(story, ask):
    assert ask(f"localhost:{story.fading.port}/bare")["url"] == story.fading("/bare")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("/too-deep", "/edge links to it, but that page is at the last depth"),
        ("/private/other", "robots.txt forbids it"),
        ("/never", "no page that was read links to it"),
        ("/Same/?x=1", "not known"),
        ("/same/", "Similar URLs"),
        ("http://127.0.0.9:9/elsewhere", "outside the scope"),
        ("http://127.0.0.9:9/original", "names it as canonical, but targets on another site"),
        ("https://unheard.example/", "no URL of unheard.example is in the crawl"),
    ],
)
def test_an_unknown_url_is_explained(story, ask, url, words):
    assert words in url_text(ask(url if "://" in url else story.site(url)))


def test_a_seed_that_no_run_has_read(story, own_copy):
    own_copy.set_seeds(["# new", story.site("/new")])
    assert "on line 2 of" in own_copy.command("show", story.site("/new"), expect=1).stdout


@pytest.mark.parametrize(("path", "text"), [("/zipped", ZIPPED), ("/tagged", "tagged page"), ("/changing", "second")])
def test_the_body_is_decoded_and_found_through_revisits(story, path, text):
    assert text.encode() in story.crawl.command("show", story.site(path), "--body", text=False).stdout


def test_no_body_is_an_error_with_its_reason(story):
    done = story.crawl.command("show", story.site("/private/page"), "--body", expect=1)
    assert not done.stdout and "robots.txt" in done.stderr


def test_an_error_page_is_not_passed_off_as_the_page(story):
    done = story.crawl.command("show", story.fading("/0"), "--body")
    assert done.stdout == "gone" and "HTTP 410; a whole page was archived at" in done.stderr


def test_a_terminal_gets_no_control_characters(story, ask):
    assert b"".join(for_terminal([b"a\x1b[2J\tb\r\ncaf\xc3", b"\xa9\rx"])) == "a\\x1b[2J\tb\r\ncafé\\rx".encode()
    assert "\\x1b" in url_text(ask(story.site("/same")) | {"reason": "\x1b[2J"})


def shown(nights, path, *words, **options):
    return nights.crawl.command("show", nights.site(path), *words, **options)


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/liar", 'refuted: it lacks "The fee is'),
        ("/wp-login.php?action=lostpassword", "(SKIP_MACHINERY)"),
        ("/long", "PARSE_MAX_SIZE"),
        ("/app", "empty shell"),
        ("/guarded", "Anubis"),
    ],
)
def test_it_says_what_became_of_a_page(nights, path, words):
    assert words in shown(nights, path).stdout


def test_it_names_the_entries_of_sites_that_apply(nights):
    sites = json.dumps({place: {"CRAWL_DEPTH": 2} for place in (nights.site("/fe"), nights.site("/x"), "127.0.0.1")})
    assert json.loads(shown(nights, "/fees", "--json", SITES=sites).stdout)["sites"] == [
        "127.0.0.1",
        nights.site("/fe"),
    ]
    assert nights.site("/x") in shown(nights, "/xy", SITES=sites, expect=1).stdout.partition("SITES")[2]


def test_a_diff_passes_over_captures_with_the_same_content(nights):
    earlier, later, passage = shown(nights, "/fees", "--diff").stdout.splitlines()
    assert earlier.startswith("--- run 1,") and later.startswith("+++ run 3,")
    assert "[-40-]{+45+}" in passage
    assert shown(nights, "/noisy", "--diff").stdout.startswith("The content of run 3,")
    assert "only one whole capture" in shown(nights, "/arrives", "--diff").stdout
    assert "no words to compare" in shown(nights, "/paper.pdf", "--diff").stdout


def test_captures_are_chosen_by_time(nights):
    first, second, _ = (record.fields["WARC-Date"] for record in nights.crawl.captures()[nights.site("/fees")])
    assert "is 40 euros" in shown(nights, "/fees", "--body", "--at", first).stdout
    assert 'content="2f00d"' in shown(nights, "/fees", "--body", "--at", second).stdout
    assert "+++ run 2," in shown(nights, "/fees", "--diff", "--at", second).stdout
    assert "is that of run 2," in shown(nights, "/fees", "--diff", "--from", second).stdout
    assert "no capture that early" in shown(nights, "/fees", "--body", "--at", "2001-01-01", expect=1).stderr


def test_a_challenge_is_never_the_page(nights):
    body = shown(nights, "/guarded", "--body")
    assert "opens at 10" in body.stdout and "bot challenge by Anubis" in body.stderr
    assert "bot challenge by Anubis" in shown(nights, "/guarded", "--body", "--at", "2999-01-01").stderr
    assert "+++ run 2," in shown(nights, "/guarded", "--diff").stdout


def test_no_word_of_a_withheld_page_is_handed_out(nights):
    for option in ("--body", "--diff"):
        done = shown(nights, "/fees", option, WITHHOLD="/fees$", expect=1)
        assert not done.stdout and "(WITHHOLD)" in done.stderr
    for pattern in ("/fees$", "/liar$"):
        assert "The fee" not in shown(nights, "/liar", "--json", WITHHOLD=pattern).stdout
