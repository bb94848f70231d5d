import time

import pytest

from crawler.render.memory import MIB, memory_limit, room_within
from crawler.render.messages import Reply, Request
from crawler.render.polls import Polls
from crawler.render.routes import seeds_routes
from crawler.render.verdict import Cause, Evidence, Miss, judge

PAGE, OWN, OTHER = "https://www.example.org/", "https://api.example.org/fares", "https://other.test/collect"
WORDY, SORRY = "Fares\n" + "A crossing costs four euros. " * 9, "Fares\nSomething went wrong."


@pytest.mark.parametrize(
    ("miss", "text", "finished"),
    [
        (Miss(OWN, Cause.FAILED, "HTTP 503"), WORDY, False),
        (Miss(OWN, Cause.FAILED, "HTTP 503", failures=4), WORDY, True),
        (Miss(OWN, Cause.FAILED, "HTTP 503", failures=4), SORRY, False),
        (Miss(OWN, Cause.FORBIDDEN, "robots.txt"), WORDY, False),
        (Miss(OWN, Cause.DENIED, "HTTP 401"), WORDY, True),
        (Miss(OWN, Cause.DENIED, "HTTP 401", used_to_work=True), WORDY, False),
        (Miss(OWN, Cause.UNWANTED, "excluded"), WORDY, True),
        (Miss(OTHER, Cause.FAILED, "HTTP 503"), WORDY, True),
        (Miss(OTHER, Cause.FAILED, "HTTP 503", used_to_work=True), WORDY, False),
        (Miss(OTHER, Cause.PUT_OFF, "SITE_BUDGET"), WORDY, False),
        (Miss(OTHER, Cause.UNWANTED, "a POST"), WORDY, True),
        (Miss(OTHER, Cause.UNWANTED, "a POST"), SORRY, False),
        (Miss(OTHER, Cause.UNWANTED, "a POST"), "Fares\nJotain meni pieleen.", False),
    ],
)
def test_a_miss_counts_if_the_page_needed_it(miss, text, finished):
    assert (judge(Evidence(PAGE, None, [miss], text)) is None) == finished


def test_a_page_that_shows_what_it_did_has_missed_nothing():
    assert judge(Evidence(PAGE, None, [Miss(OWN, Cause.FAILED, "HTTP 503")], WORDY, as_before=True)) is None


@pytest.mark.parametrize(
    ("content", "was_finished", "finished"),
    [
        ("Fares\nLoading…", False, False),
        ("Loading docks open at six.", False, True),
        ("", True, False),
        ("", False, True),
    ],
)
def test_a_page_that_never_shows_anything_is_unfinished(content, was_finished, finished):
    assert (judge(Evidence(PAGE, None, [], f"Title\n{content}", was_finished=was_finished)) is None) == finished


def test_a_page_that_was_cut_short_is_better_than_none_but_an_apology_is_not():
    assert judge(Evidence(PAGE, "still busy", [], WORDY)).is_worth_keeping
    assert not judge(Evidence(PAGE, "still busy", [], SORRY)).is_worth_keeping
    assert not judge(Evidence(PAGE, None, [Miss(OWN, Cause.FAILED, "HTTP 503")], WORDY)).is_worth_keeping


@pytest.mark.parametrize(
    ("query", "body", "answer", "fetched"),
    [
        (lambda n: "", lambda n: "", lambda n: n, 5),
        (lambda n: f"_={n}", lambda n: "", lambda n: n, 5),
        (lambda n: f"t={int(time.time() * 1000) + n}", lambda n: "", lambda n: n, 5),
        (lambda n: f"turn={n}", lambda n: "", lambda n: 0, 50),
        (lambda n: f"page={n}", lambda n: "", lambda n: n, 60),
        (lambda n: f"day={1700000000 + n * 86400}", lambda n: "", lambda n: n, 60),
        (lambda n: "", lambda n: f"section({n})", lambda n: n, 60),
    ],
)
def test_different_questions_are_no_polling(query, body, answer, fetched):
    polls, count = Polls(), 0
    for n in range(60):
        request = Request("POST", f"{OWN}?{query(n)}", {}, body(n).encode(), "XHR")
        if known := polls.known(request):
            assert known.reply.body == b"%d" % answer(count - 1)
        else:
            polls.note(request, Reply(200, [], b"%d" % answer(n)))
            count += 1
    assert count == fetched


@pytest.mark.parametrize(("limit", "tabs", "share"), [(512, 1, 256), (1024, 1, 574), (3072, 4, 655), (65536, 4, 1024)])
def test_tabs_fit_the_limit(limit, tabs, share):
    room = room_within(limit * MIB)
    assert (room.tabs, room.share // MIB) == (tabs, share)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 2**28}),
        ("0::/pod/box", {"pod/box/memory.max": "max", "pod/memory.max": 2**28}),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 2**28}),
    ],
)
def test_the_limit_is_that_of_the_control_group(tmp_path, groups, files):
    files = {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{name}": value for name, value in files.items()}}
    for name, value in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert memory_limit(tmp_path) == 2**28


def test_seeds_name_routes_wherever_they_stand(tmp_path):
    lines = [f"{PAGE}#/a b", f"{PAGE}#heading", *(f"{PAGE}{n}" for n in range(1100)), f"{PAGE}#!/b  # a note"]
    (tmp_path / "seeds.txt").write_text("\n".join(lines))
    assert seeds_routes(tmp_path / "seeds.txt") == {PAGE: ["#/a%20b", "#!/b"]}
