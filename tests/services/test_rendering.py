"""A React app, built by Vite: it is archived, its server stops, and Chromium opens it in pywb."""

import json
import re
import shutil
import signal
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from support.crawl import ROOT, Crawl, clean_environment, wait_for
from support.processes import alive, descendants
from support.services import call
from support.web import accepts, free_port, html, moved, response

PYWB = ROOT / ".venv-pywb/bin"
BIRDS = {
    "heron": ("It stands in the shallows for an hour, and then strikes once.", "It croaks as it flies off."),
    "bittern": ("It points its bill at the sky and sways with the reeds.", "It booms before dawn."),
}


class App(SimpleHTTPRequestHandler):
    """The built files, an API, and the shell for every route."""

    def do_GET(self):
        name = self.path.rpartition("/")[2]
        if self.path == "/api/birds":
            self.send(json.dumps(list(BIRDS)))
        elif self.path.startswith("/api/birds/"):
            pictures = {"picture": f"/pictures/{name}.svg", "map": f"/pictures/{name}-map.svg"}
            self.send(json.dumps({"text": self.server.birds[name][0], **pictures}))
        elif self.path.startswith("/pictures/"):
            self.send('<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30"/>', "image/svg+xml")
        else:
            self.path = "/" if self.path.startswith("/birds/") else self.path
            super().do_GET()

    def do_POST(self):
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send(json.dumps({"text": self.server.birds[query["name"]][1]}))

    def send(self, text, media="application/json"):
        self.wfile.write(response(text, fields=["Connection: close"], media=media))

    def parse_request(self):
        self.server.asked.append(self.raw_requestline.decode().rpartition(" ")[0])
        return super().parse_request()


@pytest.fixture(scope="module")
def archived(tmp_path_factory):
    """Two runs, between which only the API's answer on the heron changes. The server is gone afterwards."""
    folder = tmp_path_factory.mktemp("rendering")
    shutil.copytree(Path(__file__).with_name("app"), folder / "app")
    call("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", cwd=folder / "app", timeout=300)
    call("npm", "run", "build", cwd=folder / "app", timeout=300)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(App, directory=folder / "app/dist")) as server:
        server.birds, server.asked = dict(BIRDS), []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        crawl = Crawl(folder / "crawl", [f"{site}/"], RENDER="auto", CRAWL_DEPTH=1, RECRAWL_INTERVAL=0)
        crawl.run()
        first = SimpleNamespace(asked=list(server.asked), files=crawl.files())
        server.birds["heron"] = ("It has moved to the estuary for the winter.", BIRDS["heron"][1])
        crawl.run()
        server.shutdown()
    assert not accepts(server.server_port)
    return SimpleNamespace(site=site, crawl=crawl, first=first)


@contextmanager
def pywb(folder, files):
    options, port = {"cwd": folder, "env": clean_environment() | {"PYTHONPATH": ""}}, free_port()
    subprocess.run([PYWB / "wb-manager", "init", "app"], check=True, **options)
    # pywb's rewriting on the server breaks every JavaScript module.
    (folder / "config.yaml").write_text("client_side_replay: true\n")
    # The crawl's own indexes are used, since they are what finds the answer to a POST.
    for path in files:
        shutil.copy(path, folder / "collections/app/archive")
        shutil.copy(path.with_name(path.name.replace(".warc.gz", ".cdxj")), folder / "collections/app/indexes")
    with subprocess.Popen([PYWB / "wayback", "-b", "127.0.0.1", "-p", str(port)], **options) as server:
        try:
            wait_for(lambda: accepts(port), 60)
            yield f"http://127.0.0.1:{port}/app"
        finally:
            server.kill()


def test_each_route_replays_with_its_text_and_pictures(archived, tmp_path):
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with pywb(tmp_path, archived.first.files) as replay, sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        frame = page.frame_locator("#replay_iframe")
        for name, texts in BIRDS.items():
            page.goto(f"{replay}/{archived.site}/")
            frame.get_by_text(f"All about the {name}").click()
            expect(frame.locator("main p")).to_have_text(list(texts), timeout=30_000)
            page.goto(f"{replay}/{archived.site}/birds/{name}")
            expect(frame.locator("main p")).to_have_text(list(texts), timeout=30_000)
            expect(frame.locator("img")).to_have_count(2)
            for picture in frame.locator("img").all():
                picture.scroll_into_view_if_needed()
                expect(picture).to_have_js_property("naturalWidth", 40, timeout=30_000)


