"""Whose fault a failure is."""

import asyncio
from ipaddress import ip_network

import pytest
from support.client import outcome
from support.dns import NXDOMAIN, REFUSED, SERVFAIL, SILENCE
from support.proxy import Proxy
from support.web import free_port, html

from crawler.fetch import known_good_hosts, outage, resolver
from crawler.fetch.client import FetchRequest
from crawler.fetch.faults import Abandoned, NoSuchName, Outage, Silent, Unreachable
from crawler.fetch.guard import Guard

HERE = ["127.0.0.1"]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(known_good_hosts, "_PATIENCE", 0.4)
    monkeypatch.setattr(known_good_hosts, "FRESH", 0.05)
    monkeypatch.setattr(outage, "FRESH", 0.05)
    monkeypatch.setattr(resolver, "PATIENCE", 0.5)


@pytest.fixture
def web(serve):
    return serve(default=html())


def dead_origins(net, count):
    return ["http://{}:{}".format(*net.black_hole(f"127.0.1.{n + 1}").getsockname()) for n in range(count)]


@pytest.mark.parametrize("answer", [SERVFAIL, REFUSED, SILENCE])
def test_a_resolver_that_fails_in_mid_run_is_ours_until_it_is_back(net, web, answer):
    client, net.dns.default = net.client(), HERE
    assert net.fetch(client, f"http://first.test:{web.port}/").status == 200
    net.dns.default = answer
    assert isinstance(net.fetch(client, f"http://second.test:{web.port}/"), Outage)
    assert net.fetch(client, f"http://first.test:{web.port}/").status == 200
    assert "our resolver is down" in client.outage.cause
    net.dns.default = HERE
    net.run(asyncio.sleep(0.1))
    assert (net.fetch(client, f"http://second.test:{web.port}/").status, client.outage) == (200, None)


def test_a_resolver_that_is_down_is_not_flooded(net):
    client, net.dns.default = net.client(), SERVFAIL
    client.remember(["http://known.test"])
    assert isinstance(net.fetch(client, "http://first.test/"), Outage)

    async def ask():
        return await asyncio.gather(*(net.resolver.ask(f"site{n}.test") for n in range(200)))

    assert not any(isinstance(answer, list) for answer in net.run(ask()))
    assert len({name for name in net.dns.asked if name.startswith("site")}) < 20


def test_many_failures_share_one_probe(net):
    client, net.dns.default = net.client(), SERVFAIL

    async def fetch_all():
        return await asyncio.gather(
            *(outcome(client, FetchRequest(f"http://site{n}.test/", (), 1, 9)) for n in range(5))
        )

    assert {type(fault) for fault in net.run(fetch_all())} == {Outage}
    assert len({name for name in net.dns.asked if not name.startswith("site")}) <= 2


@pytest.mark.parametrize(("answer", "kind"), [(SERVFAIL, Unreachable), (SILENCE, Unreachable), (NXDOMAIN, NoSuchName)])
def test_one_bad_name_is_not_ours_even_as_the_only_seed(net, answer, kind):
    client, net.dns.names["bad.test"] = net.client(), answer
    assert (isinstance(net.fetch(client, "http://bad.test/"), kind), client.outage) == (True, None)


def test_a_broken_top_level_domain_is_not_ours_while_a_remembered_name_resolves(net):
    client, net.dns.default, net.dns.names["good.example"] = net.client(), SERVFAIL, HERE
    client.remember(["https://good.example"])
    assert isinstance(net.fetch(client, "http://bad.test/"), Unreachable)


def test_a_machine_that_never_had_dns_may_crawl_addresses(net, web):
    client = net.client()
    net.dns.stop()
    assert isinstance(net.fetch(client, "http://named.test/"), Outage)
    assert net.fetch(client, web("/")).status == 200
    assert (isinstance(net.fetch(client, "http://named.test/"), Unreachable), client.outage) == (True, None)
    next_run = net.client()
    next_run.remember([web.origin])
    assert isinstance(net.fetch(next_run, "http://named.test/"), Unreachable)


