"""A URL's record and its payload, for a person at a terminal."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import Any

from crawler.report.history import Comparison, Version
from crawler.report.tables import aligned, section
from crawler.text import duration, iso_seconds, printable

_SHOWN = 10
_SITES = "Entries of SITES that apply, the last one winning"
_NOT_LAYOUT = re.compile(r"(?:[^\t\r\n]|\r(?!\n))+")


def url_text(facts: dict[str, Any]) -> str:
    return "\n".join(_known(facts) if facts["known"] else _unknown(facts))


def comparison_text(comparison: Comparison) -> str:
    def named(version: Version) -> str:
        return f"run {version.run}, {iso_seconds(version.at)}"

    earlier, later, passages = comparison
    remark = "\nCONTENT_SELECTOR finds nothing in the latest, so the whole page counts." * later.served.unmatched
    if earlier.at == later.at:
        return f"There is only one whole capture to compare: that of {named(later)}.{remark}"
    if not passages:
        return f"The content of {named(later)}, is that of {named(earlier)}.{remark}"
    rendered = ", as rendered" if earlier.rendered and later.rendered else ""
    return (
        "\n".join([f"--- {named(earlier)}{rendered}", f"+++ {named(later)}{rendered}", *map(printable, passages)])
        + remark
    )


def for_terminal(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """With control characters escaped, but for tabs and line ends."""
    for text in codecs.iterdecode(pieces, "utf-8", "backslashreplace"):
        yield _NOT_LAYOUT.sub(lambda found: printable(found[0]), text).encode()


def _unknown(facts: dict[str, Any]) -> Iterator[str]:
    yield f"{printable(facts['url'])} is not known to this crawl"
    yield from section("Why", ([text] for text in facts["why"]))
    yield from section(_SITES, ([entry] for entry in facts["sites"]))
    yield from section("Similar URLs that are known", map(_hop, facts["similar"]))


def _known(facts: dict[str, Any]) -> Iterator[str]:
    rows = {
        "Status": facts["status"].replace("_", " "),
        "Reason": facts["reason"],
        "Withheld": "no command hands out its content (WITHHOLD)" if facts["withheld"] else None,
        "Method": None if facts["method"] == "GET" else facts["method"],
        "HTTP status": facts["http_status"],
        "Content type": facts["content_type"],
        "Response time": None if facts["response_ms"] is None else f"{facts['response_ms']:,} ms",
        "Redirects to": facts["redirect_to"],
        "Canonical": _canonical(facts),
        "Cut short": None if facts["cut"] == facts["reason"] else facts["cut"],
        "Scripts": _scripts(facts),
        "Payload of": facts["payload_url"],
        "Digest": facts["digest"],
        "Fetched": facts["fetched_at"] or "never",
        "Bytes changed": facts["modified_at"],
        "Content changed": facts["changed_at"],
        "Next fetch": "in the next run, as `refetch` asked" if facts["refetch"] else facts["next_fetch_at"],
        "Why then": None if facts["refetch"] else facts["why_due"],
        "Interval": None if facts["interval"] is None else duration(facts["interval"]),
        "Retries": facts["retries"],
    }
    yield printable(facts["url"])
    yield from aligned((name, str(value)) for name, value in rows.items() if value is not None)
    yield from section(_SITES, ([entry] for entry in facts["sites"]))
    yield from section("How it was found", ((step["as"], step["url"]) for step in facts["found"]))
    yield from section("Redirect chain", map(_hop, facts["redirect_chain"]))
    for title, key in (("Redirected from", "redirected_from"), ("Named as canonical by", "canonical_of")):
        rows_shown = ((each["status"], each["url"]) for each in facts[key]["urls"][:_SHOWN])
        yield from section(_titled(title, facts[key]["count"]), rows_shown)
    requests, changes, captures = facts["other_requests"], facts["changes"], facts["captures"]
    rows_of_requests = ((each["method"], each["fetched_at"] or "never", *_hop(each)[:2]) for each in requests[:_SHOWN])
    yield from section(_titled("Other requests to it", len(requests)), rows_of_requests)
    rows_of_changes = ((each["run"], each["at"], each["change"]) for each in changes[:_SHOWN])
    yield from section(_titled("Changes", len(changes)), rows_of_changes, ("run", "time", "change"))
    header = ("run", "time", "HTTP", "record", "file", "offset")
    yield from section(_titled("Captures", len(captures)), map(_capture, captures[:_SHOWN]), header)


def _titled(title: str, count: int) -> str:
    return f"{title} ({_SHOWN} of {count:,})" if count > _SHOWN else title


def _canonical(facts: dict[str, Any]) -> str | None:
    if not facts["canonical"]:
        return None
    notes = ["from the Link header" if facts["canonical_source"] == "header" else "from HTML"]
    notes += ["the HTML names another"] if facts["canonical_conflict"] else []
    notes += (
        [f"refuted: {facts['canonical_refutation'] or 'its content differs'}"] if facts["canonical_refuted"] else []
    )
    return f"{'itself' if facts['canonical'] == facts['url'] else facts['canonical']} ({'; '.join(notes)})"


def _scripts(facts: dict[str, Any]) -> str | None:
    if facts["unfinished"]:
        return f"its rendering is unfinished: {facts['unfinished']}"
    if facts["rendered"]:
        return "it was rendered in a browser"
    return "it is an empty shell without them, and was not rendered (RENDER)" if facts["shell"] else None


def _hop(hop: dict[str, Any]) -> tuple[str, ...]:
    return hop["status"], str(hop["http_status"] or "-"), hop["url"], hop["reason"] or ""


def _capture(capture: dict[str, Any]) -> tuple[object, ...]:
    file = capture["warc_file"] + (" (lost)" if capture["lost"] else "")
    return capture["run"], capture["at"], capture["http_status"], capture["type"], file, str(capture["warc_offset"])
