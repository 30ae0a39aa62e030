"""Folders, open files, wide tables and the forms in which other tools write a table."""

import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from booteval import InputError, Limits, evaluate
from booteval.tables.lists import read_lists, spread_numbers
from booteval.tables.options import ReadOptions
from booteval.tables.paths import File
from booteval.tables.sources import read_source

FRAME = pl.DataFrame(
    {"id": ["1", "2", "03", "04"], "split": ["a", "a", "b", "b"], "value": [1.0, 2, 0.5, None]}
)
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "parquet": pl.DataFrame.write_parquet,
    "json": pl.DataFrame.write_ndjson,
}


def columns(source, **options):
    return read_source(source, Limits(), ReadOptions(**options)).frame.to_dict(as_series=False)


@pytest.mark.parametrize("format", WRITERS)
def test_a_folder_reads_as_the_table_that_was_written(tmp_path, format):
    for (split,), part in FRAME.group_by("split"):
        (folder := tmp_path / f"split={split}").mkdir()
        WRITERS[format](part.drop("split"), folder / f"part-0.{format}")
        WRITERS[format](part.drop("split").clear(), folder / f"part-1.{format}")
        (folder / ".part-0.crc").write_bytes(b"crc\x00\x00")
    (tmp_path / "_SUCCESS").touch()
    assert columns(tmp_path) == columns(f"{tmp_path}/*/*.{format}") == FRAME.to_dict(as_series=False)


def test_a_stranger_in_a_folder_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("y_true,y_pred\n1,1\n")
    (tmp_path / "b.csv").write_text("other\n1\n")
    with pytest.raises(InputError, match=r"b\.csv' has the columns 'other'"):
        columns(tmp_path)


@pytest.mark.parametrize(
    "source", [io.StringIO(FRAME.write_csv()), io.BytesIO(FRAME.write_csv().encode()), FRAME.lazy()]
)
def test_open_files_and_lazy_frames(source):
    assert columns(source) == FRAME.to_dict(as_series=False)


@pytest.mark.parametrize("format", [*WRITERS, "lazy"])
def test_only_the_needed_columns_count_against_the_limit(tmp_path, format):
    wide = pl.DataFrame({f"x{i}": np.zeros(2000, int) for i in range(100)} | {"value": np.arange(2000.0)})
    source = wide.lazy() if format == "lazy" else tmp_path / "wide"
    if format != "lazy":
        WRITERS[format](wide, source)
    limits = Limits(max_decompressed_bytes=10**7 if format == "json" else 10**6, max_columns=101)
    frame = read_source(source, limits, ReadOptions(wanted="value".__eq__)).frame
    assert (frame["value"].sum(), frame.width, frame["x99"].dtype) == (1999 * 1000, 101, pl.Null)


@pytest.mark.parametrize("gap", [None, np.nan])
@pytest.mark.parametrize("form", ["list", "pandas.csv", "polars.csv", "parquet", "json", "two models"])
def test_an_empty_score_is_a_missing_prediction(tmp_path, form, gap):
    values, path = {"value": [1.0] * 40 + [gap] * 60}, tmp_path / "scores"
    if form == "pandas.csv":
        pd.DataFrame(values).to_csv(path, index=False)
    elif form == "two models":
        pd.DataFrame(values | {"other": values["value"]}).to_csv(path, index=False)
    elif form != "list":
        WRITERS[form.removeprefix("polars.")](pl.DataFrame(values), path)
    with pytest.raises(InputError, match="row 41") as raised:
        evaluate(values if form == "list" else path)
    assert raised.value.code == "missing_prediction"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("value\n1\n2\n\n", [1, 2]),
        ("value\r\r\n1\r\r\n2\r\r\n", [1, 2]),
        ("value\n1\n\n2\n3\n", [1, None, 2, 3]),
    ],
)
def test_blank_lines_in_one_column(read, content, expected):
    assert read(content) == {"value": expected}


