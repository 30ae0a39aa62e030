"""Designs and tiny samples in which an interval could claim more, or less, than the rows show."""

import numpy as np
import pytest
from scipy import sparse

from booteval import InputError, Limits, evaluate, out_of_bag


def limits(found):
    return pytest.approx((found.low, found.high), abs=0.012)


def test_per_class_never_picks_a_positive_class():
    fields = {
        "y_true": ["fraud"] * 10 + ["ok"] * 190,
        "y_pred": ["ok"] * 200,
        "metrics": ["f1"],
        "per_class": True,
    }
    assert [e.label for e in evaluate(**fields).estimates] == ["fraud", "ok"]
    with pytest.raises(InputError, match="positive_label"):
        evaluate(**fields, gate=[{"metric": "f1", "at_least": 0.9}])


@pytest.mark.parametrize("order", [("new", "old"), ("old", "new")])
def test_a_dataset_that_lacks_rows_passes_no_gate_wherever_it_stands(order):
    def rows(n, right):
        return {
            "dataset": {"id": np.arange(n), "y_true": np.ones(n, int), "y_pred": np.arange(n) % 10 < right}
        }

    models = {name: {"new": rows(100, 10), "old": rows(200, 5)}[name] for name in order}
    gate = [{"metric": "accuracy", "versus_baseline": "better"}]
    result = evaluate(models=models, id="id", missing="drop", baseline="old", gate=gate)
    assert (result.verdict, result.warnings[0].code) == ("inconclusive", "dropped_rows")


@pytest.mark.parametrize("metric", ["recall", "roc_auc", "balanced_accuracy"])
def test_a_weight_per_class_leaves_class_wise_metrics_alone(metric):
    y = np.arange(1000) < 500
    fields = {
        "y_true": y,
        "y_score": 1.0 * (y ^ (np.arange(1000) % 10 == 0)),
        "metrics": [metric],
        "curves": ["roc"],
    }
    plain, weighted = evaluate(**fields), evaluate(**fields, weight=np.where(y, 1, 50))
    assert (weighted.estimates[0].low, weighted.estimates[0].high) == limits(plain.estimates[0])
    assert weighted.curves[0].low == pytest.approx(plain.curves[0].low)


def test_heavy_rows_are_not_many_rows():
    heavy, y = np.arange(2000) < 100, np.arange(2000) % 10 == 0
    sliced = evaluate(
        y_true=y, y_pred=y, weight=np.where(heavy, 100, 1), slices={"s": heavy}, metrics=["recall"]
    )
    alone = evaluate(y_true=y[heavy], y_pred=y[heavy], metrics=["recall"])
    assert (sliced.estimates[2].low, sliced.estimates[2].high) == limits(alone.estimates[0])


