"""ReplayWeb.page's index, without a browser. tests/services holds it to the real service worker."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.warcs import FORM, JSON, entry, package_of

from crawler.archive.wacz import wacz
from crawler.store.scratch import package_notes
from crawler.warc.browser_index import browser_key
from crawler.warc.browser_queries import lookup_url

URL = "http://www.example.test/api"


def looked_up(sent_type, sent):
    return lookup_url(URL, entry(URL, b"", "POST", sent, sent_type).capture.request)


@pytest.mark.parametrize(
    "sent_type, sent, query",
    [
        (FORM, "q=caf%C3%A9+au%20lait&r=a%26b%3d1", "q=caf%C3%A9+au%20lait&r=a%26b%3d1"),
        (JSON, json.dumps({"q": "", "b": [1e21, 2.0], "7": None}), "7=null&b=1e%2B21&b.2_=2"),
        (JSON, '["{ a(id: 2) }"]', "={+a(id%3A+2)+}"),
        (JSON, "[NaN]", ""),
        ("text/xml", "<é/>", "__wb_post_data=POkvPg=="),
    ],
)
def test_a_body_is_spelt_as_warcio_js_spells_it(sent_type, sent, query):
    assert looked_up(sent_type, sent.encode()) == f"{URL}?__wb_method=POST&{query}"


@given(
    st.sampled_from([FORM, JSON, "text/plain", "multipart/form-data; boundary=b", "multipart/form-data", None]),
    st.binary() | st.text().map(str.encode) | st.sampled_from([b"[" * 9000, b'["\\ud800", 1e999]', b"a=%41" * 30000]),
)
def test_any_body_gives_a_key_of_one_word(sent_type, sent):
    assert len(browser_key(looked_up(sent_type, sent)).split()) == 1


def test_a_path_with_more_queries_than_can_be_searched_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(package_notes, "SHORT_STRETCH", 2)
    monkeypatch.setattr(wacz, "MAX_STRETCH", 3)
    paths = ["/a?1", "/a?2", "/a?3", "/b/2026/1", "/b/2026/2", "/b/2026/3", "/b/?page=2"]
    _, contents = package_of(tmp_path, [entry(f"http://example.test{path}") for path in paths])
    assert contents.crowded == ["test,example)/b/"]
