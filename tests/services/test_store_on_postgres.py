"""The store's tests, on PostgreSQL."""

from store.test_store import *  # noqa: F403

del state_url  # noqa: F821  # the one in conftest.py takes its place
