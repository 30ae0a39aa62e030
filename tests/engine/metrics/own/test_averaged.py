"""A metric's plain mean over tasks."""

import numpy as np
import pytest
from metric_cases import make, oracle, spec

from booteval import evaluate
from booteval.metrics.registry import REGISTRY

TASK = np.random.default_rng(5).choice(3, 600, p=[0.6, 0.3, 0.1])


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("accuracy", "binary"),
        ("roc_auc", "binary"),
        ("f1_macro", "multiclass"),
        ("rmse", "regression"),
        ("median", "scores"),
    ],
)
def test_each_task_counts_the_same_in_all_rows_and_in_slices(name, task):
    columns, metric, side = make(task, rows=600), REGISTRY[name], np.arange(600) // 300
    whole, first, second = evaluate(
        **columns, metrics=[spec(metric)], average_over=TASK, slices={"side": side}, n_resamples=300
    ).estimates
    for found, rows in ((whole, side >= 0), (first, side == 0)):
        expected = np.mean([oracle(metric, columns, np.flatnonzero(rows & (k == TASK))) for k in range(3)])
        assert found.estimate == pytest.approx(expected)
        assert found.low < found.estimate < found.high
    assert first.versus_rest.difference == pytest.approx(first.estimate - second.estimate)


def test_the_error_is_that_of_a_stratified_mean():
    value = np.random.default_rng(1).normal(3 * TASK, 1 + TASK)
    result = evaluate(value=value, average_over=TASK, slices={"task": TASK})
    expected = np.sqrt(sum(value[k == TASK].var(ddof=1) / np.sum(k == TASK) for k in range(3))) / 3
    assert result.provenance.scheme == "stratified_rows"
    assert result.estimates[0].standard_error == pytest.approx(expected, rel=0.03)
    assert result.estimates[1].estimate == pytest.approx(value[TASK == 0].mean())
