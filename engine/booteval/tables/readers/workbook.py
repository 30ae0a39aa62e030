"""Excel workbooks (.xlsx)."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import fastexcel
import polars as pl

from booteval.errors import InputError, quote
from booteval.limits import MIB, Limits
from booteval.tables.frames import no_rows, require_bytes
from booteval.tables.options import ReadOptions, numbered
from booteval.tables.readers.grid import SAMPLE_ROWS, find_header, read_grid, stripped_cells

_SHEET_CELL_BYTES = 32
_FORMULA = re.compile(rb'<c r="(\w{1,12})"[^<>]*><f\b[^<]*(?:</f>)?(?:<v>([^<]*))?')
_ADDRESS = re.compile(rb"""r(?<=\sr)\s*=\s*["']([A-Za-z]{0,7})([0-9]{1,10})""")
_FAR_ADDRESS = re.compile(rb"""r(?<=\sr)\s*=\s*["'](?:[A-Za-z]{2}|[A-Za-z]?[0-9]{7})""")
_NEAR_CELLS = 26 * 10**6  # what a sheet without a far address spans at most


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
    roomy = limits.max_decompressed_bytes >= _NEAR_CELLS * _SHEET_CELL_BYTES
    for member in archive.infolist():
        if not roomy or any(map(_FAR_ADDRESS.search, _blocks(archive, member))):
            require_bytes(_cells_spanned(_blocks(archive, member)) * _SHEET_CELL_BYTES, limits)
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
    formulas = _FORMULA.findall(content) if b"<f" in (content := archive.read(part)) else []
    if formulas and all(value in (b"", b"0") for _, value in formulas):
        raise InputError(
            "uncalculated_formula",
            f"Cell {formulas[0][0].decode()} holds a formula that was never calculated. Open the workbook in a "
            "spreadsheet program and save it, or write the values themselves.",
        )


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """They overlap, so that none cuts an address that the next does not hold whole."""
    tail = b""
    with archive.open(member) as part:
        while block := part.read(MIB):
            yield tail + block
            tail = block[-64:]


def _cells_spanned(blocks: Iterator[bytes]) -> int:
    """The reader fills the whole rectangle around a sheet's cells, however few they are."""
    rows = columns = 0
    for addresses in map(_ADDRESS.findall, blocks):
        rows = max([rows, *map(int, {row for _, row in addresses})])
        for letters in {letters for letters, _ in addresses}:
            columns = max(columns, reduce(lambda total, letter: 26 * total + letter % 32, letters, 0))
    return rows * columns


def _tables(workbook: fastexcel.ExcelReader, has_header: bool) -> Iterator[_Sheet]:
    headerless = None
    has_table = False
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
            has_table = True
            yield _Sheet(name, rows[position], cells.slice(position + 1))
    if headerless and not has_table:
        raise headerless


def _unrounded(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel rounds a number to nine decimals when it gives it as text."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers) & numbers.is_finite()
    return numbers.cast(pl.String).zip_with(rounded.fill_null(False), text).alias(text.name)
