import bz2
import datetime
import decimal
import gzip
import hashlib
import io
import json
import lzma
import pickle
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from booteval.errors import InputError
from booteval.limits import Limits
from booteval.tables.readers.files import read_file

COLUMNS = {
    "id": ["007", "12345678901234567890", "8", "9"],
    "label": ["NA", "猫", "NA", "dog"],
    "score": [0.1234567890123, 1e-12, 0.5, 2.0],
    "n": [1, 2, 3, 4],
    "flag": [True, False, True, True],
}
FRAME = pd.DataFrame(COLUMNS)
CSV = FRAME.to_csv(index=False).encode()


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def zipped(members):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    return written(write)


def workbook(*sheets):
    """Each sheet maps a cell's address to the row that starts there."""

    def write(file):
        with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
            for rows in sheets:
                sheet = book.add_worksheet()
                for address, row in rows.items():
                    sheet.write_row(address, row)

    return written(write)


def parquet(columns):
    return written(lambda file: pq.write_table(pa.table(columns), file, compression="zstd"))


def as_json(orient, **options):
    return FRAME.to_json(orient=orient, double_precision=15, **options)


SHEET = {"B1": ["A title"], "B3": list(COLUMNS)} | {
    f"B{4 + i}": row for i, row in enumerate(pl.DataFrame(COLUMNS).rows())
}
FORMATS = {
    "csv": CSV,
    "gzip": gzip.compress(CSV, mtime=0),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": zipped({"a.csv": CSV, "__MACOSX/._a.csv": b"\0"}),
    "json lines": as_json("records", lines=True).encode(),
    "json": json.dumps(COLUMNS).encode(),
    "parquet": FRAME.to_parquet(),
    "parquet from polars": written(pl.DataFrame(COLUMNS).write_parquet),
    "arrow with categories": written(pl.DataFrame(COLUMNS).cast({"label": pl.Categorical}).write_ipc),
    "feather": written(FRAME.to_feather),
    "arrow": written(pl.DataFrame(COLUMNS).write_ipc),
    "arrow stream": written(pl.DataFrame(COLUMNS).write_ipc_stream),
    "npz": written(lambda file: np.savez(file, **COLUMNS, seed=0)),
    "npy": written(lambda file: np.save(file, pl.DataFrame(COLUMNS).to_numpy(structured=True))),
    "xlsx": workbook({"A1": ["Notes"], "A2": ["See the next sheet"]}, SHEET),
}
LAYOUTS = {
    **{orient: as_json(orient) for orient in ("records", "columns", "index", "split")},
    "table": as_json("table", index=False),
    "indented": as_json("records", indent=2),
    "dataframe_split": f'{{"dataframe_split": {as_json("split")}}}',
    "dataframe_records": f'{{"dataframe_records": {as_json("records")}, "params": {{"a": 1}}}}',
    "inputs": json.dumps({"inputs": COLUMNS}),
    "settings beside columns": json.dumps({"model": "v2", "config": {"depth": 3}, **COLUMNS}),
    "lists under names": json.dumps([list(COLUMNS), *pl.DataFrame(COLUMNS).rows()]),
}


@pytest.mark.parametrize("content", (FORMATS | LAYOUTS).values(), ids=FORMATS | LAYOUTS)
def test_every_format_gives_the_same_table(read, content):
    assert read(content) == COLUMNS


def test_the_digest_is_that_of_the_file(tmp_path):
    (tmp_path / "a").write_bytes(FORMATS["gzip"])
    assert read_file(tmp_path / "a", Limits()).sha256 == hashlib.sha256(FORMATS["gzip"]).hexdigest()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv.*No such file"):
        read_file(tmp_path / "absent.csv", Limits())


@pytest.mark.parametrize("charset", ["utf-16-le", "windows-1252"])
def test_another_charset_must_be_named(read, refusal, charset):
    content = "label,n\ncafé,1\n".encode(charset)
    assert "not UTF-8" in refusal(content).detail
    assert read(content, charset) == {"label": ["café"], "n": [1]}


@pytest.mark.parametrize("charset", ["klingon", "base64", "a\0b"])
def test_an_unknown_charset(refusal, charset):
    assert refusal(CSV, charset).code == "unknown_charset"


