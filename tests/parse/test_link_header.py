import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.parse.http.link_header import canonical_in_header, parse_links

SITE = "https://a.example"


@pytest.mark.parametrize(
    ("value", "path"),
    [
        (b"</c>; rel=canonical", "/c"),
        (b'<c>;REL = "Alternate  CANONICAL"', "/dir/c"),
        (b"< /c#top >; rel=canonical ; type=x", "/c"),
        (b"</a,b;c>; rel=canonical", "/a,b;c"),
        (b"</\xe9>; rel=canonical", "/%E9"),
        (rb'</a>; title="\", </b>; rel=canonical"; rel=next, </c>; rel=canonical', "/c"),
        (rb'</c>; crossorigin; rel="canon\ical"', "/c"),
        (b'</c>; rel="canonical', "/c"),
        (b',, junk "a, </b>; rel=canonical", </c>; rel=canonical,', "/c"),
        (b"<open, </c>; rel=canonical", "/c"),
        (b"<mailto:a@a.example>; rel=canonical, </c>; rel=canonical", "/c"),
        (b'</c>; rel=canonical; anchor=""', "/c"),
        (b'</c>; rel=canonical; anchor="page"', "/c"),
        (b'</c>; rel=canonical; anchor="#part"', None),
        (b'</c>; rel=canonical; anchor="/other"', None),
        (b"</c>; rel=next; rel=canonical", None),
        (b"</c>; rel=canonical-ish", None),
        (b"</c>; rev=canonical", None),
        (b"/c; rel=canonical", None),
        (b"<>; rel=canonical", None),
        (b"", None),
    ],
)
def test_canonical(value, path):
    assert canonical_in_header([b"</s>; rel=shortlink", value], SITE + "/dir/page") == (path and SITE + path)


def text(alphabet, **sizes):
    return st.text(alphabet, **sizes).map(str.encode)


@given(st.lists(st.tuples(text('a/,;="'), st.dictionaries(text("ab*", min_size=1), text('a ,;<>"\\=')))))
def test_what_is_written_is_read_back(links):
    def parameter(name, value):
        return b'; %b="%b"' % (name, value.replace(b"\\", b"\\\\").replace(b'"', b'\\"'))

    written = (b"<%b>" % target + b"".join(map(parameter, found, found.values())) for target, found in links)
    assert list(parse_links(b", ".join(written))) == links


@given(st.lists(st.sampled_from([b"<c>", b";rel=canonical"]) | text('<>;,="\\ \n:/[\xe9', max_size=3)).map(b"".join))
def test_any_value_gives_an_http_url_or_nothing(value):
    assert (canonical_in_header([value], SITE + "/") or SITE).startswith("https://")
