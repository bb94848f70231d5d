"""Which families of URLs are spared, and which pages must never be lost by it."""

import random
from datetime import date, timedelta
from itertools import count
from urllib.parse import parse_qsl, quote, urlencode

import pytest
from support.web import html, linking, moved, response

ENDLESS = {"CRAWL_DEPTH": 1000, "CLOSESPIDER_PAGECOUNT": 1500}
GERMAN = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember".split()  # noqa: SIM905
WEEKDAYS = ("Montag", "Dienstag", "Mittwoch", "Donnerstag", "Freitag", "Samstag", "Sonntag")


def anchors(texts):
    return " ".join(f'<a href="{path}">{text}</a>' for path, text in texts.items())


def library(books=60, in_path=False, seed=0, heading=False):
    """A catalogue in pages of 6, which can be filtered in three ways and sorted in three."""
    shelves = {
        "form": ("prose", "verse", "drama"),
        "age": ("old", "new"),
        "tongue": ("dutch", "welsh", "greek", "thai"),
    }
    rng = random.Random(seed)
    facts = [{name: rng.choice(values) for name, values in shelves.items()} for _ in range(books)]
    choices = shelves | {"order": ("title", "year", "size")}

    def address(chosen):
        pairs = sorted(chosen.items(), key=lambda pair: (pair[0] == "page", pair))
        return (
            "/books/" + "".join(f"{name}/{value}/" for name, value in pairs)
            if in_path
            else f"/books/?{urlencode(pairs)}"
        )

    def answer(visit):
        if visit.path.startswith("/book/"):
            return html(f"<h1>Book {visit.path[6:]}</h1>")
        parts = visit.path.split("/")[2:-1]
        chosen = dict(zip(parts[::2], parts[1::2], strict=True) if in_path else parse_qsl(visit.path[8:]))
        page = int(chosen.pop("page", 1))
        found = [n for n in range(books) if all(chosen.get(name, value) == value for name, value in facts[n].items())]
        random.Random(chosen.get("order", "")).shuffle(found)
        menu = anchors({address(chosen | {name: each}): each for name, values in choices.items() for each in values})
        rows = "".join(
            f'<li><a href="/book/{n}">Book {n}</a> <b>{1900 + n}</b></li>' for n in found[6 * page - 6 : 6 * page]
        )
        more = f'<a rel="next" href="{address(chosen | {"page": page + 1})}">More</a>' if 6 * page < len(found) else ""
        return html(f"<h1>Books {', '.join(chosen.values()) * heading}</h1>{menu}<ul>{rows}</ul>{more}")

    return answer


def asked(site, start):
    return {visit.path for visit in site.visits if visit.path.startswith(start)}


@pytest.mark.parametrize(("in_path", "heading"), [(False, True), (True, False)])
def test_filters_and_orders_are_sampled_and_every_book_is_found(sim, in_path, heading):
    site = sim.serve({"/robots.txt": response("", 404)}, default=library(in_path=in_path, heading=heading))
    summary = sim.crawl([site("/books/")], **ENDLESS).run()
    assert len(asked(site, "/book/")) == 60
    assert len(asked(site, "/books/")) < 150  # of 448
    assert summary["fetches_saved"]["repeats"] > 0


LATER = {str(n) for n in range(10, 20)}  # folders whose turn comes when the orders are being skipped


def folders(visit):
    folder, _, query = visit.path.partition("?")
    names = [f"f{n}/" for n in range(20)] if folder == "/files/" else [f"{folder[7:-1]}-{n}.txt" for n in range(4)]
    if folder.endswith(".txt"):
        return response(folder, media="text/plain")
    if query:
        random.Random(query).shuffle(names)
    orders = anchors({f"?by={key}": key for key in ("name", "date", "size")})
    return html(f"<h1>{folder}</h1>{orders}<pre>{anchors({name: name for name in names})}</pre>")