def test_a_run_asks_for_each_thing_once(archived):
    asked = archived.first.asked
    assert [line for line in asked if line.startswith("POST")] == ["POST /api/songs"] * 2
    assert len(asked) == len(set(asked)) + 1
    assert sum(bool(re.match(r"GET /assets/Bird-.*\.js", line)) for line in asked) == 1


def test_text_and_changes_go_by_the_rendered_words(archived):
    changes = [json.loads(line) for line in archived.crawl.command("changes", "--format", "jsonl").stdout.splitlines()]
    assert [(each["url"], each["change"]) for each in changes] == [(f"{archived.site}/birds/heron", "changed")]
    texts = {each["url"]: each["text"] for each in map(json.loads, archived.crawl.command("text").stdout.splitlines())}
    assert len(texts) == 3
    assert texts[f"{archived.site}/birds/bittern"] == "\n\n".join(["The bittern", *BIRDS["bittern"]])
    assert "estuary" in texts[f"{archived.site}/birds/heron"]


def test_the_crawls_rules_hold_for_the_browser_and_sites_choose_the_mode(serve, new_crawl):
    inside = serve(host="127.0.9.9")
    wanted = ["/hop", "/private", "/excluded", inside("/secret")]
    script = f"<script>for (const url of {json.dumps(wanted)}) fetch(url + location.search).catch(() => {{}})</script>"
    page = html(script, fields=["Set-Cookie: visit=1; Path=/"])
    robots = response("User-agent: *\nDisallow: /private", media="text/plain")
    web = serve({"/robots.txt": robots, "/app/": page, "/plain?off": page, "/hop": moved("/data"), "/data": page})
    sites = json.dumps({web("/app/"): {"RENDER": "always"}})
    new_crawl([web("/app/"), web("/plain?off")], SITES=sites, CRAWL_EXCLUDE="excluded").run()
    assert "visit=1" in next(visit for visit in web.visits if visit.path == "/data").fields["cookie"]
    assert (web.take_paths(), inside.visits) == (["/app/", "/data", "/hop", "/plain?off"], [])


def test_a_stop_ends_the_browser_and_the_next_start_renders_the_page(serve, new_crawl):
    web = serve({"/": html('<div id="root"></div><script>fetch("/da" + "ta")</script>'), "/data": [60]})
    crawl = new_crawl([web("/")], RENDER="auto")
    process = crawl.start()
    wait_for(lambda: web.count("/data"), 60)
    family = descendants(process.pid)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[0]
    assert process.returncode == 130
    wait_for(lambda: not any(map(alive, family)))
    web.pages["/data"] = response("{}")
    crawl.run()
    assert (crawl.statuses(web("/")), crawl.statuses(web("/data"))) == ([200], [200])
    assert [record.url for record in crawl.records() if record.type == "conversion"] == [web("/")]


def test_a_page_that_a_spent_budget_left_unrendered_is_rendered_at_the_next_start(serve, new_crawl):
    web = serve({"/": html('<div id="root"></div><script>fetch("/da" + "ta")</script>'), "/data": response("{}")})
    crawl = new_crawl([web("/")], RENDER="auto", ROBOTSTXT_OBEY=False)
    crawl.run(CLOSESPIDER_PAGECOUNT=1)
    assert web.take_paths() == ["/"]
    crawl.run()
    assert web.take_paths() == ["/data"]  # the page itself comes from the archive


@pytest.mark.parametrize(
    ("program", "message"),
    [("", "none on PATH"), ("/no/chromium", "RENDER_BROWSER must"), ("/bin/false", "does not start as Chromium")],
)
def test_without_chromium_it_exits_with_one_line(serve, new_crawl, program, message):
    web = serve()
    crawl = new_crawl([web("/")], RENDER="auto", RENDER_BROWSER=program)
    crawl.environment["PATH"] = ""
    [line] = crawl.run(expect=2).stderr.splitlines()
    assert message in line
    assert web.visits == []
