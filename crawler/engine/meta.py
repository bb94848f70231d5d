"""The keys that this project puts in `request.meta`. The first two are public."""

CANONICAL_LINK = "canonical_link"
CAPTURE = "capture"
TICKET = "_crawler_ticket"  # ties the request to its task
SCHEDULED = "_crawler_scheduled"  # the request is on its way from the scheduler to the downloader
FOR_RULES = "_crawler_for_rules"  # the request is for a host's robots.txt
NO_FETCH = "_crawler_no_fetch"  # the request only makes the engine look for others
TRAIL = "_crawler_trail"
ADMITTED = "_crawler_admitted"
