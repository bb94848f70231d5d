"""What `gaps` must remember to give each URL once, find loops of redirects and sort its groups."""

from collections.abc import Iterable, Iterator

from crawler.store.reporting.gaps import Gap
from crawler.store.scratch.scratch import Scratch

_LONGEST_CHAIN = 100  # of redirects


class GapNotes(Scratch):
    """Each method takes its input whole, and then gives its answer row by row."""

    tables = """
        CREATE TABLE linked (url TEXT, found_on TEXT, obstacle TEXT, role TEXT, rank INTEGER);
        CREATE TABLE hops (url TEXT PRIMARY KEY, found_on TEXT, target TEXT, role TEXT) WITHOUT ROWID;
        CREATE TABLE members (site TEXT, obstacle TEXT, pattern TEXT, url TEXT, found_on TEXT, reason TEXT);
    """

    def distinct(self, ranked: Iterable[tuple[Gap, int]]) -> Iterator[Gap]:
        """Each URL once, in order, as it was given with the lowest rank."""
        self._many("INSERT INTO linked VALUES (?, ?, ?, ?, ?)", ((*gap[:4], rank) for gap, rank in ranked))
        rows = self._sql("SELECT url, found_on, obstacle, role, MIN(rank) FROM linked GROUP BY url ORDER BY url")
        return (Gap(*row[:4]) for row in rows)

    def add_redirects(self, hops: Iterable[tuple[str, str | None, str, str]]) -> None:
        """Note each URL that redirects, with where it was found, its target and its role."""
        self._many("INSERT OR IGNORE INTO hops VALUES (?, ?, ?, ?)", hops)

    def redirects(self) -> Iterator[tuple[str, str, str]]:
        """Each URL that redirects, with its target and its role."""
        return self._sql("SELECT url, target, role FROM hops")

    def endless_redirects(self) -> Iterator[tuple[str, str | None, str]]:
        """Each URL whose redirects never end, with where it was found and its role. The others are forgotten."""
        for _ in range(_LONGEST_CHAIN):
            if not self._sql("DELETE FROM hops WHERE target NOT IN (SELECT url FROM hops)").rowcount:
                break
        return self._sql("SELECT url, found_on, role FROM hops")

    def groups(
        self, members: Iterable[tuple[str, str, str, str, str | None, str | None]]
    ) -> Iterator[tuple[str, int, str, int, str, int, str, str | None, str | None]]:
        """Count gaps by site, obstacle and pattern, the largest of each first, and give a member of each group."""
        self._many("INSERT INTO members VALUES (?, ?, ?, ?, ?, ?)", members)
        return self._sql(
            "SELECT site, SUM(size) OVER (PARTITION BY site) AS of_site,"
            " obstacle, SUM(size) OVER (PARTITION BY site, obstacle) AS of_obstacle,"
            " pattern, size, example, found_on, reason FROM ("
            "SELECT site, obstacle, pattern, COUNT(*) AS size, MIN(url) AS example, found_on, reason"
            " FROM members GROUP BY site, obstacle, pattern"
            ") ORDER BY of_site DESC, site, of_obstacle DESC, obstacle, size DESC, pattern"
        )
