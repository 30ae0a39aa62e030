"""A job on a URL, unit by unit, with the real store and runner."""

import json

import polars as pl
import pytest
from lakes import MODELS, TIGHT, classifiers, write
from threadpoolctl import threadpool_limits

import booteval
from booteval_workers import submission
from booteval_workers.runtime.settings import Settings
from stepping import Process, contents, lapse, refused, shown

FIELDS = {"models": MODELS, "metrics": ["accuracy", "log_loss", "roc_auc"], "n_resamples": 300}


def submit(store, url, owner="ann", **fields):
    return submission.submit(store, owner, json.dumps({"dataset": url, **FIELDS, **fields}).encode())[0]


@pytest.fixture
def lake(tmp_path):
    with threadpool_limits(1):  # as in a worker, since threads change the last bits of a dot product
        yield write(tmp_path / "lake", classifiers(12_000), group_rows=2000)


def test_processes_that_come_and_go_give_the_local_numbers(open_store, lake):
    store = open_store(sources=lake.as_uri(), max_rows=TIGHT.max_rows)
    job, progress, number = submit(store, lake.as_uri()), [], 0
    while not (state := shown(store, job))["done"]:  # each knows nothing, does one unit, and dies in the next
        process = Process(store, f"process {(number := number + 1)}")
        process.step()
        process.step()
        lapse(store, f"process {number}")
        progress.append(state["progress"]["completed"])
    Process(store, "last").finish()
    expected = booteval.evaluate(lake.as_uri(), limits=TIGHT, **FIELDS)
    assert state["result"] == json.loads(expected.model_dump_json())
    assert progress == sorted(progress)
    assert len(set(progress)) > 10
    assert state["progress"] == {"completed": 12_000, "total": 12_000}
    assert not contents(store) & {"work", "todo", "dataset"}


def test_a_long_table_needs_no_process_that_saw_its_ids(open_store, tmp_path):
    wide = pl.DataFrame(classifiers(12_000)).with_row_index("id")
    long = wide.unpivot(["a", "b"], index=["id", "y_true"], variable_name="who", value_name="y_score")
    url, fields = write(tmp_path / "long", long).as_uri(), {"models": None, "model_column": "who"}
    store = open_store(sources=url, max_rows=TIGHT.max_rows)
    job, number = submit(store, url, **fields), 0
    with threadpool_limits(1):
        while not (state := shown(store, job))["done"]:
            process = Process(store, f"process {(number := number + 1)}")
            process.step()
            process.step()
            lapse(store, f"process {number}")
        expected = booteval.evaluate(url, limits=TIGHT, **FIELDS | fields)
    assert state["result"] == json.loads(expected.model_dump_json())


def test_a_table_that_fits_is_read_into_memory(open_store, lake):
    store = open_store(sources=f"ann={lake.as_uri()}")
    job = submit(store, lake.as_uri(), metrics=["ks"])
    Process(store, "only").finish()
    expected = booteval.evaluate(lake, **FIELDS | {"metrics": ["ks"]})
    assert shown(store, job)["result"]["estimates"] == json.loads(expected.model_dump_json())["estimates"]


def test_a_file_that_changes_fails_the_job(open_store, lake):
    store = open_store(sources=lake.as_uri(), max_rows=TIGHT.max_rows)
    job, process = submit(store, lake.as_uri()), Process(store, "only")
    while not shown(store, job)["progress"]["completed"]:
        process.step()
    pl.DataFrame(classifiers(4000, seed=1)).write_parquet(lake / "part-2.parquet")
    process.finish()
    assert shown(store, job)["error"]["code"] == "source_changed"


def test_only_the_listed_places_are_read(open_store, lake):
    url = lake.as_uri()
    assert refused(submit, open_store(), url) == "source_not_allowed"
    store = open_store(sources=f"s3://bucket/all, ann={url}")
    for other in (f"{url}-2", f"{url}/../lake", lake.parent.as_uri(), "s3://bucket/allowed"):
        assert refused(submit, store, other) == "source_not_allowed"
    assert refused(submit, store, url, owner="bob") == "source_not_allowed"
    models = {"a": {"y_score": "a"}, "b": {"y_score": "b", "dataset": lake.parent.as_uri()}}
    assert refused(submit, store, url, models=models) == "source_not_allowed"
    assert refused(submit, store, url, metrics=["acuracy"]) == "unknown_metric"
    (lake / "more").symlink_to(write(lake.parent / "private", classifiers(30)))
    job = submit(store, url)
    Process(store, "only").finish()
    assert shown(store, job)["error"]["code"] == "source_not_allowed"


@pytest.mark.parametrize("sources", ["/data", "gs://bucket", "s3://bucket/../x", "bob=s3://bucket"])
def test_a_prefix_that_means_nothing_keeps_the_service_from_starting(sources):
    with pytest.raises(ValueError, match="BOOTEVAL_SOURCES"):
        Settings(sources=sources, api_keys="ann:secret")
