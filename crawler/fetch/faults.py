"""Why a request got no response. The text goes into the state, in plain words."""


class FetchFault(Exception):
    """The server was reached, and gave no usable answer."""


class Unreachable(FetchFault):
    """DNS, connecting or the TLS handshake failed."""


class Refused(FetchFault):
    """We would not connect."""

    @classmethod
    def address(cls, address: str) -> "Refused":
        return cls(f"{address} is not a public address; ALLOWED_NETWORKS can allow it")


class Abandoned(FetchFault):
    """The run is stopping. The URL stays in the queue."""
