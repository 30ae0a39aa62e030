"""Which files are the table, by path, by pattern and by URL."""

import json

import numpy as np
import polars as pl
import pytest
from lakes import names_of, put, refusal, rows_found

import booteval
from booteval.api.arguments import call
from booteval.api.payloads import packed
from booteval.tables.partitions import partition_columns

ONES, LARGE = [1] * 40, [1000] * 40


def assert_rows(folder, expected, pattern="**/*.parquet", **fields):
    for source in names_of(folder, pattern):
        assert rows_found(source, **fields) == rows_found(source, True, **fields) == expected, source


def test_a_linked_folder_counts_once(tmp_path):
    put(tmp_path / "t/day=1/a.parquet", ONES)
    put(tmp_path / "elsewhere/a.parquet", LARGE)
    for link, target in {"day=2": "elsewhere", "a": "t/day=1", "b": "elsewhere", "day=1/up": "t"}.items():
        (tmp_path / "t" / link).symlink_to(tmp_path / target)
    (tmp_path / "t/latest.parquet").symlink_to(tmp_path / "t/day=1/a.parquet")
    assert_rows(tmp_path / "t", (80, 40_040))
    assert_rows(tmp_path / "t", (40, 40_000), where={"day": 2})


@pytest.mark.parametrize("stray", ["_temporary/0/b.parquet", ".staging/b.parquet", "b.parquet._COPYING_"])
@pytest.mark.parametrize("pattern", ["**/*.parquet", "*", "**"])
def test_unfinished_files_do_not_count(stray, pattern, tmp_path):
    put(tmp_path / "a.parquet", ONES)
    put(tmp_path / stray, LARGE)
    assert_rows(tmp_path, (40, 40), pattern)


def test_a_pattern_may_name_a_hidden_folder_and_a_url_may_hold_one(tmp_path):
    put(tmp_path / "run=1/_out/a.parquet", ONES)
    put(tmp_path / "run=1/_out/b.parquet", LARGE)
    assert rows_found(f"{tmp_path}/*/_out/a*") == rows_found(f"{tmp_path.as_uri()}/*/_out/a*") == (40, 40)
    assert rows_found(f"{tmp_path}/run=1/_out/[b]*", where={"run": 1}) == (40, 40_000)


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_a_part_of_no_bytes_is_refused(suffix, tmp_path):
    put(tmp_path / f"part-0{suffix}", ONES)
    (tmp_path / f"part-1{suffix}").touch()
    for source in names_of(tmp_path, "part-*"):
        assert f"part-1{suffix}' has no bytes" in refusal(rows_found, source).detail
    (tmp_path / "_SUCCESS").touch()
    if suffix == ".csv":  # as Spark writes a partition without rows
        assert {rows_found(source) for source in names_of(tmp_path, "part-*")} == {(40, 40)}
    else:
        assert refusal(rows_found, tmp_path).code == "damaged_file"


def test_only_what_databricks_committed_counts(tmp_path):
    def commit(marker, added, removed):
        (tmp_path / f"_committed_{marker}").write_text(json.dumps({"added": added, "removed": removed}))

    old, new, retried, running = (f"part-{n}-tid-{t}-x.parquet" for n, t in enumerate((1, 2, 2, 3)))
    for name in (old, new, retried, running):
        put(tmp_path / name, ONES if name == new else LARGE)
    commit(1, [old], [])
    commit(2, [new], [old])
    (tmp_path / "_started_3").touch()
    put(tmp_path / "part-0-tid-7-x.parquet", [2] * 40)
    assert_rows(tmp_path, (40, 40))
    commit("vacuum8", [], ["_committed_7"])
    assert_rows(tmp_path, (80, 120))


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_only_what_a_stream_committed_counts(suffix, tmp_path):
    files = [put(tmp_path / f"day=a b/{n}{suffix}", LARGE if n == 3 else ONES) for n in range(4)]
    (tmp_path / "_spark_metadata").mkdir()
    for batch, listed in {"8": files[3:], "9.compact": files[:2], "10": files[2:3]}.items():
        lines = [json.dumps({"path": file.as_uri(), "action": "add"}) for file in listed]
        (tmp_path / "_spark_metadata" / batch).write_text("\n".join(["v1", *lines]))
    for source in (*names_of(tmp_path, f"*/*{suffix}"), tmp_path / "day=a b"):
        assert rows_found(source, where={"day": "a b"}) == (120, 120)
    files[0].unlink()
    assert f"0{suffix}'" in refusal(rows_found, tmp_path).detail


