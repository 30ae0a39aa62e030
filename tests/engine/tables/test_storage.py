import errno
import os

import numpy as np
import polars as pl
import pytest
from lakes import TIGHT, classifiers, in_place, refusal, write

import booteval
from booteval.limits import Limits
from booteval.tables import storage
from booteval.tables.addresses import Address
from booteval.tables.hashes import row_hashes
from booteval.tables.listing import list_files
from booteval.tables.manifest import Manifest

FIELDS = {"y_score": "a", "metrics": ["roc_auc"], "n_resamples": 200}


@pytest.mark.parametrize(
    ("prefix", "url", "held"),
    [
        ("s3://b/logs/", "s3://b/logs", True),
        ("s3://b/logs", "S3://b/logs//2024/x=1/", True),
        ("s3://b", "s3://b/any", True),
        ("s3://b/logs", "s3://b/logs-private/", False),
        ("s3://b", "s3://b2/logs", False),
        ("s3://b/logs/2024", "s3://b/logs", False),
        ("file:///b/logs", "s3://b/logs", False),
        ("file:///my data", "file://localhost/my%20data/x%3D1", True),
    ],
)
def test_a_prefix_holds_whole_steps(prefix, url, held):
    assert Address.of(prefix).holds(Address.of(url)) is held


@pytest.mark.parametrize(
    "url",
    [
        "s3://b/logs/../private",
        "file:///logs/%2e%2e/private",
        "file:///logs/..%2Fprivate",
        "file:///logs\\..\\private",
        "file:///logs/%00",
        "s3://../b",
        "s3://key:secret@b/logs",
        "s3://b?endpoint_override=localhost",
        "file://host/logs",
        "ftp://localhost/logs",
    ],
)
def test_a_url_that_could_lead_elsewhere_is_refused(url):
    assert refusal(Address.of, url).code in ("invalid_source", "source_not_allowed")


@pytest.mark.parametrize("target", ["private", "private/part-0.parquet"])
def test_no_link_leads_out_of_the_allowed_places(target, tmp_path):
    allowed, _ = (write(tmp_path / name, classifiers(30)) for name in ("allowed", "private"))
    (allowed / "again").symlink_to(allowed)
    place = storage.storage_at(allowed.as_uri(), [allowed.as_uri()])
    manifest = Manifest.of(place, list_files(place, Limits()))
    assert manifest.rows == 30
    (allowed / "link").symlink_to(tmp_path / target)
    error = refusal(list_files, place, Limits())
    assert error.code == "source_not_allowed"
    assert "private" not in error.detail
    (allowed / "part-0.parquet").unlink()
    (allowed / "part-0.parquet").symlink_to(tmp_path / "private/part-0.parquet")
    assert refusal(manifest.whole, Limits()).code == "source_not_allowed"


@pytest.mark.parametrize("fate", ["has changed", "is gone"])
def test_a_file_that_changes_during_the_job_fails_it(fate, tmp_path):
    file = write(tmp_path, classifiers(9000)) / "part-2.parquet"

    def meddle(done, total):
        if done and file.exists():
            os.utime(file, ns=(1, done)) if fate == "has changed" else file.unlink()

    error = refusal(in_place, tmp_path, progress=meddle, **FIELDS)
    assert error.code == "source_changed"
    assert f"part-2.parquet' {fate}" in error.detail


def test_a_file_that_arrives_during_the_job_is_left_out(tmp_path):
    expected = in_place(write(tmp_path, classifiers(9000)), **FIELDS)
    late = pl.DataFrame(classifiers(10))
    found = in_place(
        tmp_path, progress=lambda done, _: done and late.write_parquet(tmp_path / "a.parquet"), **FIELDS
    )
    assert found == expected


