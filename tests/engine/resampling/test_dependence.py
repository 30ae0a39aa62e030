"""With no design stated, rows that plainly depend on each other are not taken as independent."""

from pathlib import Path

import numpy as np
import pytest
from scipy import signal

from booteval import evaluate, out_of_bag
from booteval.resampling.dependence import copies_of, names_an_id

RNG = np.random.default_rng(0)
GROUP = RNG.permutation(np.arange(400) // 10)
TRUTH = RNG.integers(2, size=400)
HIT = RNG.random(400) < RNG.beta(1, 0.4, 40)[GROUP]
ROWS = {"y_true": TRUTH, "y_pred": np.where(HIT, TRUTH, 1 - TRUTH)}
SERIES = signal.lfilter([1], [1, -0.9], RNG.normal(size=1000))


def scheme(data, **fields):
    return evaluate(data, n_resamples=200, **fields).provenance.scheme


@pytest.mark.parametrize("name", ["patient_id", "doc id", "taskId", "ID", "userID", "id_client", "run.uuid"])
def test_a_repeated_id_is_a_cluster(name):
    assumed, stated = (evaluate(ROWS | {name: GROUP}, **fields) for fields in ({}, {"cluster": name}))
    for ours, theirs in zip(assumed.estimates, stated.estimates, strict=True):
        assert ours.standard_error >= 0.97 * theirs.standard_error
        assert ours.high - ours.low == pytest.approx(theirs.high - theirs.low, rel=0.15)
    assert name in assumed.provenance.assumed
    assert [w.code for w in assumed.warnings] == ["design_assumed"]
    assert scheme(ROWS | {name: GROUP}, independent=True) == "rows"


def test_other_columns_are_not():
    assert not any(map(names_an_id, ["valid", "is_paid", "grid", "idle", "fluid"]))
    for column in (np.arange(400), np.zeros(400), TRUTH + 7, ROWS["y_pred"]):
        assert scheme(ROWS | {"class_id": column}) == "rows"
    assert scheme(ROWS | {"site_id": GROUP % 3}, slices=["site_id"]) == "rows"


def test_of_several_ids_the_one_that_matters_is_taken():
    result = evaluate(ROWS | {"batch_id": np.arange(400) % 20, "user_id": GROUP}, metrics=["accuracy"])
    assert "user_id" in result.provenance.assumed


def test_an_id_column_is_loaded_over_http(service):
    from booteval import Client

    with Client(service.url) as client:
        dataset = client.upload(ROWS | {"patient_id": GROUP})
        assert client.evaluate(dataset=dataset.id).provenance.scheme == "clusters"


def test_a_time_series_gets_the_wider_interval():
    data = {"y_true": RNG.normal(size=1000)}
    data["y_pred"] = data["y_true"] + SERIES
    assumed, rows, blocks = (
        evaluate(data, metrics=["mae"], **fields).estimates[0]
        for fields in ({}, {"independent": True}, {"block": {}})
    )
    assert assumed.high - assumed.low == pytest.approx(blocks.high - blocks.low, rel=0.05)
    assert assumed.high - assumed.low > 2 * (rows.high - rows.low)


@pytest.mark.parametrize(
    "keys", [["y_true"], ["y_score"], ["region"], ["y_score", "region"], ["y_score", "y_true"]]
)
def test_a_sorted_file_is_no_time_series(keys):
    region, truth = RNG.integers(3, size=2000), RNG.random(2000) < 0.3
    data = {"y_true": truth, "region": region}
    data["y_score"] = 1 / (1 + np.exp(1.5 + RNG.normal(size=2000) * (1 + region) - 2 * truth))
    order = np.lexsort([data[key] for key in keys])
    for rows in (order, order[::-1]):
        assert scheme({name: column[rows] for name, column in data.items()}, slices=["region"]) == "rows"


def test_independent_rows_are_left_alone():
    samples = [{"value": RNG.lognormal(size=n)} for n in (30, 100, 1000) for _ in range(30)]
    assert {scheme(sample) for sample in samples} == {"rows"}


def test_copies_of_a_row_stay_together_out_of_bag():
    x, y = np.tile(RNG.normal(size=(80, 3)), (3, 1)), np.tile(RNG.integers(2, size=80), 3)
    fields = {
        "target": y,
        "estimator": {"type": "DecisionTreeClassifier"},
        "metrics": "accuracy",
        "n_resamples": 40,
    }
    assert out_of_bag(x, **fields).estimates[0].leave_one_out < 0.65
    assert out_of_bag(x, **fields, independent=True).estimates[0].leave_one_out > 0.9


def test_rows_that_are_identical_by_chance_do_not():
    answers = RNG.integers(3, size=(4, 500))
    one_hot = np.eye(12)[RNG.integers(12, size=500)].T
    assert copies_of([*answers, answers.sum(axis=0) > 4]) is None
    assert copies_of([*one_hot, answers[0]]) is None
    assert copies_of([*np.tile(RNG.integers(3, size=(20, 100)), 2)]) is not None


def test_ids_are_no_features():
    data = {
        "x": RNG.normal(size=400),
        "customer": RNG.permutation(400),
        "order_id": RNG.permutation(400) * 977,
    }
    data |= {"year": 1600 + RNG.permutation(400), "patient_id": GROUP, "target": TRUTH}
    result = out_of_bag(data, estimator={"type": "GaussianNB"}, n_resamples=5)
    assert (result.feature_columns, result.provenance.scheme) == (["x", "year"], "clusters")


def test_the_named_id_is_a_cluster_and_the_result_says_so():
    assert "40 clusters" in evaluate(ROWS | {"patient": GROUP}, id="patient").provenance.assumed


def widening(data, **fields):
    assumed, rows = (
        evaluate(data, independent=each, n_resamples=2000, **fields).estimates[0] for each in (False, True)
    )
    return (assumed.high - assumed.low) / (rows.high - rows.low)


def test_an_id_widens_as_far_as_it_matters():
    noise, group = np.random.default_rng(1).normal(size=500), np.arange(500) % 5
    noise -= (np.bincount(group, noise) / 100)[group]
    widths = [
        widening({"value": noise + size * (group - 2), "fold_id": group}) for size in np.arange(0, 0.3, 0.01)
    ]
    assert widths[0] == 1
    assert widths[-1] > 5
    assert np.diff(np.log(widths)).max() < np.log(1.5)


@pytest.mark.parametrize("name", ["region-id", "sorted-by-confidence"])
def test_independent_rows_that_only_look_grouped_pass(name):
    models, gate = (
        {model: {"y_score": model} for model in "ab"},
        [{"metric": "roc_auc", "versus_baseline": "better"}],
    )
    fields = {"models": models, "metrics": ["roc_auc"], "baseline": "a", "gate": gate}
    assumed, rows = (
        evaluate(Path(__file__).with_name(f"{name}.csv"), independent=each, **fields)
        for each in (False, True)
    )
    assert assumed.verdict == "pass"
    assert assumed.comparisons[0].low == pytest.approx(rows.comparisons[0].low, rel=0.05)


@pytest.mark.parametrize("key", ["error", "size of the error", "rounded loss"])
def test_a_file_sorted_by_its_errors_is_no_time_series(key):
    truth, error = RNG.normal(size=(2, 3000))
    order = np.argsort(error if key == "error" else abs(error))
    data = {"y_true": truth[order], "y_pred": (truth + error)[order]}
    data = {name: column.round(5) for name, column in data.items()} if key == "rounded loss" else data
    assert scheme(data, metrics=["mae", "r2", "pearson"]) == "rows"


def test_drift_late_in_a_table_is_found():
    value = RNG.normal(size=60_000)
    value[50_000:] += 0.5 * signal.lfilter([0.1], [1, -0.995], RNG.normal(size=10_000))
    assert widening({"value": value}) > 2


def test_drift_in_the_difference_alone_is_found():
    shared = 30 * RNG.normal(size=1000)
    models = {"a": {"value": shared}, "b": {"value": shared + SERIES}}
    assert evaluate(models=models, n_resamples=200).provenance.scheme == "stationary_blocks"


def test_an_out_of_bag_job_finds_a_time_series():
    x, fields = RNG.normal(size=(1000, 2)), {"estimator": {"type": "Ridge"}, "n_resamples": 10}
    for features in (x, np.c_[x, np.arange(1000)]):
        assert (
            out_of_bag(features, target=x[:, 0] + SERIES, **fields).provenance.scheme == "stationary_blocks"
        )
    by_feature = x[np.argsort(x[:, 0])]
    assert (
        out_of_bag(by_feature, target=by_feature[:, 0] ** 2 + x[:, 1], **fields).provenance.scheme == "rows"
    )
    assert out_of_bag(x, target=np.sort(SERIES), **fields).provenance.scheme == "rows"


def test_an_idle_id_of_few_values_does_not_split_the_fits():
    data = {"x": RNG.normal(size=400), "fold_id": np.arange(400) % 5, "target": np.arange(400) // 5 % 2}
    result = out_of_bag(data, estimator={"type": "GaussianNB"}, n_resamples=5)
    assert (result.feature_columns, result.provenance.scheme) == (["x"], "rows")
