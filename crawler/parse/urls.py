"""The one definition of a URL's identity: its WHATWG form, without fragment, user name or password.

Every function but `normalize` and the `*from_*` ones takes a URL that is already in that form.
"""

import re
from functools import lru_cache
from hashlib import blake2b
from urllib.parse import quote_from_bytes

import ada_url
import tldextract

_HIGH_BYTES = re.compile(rb"[\x80-\xff]+")
_NOT_ASCII = re.compile("[^\x00-\x7f]+")
_ENTITY = re.compile(rb"&#(\d+);")
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
# The usual URL, which parsing would not change. Most of the cost of parsing is the call into C.
_ALREADY_NORMAL = re.compile(
    rf"https?://(?![^/]*xn--)(?:(?>(?:[a-z0-9-]++\.)+)[a-z]++|(?:{_OCTET}\.){{3}}{_OCTET})"
    r"(?::(?!80/|443/)[1-9]\d{0,3})?"
    r"(?>(?:/(?!\.|%2[Ee])[\w.~%!$&()*+,;=:@-]*+)+)"
    r"(?:\?[\w.~%!$&()*+,;=:@/?-]*+)?",
    re.ASCII,
)
_NAMES_A_PATH = re.compile(r"[\w./-]++(?!:)|https?://", re.ASCII)  # so the name and query of its base do not matter
_MAX_REMEMBERED = 500  # characters
_NO_BASE = "about:blank"
_MAX_BASE = 8192  # every relative link repeats it
# The bundled public suffix list: nothing is downloaded.
_split_host = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)
SUFFIX_LIST_VERSION = tldextract.__version__


def normalize(text: str, base: str | None = None) -> str | None:
    """The identity of an http(s) URL, or None for anything else."""
    if _ALREADY_NORMAL.fullmatch(text):
        return text
    try:
        # Against this base only an absolute URL parses, and joining is the faster call.
        url = ada_url.join_url(base or _NO_BASE, text)
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")):
        return None
    url = url.partition("#")[0]
    at = url.find("@", 0, url.index("/", 8))
    return url if at < 0 else url[: url.index("//") + 2] + url[at + 1 :]


def from_header(value: bytes, base: str) -> str | None:
    """Header fields have no encoding, so bytes above 127 are percent-encoded as they are."""
    return normalize(_HIGH_BYTES.sub(lambda found: quote_from_bytes(found[0]).encode(), value).decode(), base)


def from_page(reference: str, base: str, codec: str) -> str | None:
    """As in a browser, the query is encoded as the page is, and the rest as UTF-8."""
    if codec != "utf-8" and not reference.isascii():
        path, mark, query = reference.partition("#")[0].partition("?")
        reference = path + mark + _NOT_ASCII.sub(lambda found: _encode_query(found[0], codec), query)
    if (
        len(reference) + len(base) > _MAX_REMEMBERED
        or not _NAMES_A_PATH.match(reference)
        or not base.startswith("http")
    ):
        return normalize(reference, base)
    folder = base[: base.partition("?")[0].rindex("/") + 1]
    return _in_folder(reference, base[: base.index("/", 8) + 1] if reference[0] == "/" else folder)


@lru_cache(maxsize=8192)  # a site's menus are on each of its pages
def _in_folder(reference: str, folder: str) -> str | None:
    return normalize(reference, folder)


def base_from_page(reference: str, url: str, codec: str) -> str:
    """What a page's links are relative to, given its `<base href>`. It need not be an http(s) URL."""
    if base := from_page(reference, url, codec):
        return base if len(base) <= _MAX_BASE else _NO_BASE
    try:
        ignored = ada_url.join_url(url, reference).startswith(("data:", "javascript:"))
    except ValueError:
        ignored = True
    return url if ignored else _NO_BASE


def _encode_query(text: str, codec: str) -> str:
    encoded = _ENTITY.sub(rb"%26%23\1%3B", text.encode(codec, "xmlcharrefreplace"))
    return quote_from_bytes(encoded, safe="%@[\\]^`{|}")


def origin_of(url: str) -> str:
    return url[: url.index("/", 8)]


def target_of(url: str) -> str:
    """The path and query."""
    return url[url.index("/", 8) :]


@lru_cache(maxsize=4096)
def host_and_port(origin: str) -> tuple[str, int]:
    """An IPv6 address comes without its brackets."""
    scheme, _, authority = origin.partition("://")
    host, colon, port = authority.rpartition(":")
    if not colon or port.endswith("]"):
        host, port = authority, "443" if scheme == "https" else "80"
    return host.strip("[]"), int(port)


def host_of(url: str) -> str:
    return host_and_port(origin_of(url))[0]


def is_address(host: str) -> bool:
    # WHATWG parsing turns every host that ends in a number into an IPv4 address, or rejects it.
    return ":" in host or host.rpartition(".")[2].isdigit()


@lru_cache(maxsize=4096)
def site_of_host(host: str) -> str:
    """The registrable domain, or the IP address."""
    if is_address(host):
        return host
    host = host.rstrip(".")
    parts = _split_host(host)
    if not parts.suffix:
        return ".".join(host.split(".")[-2:])
    return parts.top_domain_under_public_suffix or host


def site_of(url: str) -> str:
    return site_of_host(host_of(url))


def key_of(url: str) -> bytes:
    """What the store keys a URL by, since URLs can be longer than an index allows."""
    return blake2b(url.encode(), digest_size=16).digest()


def request_key(method: str, url: str, body: bytes) -> bytes:
    """Requests that differ in method or body have rows of their own."""
    if method == "GET" and not body:
        return key_of(url)
    return blake2b(f"{method} {url} ".encode() + body, digest_size=16).digest()


@lru_cache(maxsize=4096)
def origin_keys(origin: str) -> tuple[int, int]:
    """The origin's number in the store, and its site's, which decides the shard."""
    site = site_of_host(host_and_port(origin)[0])
    return (
        int.from_bytes(blake2b(origin.encode(), digest_size=8).digest(), signed=True),
        int.from_bytes(blake2b(site.encode(), digest_size=4).digest()) >> 1,
    )


def site_key(url: str) -> int:
    return origin_keys(origin_of(url))[1]