def test_a_passing_error_is_tried_again_and_a_lasting_one_is_named(tmp_path, monkeypatch, caplog):
    expected, usual, calls = in_place(write(tmp_path, classifiers(9000)), **FIELDS), storage.Disk._open, []

    def failing(self, path):
        calls.append(path)
        if len(calls) in failures:
            raise OSError(errno.ESTALE, "")
        return usual(self, path)

    monkeypatch.setattr(storage, "PAUSES", (0, 0, 0))
    monkeypatch.setattr(storage.Disk, "_open", failing)
    failures = {1, 8, 12, 19}
    assert in_place(tmp_path, **FIELDS) == expected
    assert len(calls) > max(failures)
    assert "tried again" in caplog.text
    assert str(tmp_path) not in caplog.text
    failures = range(10**6)
    error = refusal(in_place, tmp_path, **FIELDS)
    assert (error.code, error.status) == ("source_unavailable", 503)
    calls.clear()
    monkeypatch.setattr(storage, "PATIENCE_SECONDS", -1)  # as when the first try has hung
    assert refusal(in_place, tmp_path, **FIELDS).code == "source_unavailable"
    assert len(calls) == len(set(calls)) > 0


def test_a_damaged_file_is_named(tmp_path):
    file = write(tmp_path, classifiers(9000)) / "part-1.parquet"
    file.write_bytes(file.read_bytes()[:-100])
    error = refusal(in_place, tmp_path, **FIELDS)
    assert error.code == "damaged_file"
    assert "part-1.parquet" in error.detail


def test_a_small_table_at_a_url_may_have_any_format_and_any_job(tmp_path):
    frame = pl.DataFrame(classifiers(300)).with_row_index("id")
    frame.drop("y_true").write_csv(tmp_path / "scores.csv", separator=";")
    frame.select("id", "y_true").write_parquet(tmp_path / "truth.parquet")
    fields = {"y_score": "a", "metrics": ["ks"]}
    found = booteval.evaluate(
        (tmp_path / "scores.csv").as_uri(), truth=(tmp_path / "truth.parquet").as_uri(), **fields
    )
    assert found.estimates == booteval.evaluate(frame, **fields).estimates
    assert refusal(booteval.evaluate, dataset=(tmp_path / "none").as_uri()).code == "unreadable_source"


def test_files_may_differ_in_their_types_and_lack_a_column(tmp_path):
    frame = pl.DataFrame(classifiers(6000) | {"user": np.arange(6000) % 50, "note": ["x"] * 6000})
    frame[:3000].write_parquet(tmp_path / "0.parquet")
    frame[3000:].drop("note").cast({"user": pl.Float64, "y_true": pl.Int8}).write_parquet(
        tmp_path / "1.parquet"
    )
    fields = FIELDS | {"cluster": "user", "slices": ["note"]}
    found, expected = in_place(tmp_path, **fields), booteval.evaluate(tmp_path, **fields)
    assert [(e.slice, e.n) for e in found.estimates] == [(e.slice, e.n) for e in expected.estimates]
    assert found.estimates[0].estimate == pytest.approx(expected.estimates[0].estimate)


def test_hashes_tell_values_apart_and_not_types():
    whole, fractions = row_hashes([pl.Series([1, 2, 1])]), row_hashes([pl.Series([1.0, 2.5, 1.5])])
    assert len({*whole, *fractions}) == 4
    assert len(set(row_hashes([pl.Series(["a", "b", "ab"]), pl.Series(["b", "a", ""])]))) == 3


@pytest.mark.parametrize("limits", [None, TIGHT])
def test_markers_are_no_data_and_a_bad_row_is_named_in_its_file(limits, tmp_path):
    columns = classifiers(9000)
    write(tmp_path, columns)
    (tmp_path / "day_$folder$").write_text("x")
    (tmp_path / "empty").touch()
    assert booteval.evaluate(tmp_path, limits=limits, **FIELDS).rows == 9000
    columns["a"][3005] = np.nan
    error = refusal(booteval.evaluate, write(tmp_path, columns), limits=limits, **FIELDS)
    assert error.detail.endswith(f"That is row 6 of '{tmp_path}/part-1.parquet'.")
