"""Reading a Netscape cookies.txt. No message quotes a line, since any part of it may be a secret."""

import logging
import re
import time
from http.cookiejar import Cookie
from pathlib import Path

from crawler.errors import BadInput
from crawler.parse import urls
from crawler.text import printable

logger = logging.getLogger(__name__)

_MAX_SIZE = 16 * 2**20
_HTTP_ONLY = "#HttpOnly_"
_FIELDS = "domain, TRUE or FALSE, path, TRUE or FALSE, expiry, name and value"
# An editor or a terminal may have turned the tabs into spaces. The expiry and the value may be empty.
_TABBED = re.compile(r"(\S+) *\t *(true|false) *\t([^\t]*)\t *(true|false) *\t([^\t]*)\t([^\t]*)(?:\t(.*))?", re.I)
_SPACED = re.compile(
    r"(\S+)\s+(true|false)\s+(/\S*)\s+(true|false)\s+(?:(-?[0-9.]+)(?:\s+|$))?+(\S+)(?:\s+(.*))?", re.I
)
_EXPIRY = re.compile(r"(-?[0-9]{1,20})(\.[0-9]*)?")
_UNSENDABLE = re.compile(r"[\x00-\x1f\x7f;]")


def read(file: str) -> list[tuple[str, Cookie]]:
    """The cookies that have not expired, each with its host. Raises BadInput."""
    cookies, expired = [], []
    for number, line in enumerate(re.split(r"\r\n?|\n", _text(file)), 1):
        line = line.lstrip("\ufeff \t")
        http_only = line.startswith(_HTTP_ONLY)
        line = line.removeprefix(_HTTP_ONLY)
        if not line.strip() or line.startswith("#"):
            continue
        try:
            host, cookie = _cookie(line, http_only)
        except ValueError as error:
            raise BadInput(f"COOKIES_FILE {file}:{number}: {error}") from None
        if not cookie.name:  # browsers keep such oddities, and no login rests on one
            continue
        if cookie.is_expired(int(time.time())):
            expired.append(f"{printable(cookie.name)} of {host} (line {number})")
        else:
            cookies.append((host, cookie))
    if expired:
        named = ", ".join(expired[:5]) + (f" and {len(expired) - 5} more" if len(expired) > 5 else "")
        logger.warning("COOKIES_FILE %s: expired, and not sent: %s. Log in and export it again.", file, named)
    elif not cookies:
        raise BadInput(f"COOKIES_FILE {file} holds no cookies")
    return cookies


def _text(file: str) -> str:
    try:
        with Path(file).expanduser().open("rb") as stream:
            data = stream.read(_MAX_SIZE + 1)
    except OSError as error:
        raise BadInput(f"COOKIES_FILE {file} cannot be read: {error.strerror}") from None
    if len(data) > _MAX_SIZE:
        raise BadInput(f"COOKIES_FILE {file} is larger than {_MAX_SIZE // 2**20} MiB")
    if b"\0" in data:
        raise BadInput(f"COOKIES_FILE {file} is not UTF-8 text: it may be UTF-16, or a browser's own database")
    return data.decode(errors="surrogateescape")


def _cookie(line: str, http_only: bool) -> tuple[str, Cookie]:
    found = _TABBED.fullmatch(line) or _SPACED.fullmatch(line.rstrip())
    if not found:
        is_json = line.startswith(("[", "{"))
        raise ValueError("this is JSON; export it in Netscape format" if is_json else f"a cookie is {_FIELDS}")
    domain, subdomains, path, secure, expiry, name, value = (part.strip() for part in found.groups(""))
    if not (seconds := _EXPIRY.fullmatch(expiry or "0")):
        raise ValueError("the expiry must be in seconds since 1970, or 0")
    if _UNSENDABLE.search(name + value):
        raise ValueError("the name or value holds a semicolon, tab or control character")
    host = _host(domain)
    # http.cookiejar knows a name with no dot, and an IPv6 address, by a form that ends in ".local".
    key = f"[{host}].local" if ":" in host else host if "." in host else f"{host}.local"
    shared = (subdomains.upper() == "TRUE" or domain.startswith(".")) and key == host and not urls.is_address(host)
    name, value = (text.encode(errors="surrogateescape").decode("latin-1") for text in (name, value))
    return host, Cookie(
        version=0,
        name=name,
        value=value,
        port=None,
        port_specified=False,
        domain=f".{host}" if shared else key,
        domain_specified=shared,
        domain_initial_dot=shared,
        path=path or "/",
        path_specified=True,
        secure=secure.upper() == "TRUE",
        expires=int(seconds[1]) if int(seconds[1]) > 0 else None,
        discard=False,
        comment=None,
        comment_url=None,
        rest={"httponly": ""} if http_only else {},
    )


def _host(domain: str) -> str:
    """wget adds the port, which cookies do not go by, and curl writes an IPv6 address without brackets."""
    bare = domain.lstrip(".")
    url = urls.normalize(f"http://{bare}/") or urls.normalize(f"http://[{bare}]/")
    if not url or re.search(r"[/\\@?#*]", bare):
        raise ValueError("the first field must be a domain, like example.org")
    return urls.host_of(url)