@pytest.mark.parametrize("metric", ["recall", "f1", "roc_auc", "balanced_accuracy", "average_precision"])
def test_three_positive_patients_prove_little(metric):
    y = np.arange(2000) < 60
    assert (
        evaluate(y_true=y, y_score=1.0 * y, cluster=np.arange(2000) // 20, metrics=[metric]).estimates[0].low
        < 0.7
    )


@pytest.mark.parametrize("metric", ["accuracy", "f1_micro", "f1", "recall", "balanced_accuracy", "roc_auc"])
def test_models_that_agree_on_twenty_rows_may_differ_on_others(metric):
    y = np.arange(20) % 2
    model = {"y_score": np.where(np.arange(20) < 12, y, 1 - y)}
    gate = [{"metric": metric, "versus_baseline": "not_worse", "margin": 0.1}]
    assert (
        evaluate(y_true=y, models={"a": model, "b": model}, baseline="a", gate=gate).verdict == "inconclusive"
    )


def test_a_slice_that_is_a_stratum():
    group, values = np.arange(1200) // 30, np.random.default_rng(0).standard_normal(1200)
    found = evaluate(value=values, strata=group, slices={"s": group}, n_resamples=2000).estimates[1]
    alone = evaluate(value=values[:30]).estimates[0]
    assert found.high - found.low == pytest.approx(alone.high - alone.low, rel=0.1)


def test_an_array_never_replaces_a_column_of_the_data():
    age = np.arange(20.0, 80)
    result = evaluate(
        {"age": age, "pred": age + 1}, y_true="age", y_pred="pred", slices={"age": age // 30}, metrics=["mae"]
    )
    assert result.estimates[0].estimate == 1


def test_a_difference_on_one_row_is_not_significant():
    models = {"a": {"value": [7.1, 5, 6, 7, 5, 6, 7]}, "b": {"value": [7.11, 7, 7.5, 9, 7, 8.2, 9]}}
    lone = evaluate(models=models, slices={"s": list("xrrrrrr")}).comparisons[-1]
    assert (lone.slice, lone.low, lone.p_value) == ({"s": "x"}, None, 1)


def test_limits_that_cannot_widen_decide_nothing():
    result = evaluate(
        value=[1, 2, 3, 4, 5],
        metrics=["quantile(q=0.99)"],
        gate=[{"metric": "quantile(q=0.99)", "at_most": 5.01}],
    )
    assert (result.estimates[0].high, result.verdict) == (None, "inconclusive")
    assert "no_variation" in {warning.code for warning in result.warnings}
    sliced = evaluate(value=[1, 2, 8, 9], slices={"s": list("aabb")}, metrics=["median"])
    assert sliced.estimates[1].versus_rest.p_value >= 0.25
    assert evaluate(models={"a": {"value": [3, 3]}, "b": {"value": [4, 4]}}).comparisons[0].p_value >= 0.25


def test_a_clustered_medians_p_value_agrees_with_its_interval():
    value = [-1.9, 2, -1.2, -0.4, 0.9, 1.5, 0.8, -0.7, 1, -1.2, 0, 0]
    result = evaluate(value=value, cluster=[0, 1] * 6, slices={"s": list("baaaaaaabbaa")}, metrics=["median"])
    assert [(e.versus_rest.low, e.versus_rest.p_value > 0.05) for e in result.estimates[1:]] == [
        (None, True)
    ] * 2


def test_pairs_of_classes_count_toward_the_memory_limit():
    fields = {"y_true": np.arange(600) % 60, "y_score": np.random.default_rng(0).random((600, 60))}
    with pytest.raises(InputError, match="memory"):
        evaluate(
            **fields,
            slices={"s": np.arange(600) // 60},
            metrics=["roc_auc_ovo"],
            n_resamples=64,
            limits=Limits(max_job_memory_bytes=10**8),
        )


def test_extreme_magnitudes():
    fields = {"y_true": [0, 1, 0, 1], "y_score": [0.2, 0.7, 0.4, 0.9], "slices": {"s": list("aaab")}}
    assert evaluate(**fields, weight=[1, 1, 1, 1e-17], metrics=["ece"]).estimates[
        0
    ].estimate == pytest.approx(0.3)
    models = {name: {"y_pred": size * np.arange(9.0)} for name, size in (("a", 1e-100), ("b", 2e-100))}
    assert evaluate(y_true=np.zeros(9), models=models, metrics=["mse"]).comparisons[0].difference > 0


def test_a_sparse_matrix_gets_a_remedy():
    with pytest.raises(InputError, match="toarray"):
        out_of_bag(sparse.eye_array(4), target=[0, 1, 0, 1], estimator={"type": "LogisticRegression"})


def test_small_counts_equal_the_repeated_rows():
    values, count = np.random.default_rng(0).standard_normal(300), 1 + np.arange(300) % 3
    counted, repeated = (
        evaluate(value=values, count=count),
        evaluate(value=np.repeat(values, count), independent=True),
    )
    assert counted.estimates == repeated.estimates
