"""What is due, and the dropping of history, on PostgreSQL."""

from store.test_due import *  # noqa: F403
from store.test_history import *  # noqa: F403

del state_url  # noqa: F821  # the one in conftest.py takes its place
