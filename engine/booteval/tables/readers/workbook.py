"""Excel workbooks (.xlsx)."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import IO

import fastexcel
import polars as pl

from booteval.errors import InputError, quote
from booteval.limits import MIB, Limits
from booteval.tables.frames import no_rows, require_bytes
from booteval.tables.options import ReadOptions, numbered
from booteval.tables.readers.grid import SAMPLE_ROWS, find_header, read_grid, stripped_cells

_SHEET_CELL_BYTES = 32
_FORMULA = re.compile(rb'<c r="(\w{1,12})"[^<>]*><f\b[^<]*(?:</f>)?(?:<v>([^<]*))?')
_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,7})([0-9]{1,10})""")


@dataclass(frozen=True)
class _Sheet:
    name: str
    header: list[str]
    body: pl.DataFrame

    @property
    def names(self) -> set[str]:
        return {name.casefold() for name in self.header if name}


def read_workbook(path: Path, archive: zipfile.ZipFile, limits: Limits, options: ReadOptions) -> pl.DataFrame:
    """The frame of a `Table`, from the largest visible table of the workbook."""
    for member in archive.infolist():
        with archive.open(member) as part:
            require_bytes(_cells_spanned(part) * _SHEET_CELL_BYTES, limits)
    sheets = list(_tables(workbook := fastexcel.read_excel(path.read_bytes()), options.header))
    if not sheets:
        raise no_rows()
    sheet = max(sheets, key=lambda sheet: (len(sheet.names) > 1, sheet.body.height * sheet.body.width))
    for other in sheets:
        if other is not sheet and len(other.names & sheet.names) > len(sheet.names) / 2:
            raise InputError(
                "ambiguous_sheet",
                f"The sheets {quote(sheet.name)} and {quote(other.name)} have the same columns. "
                "Save the one to evaluate as a file of its own.",
            )
    _require_calculated(archive, workbook.sheet_names.index(sheet.name) + 1)
    return read_grid(sheet.header, lambda: [stripped_cells(sheet.body)], ",", limits, options)


def _require_calculated(archive: zipfile.ZipFile, number: int) -> None:
    """A library that writes a formula stores 0 or nothing as its value, and asks Excel to calculate on opening."""
    part = f"xl/worksheets/sheet{number}.xml"
    if part not in archive.namelist() or b"fullCalcOnLoad" not in archive.read("xl/workbook.xml"):
        return
    formulas = _FORMULA.findall(archive.read(part))
    if formulas and all(value in (b"", b"0") for _, value in formulas):
        raise InputError(
            "uncalculated_formula",
            f"Cell {formulas[0][0].decode()} holds a formula that was never calculated. Open the workbook in a "
            "spreadsheet program and save it, or write the values themselves.",
        )


def _cells_spanned(part: IO[bytes]) -> int:
    """The reader fills the whole rectangle around a sheet's cells, however few they are."""
    rows = columns = 0
    tail = b""
    while block := part.read(MIB):
        addresses = _ADDRESS.findall(tail + block)
        rows = max([rows, *map(int, {row for _, row in addresses})])
        for letters in {letters for letters, _ in addresses}:
            columns = max(columns, reduce(lambda total, letter: 26 * total + letter % 32, letters, 0))
        tail = block[-64:]
    return rows * columns


def _tables(workbook: fastexcel.ExcelReader, has_header: bool) -> Iterator[_Sheet]:
    headerless = None
    found = False
    for name in workbook.sheet_names:
        sheet = workbook.load_sheet(name, header_row=None, dtypes="string")
        if sheet.visible != "visible" or sheet.height < 2:
            continue
        text = pl.DataFrame(sheet)
        numbers = pl.DataFrame(workbook.load_sheet(name, header_row=None, dtypes="float"))
        cells = pl.DataFrame(list(map(_unrounded, text.get_columns(), numbers.get_columns())))
        if not has_header:
            yield _Sheet(name, numbered(cells.width), cells)
            continue
        rows = [[(cell or "").strip() for cell in row] for row in cells.head(SAMPLE_ROWS).rows()]
        try:
            position = find_header(rows)
        except InputError as error:
            headerless = error
        else:
            found = True
            yield _Sheet(name, rows[position], cells.slice(position + 1))
    if headerless and not found:
        raise headerless


def _unrounded(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel rounds a number to nine decimals when it gives it as text."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers) & numbers.is_finite()
    return numbers.cast(pl.String).zip_with(rounded.fill_null(False), text).alias(text.name)
