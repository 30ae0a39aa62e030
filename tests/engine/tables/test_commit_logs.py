"""Delta and Iceberg tables, as their own libraries write them."""

import datetime
import json
import shutil
import sys

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from lakes import names_of, put, refusal, rows_found
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.manifest import DataFile, DataFileContent
from pyiceberg.types import LongType

import booteval
from booteval.limits import Limits
from booteval.tables.listing import list_files
from booteval.tables.sources import read_source
from booteval.tables.storage import storage_at

MAPPED = {"delta.columnMapping.mode": "name"}  # which also puts the files in folders such as 09/


def rows(value, **more):
    days = [datetime.date(2026, 1, 1 + number % 2) for number in range(80)]
    return pa.table({"value": [value] * 80, "day": days} | {name: [each] * 80 for name, each in more.items()})


def assert_rows(folder, expected, **fields):
    for source in names_of(folder):
        assert rows_found(source, **fields) == rows_found(source, True, **fields) == expected, source


@pytest.fixture
def catalog(tmp_path):
    with InMemoryCatalog("test", warehouse=tmp_path.as_uri()) as catalog:
        catalog.create_namespace("db")
        yield catalog


@pytest.mark.parametrize("configuration", [{}, MAPPED, {"delta.enableDeletionVectors": "true"}])
def test_the_current_version_of_a_delta_table_is_read(configuration, tmp_path):
    write_deltalake(tmp_path, rows(1000), partition_by="day", configuration=configuration)
    write_deltalake(tmp_path, rows(1), mode="overwrite")
    DeltaTable(tmp_path).create_checkpoint()
    write_deltalake(tmp_path, rows(2), mode="append")
    assert_rows(tmp_path, (160, 240))
    assert_rows(tmp_path, (80, 120), where={"day": "2026-01-02"})
    parts = [
        rows_found(folder) for folder in {file.parent for file in map(tmp_path.joinpath, live(tmp_path))}
    ]
    assert tuple(map(sum, zip(*parts, strict=True))) == (160, 240)
    for limits in (None, Limits(max_rows=30)):
        result = booteval.evaluate(tmp_path, limits=limits, independent=True)
        assert result.provenance.table_versions == {str(tmp_path): "Delta version 2"}


def live(folder):
    return DeltaTable(folder).file_uris()


def test_a_replaced_file_is_refused_and_a_table_inside_a_folder_is_found(tmp_path):
    write_deltalake(tmp_path / "model=a", rows(1000))
    (replaced,) = live(tmp_path / "model=a")
    write_deltalake(tmp_path / "model=a", rows(1), mode="overwrite")
    put(tmp_path / "model=b/part.parquet", [2] * 40)
    assert_rows(tmp_path, (120, 160))
    assert_rows(tmp_path, (80, 80), where={"model": "a"})
    assert refusal(rows_found, replaced).code == "versioned_table"


