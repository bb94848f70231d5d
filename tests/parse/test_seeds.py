import csv
import gzip
import io
import random

import pytest

from crawler.config.sites import VARYING
from crawler.crawl.seeds.seed_file import read_seeds
from crawler.errors import BadInput
from crawler.parse import urls
from crawler.parse.seeds.seeds import Remark, Seed, parse_seeds

A, B, C = "https://a.example/x", "http://b.example/p,q?r=1,2;3", "https://c.example/café"
URLS = [A, B, "https://c.example/caf%C3%A9"]
PLAIN = f"{A}\n{B}\n{C}\n"


@pytest.fixture
def read(tmp_path):
    def read(data, name="seeds.txt"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        results = list(read_seeds(tmp_path / name))
        seeds = [each for each in results if isinstance(each, Seed)]
        return seeds, [each for each in results if isinstance(each, Remark) and each.bad]

    return read


FORMS = {
    **{codec: PLAIN.encode(codec) for codec in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
    "CRLF": PLAIN.strip().replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "gzip": gzip.compress(PLAIN.encode("utf-16")),
    "pasted together": f"{A}\n\ufeff{B}\n{C}\n\x1a",
    "comments": f"# mine\n\n  {A}  # note\n#{A}/old\n\t{B}#top\n{C}\u00a0\n",
    "a comment like a header": f"# seeds, one URL a line\n{PLAIN}",
    "title": f"Sites to keep, 2024\n\n{PLAIN}",
    "a stray NUL": f"{A}\0\n{B}\n{C}\n",
    "heading": f"URL\n{PLAIN}",
    "quotes": f"\"{A}\"\n'{B}'\n<{C}>\n",
    "a list from a program": f'"{A}",\n"{B}",\n"{C}"\n',
    "an unclosed quote": f'"{A}\n{B}\n{C}\n',
    "bullets": f"- {A}\n* {B}\n3. {C}\n",
    "one line": f"{A} {B}, {C}",
    "Nutch": f"{A}\tnutch.score=2\tk=v\n{B}\n{C}\tk=v\n",
    "CSV": f'Title,\n\nName,URL\nAmazon.com,{A}\n"b, ""two""","{B}"\n,\nc,{C}\n',
    "CSV, header unknown": f'Links\nNom,Adresse\na,{A}\nb,"{B}"\nc,{C}\n',
    "CSV, no header": f'# seeds\n1,{A}\n2,"{B}"\n3,{C}\n',
    "CSV, header in a comment": f'# url,note\n{A},x\n"{B}",y\n{C},z\n',
    "CSV, a row commented out": f'1,{A}\n#2,http://no.example/\n3,"{B}"\n4,{C}\n',
    "CSV, numbered": f'#,url\n1,{A}\n2,"{B}"\n3,{C}\n',
    "CSV, lines in a cell": f'url,note\n{A},"one\n\nhttp://no.example/\n"\n"{B}",x\n{C},"y\nz"\n',
    "CSV, two URL columns": f'Referrer,Page URL\nhttp://no.example/,{A}\nhttp://no.example/,"{B}"\n,{C}\n',
    "semicolons": f'sep=;\nnote;url\na, b;{A}\nb;"{B}"\nc;{C}\n',
    "TSV": f"id\tlink\n1\t{A}\n2\t{B}\n3\t{C}\n",
    "Markdown": f"| name | url |\n|---|---|\n| a | {A} |\n| b | {B} |\n| c | {C} |\n",
}


@pytest.mark.parametrize("data", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("name", ["seeds.txt", "seeds.csv"])
def test_every_form_gives_the_same_seeds(read, data, name):
    seeds, bad = read(data, name)
    assert ([seed.url for seed in seeds], bad) == (URLS, [])


@pytest.mark.parametrize("above", ["", "# places, by hand\n", "# url list; do not edit\n", "url\n"])
@pytest.mark.parametrize(
    "url", ["https://a.example/@52.5,13.4,9z", "https://a.example/p;id=1", "http://a.example/?f=a|b"]
)
def test_a_delimiter_in_every_url_makes_no_table(read, above, url):
    assert [seed.url for seed in read(f"{above}{url}\n{url}2\n")[0]] == [url, url + "2"]


@pytest.mark.parametrize(
    ("line", "url", "bare"),
    [
        ("example.org", "https://example.org/", True),
        ("- example.org", "https://example.org/", True),
        ("1,example.org", "https://example.org/", True),
        ("\texample.org", "https://example.org/", True),
        ("//example.org/a", "https://example.org/a", True),
        ("bücher.example:81/a", "https://xn--bcher-kva.example:81/a", True),
        ("пример.рф", "https://xn--e1afmkfd.xn--p1ai/", True),
        ("उदाहरण.भारत", "https://xn--p1b6ci4b4b3a.xn--h2brj9c/", True),
        ("my_host.example", "https://my_host.example/", True),
        ("localhost:8000", "https://localhost:8000/", True),
        ("[::1]:8000", "https://[::1]:8000/", True),
        ("HTTP://Intranet", "http://intranet/", False),
        ("http://a.example/a b.pdf", "http://a.example/a%20b.pdf", False),
    ],
)
def test_hosts(read, line, url, bare):
    assert read(line) == ([Seed(1, url, bare)], [])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ftp://a.example/", "not ftp"),
        ("mailto:me@a.example", "not mailto"),
        ("me@a.example", "not a URL"),
        ("some words", "not a URL"),
        ("http://[oops", "not valid"),
        ("http://a..example/", "not valid"),
        ("http://a.example/" + "x" * 200_000, "longer than"),
        (f"{A}\tdepth=-1", "depth must"),
        (f"{A}\tscope=world", "scope must"),
        (f"{A}\tinterval=1.500h", "interval must"),
        (f"{A}\tinterval=2 months", "interval must"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_line_is_named_and_spoils_no_other(read, line, cause):
    seeds, [remark] = read(f"{A}\n\n{line}\n{B}\n")
    assert ([seed.line for seed in seeds], remark.line) == ([1, 4], 3)
    assert cause in remark.text


def test_a_name_is_not_taken_for_a_missing_url(read):
    assert read(f"name,url\na,{A}\nAmazon.com,\n") == ([Seed(2, A)], [Remark(3, "this row has no URL")])


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (f"url,depth,scope,interval\n{A},2,Prefix,12h", (2, "prefix", 43200)),
        (f"url,depth,scope,interval\n{A},0,,0", (0, None, 0)),
        (f"Max depth;Site;Recrawl interval (days)\n2,0;{A};7", (2, None, 604800)),
        (f"url,interval_hours\n{A},90 minutes", (None, None, 5400)),
        (f'url,interval\n{A},"86,400"', (None, None, 86400)),
        (f"url,scope note\n{A},all of it", (None, None, None)),
        (f"{A}\tnutch.fetchInterval=60\tdepth=1", (1, None, 60)),
    ],
)
def test_options(read, data, options):
    [seed], bad = read(data)
    assert (seed.url, (seed.depth, seed.scope, seed.interval), bad) == (A, options, [])


def test_credentials_are_set_apart(read):
    assert read("http://me:p%40ss@a.example/@x")[0] == [Seed(1, "http://a.example/@x", credentials=b"me:p@ss")]


@pytest.mark.parametrize(
    "password", ["secret", "secret,x", "x,secret", "secret #x", "secret/x", "secret#", "a@secret,x"]
)
@pytest.mark.parametrize("form", ["http://me:{}@[oops", "ftp://me:{}@a.example", "me:{}@a.example"])
@pytest.mark.parametrize("above", [f"{A}\n", f"url,depth\n{A},1\n"])
def test_no_remark_shows_a_password(read, above, form, password):
    seeds, bad = read(above + form.format(password))
    assert bad
    assert "secret" not in repr((bad, [seed.url for seed in seeds]))


@pytest.mark.parametrize(
    ("data", "cause"), [(b"PK\x03\x04...", "workbook"), (gzip.compress(PLAIN.encode())[:-9], "cannot read")], ids="zg"
)
def test_an_unreadable_file(read, data, cause):
    with pytest.raises(BadInput, match=cause):
        read(data)


def test_any_table_that_csv_writes_is_read(read, rounds=300):
    chance = random.Random(1)
    for _ in range(rounds):
        out, column = io.StringIO(), chance.randrange(3)
        writer = csv.writer(out, delimiter=chance.choice(",;\t"), quoting=chance.choice([csv.QUOTE_ALL, 0]))
        for cell in ("URL", A, B, C):
            row = ["".join(chance.choices('ab ,;"\n', k=chance.randrange(6))) for _ in range(2)]
            row = ["name", "note"] if cell == "URL" else row
            writer.writerow([*row[:column], cell, *row[column:]])
        seeds, bad = read(out.getvalue())
        assert ([seed.url for seed in seeds], bad) == (URLS, []), out.getvalue()


def test_any_bytes_give_normal_urls_and_printable_remarks(read, rounds=500):
    chance = random.Random(2)
    parts = [
        A.encode(),
        b"http://",
        b"a.example",
        b"url",
        b"depth",
        *(bytes([n]) for n in b"\n\n\r\t ,;|\"'#@:=1\x1b\xe9"),
    ]
    for _ in range(rounds):
        data = b"".join(chance.choices(parts, k=chance.randrange(25)))
        seeds, bad = read(data)
        assert all(urls.normalize(seed.url) == seed.url for seed in seeds), data
        assert all(min(remark.text) >= " " for remark in bad), data


@pytest.mark.parametrize("codec", ["utf-8", "cp1252", "utf-16", "utf-16-le"])
def test_an_accent_is_read_wherever_it_stands(read, codec):
    for filler in (*range(65536 - 26, 65536 - 18), 32768 - 24, 200_000):
        data = ("#" * 99 + "\n") * (filler // 100) + "#" * (filler % 100) + f"\n{C}\n"
        assert [seed.url for seed in read(data.encode(codec))[0]] == URLS[2:], filler


@pytest.mark.parametrize("codec", ["utf-8", "cp1252", "utf-16"])
def test_any_accents_are_read(read, codec):
    chance = random.Random(3)
    letters = "abc/-1éèüößñçåÉ€" + ("" if codec == "cp1252" else "яж東京한ع")
    for _ in range(100):
        paths = ["".join(chance.choices(letters, k=chance.randrange(1, 9))) for _ in range(chance.randrange(1, 4))]
        lines = [f"https://a.example/x{path}" for path in paths]
        assert [seed.url for seed in read("\n".join(lines).encode(codec))[0]] == list(map(urls.normalize, lines))


@pytest.mark.parametrize("between", ["", "#\n" * 40_000], ids=["near", "far apart"])
def test_a_line_in_another_encoding_is_bad_and_not_misread(read, between):
    seeds, [remark] = read(f"{C}\n{between}".encode() + f"{C}\n".encode("cp1252"))
    assert [seed.url for seed in seeds] == URLS[2:]
    assert "save the list as UTF-8" in remark.text


@pytest.mark.parametrize(
    "heading",
    [
        "delay",
        "Exclude",
        "User-Agent",
        "userAgent",
        "Crawl delay (s)",
        "max pages",
        "frequency",
        "depth level",
        *sorted(set(VARYING) - {"crawl_depth", "crawl_scope", "recrawl_interval", "contact"}),
    ],
)
def test_a_column_like_a_setting_gets_one_warning(heading):
    remark, *seeds = parse_seeds([f"url,{heading},depth", f"{A},5,1", f"{A}2,5,"])
    assert (remark.line, remark.bad, remark.warn) == (1, False, True)
    assert f'"{heading}"' in remark.text and "SITES" in remark.text
    assert seeds == [Seed(2, A, depth=1), Seed(3, A + "2")]


def test_a_field_like_a_setting_gets_one_warning():
    remark, *seeds = parse_seeds([f"{A}\tdelay=5\tnutch.score=1", f"{A}2\tdelay=5"])
    assert '"delay"' in remark.text and "SITES" in remark.text
    assert seeds == [Seed(1, A), Seed(2, A + "2")]


def test_other_columns_get_none():
    assert list(parse_seeds(["Name,Sitemap URL,Scope note,Contact,Agency", f"a,{A},b,c,d"])) == [Seed(2, A)]
