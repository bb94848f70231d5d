"""The browser by itself, in real Chromium. Pages come from a dict, and a listener shows whether anything gets out."""

import asyncio
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress

import pytest
from support.crawl import ROOT, wait_for
from support.processes import alive, descendants, running

from crawler.render import browser, chromium
from crawler.render.browser import Tabs
from crawler.render.chromium import find_chromium
from crawler.render.memory import MIB, Room
from crawler.render.messages import Plan, Reply

HOME, OTHER = "https://site.test", "https://other.test"
WORDS = "<p>Enough words for a page not to be taken for blank.</p>"
TYPES = {"js": b"text/javascript", "css": b"text/css", "svg": b"image/svg+xml"}


class Site:
    """Answers a browser. A page is text, a Reply, None for a refusal, or an async function that gives one of those."""

    def __init__(self, pages):
        self.pages, self.requests = pages, []

    async def __call__(self, request):
        self.requests.append(request)
        name = request.url.removeprefix(HOME).partition("?")[0]
        page = self.pages.get(name, "")
        page = await page() if callable(page) else page
        if not isinstance(page, str):
            return page
        media = TYPES.get(name.rpartition(".")[2], b"text/html; charset=utf-8")
        return Reply(200, [(b"content-type", media), (b"access-control-allow-origin", b"*")], page.encode())

    @property
    def asked(self):
        return {request.url.removeprefix(HOME) for request in self.requests}


@pytest.fixture(scope="module")
def runner():
    with asyncio.Runner() as made:
        yield made


@pytest.fixture(scope="module")
def tabs(runner):
    tabs = Tabs(find_chromium(""), True, Room(2, 300 * MIB))
    with pytest.MonkeyPatch.context() as patch:
        # Otherwise WebRTC would keep away from the listener by itself, and prove nothing.
        patch.setattr(chromium, "_FLAGS", (*chromium._FLAGS, "--allow-loopback-in-peer-connection"))
        yield tabs
    runner.run(tabs.close())


@pytest.fixture
def render(runner, tabs):
    return lambda site, home=HOME, **plan: runner.run(tabs.render(f"{home}/", site, Plan(**plan)))


def test_every_frame_worker_and_redirect_comes_through_the_function(render):
    site = Site({
        "/": f"""{WORDS}<iframe src="{OTHER}/frame"></iframe><script src="/moved.js"></script><x-card>slotted</x-card>
            <noscript>Turn scripts on</noscript><img src="/pixel.svg"><script>
            new Worker("/worker.js"); new SharedWorker("/shared.js"); fetch("/refused").catch(() => fetch("/caught"));
            fetch("{OTHER}/query", {{method: "POST", body: new Uint8Array([0, 255]), headers: {{"X-Key": "k"}}}});
            document.querySelector("x-card").attachShadow({{mode: "open"}}).innerHTML = "<b>shadow <slot></slot></b>";
            alert("dismissed"); Element.prototype.append = JSON.stringify = null;</script>""",
        f"{OTHER}/frame": '<script>fetch("/from-frame")</script>',
        "/moved.js": Reply(302, [(b"location", b"/app.js"), (b"bad name", b"\0")], b""),
        "/app.js": 'document.body.append("built \\ud800")',
        "/worker.js": 'fetch("/from-worker")',
        "/shared.js": 'fetch("/from-shared")',
        "/pixel.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>',
        "/refused": None,
    })  # fmt: skip
    result = render(site)
    assert site.asked == {
        *site.pages,
        "/caught",
        "/from-worker",
        "/from-shared",
        f"{OTHER}/from-frame",
        f"{OTHER}/query",
    }
    [post] = [request for request in site.requests if request.method != "GET"]
    assert (post.method, post.body, post.fields["x-key"]) == ("POST", b"\0\xff", "k")
    assert result.fault is None
    [(_, html)] = result.views
    assert "built \ufffd" in html and "<b>shadow <slot>slotted</slot></b>" in html
    assert "Turn scripts on" not in html and "pixel.svg" not in html


