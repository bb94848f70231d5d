"""The keys that this project puts in `request.meta`."""

CANONICAL_LINK = "canonical_link"
CAPTURE = "capture"
TASK = "_crawler_task"  # until the request's outcome is recorded
ORDER = "_crawler_order"
TRAIL = "_crawler_trail"
RUN = "_crawler_run"
ADMITTED = "_crawler_admitted"
