"""A table of the caller's data, before any column has a role."""

from collections.abc import Mapping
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
    in which the file's quoting shows that `NA` is a value.

    `sha256` is the digest of the file that the table came from, or else of its columns.
    """

    frame: "pl.DataFrame"
    sha256: str
    name: str = ""
    """The path that it came from, for messages."""


Tables = Mapping[str, Table]