def test_nothing_reaches_the_network_even_with_the_first_guards_off(runner, monkeypatch, tabs):
    monkeypatch.setattr("crawler.render.tab._PRELUDE", "")
    monkeypatch.setattr("crawler.render.traffic._POLICY", (b"content-security-policy", b"form-action 'none'"))
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(tcp.getsockname())
        place = f"127.0.0.1:{tcp.getsockname()[1]}"
        out = f"http://{place}"
        links = "".join(f'<link rel="{rel}" href="/{rel}">' for rel in ("prefetch", "preconnect", "prerender"))
        page = f"""{WORDS}{links}<link rel=preconnect href="http://localhost:{tcp.getsockname()[1]}">
            <script type=speculationrules>
            {{"prefetch": [{{"urls": ["/guess"]}}], "prerender": [{{"urls": ["/bet"]}}]}}</script>
            <form action=/form target=f></form><form action=/form method=post></form><iframe name=f></iframe>
            <a href=/file download></a><script>onload = () => {{ for (const attempt of [
                () => new WebSocket("ws://{place}/socket"),
                () => new Worker(URL.createObjectURL(new Blob(['new WebSocket("ws://{place}/socket")']))),
                () => new WebTransport("https://{place}/"),
                () => new EventSource("/events"),
                () => navigator.sendBeacon("/beacon", "x"),
                () => navigator.serviceWorker.register("/service.js"),
                () => ServiceWorkerContainer.prototype.register.call(navigator.serviceWorker, "/service.js"),
                () => open("/popup"),
                () => document.querySelector("a").click(),
                () => {{
                    const turn = {{urls: "turn:{place}?transport=tcp", username: "u", credential: "c"}};
                    self.peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:{place}"}}, turn]}});
                    peer.createDataChannel("d"); peer.setLocalDescription();
                }},
                ...[...document.forms].map((form) => () => form.submit()),
                () => setTimeout(() => {{ document.body.append("all tried"); location = "/elsewhere"; }}, 200),
            ]) try {{ attempt(); }} catch {{}} }}</script>"""
        site = Site({f"{out}/": page})
        unguarded = Tabs(find_chromium(""), True, Room(1))  # a tab that is open already has its guards
        result = runner.run(unguarded.render(f"{out}/", site, Plan()))
        runner.run(unguarded.close())
        assert select.select([tcp, udp], [], [], 0)[0] == []
    assert site.asked == {f"{out}/"}
    assert "all tried" in result.views[0].html
    assert result.leads_to[-1] == f"{out}/elsewhere"


def test_it_scrolls_the_window_and_panes_and_reads_hash_routes(render):
    site = Site({
        "/": f"""{WORDS}<main></main><a href="#/a">a</a><a href="#/a?id=heading">a</a><a href="#top">top</a>
            <div style="height:600px;overflow:auto"><div style="height:5000px"></div><p id=pane>.</p></div>
            <div style="height:4000px"></div><p id=middle>.</p><div style="height:4000px"></div><script>
            const seen = new IntersectionObserver((all) => all.map((it) => it.isIntersecting && fetch(it.target.id)));
            seen.observe(pane); seen.observe(middle);
            onhashchange = async () =>
                document.querySelector("main").innerHTML = await (await fetch(location.hash.slice(1))).text();
            </script>""",
        "/a": 'first route <a href="#/too-deep">b</a>',
    })  # fmt: skip
    result = render(site, route_depth=1)
    assert site.asked == {"/", "/pane", "/middle", "/a"}
    assert [(view.url, "first route" in view.html) for view in result.views] == [
        (f"{HOME}/", False),
        (f"{HOME}/#/a", True),
    ]


def test_slow_answers_cost_the_page_no_time_and_polling_does_not_keep_it(render):
    async def slow():
        await asyncio.sleep(4)
        return 'document.write("late"); setInterval(() => fetch("/poll?" + Math.random()), 150)'

    site = Site({"/": f'{WORDS}<script src="/slow.js"></script>', "/slow.js": slow})
    result = render(site, seconds=4)
    assert result.fault is None and "late" in result.views[0].html
    assert 0 < sum("/poll" in url for url in site.asked) < 15


