import io
import math
import sys
import time

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import booteval
from booteval.api.client import ServiceError
from booteval.api.payloads import MAX_INLINE_CELLS
from booteval.report import progress

SMALL = {"y_true": [1, 0, 1, 1, 0, 1], "y_pred": [1, 0, 0, 1, 0, 1]}
ROOTS = np.sqrt(np.arange(20_000))
SLOW = {
    "y_true": ROOTS,
    "y_pred": ROOTS % 7,
    "metrics": ["spearman"],
    "n_resamples": 1_000_000,
    "bundles": False,
}


@pytest.fixture
def client(service):
    with booteval.Client(service.url) as client:
        yield client


@pytest.fixture
def wire(monkeypatch):
    """Records each request and its answer. A function in `faults` stands in for the network once."""
    send = httpx.HTTPTransport.handle_request

    class Wire:
        def __init__(self):
            self.calls, self.faults = [], []

    def handle_request(transport, request):
        wire.calls.append(request)
        return (
            wire.faults.pop(0)(lambda: send(transport, request)) if wire.faults else send(transport, request)
        )

    wire = Wire()
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", handle_request)
    return wire


@pytest.mark.parametrize("convert", [dict, pd.DataFrame, pl.DataFrame, lambda c: pl.DataFrame(c).to_dicts()])
def test_small_data_takes_one_request_and_gives_the_local_result(client, wire, convert):
    fields = {
        "metrics": ["accuracy", {"name": "fbeta", "beta": 2}],
        "gate": [{"metric": "f1", "at_least": 0.1}],
    }
    assert client.evaluate(convert(SMALL), **fields) == booteval.evaluate(SMALL, **fields)
    assert [call.url.path for call in wire.calls if call.method == "POST"] == ["/v1/jobs"]


def test_a_file_gives_the_local_result_and_downloads(client, pytestconfig):
    path = pytestconfig.rootpath / "examples" / "predictions.csv"
    remote, local = (
        runner.evaluate(path, slices=["region"], n_resamples=200) for runner in (client, booteval)
    )
    assert remote == local
    assert remote.replicates().equals(local.replicates())


def test_large_data_goes_as_arrow_and_is_not_left_behind(client, wire):
    values = np.random.default_rng(0).random(MAX_INLINE_CELLS + 1)
    remote = client.evaluate(value=values, n_resamples=100)
    assert remote.estimates == booteval.evaluate(value=values, n_resamples=100).estimates
    upload, _, removal = wire.calls[:3]
    assert (upload.url.path, removal.method) == ("/v1/datasets", "DELETE")
    with pytest.raises(booteval.InputError, match="dataset"):
        client.dataset(removal.url.path.rpartition("/")[2])


def test_each_model_can_bring_its_own_table(client):
    tables = {
        name: {"id": [1, 2, 3, 4], "y_pred": y} for name, y in (("a", [1, 0, 1, 1]), ("b", [0, 0, 1, 1]))
    }
    call = {
        "data": {"id": [4, 3, 2, 1], "y_true": [0, 1, 0, 1]},
        "id": "id",
        "models": {name: {"dataset": table} for name, table in tables.items()},
    }
    assert client.evaluate(**call).comparisons == booteval.evaluate(**call).comparisons


def test_an_estimator_object_is_sent_as_its_parameters(client, pytestconfig):
    path = pytestconfig.rootpath / "examples" / "training.csv"
    estimator = make_pipeline(StandardScaler(), SelectKBest(f_classif, k=2), LogisticRegression(C=0.01))
    spec = [
        {"type": "StandardScaler"},
        {"type": "SelectKBest", "params": {"k": 2}},
        {"type": "LogisticRegression", "params": {"C": 0.01}},
    ]
    remote = client.out_of_bag(path, estimator=estimator, n_resamples=20)
    assert remote == booteval.out_of_bag(path, estimator=spec, n_resamples=20)
    assert remote.per_row().height >= 200


def test_an_encoder_object_is_not_swapped_for_one_of_text_columns(client):
    with pytest.raises(booteval.InputError, match="every column"):
        client.out_of_bag(SMALL, target="y_true", estimator=make_pipeline(OneHotEncoder(), DummyClassifier()))