def test_deletion_vectors_are_refused_by_name(tmp_path):
    write_deltalake(
        tmp_path, rows(1), partition_by="day", configuration={"delta.enableDeletionVectors": "true"}
    )
    actions = map(json.loads, (tmp_path / f"_delta_log/{0:020}.json").read_text().splitlines())
    add = next(action["add"] for action in actions if "add" in action)
    vector = {
        "storageType": "u",
        "pathOrInlineDv": "0" * 20,
        "offset": 1,
        "sizeInBytes": 34,
        "cardinality": 1,
    }
    commit = [
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"deletionVector": vector}},
    ]
    (tmp_path / f"_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, commit)))
    for source in (*names_of(tmp_path), tmp_path / add["path"]):
        assert "Delta table with deletion vectors" in refusal(rows_found, source).detail


def test_inner_fields_under_other_names_are_refused_where_they_are_used(tmp_path):
    write_deltalake(tmp_path, rows(1, meta={"site": "a"}), configuration=MAPPED)
    assert_rows(tmp_path, (80, 80))
    for source in names_of(tmp_path):
        assert refusal(rows_found, source, slices=["meta.site"]).code in ("versioned_table", "unknown_column")


@pytest.mark.parametrize("properties", [{}, {"write.object-storage.enabled": "true"}])
def test_the_current_snapshot_of_an_iceberg_table_is_read(properties, catalog, tmp_path):
    table = catalog.create_table("db.t", rows(0).schema, properties=properties)
    with table.update_spec() as spec:
        spec.add_identity("day")
    table.append(rows(1000))
    earlier = table.metadata_location
    table.overwrite(rows(1))
    assert rows_found(earlier) == rows_found(earlier.removeprefix("file://")) == (80, 80_000)
    moved = shutil.move(tmp_path / "db/t", tmp_path / "moved")
    assert_rows(moved, (80, 80))
    assert_rows(moved / "data", (40, 40), where={"day": "2026-01-02"})
    versions = booteval.evaluate(moved, independent=True).provenance.table_versions
    assert versions == {str(moved): f"Iceberg snapshot {table.current_snapshot().snapshot_id}"}


def test_an_iceberg_column_is_known_by_its_id(catalog, tmp_path):
    table = catalog.create_table("db.t", rows(0, fixed=0, site=0).schema)
    table.append(rows(1000, fixed=1, site=7))
    with table.update_schema() as schema:
        schema.delete_column("value").delete_column("site")
    with table.update_schema() as schema:
        schema.rename_column("fixed", "value").add_column("site", LongType())
    table.append(rows(2, site=7))
    assert_rows(tmp_path / "db/t", (160, 240))
    assert_rows(tmp_path / "db/t", (80, 160), where={"site": 7})


def test_iceberg_delete_files_are_refused_by_name(catalog, tmp_path):
    table = catalog.create_table("db.t", rows(0).schema)
    table.append(rows(1))
    (task,) = table.scan().plan_files()
    fields = {name: getattr(task.file, name) for name in ("file_format", "partition", "record_count")}
    deletes = DataFile.from_args(
        content=DataFileContent.POSITION_DELETES, file_path="x", file_size_in_bytes=1, **fields
    )
    deletes.spec_id = task.file.spec_id
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(deletes)
    assert "Iceberg table with delete files" in refusal(rows_found, tmp_path / "db/t/data").detail


def test_two_iceberg_tables_in_one_folder_are_refused(catalog, tmp_path):
    catalog.create_table("db.t", rows(0).schema).append(rows(1000))
    catalog.drop_table("db.t")
    catalog.create_table("db.t", rows(0).schema)
    assert "which version is current" in refusal(rows_found, tmp_path / "db/t").detail


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_log_that_is_not_read_is_found_from_anywhere_in_its_table(log, kind, tmp_path):
    file = put(tmp_path / "t/data/1010/09/a.parquet", [1] * 40)
    (tmp_path / "t" / log).parent.mkdir()
    (tmp_path / "t" / log).write_text("{}")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/day=1").symlink_to(file.parent)
    for place in (tmp_path, tmp_path / "t", file.parent, tmp_path / "links"):
        for source in (*names_of(place), file, file.as_uri()):
            error = refusal(rows_found, source)
            assert (error.code, f"{kind} table" in error.detail) == ("versioned_table", True)


def test_a_log_outside_the_allowed_places_is_not_read(tmp_path):
    write_deltalake(tmp_path, rows(1), partition_by="day")
    url = (tmp_path / "day=2026-01-01").as_uri()
    assert "outside BOOTEVAL_SOURCES" in refusal(list_files, storage_at(url, [url]), Limits()).detail
    assert len(list_files(storage_at(url, [tmp_path.as_uri()]), Limits()).files) == 1


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    write_deltalake(tmp_path, rows(1))
    monkeypatch.setitem(sys.modules, "booteval.tables.commit_logs.delta", None)
    assert "extra lakehouse" in refusal(rows_found, tmp_path).detail


def test_appended_rows_keep_their_order(catalog, tmp_path):
    table = catalog.create_table("db.t", rows(0).schema)
    for value in range(6):
        table.append(rows(value))
        write_deltalake(tmp_path / "delta", rows(value), mode="append")
    for name in ("db/t", "delta"):
        assert read_source(tmp_path / name, Limits()).frame["value"].rle().struct["value"].to_list() == [
            *range(6)
        ]