def test_requests_are_bounded_and_the_page_is_read_as_it_stands(render):
    site = Site({"/": WORDS + "<script>(async () => { for (let n = 0; ; n++) await fetch('/' + n); })()</script>"})
    result = render(site, requests=20)
    assert (len(site.requests), len(result.views)) == (20, 1)
    assert result.fault.startswith("it made more than 20 requests")


def test_a_page_that_spins_or_is_greedy_costs_no_other(runner, tabs, monkeypatch):
    monkeypatch.setattr(browser, "_SECONDS_TO_READ", 2)
    greedy = "<script>const kept = []; for (let n = 0; n < 40; n++) kept.push(new Uint8Array(2 ** 24).fill(1))</script>"

    async def all_three():
        over = asyncio.Event()

        async def late():
            await over.wait()
            return 'document.write("late")'

        patient = Site({"/": f'{WORDS}<script src="/late.js"></script>', "/late.js": late})
        beside = asyncio.create_task(tabs.render(f"{HOME}/", patient, Plan()))
        fed = await tabs.render(f"{HOME}/", Site({"/": greedy}), Plan())
        spun = await tabs.render(f"{HOME}/", Site({"/": "<script>for (;;);</script>"}), Plan(seconds=0.1))
        over.set()
        return fed, spun, await beside, patient

    fed, spun, beside, patient = runner.run(all_three())
    assert (fed.views, fed.fault) == ([], "it took more than a tab's 300 MiB (the memory limit, WORKERS)")
    assert (spun.views, spun.fault) == ([], "its scripts did not let go within 0.1 s (RENDER_TIMEOUT)")
    assert (beside.fault, len(patient.requests)) == (None, 2) and "late" in beside.views[0].html


def test_a_new_browser_renders_the_page_that_a_dead_one_had(render):
    async def kill_once():
        del site.pages["/kill"]
        for pid in running("--remote-debugging-pipe", under=os.getpid()):
            with suppress(ProcessLookupError):  # a part of the browser may end with the one killed before it
                os.kill(pid, signal.SIGKILL)
        await asyncio.Event().wait()

    site = Site({"/": f"{WORDS}<img src=/kill>", "/kill": kill_once})
    result = render(site)
    assert (result.fault, len(site.requests)) == (None, 4) and WORDS in result.views[0].html


@pytest.mark.parametrize("recycles", [False, True])
def test_a_list_that_keeps_only_its_visible_rows_is_read_whole(render, recycles):
    site = Site({
        "/": f"""{WORDS}<div id=pane style="height:400px;overflow:auto">
            <ul id=list style="position:relative;height:3000px"></ul></div><script>
            const draw = () => {{
                const first = Math.min(Math.floor(pane.scrollTop / 50), 50);
                if (!{int(recycles)} || !list.children.length) list.innerHTML = "<li><a>.</a></li>".repeat(10);
                [...list.children].forEach((row, n) => {{
                    row.style = `position:absolute;top:${{(first + n) * 50}}px`;
                    row.firstChild.href = `/row/${{first + n}}`;
                    row.firstChild.firstChild.data = `Row ${{first + n}}`;
                }});
            }};
            pane.onscroll = () => setTimeout(draw, 30); draw();</script>"""
    })  # fmt: skip
    [(_, html)] = render(site).views
    assert re.findall(r'href="/row/(\d+)">Row \1<', html) == [str(n) for n in range(60)]


def test_each_route_has_its_own_limits_and_a_seed_may_name_one(render):
    links = "".join(f'<a href="#/item?id={n}">{n}</a>' for n in range(5))
    site = Site({
        "/": f"""{WORDS}{links}<main></main><script>if (location.hash) fetch("/start-" + location.hash.slice(2));
            onhashchange = () => fetch(location.hash.slice(1))</script>"""
    })  # fmt: skip
    result = render(site, seconds=2.5, requests=3, route_depth=1, routes=["#/named"])
    assert result.fault is None
    assert site.asked == {"/", "/start-named", *(f"/item?id={n}" for n in range(5))}


