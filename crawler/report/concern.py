"""One thing that needs a person's attention, as plain data. `attention.py` names the modules that find them."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

MAX_ROWS = 5_000
_EXAMPLES = 3


class Table(NamedTuple):
    """The cases of a concern, one in each row. A row's first cell names its case, such as a site or a seed."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str | int]]  # the first of them; a cell of URLs, with spaces between, is shown as links
    total: int

    @classmethod
    def of(cls, columns: Sequence[str], rows: Iterable[Sequence[str | int]]) -> "Table":
        """Keep the first rows, and count the others."""
        rest = iter(rows)
        first = list(islice(rest, MAX_ROWS))
        return cls(columns, first, len(first) + sum(1 for _ in rest))

    def examples(self, column: int) -> list[str]:
        """The first few URLs or sites of a column."""
        return [each for row in self.rows[:_EXAMPLES] for each in str(row[column]).split()][:_EXAMPLES]


class Concern(NamedTuple):
    """What is wrong, where, and what to do about it."""

    key: str  # the same from run to run for as long as the trouble lasts, so it holds no count or date
    sentence: str
    examples: Sequence[str] = ()  # a few URLs
    advice: str = ""  # what stands between backticks is shown as text to paste
    serious: bool = False  # the crawl cannot get something that was asked for
    table: Table | None = None  # the report shows it in place of the examples

    @property
    def cases(self) -> set[str]:
        """A stable name for each thing that it is about, by which a notice tells a new trouble from an old one."""
        return {f"{self.key} {row[0]}" for row in self.table.rows} if self.table else {self.key}
