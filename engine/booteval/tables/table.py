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
    """Columns of numbers, booleans, text or dates, with null for an empty cell and no empty rows.

    `sha256` is the digest of the file that the table came from, or else of its columns.
    """

    frame: "pl.DataFrame"
    sha256: str


Tables = Mapping[str, Table]
