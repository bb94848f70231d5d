"""What `crawl seeds` says, and the budgets and logins that pass through Scrapy. tests/simulated has the rules."""

import subprocess

from support.web import html, linking, response, with_cookie

OK = html()


def test_with_nothing_due_it_says_so_and_writes_no_file(serve, new_crawl):
    web = serve(default=OK)
    crawl = new_crawl([web("/")])
    crawl.run()
    before, due = sorted(crawl.dir.rglob("*")), crawl.state()[web("/")]["next_fetch_at"]
    said = crawl.run().stdout
    assert all(text in said for text in ("Nothing is due", due, "RECRAWL_INTERVAL=0"))
    assert (sorted(crawl.dir.rglob("*")), len(web.visits)) == (before, 2)


def test_a_summary_that_nobody_reads_fails_no_run(serve, new_crawl):
    crawl = new_crawl([serve(default=html())("/")])
    environment = crawl.environment | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(crawl.argv("crawl", "seeds"), env=environment, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0


def test_the_user_agent_carries_the_contact_or_the_run_warns_once(serve, new_crawl):
    web = serve(default=OK)
    assert "CONTACT" not in new_crawl([web("/a")]).run().stderr
    assert web.visits[0].fields["user-agent"].endswith(" (+ops@example.org)")
    assert new_crawl([web("/a"), web("/b")], CONTACT=None).run().stderr.count("CONTACT") == 1


def test_a_time_budget_ends_the_run_while_a_host_is_stuck(serve, new_crawl):
    stuck = serve(default=[100])
    crawl = new_crawl([stuck(f"/{n}") for n in range(2000)], CLOSESPIDER_TIMEOUT=0.5)
    assert "left for later 2,000" in crawl.run().stdout


def test_a_login_is_kept_and_stays_out_of_the_archive(serve, new_crawl, tmp_path):
    home = linking("/minutes", "/account?action=logout", fields=["Set-Cookie: sid=renewed-secret; Path=/"])
    refused = response("", 403)
    web = serve(
        {
            "/": with_cookie("sid=first-secret", home, refused),
            "/minutes": with_cookie("sid=renewed-secret", html(), refused),
        }
    )
    (tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tfirst-secret\n")
    crawl = new_crawl([web("/")], CRAWL_DEPTH=1, SKIP_MACHINERY=False, COOKIES_FILE=tmp_path / "cookies.txt")
    log = crawl.run(LOG_LEVEL="DEBUG").stderr
    assert (web.take_paths(), crawl.statuses(web("/minutes"))) == (["/", "/minutes"], [200])
    assert b"secret" not in b"".join([log.encode(), *(record.block for record in crawl.records())])


def test_our_own_outage_is_no_fault_of_the_sites(new_crawl):
    crawl = new_crawl(["site.test"], NETWORK_OUTAGE_WAIT=0.2, RECRAWL_MAX_FAILURES=1)
    crawl.environment["https_proxy"] = "127.0.0.1:1"
    for _ in range(2):
        assert "our proxy cannot be reached" in crawl.run(expect=1).stderr
    assert [(url, row["status"], row["retries"]) for url, row in crawl.state().items()] == [
        ("https://site.test/", "unfetched", 0)
    ]