def test_names_that_worked_in_earlier_runs_show_that_dns_is_down(net, web):
    client, net.dns.default = net.client(), SERVFAIL
    client.remember([web.origin, "http://named.test"])
    assert net.fetch(client, web("/")).status == 200
    assert isinstance(net.fetch(client, "http://named.test/"), Outage)


def test_a_timeout_is_ours_when_two_witnesses_fail_too(net, web):
    client, (asked, *others) = net.client(DOWNLOAD_IDLE_TIMEOUT=0.2), dead_origins(net, 3)
    client.remember([asked, others[0]])
    assert isinstance(net.fetch(client, f"{asked}/"), Unreachable)
    client.remember(others)
    fault = net.fetch(client, f"{asked}/")
    assert (type(fault), fault.timed_out) == (Outage, True)
    assert "our network is down" in client.outage.cause
    assert (net.fetch(client, web("/")).status, client.outage) == (200, None)


@pytest.mark.parametrize("refuses", [False, True])
def test_a_dead_host_is_not_ours_while_a_witness_answers(net, web, refuses):
    client, (asked, *others) = net.client(DOWNLOAD_IDLE_TIMEOUT=0.2), dead_origins(net, 3)
    client.remember([f"http://127.0.0.1:{free_port()}" if refuses else web.origin, *others])
    fault = net.fetch(client, f"{asked}/")
    assert (isinstance(fault, Unreachable), fault.timed_out, client.outage, web.visits) == (True, True, None, [])


def test_the_guard_holds_for_witnesses(net, web):
    client = net.client(Guard([ip_network("127.0.1.0/24")], []), DOWNLOAD_IDLE_TIMEOUT=0.2)
    (asked, *others), net.dns.default = dead_origins(net, 3), HERE
    client.remember([web.origin, f"http://named.test:{web.port}", *others])
    assert isinstance(net.fetch(client, f"{asked}/"), Outage)


def test_silence_is_ours_when_the_hosts_that_answered_are_gone(net, serve):
    client, silent = net.client(DOWNLOAD_IDLE_TIMEOUT=0.2), serve(default=[30])
    others = [serve(default=html(), host=f"127.0.1.{n}") for n in (1, 2)]
    assert [net.fetch(client, other("/")).status for other in others] == [200, 200]
    assert type(net.fetch(client, silent("/"))) is Silent
    for other in others:
        other.stop()
        net.black_hole(other.host, other.port)
    silent.stop()
    hung = net.black_hole("127.0.0.1", silent.port)
    hung.accept()[0].close()  # there is room for one connection, which nobody reads
    assert type(net.fetch(client, silent("/"))) is Outage


def test_a_first_run_in_which_many_hosts_time_out_and_none_answers_is_ours(net, monkeypatch):
    monkeypatch.setattr(outage, "_ALL_DEAD", 3)
    client = net.client(DOWNLOAD_IDLE_TIMEOUT=0.05)
    faults = [net.fetch(client, f"{origin}/") for origin in dead_origins(net, 3)]
    assert [isinstance(fault, Outage) for fault in faults] == [False, False, True]


def test_a_proxy_that_cannot_be_reached_is_ours(net, web):
    client, port = net.client(), free_port()
    assert isinstance(net.fetch(client, web("/"), proxy=f"http://127.0.0.1:{port}"), Outage)
    assert net.fetch(client, web("/")).status == 200
    assert "our proxy cannot be reached" in client.outage.cause
    proxy = Proxy(port=port)
    assert (net.fetch(client, web("/"), proxy=proxy.origin).status, client.outage) == (200, None)
    proxy.stop()


def test_a_stop_does_not_wait_for_a_probe(net):
    client, net.dns.default, net.dns.names["site.test"] = net.client(), SILENCE, SERVFAIL

    async def stop_in_probe():
        fetching = asyncio.ensure_future(outcome(client, FetchRequest("http://site.test/", (), 1, 9)))
        while set(net.dns.asked) <= {"site.test"}:
            await asyncio.sleep(0.005)
        client.abandon()
        return type(await fetching)

    assert net.run(stop_in_probe()) is Abandoned