@pytest.mark.parametrize("has_column", [True, False])
def test_where_finds_rows_that_leave_their_folders_value_late(has_column, tmp_path):
    put(tmp_path / "day=1/a.parquet", [1] * 3000, **{"day": [1] * 2500 + [2] * 500} if has_column else {})
    put(tmp_path / "day=2/a.parquet", [1000] * 3000, day=[2] * 2999 + [1])
    rows = 2500 if has_column else 3000
    assert_rows(tmp_path, (rows + 1, rows + 1000), where={"day": 1})


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["12e3456", "1234e56"], None),
        (["1.1", "1.10"], None),
        (["01", "2"], None),
        (["1", "-2", None], [1, -2, None]),
        (["0.001", "1e-05", "1"], [0.001, 1e-5, 1]),
    ],
)
def test_a_folders_value_is_a_number_only_if_nothing_is_lost(values, expected):
    assert partition_columns([{"x": value} for value in values])["x"].to_list() == (expected or values)


def test_commits_that_look_like_huge_numbers_stay_apart(tmp_path):
    put(tmp_path / "commit=12e3456/a.parquet", ONES)
    put(tmp_path / "commit=98e7654/a.parquet", LARGE)
    assert_rows(tmp_path, (40, 40), where={"commit": "12e3456"})
    for source in names_of(tmp_path):
        slices = [each.slice for each in booteval.evaluate(source, slices=["commit"]).estimates[1:]]
        assert slices == [{"commit": "12e3456"}, {"commit": "98e7654"}]
    assert refusal(rows_found, tmp_path, where={"commit": "55e5555"}).code == "no_rows"


@pytest.mark.parametrize("width", [0, 30])
@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_a_renamed_column_matters_only_to_a_job_that_uses_it(suffix, width, tmp_path):
    others = {f"x{number}": 0 for number in range(width)}
    put(tmp_path / f"a{suffix}", ONES, **others, note="x")
    put(tmp_path / f"b{suffix}", LARGE, **others, comment="y")
    for source in names_of(tmp_path, "*"):
        assert rows_found(source) == rows_found(source, suffix == ".parquet") == (80, 40_040)
        for column in ("note", "comment"):
            assert refusal(rows_found, source, slices=[column]).code == "unequal_parts"
    assert "note" not in packed(tmp_path, True, call("predictions", None, {})[0])
    assert refusal(packed, tmp_path, True, call("predictions", None, {"slices": "note"})[0])


def test_rows_whose_truth_has_another_name_are_not_left_out(tmp_path):
    truth = np.arange(40) % 2
    pl.DataFrame({"y_true": truth, "y_pred": truth}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"actual": truth, "y_pred": 1 - truth}).write_parquet(tmp_path / "b.parquet")
    assert {refusal(booteval.evaluate, source).code for source in names_of(tmp_path)} == {"unequal_parts"}
    assert refusal(booteval.evaluate, tmp_path, weight=np.ones(80)).code == "unequal_parts"


def test_what_the_caller_says_of_a_file_holds_at_a_url_too(tmp_path):
    (tmp_path / "a.txt").write_text("1\n2\n", encoding="utf-16-le")
    for source in names_of(tmp_path, "*"):
        assert booteval.evaluate(booteval.File(source, "utf-16-le", False), value="column_1").rows == 2
