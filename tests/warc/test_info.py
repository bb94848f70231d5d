import pytest
from support.crawl import config_of

from crawler.warc.info import info_fields


@pytest.mark.parametrize(
    "general, own, policy",
    [(True, True, "obey"), (False, False, "ignore"), (True, False, "varies by site"), (False, True, "varies by site")],
)
def test_it_says_where_robots_txt_was_obeyed(general, own, policy):
    site = {"ROBOTSTXT_OBEY": own, "USER_AGENT": "Other/1", "DEFAULT_REQUEST_HEADERS": {"X-Key": "a secret"}}
    fields = list(info_fields(config_of(ROBOTSTXT_OBEY=general, SITES={"a.test": site}), 1))
    assert dict(fields)["robots"] == policy
    assert [value for name, value in fields if name == "site-setting"] == [
        f"a.test ROBOTSTXT_OBEY={own}",
        "a.test USER_AGENT=Other/1",
    ]
    assert "secret" not in str(fields)
