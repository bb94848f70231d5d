"""Which HTTP statuses tell of a passing state of the server, and not of the page. Every rule that cares asks here."""

_TEMPORARY_4XX = frozenset({408, 425, 429})
# Other server errors, such as 501, would only come again a moment later.
_OVER_SOON = _TEMPORARY_4XX | {500, 502, 503, 504, 522, 524}


def is_temporary(status: int) -> bool:
    """Tells whether the answer says nothing of the page, so that what is known of it stands."""
    return status >= 500 or status in _TEMPORARY_4XX


def is_worth_retrying(status: int) -> bool:
    """Tells whether a temporary status may be over within seconds, so that the run asks again."""
    return status in _OVER_SOON