def test_json_keeps_long_integers_and_takes_nan(read):
    columns = read('{"id": 12345678901234567890123, "x": NaN}\n\n{"id": 1, "y": 2}\n')
    assert columns["id"] == ["12345678901234567890123", "1"]
    assert columns["x"] == [None, None]
    assert columns["y"] == [None, 2]


def test_a_matrix_becomes_columns(read):
    content = written(lambda file: np.savez(file, y=[0, 1, 1], p=np.eye(3)[:, :2], classes=["a", "b"]))
    assert read(content) == {"y": [0, 1, 1], "p.0": [1, 0, 0], "p.1": [0, 1, 0]}


def test_odd_parquet_columns_leave_the_file_readable(read):
    columns = {
        "category": pa.array(["a", "b"]).dictionary_encode(),
        "probabilities": [[0.25, 0.75], None],
        "tokens": [[1], [2, 3]],
        "image": [{"bytes": b"\xff", "path": "a.png"}, None],
        "price": [decimal.Decimal("1.5"), None],
        "hash": pa.array([2**64 - 1, 0], pa.uint64()),
        "half": np.array([0.5, 1], np.float16),
        "map": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int64())),
        "when": pa.array([0, None], pa.timestamp("s", "+02:30")),
        "nothing": [None, None],
    }
    assert read(parquet(columns)) == {
        "category": ["a", "b"],
        "probabilities.0": [0.25, None],
        "probabilities.1": [0.75, None],
        "tokens": ["[1]", "[2, 3]"],
        "image.bytes": ["\\xff", None],
        "image.path": ["a.png", None],
        "price": [1.5, None],
        "hash": [str(2**64 - 1), "0"],
        "half": [0.5, 1.0],
        "map.k": [1, None],
        "when": [datetime.datetime(1970, 1, 1), None],
        "nothing": [None, None],
    }


REFUSED = {
    **{f"pickle {p}": (pickle.dumps(FRAME, p), "pickle_refused", "Parquet") for p in (0, 2, 5)},
    "packed pickle": (gzip.compress(pickle.dumps([1])), "pickle_refused", "Parquet"),
    "objects in npz": (written(lambda f: np.savez(f, y=np.array([{}]))), "pickle_refused", "astype"),
    "unnamed array": (written(lambda f: np.save(f, np.eye(2))), "missing_header", "savez"),
    "unequal arrays": (written(lambda f: np.savez(f, a=[1, 2], b=[1])), "unequal_lengths", "'b' has 1"),
    "several files": (zipped({"a.csv": CSV, "b.csv": CSV}), "unsupported_format", "'b.csv'"),
    "packed thrice": (gzip.compress(gzip.compress(FORMATS["gzip"])), "unsupported_format", "several times"),
    "xls": (b"\xd0\xcf\x11\xe0" + bytes(99), "unsupported_format", ".xls "),
    "web page": (b"<!DOCTYPE html><p>Sign in", "unsupported_format", "web page"),
    "twin sheets": (workbook(SHEET, SHEET), "ambiguous_sheet", "'Sheet2'"),
    "broken line": ('{"a": 1}\n{"a": 2}\n{"a": }\n', "malformed_json", "line 3"),
    "repeated key": ('{"a": [1], "a": [2]}', "duplicate_column", "'a'"),
    "bare values": ("[[1, 2], [3, 4]]", "missing_header", "names"),
    "short row": ('{"columns": ["a", "b"], "data": [[1, 2], [3]]}', "ragged_row", "Row 2"),
    "bare list": ("[1, 0, 1]", "invalid_data", "Row 1"),
    "deep": ('{"a": ' + "[" * 40 + "1" + "]" * 40 + "}", "limit_exceeded", "MAX_NESTING"),
    "very deep": ("[" * 100_000, "limit_exceeded", "MAX_NESTING"),
    "one far cell": (workbook(SHEET | {"XFD1048576": [1]}), "limit_exceeded", "MAX_DECOMPRESSED_BYTES"),
}


