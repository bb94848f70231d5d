"""What an origin's pages have shown is bounded, and is the same in the next process."""

from support.crawl_parts import store  # noqa: F401

from crawler.crawl.scope import seen_traits
from crawler.crawl.scope.seen_traits import Seen


def test_the_older_half_is_forgotten_in_memory_and_in_the_store(store, monkeypatch):  # noqa: F811
    monkeypatch.setattr(seen_traits, "_PER_ORIGIN", 1024)
    seen = Seen(store, 7)
    for start in range(0, 1400, 100):
        seen.add(list(range(start, start + 100)))
        if start % 300 == 0:
            store.flush(store.db)
    for each in (seen, Seen(store, 7)):
        assert sorted(each.lacks(range(1500))) == [*range(588), *range(1400, 1500)]
    assert Seen(store, 8).lacks([600]) == [600]