def test_a_class_of_the_callers_own_is_not_taken_for_its_namesake(client):
    own = type("LogisticRegression", (DummyClassifier,), {"__module__": "mine"})
    with pytest.raises(booteval.InputError, match="locally"):
        client.out_of_bag(SMALL, target="y_true", estimator=own())


@pytest.mark.parametrize("call", [{"data": SMALL, "y_true": "truth"}, {"value": [1.0, math.inf, 2.0]}])
def test_errors_are_the_local_ones(client, call):
    errors = []
    for runner in (client, booteval):
        with pytest.raises(booteval.InputError) as caught:
            runner.evaluate(**call)
        errors.append((caught.value.code, caught.value.detail))
    assert errors[0] == errors[1]


def test_a_dataset_serves_several_jobs(client, tmp_path):
    (tmp_path / "latin.csv").write_bytes("y_true,y_pred\ncafé,café\nthé,café\n".encode("cp1252"))
    dataset = client.upload(tmp_path / "latin.csv", charset="windows-1252")
    assert client.dataset(dataset.id).columns == dataset.columns
    assert client.evaluate(dataset=dataset.id).labels == ["café", "thé"]
    assert client.evaluate(dataset=dataset.id, metrics=["accuracy"]).estimates[0].estimate == 0.5
    client.delete_dataset(dataset.id)


def test_a_job_can_be_awaited_canceled_and_deleted(client):
    job = client.submit(**SLOW)
    with pytest.raises(TimeoutError, match=job.id):
        client.wait(job.id, timeout=0)
    assert client.cancel(job.id).status == "canceled"
    with pytest.raises(ServiceError, match="canceled"):
        client.wait(job.id)
    client.delete_job(job.id)
    with pytest.raises(booteval.InputError, match="job"):
        client.job(job.id)


def test_an_interrupt_cancels_the_job(client):
    def interrupt(completed, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.evaluate(**SLOW, metadata={"test": "interrupt"}, progress=interrupt)
    assert [job.status for job in client.jobs(metadata={"test": "interrupt"})] == ["canceled"]


def test_the_list_goes_through_every_page(client):
    ids = [client.submit(SMALL, n_resamples=2, metadata={"test": "pages"}).id for _ in range(53)]
    assert sorted(job.id for job in client.jobs(metadata={"test": "pages"})) == sorted(ids)


def lose_the_answer(send):
    send().read()
    raise httpx.ReadError("lost")


def test_a_retry_never_starts_a_second_job(client, wire):
    wire.faults += [lose_the_answer, lambda send: httpx.Response(503), lose_the_answer]
    assert client.evaluate(SMALL, metadata={"test": "retry"}).rows == 6
    assert len(list(client.jobs(metadata={"test": "retry"}))) == 1


def test_a_retried_upload_is_sent_whole(client, wire):
    wire.faults.append(lose_the_answer)
    assert client.upload(SMALL).rows == 6


def test_retries_wait_as_asked_and_then_give_up(service, wire, monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    wire.faults += [lambda send, s=s: httpx.Response(429, headers={"Retry-After": s}) for s in ("3", "30")]
    with booteval.Client(service.url, retry_seconds=10) as client, pytest.raises(ServiceError, match="429"):
        client.job("job_1")
    assert pauses == [pytest.approx(3, abs=0.1)]


def test_the_key_comes_from_the_environment_and_a_web_page_is_no_answer(service, wire, monkeypatch):
    monkeypatch.setenv("BOOTEVAL_API_KEY", "secret\n")
    wire.faults.append(lambda send: httpx.Response(200, html="<p>Sign in"))
    with booteval.Client(service.url) as client, pytest.raises(ServiceError, match="Check the address"):
        client.job("job_1")
    assert wire.calls[0].headers["Authorization"] == "Bearer secret"


@pytest.mark.parametrize("terminal", [True, False])
def test_the_bar_is_drawn_only_on_a_terminal(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", -1)
    with progress.progress_bar() as update:
        update(500, 1000)
    assert ("500 of 1,000" in stream.getvalue()) is terminal