def test_what_was_learned_lasts_but_not_for_a_seed_or_with_the_setting_off(sim):
    site = sim.serve(default=folders)
    crawl = sim.crawl([site("/files/")], CRAWL_DEPTH=4, RECRAWL_INTERVAL=0)
    crawl.run(stop_after=45)
    crawl.run(WORKERS=2)
    assert len([path for path in asked(site, "/files/") if path.endswith(".txt")]) == 80
    nights = []
    for _ in range(2):
        nights.append(sum("?" in path for path in site.take_paths()))
        crawl.run(days=1)
    assert nights[1] <= nights[0] + 2 < 30
    blocked = [row["reason"] for row in crawl.state().values() if row["status"] == "blocked"]
    assert blocked
    assert all("/files/**?by brought nothing new (SKIP_REPEATS)" in reason for reason in blocked)
    spared = min(url for url, row in crawl.state().items() if row["status"] == "blocked")
    crawl.set_seeds([site("/files/"), spared])
    crawl.run(days=1, RECRAWL_INTERVAL=10**6)
    assert crawl.state()[spared]["status"] == "fetched"
    crawl.run(days=1, SKIP_REPEATS=False)
    assert sum("?" in path for path in asked(site, "/files/")) == 63


def test_an_order_is_not_new_by_naming_a_feed_of_its_own(sim):
    def answer(visit):
        feed = f'<link rel=alternate type=application/rss+xml href="{visit.path}&amp;format=rss">'
        return html(f"{feed}<h1>{visit.path.partition('?')[0]}</h1>" + anchors({f"?by={n}": n for n in "abc"}))

    site = sim.serve({"/": linking(*(f"/reports/r{n}" for n in range(20)))}, default=answer)
    sim.crawl([site("/")], CRAWL_DEPTH=2).run()
    assert sum("?" in path for path in asked(site, "/reports/")) < 40  # of 60


def test_an_endless_calendar_ends_with_all_its_events(sim):
    form = "/cal?day={0.day}&month={0.month}&year={0.year}"
    today = date(2026, 6, 15)
    days = {form.format(day): day for day in (today + timedelta(n) for n in range(-900, 900))}
    events = [-31, -12, 0, 3, 20, 45, 70]

    def answer(visit):
        day = days[visit.path]
        near = anchors(
            {
                form.format(each): f"{each.day}. {GERMAN[each.month - 1]}"
                for each in (day - timedelta(1), day + timedelta(1))
            }
        )
        text = f"Konzert Nr. {day.toordinal()}" if (day - today).days in events else "Keine Termine"
        return html(
            f"<h1>{WEEKDAYS[day.weekday()]}, {day.day}. {GERMAN[day.month - 1]} {day.year}</h1><p>{text}</p>{near}"
        )

    site = sim.serve({"/robots.txt": response("", 404)}, default=answer)
    sim.crawl([site(form.format(today))], **ENDLESS).run()
    fetched = {(days[path] - today).days for path in asked(site, "/cal")}
    assert fetched >= set(events)
    assert len(fetched) < 330


def test_a_grid_of_days_with_exports_ends_too(sim):
    def answer(visit):
        kind, *numbers = visit.path[1:].split("/")
        if kind != "cal":
            return response(visit.path, media="text/calendar" if kind == "ical" else "text/plain")
        day = date(*map(int, [*numbers, 1][:3]))
        if numbers[2:]:
            return html(f"<h1>{day:%A, %B %d, %Y}</h1>" + anchors({f"/ical/{day}": "Export"}))
        links = {f"/cal/{each:%Y/%m}": f"{each:%b}" for each in (day - timedelta(1), day + timedelta(31))}
        links |= {f"{visit.path}/{n}": n for n in range(1, 29)} | ({"/talk": "Talk"} if day == date(2027, 9, 1) else {})
        return html(f"<h1>{day:%B %Y}</h1>{anchors(links)}")

    site = sim.serve(default=answer)
    sim.crawl([site("/cal/2026/06")], **ENDLESS).run()
    assert (site.count("/talk"), len(site.visits) < 300) == (1, True)


@pytest.mark.parametrize("form", ["/login?next={}", "/login/then{}"])
def test_login_pages_with_a_way_back_are_sampled(sim, form):
    seconds = count()

    def answer(visit):
        if visit.path.startswith("/note/"):
            return html(f"<p>The note {visit.path}</p>" + anchors({form.format(quote(visit.path)): "Log in"}))
        back = visit.path[visit.path.index("/note") :]
        fields = f'<input type=hidden name=next value="{back}"><input type=password>'
        return html(f"<p>You will return to {back}</p>{fields}<p>Generated in 0.{next(seconds)} seconds</p>")

    site = sim.serve(
        {"/robots.txt": response("", 404), "/": linking(*(f"/note/{n}" for n in range(70)))}, default=answer
    )
    sim.crawl([site("/")], CRAWL_DEPTH=2).run()
    assert (len(asked(site, "/note/")), len(asked(site, "/login")) < 30) == (70, True)