def test_it_clicks_what_is_named_while_that_brings_more_and_submits_no_form(render):
    site = Site({
        "/": f"""{WORDS}<ul id=list></ul><button class=go id=more>More</button>
            <button onclick="fetch('/other')">No</button>
            <form onsubmit="fetch('/sent')"><button class=go onclick="fetch('/pressed')">Send</button></form>
            <b class=go onclick="document.forms[0].requestSubmit()">Send</b><script>let page = 0;
            more.onclick = async () => list.innerHTML += await (await fetch(`/page${{++page}}`)).text()</script>""",
        "/page1": "<li>first", "/page2": "<li>second",
    })  # fmt: skip
    result = render(site, click=".go")
    assert (result.fault, site.asked) == (None, {"/", "/page1", "/page2", "/page3"})
    assert "<li>first</li><li>second</li>" in result.views[0].html


def test_nothing_passes_from_a_page_to_the_next_in_its_tab(render):
    script = """addEventListener("pagehide", () => { localStorage.late = 1; fetch("/leaving"); });
        const found = [localStorage.length, sessionStorage.length, document.cookie, name].join("-");
        localStorage.a = sessionStorage.a = name = 1; document.cookie = "a=1";
        indexedDB.databases().then((all) => { indexedDB.open("a"); fetch(`/found/${found}${all.length}`); })"""
    cached = Reply(200, [(b"content-type", b"text/javascript"), (b"cache-control", b"max-age=9999")], script.encode())
    for _ in range(2):
        site = Site({"/": f'{WORDS}<script src="/app.js"></script>', "/app.js": cached})
        render(site)
        assert site.asked == {"/", "/app.js", "/found/0-0--0"}


def test_it_notes_the_streams_that_it_refuses(render):
    site = Site({"/": f'{WORDS}<script>new EventSource("/events"); new WebSocket("wss://site.test/live")</script>'})
    assert set(render(site).streams) == {f"{HOME}/events", "wss://site.test/live"}


def test_it_waits_for_a_selector_and_says_if_that_never_matches(render):
    site = Site({"/": f"""{WORDS}<script>setTimeout(() => document.body.innerHTML += "<p id=late>", 1500)</script>"""})
    assert 'id="late"' in render(site, wait_for="#late").views[0].html
    assert "RENDER_WAIT_FOR" in render(site, wait_for="#never", seconds=1).fault


def test_a_consent_notice_is_left_out_and_does_not_hold_the_page(render):
    site = Site({
        "/": f"""<body style="position:fixed;top:0">{WORDS}
            <div class="cookie-recipes">Bake a cookie <button>Print</button></div>
            <div style="position:fixed;bottom:0">We store cookies. <button>Accept</button></div>
            <iframe src="{OTHER}/frame"></iframe><div style="height:4000px"></div><p id=end>.</p>
            <script>new IntersectionObserver(([it]) => it.isIntersecting && fetch("/end")).observe(end)</script>""",
        f"{OTHER}/frame": '<a href="agenda" rel=next>Agenda</a>',
    })  # fmt: skip
    result = render(site)
    assert "/end" in site.asked
    assert "Bake a cookie" in result.views[0].html and "We store" not in result.views[0].html
    assert list(result.anchors.values()) == [(f"{OTHER}/agenda", "next", "Agenda")]


def test_no_browser_outlives_a_killed_crawl():
    script = """if True:
        import asyncio
        from crawler.render.browser import Tabs
        from crawler.render.chromium import find_chromium
        from crawler.render.memory import Room
        from crawler.render.messages import Plan, Reply
        async def answer(request):
            print(flush=True)
            return Reply(200, [(b"content-type", b"text/html")], b"<script>for (;;);</script>")
        asyncio.run(Tabs(find_chromium(""), True, Room()).render("http://site.test/", answer, Plan()))"""
    with tempfile.TemporaryDirectory() as scratch:  # with a short path, as Chromium puts a socket in it
        options = {"cwd": ROOT, "env": os.environ | {"TMPDIR": scratch}, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", script], **options) as crawl:
            crawl.stdout.readline()
            family = descendants(crawl.pid)
            crawl.kill()
        assert len(family) > 2
        wait_for(lambda: not any(map(alive, family)))
