"""TLS that connects to old and ill-kept servers too, and notes what is wrong with their certificates."""

import ssl
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import certifi
from OpenSSL import SSL, crypto
from service_identity import CertificateError, VerificationError
from service_identity.pyopenssl import verify_hostname, verify_ip_address
from twisted.internet.interfaces import IOpenSSLClientConnectionCreator
from zope.interface import implementer

from crawler.config import Config
from crawler.errors import BadInput
from crawler.parse import urls

_LENIENT = "DEFAULT:@SECLEVEL=0"
_VERSIONS = {
    "TLSv1.0": SSL.TLS1_VERSION,
    "TLSv1.1": SSL.TLS1_1_VERSION,
    "TLSv1.2": SSL.TLS1_2_VERSION,
    "TLSv1.3": SSL.TLS1_3_VERSION,
}
_CHAIN_FAULTS = {
    2: "the issuer is not trusted",
    9: "it is not yet valid",
    10: "it has expired",
    18: "it is self-signed",
    19: "its chain is self-signed",
    20: "the issuer is not trusted",
    21: "the issuer is not trusted",
}


@dataclass(frozen=True, slots=True)
class Security:
    """What a TLS handshake agreed on, and what the server showed."""

    protocol: str
    cipher: str | None
    certificate_error: str | None
    certificate: crypto.X509 | None


class Policy:
    """The versions and ciphers that we offer."""

    def __init__(self, config: Config) -> None:
        """Raises BadInput."""
        least, most = config.download_tls_min_version or "TLSv1.0", config.download_tls_max_version or "TLSv1.3"
        if least > most:
            raise BadInput(f"DOWNLOAD_TLS_MIN_VERSION ({least}) is above DOWNLOAD_TLS_MAX_VERSION ({most})")
        ciphers = config.downloader_client_tls_ciphers
        self._context = context = SSL.Context(SSL.TLS_CLIENT_METHOD)
        context.set_min_proto_version(_VERSIONS[least])
        context.set_max_proto_version(_VERSIONS[most])
        try:
            context.set_cipher_list((_LENIENT if ciphers in ("", "DEFAULT") else ciphers).encode())
        except SSL.Error:
            raise BadInput(f"DOWNLOADER_CLIENT_TLS_CIPHERS names no cipher that OpenSSL has: {ciphers!r}") from None
        context.set_options(SSL.OP_LEGACY_SERVER_CONNECT | SSL.OP_NO_COMPRESSION)
        context.set_mode(SSL.MODE_RELEASE_BUFFERS)
        context.set_alpn_protos([b"http/1.1"])

    @cached_property
    def context(self) -> SSL.Context:
        """The context for all connections. Its authorities are slow to load, so that waits for the first handshake."""
        system = ssl.get_default_verify_paths().cafile  # SSL_CERT_FILE, if that is set
        self._context.load_verify_locations(system if system and Path(system).stat().st_size else certifi.where())
        return self._context


@implementer(IOpenSSLClientConnectionCreator)
class Handshake:
    """Sets up one TLS connection, and notes the faults of its certificate without failing on them."""

    def __init__(self, host: str, policy: Policy) -> None:
        self._host = host.rstrip(".")
        self._connection = SSL.Connection(policy.context)
        self._faults: list[str] = []

    def clientConnectionForTLS(self, tlsProtocol: object) -> SSL.Connection:
        """Give Twisted the connection to shake hands on."""
        self._connection.set_verify(SSL.VERIFY_PEER, partial(_note_fault, self._faults))
        if not urls.is_address(self._host):
            self._connection.set_tlsext_host_name(self._host.encode())
        return self._connection

    def result(self) -> Security:
        """Describe the finished handshake."""
        try:
            (verify_ip_address if urls.is_address(self._host) else verify_hostname)(self._connection, self._host)
        except (VerificationError, CertificateError, ValueError, AttributeError):
            self._faults.append(f"it is not valid for the host name {self._host}")
        version = self._connection.get_protocol_version_name().removeprefix("TLSv")
        error = "; ".join(dict.fromkeys(self._faults)) or None
        protocol = f"tls/{version if '.' in version else '1.0'}"
        return Security(protocol, self._connection.get_cipher_name(), error, self._connection.get_peer_certificate())


def _note_fault(faults: list[str], connection: object, certificate: object, code: int, depth: int, ok: int) -> bool:
    if not ok:
        faults.append(_CHAIN_FAULTS.get(code, f"OpenSSL verify error {code}"))
    return True
