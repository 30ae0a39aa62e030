"""Every kind of job, and every interface, treats a request alike."""

import httpx
import numpy as np
import pytest
from scipy import stats

import booteval
from booteval import InputError
from booteval.jobs.steps import cut

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 2))
Y = (X[:, 0] + RNG.normal(size=120) > 0).astype(int)
BAYES = {"type": "GaussianNB"}
CALLS = {
    "predictions": lambda **fields: booteval.evaluate(y_true=Y, y_pred=X[:, 0] > 0, **fields),
    "out_of_bag": lambda **fields: booteval.out_of_bag(X, target=Y, estimator=BAYES, **fields),
}


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"metrics": [{"name": "fbeta", "beta": None}]}, "/metrics/0/beta"),
        ({"metrics": ["f1", "f2"]}, "/metrics/1"),
        ({"gate": [{"metric": "f1", "at_leest": 1}]}, "/gate/0/at_leest"),
        ({"task": "regresion"}, "/task"),
    ],
)
def test_python_and_http_give_the_same_error(service, fields, pointer):
    data = {"y_true": [0, 1], "y_pred": [0, 1]}
    answer = httpx.post(f"{service.url}/v1/jobs", json={"data": data, **fields}).json()
    with pytest.raises(InputError) as raised:
        booteval.evaluate(data, **fields)
    assert (raised.value.code, raised.value.detail) == (answer["code"], answer["detail"])
    assert raised.value.pointer == answer["errors"][0]["pointer"] == pointer
    assert "GET " not in raised.value.detail


@pytest.mark.parametrize("call", [booteval.sample_size, booteval.proportion])
def test_a_calculator_refuses_as_a_job_does(call):
    with pytest.raises(InputError) as raised:
        call(confidence_level=2)
    assert "/confidence_level" in dict(raised.value.faults)


@pytest.mark.parametrize("kind", CALLS)
def test_an_unsuited_method_is_an_error(kind):
    with pytest.raises(InputError) as raised:
        CALLS[kind](metrics=["mcc"], method="wilson")
    assert (raised.value.code, raised.value.pointer) == ("method_unsuited", "/method")


def test_identical_models_get_the_same_room_in_both_kinds():
    guess, twins = {"y_pred": X[:, 0] > 0}, {"estimator": BAYES}
    (given,) = booteval.evaluate(y_true=Y, models={"a": guess, "b": guess}, metrics=["mcc"]).comparisons
    (fitted,) = booteval.out_of_bag(
        X, target=Y, models={"a": twins, "b": twins}, metrics=["mcc"], n_resamples=20
    ).comparisons
    assert (
        fitted.high
        == pytest.approx(given.high)
        == pytest.approx(2 * stats.beta.isf(0.025, 0.5, 480 * Y.var()))
    )


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"task": "regression", "y_true": X[:, 0], "value": X[:, 1]}, "/value"),
        ({"y_true": X[:, 0], "value": X[:, 1]}, "/y_true"),
        ({"y_true": X[:, 0], "y_pred": X[:, 1], "y_score": X[:, 1], "metrics": ["rmse"]}, "/y_score"),
    ],
)
def test_a_column_that_the_task_has_no_use_for_is_an_error(fields, pointer):
    with pytest.raises(InputError) as raised:
        booteval.evaluate(**fields)
    assert (raised.value.code, raised.value.pointer) == ("unused_field", pointer)


def test_chunks_that_leave_large_sums_are_fewer_and_still_cover_every_piece():
    usual, large = (cut(1000, 20, sum_bytes=size) for size in (3200, 32_000_000))
    assert (len(usual), len(large), len(cut(20, 0.5, sum_bytes=32_000_000))) == (40, 16, 2)
    assert [piece for chunk in large for piece in chunk] == list(range(1000))
