"""A table of the caller's data, before any column has a role."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

INLINE = ""
"""The key of a request's own `data` among its tables; an upload's key is its id."""


@dataclass(frozen=True)
class Table:
    """Columns of numbers, booleans, text or dates, with null for an empty cell.

    A column of type Null was not read, since the job did not seem to need it. A Categorical one is text
    in which the file's quoting shows that `NA` is a value. An Enum is text too: see `ReadOptions.labels`.
    """

    frame: "pl.DataFrame"
    digest: str | Callable[[], str]
    """`sha256`, or what waits for it."""
    name: str = ""
    """The path that it came from, for messages."""
    files: Sequence[tuple[str, int]] = ()
    """Where it came from several, the name and the rows of each."""

    @property
    def sha256(self) -> str:
        """The digest of the file that the table came from, or else of its columns."""
        return self.digest if isinstance(self.digest, str) else self.digest()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Table, (self.frame, self.sha256, self.name, self.files)


Tables = Mapping[str, Table]