def test_float32_stays_float32():
    narrow = np.array([[0.1, 0.9], [0.3, 0.7]], np.float32)
    data = {"a": narrow[:, 0], "b": narrow, "c": list(narrow), "d": pd.Series(narrow[:, 0], dtype="Float32")}
    assert set(read_source(data, Limits()).frame.dtypes) == {pl.Float32}


def test_parquet_maps_and_old_timestamps(tmp_path):
    last = datetime.datetime(9999, 12, 31)
    table = pa.table(
        {"p": pa.array([[("cat", 0.75), ("dog", 0.25)]], pa.map_(pa.string(), pa.float64())), "t": [last]}
    )
    pq.write_table(table, tmp_path / "t", use_deprecated_int96_timestamps=True)
    expected = {"p.cat": [0.75], "p.dog": [0.25], "t": [last]}
    assert columns(tmp_path / "t") == columns(table) == columns(table.to_pandas()) == expected


def test_a_formula_that_was_never_calculated_is_not_zero(tmp_path):
    def workbook(**stored):
        with xlsxwriter.Workbook(tmp_path / "w.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["value", 1, 2])
            sheet.write_formula("A4", "=A2+A3", **stored)
        return tmp_path / "w.xlsx"

    assert columns(workbook(value=3)) == {"value": [1, 2, 3]}
    with pytest.raises(InputError, match="Cell A4"):
        columns(workbook())


def test_a_category_may_be_called_sum_or_mean(read, refusal):
    rows = "task,value\n" + "".join(f"t{i},{i}\n" for i in range(8))
    assert read(rows + "sum,2\n")["task"][-1] == "sum"
    assert refusal(rows + "sum,28\n").code == refusal(rows + "Mean,3.5\n").code == "summary_row"


def test_a_file_without_a_header(refusal):
    content = "cat\t0.5\ndog\t0.25\ncat\t1\n"
    assert refusal(content).code == "missing_header"
    assert columns(File(io.StringIO(content), header=False)) == {
        "column_1": ["cat", "dog", "cat"],
        "column_2": [0.5, 0.25, 1],
    }


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "utf-8-sig"])
def test_a_byte_order_mark_states_the_charset(read, encoding):
    assert read("é,b\n1,2\n".encode(encoding)) == {"é": [1], "b": [2]}


@pytest.mark.parametrize(
    "cell",
    ["[0.25 0.75]", "[0.25,\n 0.75]", "(0.25, 0.75)", "c(0.25, 0.75)", "{0.25,0.75}",
     "array([0.25, 0.75], dtype=float32)",
     "[np.float64(0.25), np.float64(0.75)]", "{'0': 0.25, '1': 0.75}", '{"0": 0.25, "1": 0.75}',
     "{0 -> 0.25, 1 -> 0.75}"],
)  # fmt: skip
def test_numbers_saved_as_text(cell):
    spread = spread_numbers(pl.Series("p", [cell, None]), Limits())
    assert pl.DataFrame(spread).to_dict(as_series=False) == {"p.0": [0.25, None], "p.1": [0.75, None]}


@pytest.mark.parametrize(
    "cell", ["['a b', 'c']", "['a b' 'c']", '["a b","c"]', "[a b, c]", "{'a b', 'c'}", "('a b', 'c')"]
)
def test_tags_saved_as_text(cell):
    assert read_lists(pl.Series([cell, "[]"])) == {cell: ["a b", "c"], "[]": []}
    assert read_lists(pl.Series(["(A)", "(B)"])) is None


def test_long_text_columns_in_parquet_are_read_coded_or_not(tmp_path):
    frame = pl.DataFrame({"id": [f"i{i}" for i in range(150_000)], "text": ["x" * 1000, None] * 75_000})
    frame.write_parquet(tmp_path / "p")
    assert read_source(tmp_path / "p", Limits()).frame.equals(frame)
    with pytest.raises(InputError, match="unpacked"):
        read_source(tmp_path / "p", Limits(max_decompressed_bytes=10**7))
