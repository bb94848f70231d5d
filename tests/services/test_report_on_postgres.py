"""The queries behind the summary, `changes`, `show`, `refetch` and the report, on PostgreSQL."""

from contextlib import closing

from commands.story import three_nights


def test_three_nights(tmp_path, state_url):
    with closing(three_nights(tmp_path, STATE_URL=state_url)) as telling:
        nights = next(telling)
        crawl, site = nights.crawl, nights.site
        assert all(words in nights.printed[2] for words in ("Anubis", "PARSE_MAX_SIZE", "RENDER=auto"))
        assert "[-40-]{+45+}" in crawl.command("changes", "--since", "2001-01-01", "--diff").stdout
        assert "The fee is 45" in crawl.command("show", site("/liar")).stdout
        assert crawl.command("refetch", "--status", "gone,retry").stdout.startswith("Made 2 URLs due")
        page = crawl.command("report", "-o", "-").stdout
        for words in ("1 site answered with a bot", "1 site grew", "fetch of 2 URLs failed", "?day=…", "unchanged: 24"):
            assert words in page
        gaps = crawl.command("gaps").stdout
        assert "machinery, 1 URL" in gaps and site("/wp-login.php") in gaps and "Gaps " in nights.printed[2]
