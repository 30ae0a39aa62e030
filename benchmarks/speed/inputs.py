"""A work's input at some size, which booteval's process and the peers' make alike."""

from functools import lru_cache
from pathlib import Path

from benchmarks.speed import data, files

table = lru_cache(maxsize=6)(data.make)


def paths(folder, name, rows, form):
    """By role, the files that hold a table. They are written once."""
    own = Path(folder, f"{name} {rows} {form}".replace(".", ""))
    if not own.exists():
        import polars as pl

        own.mkdir()
        files.FORMS[form](pl.DataFrame(table(name, rows)), own)
    return {path.stem: str(path) for path in sorted(own.iterdir())}


def given(folder, work, rows):
    """What both sides start from."""
    return paths(folder, work.table, rows, work.form) if work.form else table(work.table, rows)
