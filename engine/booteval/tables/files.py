"""A file to a table. The format is found from the content."""

import hashlib
from pathlib import Path

import polars as pl

from booteval.limits import Limits
from booteval.tables.inline import to_frame
from booteval.tables.table import Table


def read_file(path: str | Path, limits: Limits, charset: str | None = None) -> Table:
    """Read a file."""
    content = Path(path).read_bytes()
    if content.startswith(b"PAR1"):
        frame = pl.read_parquet(content)
    elif content.startswith(b"ARROW1"):
        frame = pl.read_ipc(content)
    else:
        frame = pl.read_csv(content, infer_schema_length=None, encoding=charset or "utf8")
    return Table(to_frame(frame.to_dict().items(), limits), hashlib.sha256(content).hexdigest())
