"""The client against squid, and in a network namespace that has no routes but the loopback's."""

import os
import ssl
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme
from support.client import own_network
from support.crawl import wait_for
from support.dns import NameServer
from support.services import call, daemon
from support.web import accepts, free_port, html, response

from crawler.fetch.faults import Outage, ProxyRefused, Unreachable

SQUID = """
http_port 127.0.0.1:{port}
pid_filename none
cache_log /dev/null
access_log none
cache deny all
visible_hostname gate.test
dns_nameservers 127.0.0.1
pinger_enable off
auth_param basic program /usr/lib/squid/basic_fake_auth
acl closed dstdomain closed.test
acl members dstdomain members.test
acl known proxy_auth REQUIRED
http_access deny closed
http_access deny members !known
http_access allow all
hosts_file {folder}/hosts
"""
ISOLATED = "TEST_NETWORK_ISOLATED"


def inside(test):
    """Only the run in the namespace collects it."""
    test.__test__ = ISOLATED in os.environ
    return test


@pytest.fixture
def net(tmp_path, monkeypatch):
    with own_network(tmp_path, monkeypatch) as network:
        yield network


@pytest.fixture
def squid():
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        folder.chmod(0o755)
        stack.callback(NameServer(port=53).stop)
        (folder / "hosts").write_text("127.0.0.1 open.test closed.test members.test\n")
        (folder / "squid.conf").write_text(SQUID.format(port=port, folder=folder))
        name = f"crawlertest{os.getpid()}"
        stack.callback(lambda: [left.unlink() for left in Path("/dev/shm").glob(f"{name}-*")])
        daemon(stack, folder, "squid", "-N", "-n", name, "-f", "squid.conf")
        wait_for(lambda: accepts(port))
        yield f"http://127.0.0.1:{port}"


def test_in_a_namespace():
    """The tests below change routes and use port 53, so they get a network of their own."""
    command = ["unshare", "-n" if os.geteuid() == 0 else "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    done = subprocess.run(
        [
            *command,
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            "-k",
            "not in_a_namespace",
            __file__,
        ],
        env=os.environ | {ISOLATED: "1", "PATH": f"{os.environ['PATH']}:/usr/sbin"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "4 passed" in done.stdout


@inside
def test_squids_refusals_are_told_from_the_sites_answers(net, serve, squid):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("open.test").configure_cert(tls)
    client, login = net.client(), b"Basic YW5uOnNlY3JldA=="
    for scheme, web in {"http": serve(), "https": serve(tls=tls)}.items():
        web.pages |= {"/": html(), "/busy": response("the site's own", 503)}
        refusals = {
            f"closed.test:{web.port}": "HTTP 403",
            f"members.test:{web.port}": "other credentials",
            f"unknown.test:{web.port}": "HTTP 50",  # which code and name depends on the version
            f"open.test:{free_port()}": "HTTP 503",
        }
        for authority, cause in refusals.items():
            fault = net.fetch(client, f"{scheme}://{authority}/", proxy=squid)
            assert isinstance(fault, ProxyRefused) and cause in str(fault), (scheme, authority, fault)
        members = f"{scheme}://members.test:{web.port}"
        assert net.fetch(client, f"{members}/", proxy=squid, proxy_credentials=login).status == 200
        assert net.fetch(client, f"{members}/busy", proxy=squid, proxy_credentials=login).status == 503
    assert client.outage is None


@inside
def test_dead_ipv4_addresses_do_not_hide_an_ipv6_one(net, serve):
    web = serve(default=html(), host="::1")
    net.dns.default = [*(net.black_hole(f"127.0.1.{n}", web.port).getsockname()[0] for n in range(1, 6)), "::1"]
    assert net.fetch(net.client(), f"http://site.test:{web.port}/").ip_address == "::1"


@inside
def test_a_lost_route_is_ours_until_it_is_back(net, serve):
    call("ip", "address", "add", "192.0.2.1/32", "dev", "lo")
    client, web = net.client(), serve(default=b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", host="192.0.2.1")
    assert net.fetch(client, web("/")).status == 200
    call("ip", "address", "del", "192.0.2.1/32", "dev", "lo")
    assert type(net.fetch(client, web("/"))) is Outage
    assert "network is unreachable" in client.outage.cause
    call("ip", "address", "add", "192.0.2.1/32", "dev", "lo")
    assert (net.fetch(client, web("/")).status, client.outage) == (200, None)


@inside
def test_no_route_to_one_host_is_not_ours_while_another_answers(net, serve):
    client = net.client()
    client.remember([serve().origin])
    assert (isinstance(net.fetch(client, "http://192.0.2.2/"), Unreachable), client.outage) == (True, None)