@pytest.mark.parametrize(("content", "code", "words"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_cause(refusal, content, code, words):
    error = refusal(content)
    assert error.code == code
    assert words in error.detail


@pytest.mark.parametrize("content", FORMATS.values(), ids=FORMATS)
def test_every_format_is_held_to_the_limits(read, refusal, content):
    assert read(content, max_rows=4, max_columns=6) == COLUMNS
    assert "BOOTEVAL_MAX_ROWS" in refusal(content, max_rows=3).detail
    assert "BOOTEVAL_MAX_COLUMNS" in refusal(content, max_columns=4).detail
    assert "BOOTEVAL_MAX_DECOMPRESSED_BYTES" in refusal(content, max_decompressed_bytes=150).detail


LONG = "x" * 20_000_000
BOMBS = {
    "gzip": lambda: gzip.compress(LONG.encode(), 1),
    "zip": lambda: zipped({"a.csv": LONG}),
    "npz": lambda: written(lambda file: np.savez_compressed(file, a=np.zeros(2_500_000))),
    "npy that only claims to be large": lambda: FORMATS["npy"].replace(b"(4,), }      ", b"(4000000,), }"),
    "parquet": lambda: parquet({"a": [LONG]}),
    "parquet of one text in every row": lambda: parquet({"a": [LONG[:20_000]] * 1000}),
    "arrow": lambda: written(lambda file: pl.DataFrame({"a": [LONG]}).write_ipc(file, compression="zstd")),
    "json of distinct keys": lambda: json.dumps([{f"k{i}": 1} for i in range(3000)]),
}


@pytest.mark.parametrize("make", BOMBS.values(), ids=BOMBS)
def test_a_small_file_that_unpacks_large_is_refused_before_the_memory_is_spent(refusal, make):
    content, pool = make(), pa.default_memory_pool()
    allocated = pool.total_bytes_allocated()
    tracemalloc.start()
    try:
        error = refusal(content, max_decompressed_bytes=1_000_000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "BOOTEVAL_MAX_DECOMPRESSED_BYTES" in error.detail
    assert peak + pool.total_bytes_allocated() - allocated < 8_000_000


def damage(content, data):
    content = bytearray(content)
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        if data.draw(st.booleans()):
            replacement = data.draw(st.binary(min_size=1, max_size=4))
            content[start : start + len(replacement)] = replacement
        else:
            del content[start : start + data.draw(st.sampled_from([1, 8, len(content)]))]
    return bytes(content)


def read_or_refuse(read, capfd, content):
    try:
        columns = read(content)
    except InputError as error:
        assert 400 <= error.status < 500  # noqa: PT017
        assert not isinstance(error.__cause__, pl.exceptions.PanicException)  # noqa: PT017
    else:
        assert len({len(values) for values in columns.values()}) == 1
    assert not capfd.readouterr().err


@pytest.mark.parametrize("content", FORMATS.values(), ids=FORMATS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused(read, capfd, content, data):
    read_or_refuse(read, capfd, damage(content, data))


@pytest.mark.parametrize("name", ["xlsx", "npz"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_a_sound_archive_with_a_damaged_part_is_read_or_refused(read, capfd, name, data):
    archive = zipfile.ZipFile(io.BytesIO(FORMATS[name]))
    members = {member: archive.read(member) for member in archive.namelist()}
    victim = data.draw(st.sampled_from(sorted(members)))
    read_or_refuse(read, capfd, zipped(members | {victim: damage(members[victim], data)}))


def test_rows_that_share_no_keys_are_refused_before_they_are_padded(refusal, read):
    assert refusal("".join(f'{{"k{i}": 1}}\n' for i in range(10_000))).code == "sparse_rows"
    nested = read("".join(f'{{"tags": {{"k{i % 900}": 1}}}}\n' for i in range(10_000)))
    assert nested["tags"][1] == '{"k1": 1}'


@pytest.mark.parametrize(
    "rows",
    ["1.5,2,a\n?,?,?\n-3e2,7,b", "1,2.9,a", "1,2,a\n1,2", "1,2,a,b", "1,2,c", "x,2,a", "1,,a", "nan,+2,b"],
)
def test_bare_arff_rows_read_as_those_beside_a_comment_do(tmp_path, rows):
    def outcome(comment):
        header = "@relation r\n@attribute x real\n@attribute n integer\n@attribute c {a,b}\n@DATA\n"
        (tmp_path / "rows").write_text(f"{header}{rows}\n{comment}")
        try:
            return read_file(tmp_path / "rows", Limits()).frame.to_dict(as_series=False)
        except InputError as error:
            return error.detail

    assert outcome("") == outcome("% the end")
