import random
import re

from crawler.parse.content.diff import word_diff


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