@pytest.mark.parametrize(
    "body",
    [
        "<p>Plot {n}</p>",
        "<dl><dt>Plot<dd>{n}</dl>",
        '<img src="/scan.php?leaf={n}">',
        '<a href="https://videos.test/watch?v={n}">Watch</a>',
        '<a href="/doc/file?id={n}">Download</a>',
        '<a href="?n={n}&as=pdf">Download</a>',
        "<canvas></canvas><script>draw([{n}, 7])</script>",
        '<div data-value="{n}"></div>',
        '<svg><path d="M0 0L{n} 5"/></svg>',
    ],
)
def test_a_page_that_differs_in_one_thing_is_no_repeat(sim, body):
    """The index shows every number already, and each page leads only to the next."""
    frame = f"<h1>Register</h1><p>{'Words that stand on every page. ' * 5}</p>"
    pages = {f"/doc/view?n={n}": html(frame + body.format(n=n) + anchors({f"?n={n + 1}": "Also"})) for n in range(36)}
    pages["/"] = html("".join(f"<li>{n}</li>" for n in range(36)) + anchors({"/doc/view?n=0": "First"}))
    site = sim.serve(pages, default=lambda visit: response(visit.path, media="application/pdf"))
    sim.crawl([site("/")], CRAWL_DEPTH=100).run()
    assert asked(site, "/") >= set(pages)


def test_empty_pages_that_an_index_names_say_little_of_the_next(sim):
    pages = {f"/doc?id={n}": html("Withdrawn" if n < 59 else "The one that is left") for n in range(60)}
    site = sim.serve(pages | {"/doc": linking(*pages)})
    sim.crawl([site("/doc")], CRAWL_DEPTH=1).run()
    assert asked(site, "/doc?") == set(pages)


def test_a_link_with_a_needless_parameter_may_be_the_only_way_to_its_page(sim):
    links = [f"/item/{n}" for n in range(30)] + [f"/item/{n}?from=list" for n in range(31)]
    site = sim.serve({"/": linking(*links)}, default=lambda visit: html(f"About {visit.path.partition('?')[0]}"))
    sim.crawl([site("/")], CRAWL_DEPTH=1, CONCURRENT_REQUESTS_PER_DOMAIN=1).run()
    assert site.count("/item/30?from=list") == 1


def test_a_counter_example_brings_back_all_that_was_skipped(sim):
    def answer(visit):
        folder = visit.path.partition("?")[0]
        return html(f"Only here: {visit.path}") if "?" in visit.path and folder[8:-1] in LATER else folders(visit)

    site = sim.serve(default=answer)
    crawl = sim.crawl([site("/files/")], CRAWL_DEPTH=2)
    crawl.run()
    assert sum("?" in path for path in asked(site, "/files/")) == 63


def test_a_site_that_changes_undoes_what_was_learned(sim):
    site = sim.serve(default=folders)
    crawl = sim.crawl([site("/files/")], CRAWL_DEPTH=2)
    crawl.run()
    assert sum("?" in path for path in site.take_paths()) < 30
    site.default = lambda visit: html(f"Now about {visit.path}") if "?" in visit.path else folders(visit)
    crawl.run(days=8)
    assert sum("?" in path for path in asked(site, "/files/")) == 63


def test_a_name_alone_loses_no_page(sim):
    paths = ["/api/auth/logout", "/software/logout/", "/code/tree/auth/logout.php", "/code/tree/wp-login.php"]
    site = sim.serve({"/": linking(*paths, "/wp-login.php")}, default=lambda visit: html(visit.path))
    sim.crawl([site("/")], CRAWL_DEPTH=1).run()
    assert site.take_paths() == sorted(["/", *paths])


def test_a_redirect_to_a_new_page_counts_for_its_family(sim):
    def answer(visit):
        folder, _, query = visit.path.partition("?")
        return moved(f"/elsewhere{folder[:-1]}") if query and folder[8:-1] in LATER else folders(visit)

    site = sim.serve(default=answer)
    sim.crawl([site("/files/")], CRAWL_DEPTH=2).run()
    assert len(asked(site, "/elsewhere")) == len(LATER)
