import random
import re

from crawler.parse.content.content import content_of
from crawler.parse.content.diff import data_diff, line_diff
from crawler.parse.content.watched import Watched
from crawler.parse.html.page import Document
from crawler.parse.http.head import parse_head

HTML = parse_head(b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n")


def word_diff(before, after):
    return map(str, line_diff(list(map(Watched, before)), list(map(Watched, after))))


def page_diff(template, *values):
    pages = (content_of(Document("https://example.org/", HTML, template.format(*each).encode())) for each in values)
    return list(map(str, line_diff(*(page.lines for page in pages))))


def test_words_are_marked_with_a_little_context():
    words = [f"w{n}" for n in range(40)]
    edited = ["new" if word in ("w10", "w12", "w38") else word for word in words]
    assert list(word_diff(["same", " ".join(words)], ["same", " ".join(edited)])) == [
        "… w4 w5 w6 w7 w8 w9 [-w10-]{+new+} w11 [-w12-]{+new+} w13 w14 w15 w16 w17 w18 …",
        "… w32 w33 w34 w35 w36 w37 [-w38-]{+new+} w39",
    ]


def test_whole_lines_come_and_go():
    assert list(word_diff(["a", "old one", "b"], ["new one", "a", "b"])) == ["{+new one+}", "[-old one-]"]
    assert list(word_diff(["a b"], ["a", "b"])) == []


def test_the_marks_account_for_every_word():
    rng = random.Random(1)
    for _ in range(300):
        before, after = ([" ".join(rng.choices("abcdef", k=rng.randrange(5))) for _ in range(6)] for _ in "12")
        shown = "\n".join(word_diff(before, after))
        gone, come = " ".join(re.findall(r"\[-(.*?)-\]", shown)), " ".join(re.findall(r"\{\+(.*?)\+\}", shown))
        assert sorted(" ".join([*before, come]).split()) == sorted(" ".join([*after, gone]).split())


def test_a_large_page_keeps_a_small_diff():
    lines = [f"line {n}" for n in range(30_000)]
    assert list(word_diff(lines, [*lines[:9], "line nine", *lines[10:]])) == ["line [-9-]{+nine+}"]
    rng = random.Random(1)
    [shown] = word_diff(*([" ".join(rng.choices("ab", k=50_000))] for _ in "12"))
    assert "more characters" in shown
    assert len(shown) < 5000


def test_a_passage_comes_with_its_heading_and_a_cell_with_its_row():
    page = "<h2>Cases</h2><table><tr><td><p>Kent<td><p>{}</table><h2>Fees</h2><dl><dt>Adults<dd>{} euros</dl>"
    assert page_diff(page, (351, 40), (381, 45)) == [
        "Cases › Kent › [-351-]{+381+}",
        "Fees › Adults › [-40-]{+45+} euros",
    ]


def test_a_clock_is_not_shown():
    page = "<h2>Posted {0} hours ago</h2><p>Edited {0} days ago</p><p>{1} euros</p>"
    assert page_diff(page, (3, 40), (5, 45)) == ["Posted … › [-40-]{+45+} euros"]


def test_text_without_spaces_is_marked_where_it_differs():
    page = "<p>市役所の窓口は平日の午前九時から開いています。手数料は{}円です。</p>"
    assert page_diff(page, [300], [450]) == ["…す。手数料は[-300-]{+450+}円です。"]
    [shown] = word_diff(["x=1;" * 2000 + "fee=40"], ["x=1;" * 2000 + "fee=45"])
    assert shown.endswith("fee=[-40-]{+45+}") and len(shown) < 50


def test_words_at_the_start_of_a_line_keep_their_spaces():
    assert list(word_diff(["b c"], ["a b c"])) == ["{+a+} b c"]
    assert list(word_diff(["a b c"], ["b c"])) == ["[-a-] b c"]


def test_json_differs_by_path_and_a_new_item_moves_no_other():
    items = [{"id": n, "price": 10} for n in range(300)]
    edited = [{"id": -1}, *items[:200], {"id": 200, "price": 12}, *items[201:]]
    assert list(map(str, data_diff({"items": items, "old": None}, {"items": edited}))) == [
        'items[0]: {+{"id": -1}+}',
        "items[201].price: [-10-]{+12+}",
        "old: [-null-]",
    ]


def test_a_cell_names_its_own_row_when_every_row_differs_and_one_is_new():
    row = "<tr><td>{0}<td>one two three four five six seven {1} eight nine ten eleven twelve thirteen"
    old, new = ("".join(row.format(name, number) for name in names) for names, number in (("AB", 1), ("ABC", 2)))
    assert [passage[:4] for passage in page_diff("<table>{}</table>", [old], [new])][:2] == ["A › ", "B › "]
