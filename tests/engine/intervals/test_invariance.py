"""What must not change a default interval, for every metric and for its difference between two models."""

import language_cases
import numpy as np
import pytest
from metric_cases import ROW_METRICS, make, spec

import booteval
from booteval.intervals.shapes import SHAPES
from booteval.metrics.registry import REGISTRY
from booteval.tasks.registry import TASKS

OUTPUTS = ("y_pred", "y_score", "value")
every_task = pytest.mark.parametrize("task", ROW_METRICS)


def smooth(task):
    """The metrics that are not read off at a quantile. The limits of those step from one row's value to the next."""
    return [metric for metric in ROW_METRICS[task] if not SHAPES[metric.interval.shape].shifted]


def two_models(task, rows, seed):
    """The second model is the first, but for a fifth of its outputs, which are those of other rows."""
    columns, rng = make(task, rows, seed), np.random.default_rng(seed)
    source = np.where(rng.random(rows) < 0.2, rng.permutation(rows), np.arange(rows))
    return columns | {f"{name}2": columns[name][source] for name in OUTPUTS if name in columns}


def widths(task, columns, metrics=None, **fields):
    """By metric: of each model's estimate, and of their difference."""
    models = {
        model: {name: columns[name + suffix] for name in OUTPUTS if name in columns}
        for model, suffix in (("a", ""), ("b", "2"))
    }
    shared = {name: column for name, column in columns.items() if not name.startswith(OUTPUTS)}
    metrics = list(map(spec, metrics or ROW_METRICS[task]))
    result = booteval.evaluate(
        **shared, models=models, task=task, metrics=metrics, independent="cluster" not in shared, **fields
    )
    return {
        (each.metric, each.model, kind): np.inf if None in (each.low, each.high) else each.high - each.low
        for kind in ("estimates", "comparisons")
        for each in getattr(result, kind)
    }


def moved(first, second, share):
    """The widths that differ by more than this share of the smaller."""
    pairs = {key: sorted((first[key], second[key])) for key in second}
    return {key: pair for key, pair in pairs.items() if pair[1] > (1 + share) * pair[0]}


@every_task
@pytest.mark.parametrize("rows", [40, 300])
def test_the_seed_and_the_order_of_the_rows(task, rows):
    columns, order = two_models(task, rows, seed=rows), np.random.default_rng(0).permutation(rows)
    shuffled = {name: column[order] for name, column in columns.items()}
    assert not moved(widths(task, columns), widths(task, shuffled, seed=1), 0.1)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_the_seed_and_the_order_of_many_clusters(task):
    rng = np.random.default_rng(0)
    columns = two_models(task, 900, seed=1) | {"cluster": rng.geometric(0.008, 900)}
    order = rng.permutation(900)
    shuffled = {name: column[order] for name, column in columns.items()}
    assert not moved(widths(task, columns), widths(task, shuffled, seed=1), 0.1)


@every_task
def test_equal_weights(task):
    columns = two_models(task, 60, seed=2)
    plain = widths(task, columns, n_resamples=200)
    for weight in (1, 250):
        assert widths(task, columns, n_resamples=200, weight=np.full(60, weight)) == plain


@every_task
def test_weights_that_are_nearly_equal(task):
    columns = two_models(task, 120, seed=2)
    assert not moved(
        widths(task, columns), widths(task, columns, smooth(task), weight=1 + np.arange(120) * 1e-6), 0.1
    )


@every_task
def test_another_metric(task):
    """The metrics of a job decide how its resamples are batched, so only the Monte Carlo noise differs."""
    columns = two_models(task, 120, seed=3)
    together = widths(task, columns)
    for metric in smooth(task):
        assert not moved(together, widths(task, columns, [metric]), 0.07)


@pytest.mark.parametrize("stated", [False, True], ids=["no range", "range"])
@pytest.mark.parametrize("kind", ["pass or fail", "graded"])
def test_another_unit(kind, stated):
    columns = two_models("scores", 80, seed=4)
    columns = {
        name: 1.0 * (v > 0.5) if kind == "pass or fail" else v / (1 + v) for name, v in columns.items()
    }
    shares, percent = (
        widths("scores", {name: unit * v for name, v in columns.items()}, range=[0, unit] if stated else None)
        for unit in (1, 100)
    )
    assert percent == pytest.approx({key: 100 * width for key, width in shares.items()})


@every_task
@pytest.mark.parametrize("rows", [30, 64, 200])
def test_one_more_typical_row(task, rows):
    """That is a copy of the row whose error is the median, among those on which the models agree."""
    columns = two_models(task, rows, seed=rows + 1)
    output = next(name for name in ("y_score", "y_pred", "value") if name in columns)
    truth = np.eye(4)[columns["y_true"]] if task == "multiclass" else columns.get("y_true", 0)
    errors = np.abs(columns[output] - truth).reshape(rows, -1).sum(axis=1)
    agreed = np.flatnonzero((columns[output] == columns[output + "2"]).reshape(rows, -1).all(axis=1))
    typical = agreed[np.argsort(errors[agreed])[len(agreed) // 2]]
    longer = {name: column[np.append(np.arange(rows), typical)] for name, column in columns.items()}
    assert not moved(widths(task, columns, smooth(task)), widths(task, longer, smooth(task)), 0.2)


@pytest.mark.parametrize("task", [task for task in language_cases.CASES if task in TASKS])
def test_the_seed_on_texts_and_rankings(task):
    metrics = [spec(metric) for metric in REGISTRY.values() if task in metric.reads.tasks]
    request = language_cases.request(task, make(task), {"metrics": metrics})
    first, second = (
        {each.metric: each.high - each.low for each in booteval.evaluate(**request, seed=seed).estimates}
        for seed in (0, 1)
    )
    assert not moved(first, second, 0.1)
