"""Jobs on a real MinIO, through a real service."""

import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from deltalake import write_deltalake
from lakes import MODELS, TIGHT, classifiers, names_of, random_folder, rows_found
from pyiceberg.catalog.memory import InMemoryCatalog

import booteval
import harness

pytestmark = pytest.mark.slow
FIELDS = {
    "models": MODELS,
    "metrics": ["accuracy", "brier", "roc_auc"],
    "slices": ["site"],
    "n_resamples": 300,
}
URL = "s3://lake/scored/"


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    """A bucket with Hive partitions, their copy on disk, and a service that may read the bucket."""
    if not shutil.which("minio"):
        pytest.skip("MinIO is not on the PATH")
    import boto3

    folder, port = tmp_path_factory.mktemp("cloud"), harness.free_port()
    keys = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "only for this test"}
    own = dict(zip(("MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD"), keys.values(), strict=True))
    env = keys | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_EC2_METADATA_DISABLED": "true"}
    env |= {"AWS_REGION": "us-east-1", "BOOTEVAL_MAX_ROWS": str(TIGHT.max_rows)}
    command = ["minio", "server", folder / "s3", "--address", f"127.0.0.1:{port}", "--quiet"]
    pl.DataFrame(classifiers(24_000)).with_columns(site=pl.int_range(pl.len()) % 3).write_parquet(
        folder / "scored", partition_by="site", row_group_size=2000
    )
    with (
        harness.run(
            command, folder / "minio.log", own | {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
        ) as minio,
        harness.serve(
            folder / "service",
            env=env | {"BOOTEVAL_SOURCES": f"{URL},s3://absent,s3://lake/delta,s3://lake/tables"},
        ) as service,
    ):
        harness.wait_for(lambda: harness.accepts(port))
        s3 = boto3.client(
            "s3", "us-east-1", endpoint_url=env["AWS_ENDPOINT_URL"], **{k.lower(): v for k, v in keys.items()}
        )
        s3.create_bucket(Bucket="lake")
        for file in (folder / "scored").rglob("*.parquet"):
            s3.upload_file(str(file), "lake", str(file.relative_to(folder)))
        s3.put_object(Bucket="lake", Key="scored/_SUCCESS", Body=b"")
        s3.put_object(Bucket="lake", Key="scored-private/part.parquet", Body=b"not for this job")
        s3.put_object(Bucket="lake", Key="delta/_delta_log/0.json", Body=b"{}")
        expected = booteval.evaluate(folder / "scored", limits=TIGHT, **FIELDS)
        yield service, minio, s3, env, expected


def test_the_service_and_the_command_read_a_bucket(cloud):
    service, _, _, env, expected = cloud
    with booteval.Client(service.url) as client:
        assert client.evaluate(URL, **FIELDS).estimates == expected.estimates
        for url, code in [
            ("s3://lake/scored-private/", "source_not_allowed"),
            ("s3://absent/x/", "unreadable_source"),
            ("s3://lake/delta", "versioned_table"),
        ]:
            with pytest.raises(booteval.InputError) as caught:
                client.evaluate(url, **FIELDS)
            assert caught.value.code == code
    command = [
        *harness.BOOTEVAL,
        "evaluate",
        f"{URL}site=1/",
        "--y-score",
        "a",
        "--metric",
        "roc_auc",
        "--json",
    ]
    done = subprocess.run(command, env=harness.environment(env), capture_output=True, check=True)
    (theirs,) = (
        e for e in expected.estimates if (e.model, e.metric, e.slice) == ("a", "roc_auc", {"site": "1"})
    )
    assert json.loads(done.stdout)["estimates"][0]["estimate"] == pytest.approx(theirs.estimate, abs=1e-6)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_FOLDERS", "8"))))
def test_every_name_of_a_random_folder_finds_its_rows(cloud, seed, tmp_path, monkeypatch):
    _, _, s3, env, _ = cloud
    for name in filter(lambda name: name.startswith("AWS_"), env):
        monkeypatch.setenv(name, env[name])
    folder, rows = random_folder(tmp_path, seed)
    for parent, _, names in os.walk(folder, followlinks=True):
        for file in (Path(parent, name) for name in names):
            s3.put_object(Bucket="lake", Key=f"{seed}/{file.relative_to(folder)}", Body=file.read_bytes())
    first_day = rows.filter(day=0)
    for source in (*names_of(folder), f"s3://lake/{seed}/", f"s3://lake/{seed}/**/*.parquet"):
        for in_passes in (False, True):
            assert rows_found(source, in_passes) == (rows.height, rows["value"].sum()), source
            assert rows_found(source, in_passes, where={"day": 0}) == (
                first_day.height,
                first_day["value"].sum(),
            )
    assert rows_found(f"s3://lake/{seed}/day=1/") == rows_found(folder / "day=1")


def test_the_service_reads_delta_and_iceberg_tables_in_a_bucket(cloud, tmp_path):
    service, _, s3, _, _ = cloud
    old, new = (pl.DataFrame({"value": np.arange(3000) % 2 + shift}).to_arrow() for shift in (100, 0))
    with InMemoryCatalog("test", warehouse=tmp_path.as_uri()) as catalog:
        catalog.create_namespace("tables")
        iceberg = catalog.create_table("tables.iceberg", old.schema)
        iceberg.append(old)
        iceberg.overwrite(new)
    for version in (old, new):
        write_deltalake(tmp_path / "tables/delta", version, mode="overwrite")
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        s3.upload_file(str(file), "lake", str(file.relative_to(tmp_path)))
    with booteval.Client(service.url) as client:
        for url, version in [("delta", "Delta version 1"), ("iceberg/data", "Iceberg snapshot")]:
            result = client.evaluate(f"s3://lake/tables/{url}", independent=True)
            assert (result.rows, result.estimates[0].estimate, result.provenance.in_passes) == (
                3000,
                0.5,
                True,
            )
            assert result.provenance.table_versions[f"s3://lake/tables/{url}"].startswith(version)


def test_a_job_outlasts_an_outage_of_the_storage(cloud):
    service, minio, _, _, expected = cloud
    minio.stop()
    with booteval.Client(service.url) as client:
        job = client.submit(dataset=URL, **FIELDS)
        harness.wait_for(lambda: client.job(job.id).status == "running")
        minio.start()
        assert client.wait(job.id).estimates == expected.estimates


def test_an_object_that_is_replaced_by_one_of_its_size_is_noticed(cloud, monkeypatch):
    _, _, s3, env, _ = cloud
    for name, value in env.items():
        monkeypatch.setenv(name, value)

    def put(seed):
        pl.DataFrame(classifiers(3000, seed)).drop("y_true").write_parquet(
            file := io.BytesIO(), compression="uncompressed"
        )
        s3.put_object(Bucket="lake", Key="changing.parquet", Body=file.getvalue())
        return len(file.getvalue())

    size, sizes = put(0), set()
    with pytest.raises(booteval.InputError, match="has changed"):
        booteval.evaluate(
            "s3://lake/changing.parquet", value="a", progress=lambda done, _: done and sizes.add(put(1))
        )
    assert sizes == {size}
