"""A table of the caller's data, before any column has a role."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from booteval.errors import InputError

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
    versions: Mapping[str, str] = field(default_factory=dict)
    """For `Provenance.table_versions`."""
    faulty_columns: Mapping[str, InputError] = field(default_factory=dict)
    """Those that no job may use, each with its error: say, one that some of the files call otherwise."""
    notes: Sequence[tuple[str, str]] = ()
    """Warnings about how its rows were chosen, each as a code and a message."""

    @property
    def sha256(self) -> str:
        """The digest of the file that the table came from, or else of its columns."""
        return self.digest if isinstance(self.digest, str) else self.digest()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Table, tuple((vars(self) | {"digest": self.sha256}).values())


Tables = Mapping[str, Table]


def require_sound(columns: Iterable[str], faulty: Mapping[str, InputError]) -> None:
    """Refuse the first of these columns that is `faulty`, or is spread out from one, as `y_score.0` is."""
    for column in columns:
        for name, error in faulty.items():
            if f"{column}.".startswith(f"{name}."):
                raise error
