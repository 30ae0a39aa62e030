"""The checklist that every metric in the registry passes, on every task that it serves."""

from dataclasses import replace

import field_cases
import language_cases
import numpy as np
import pytest
from metric_cases import make, oracle, spec
from sklearn import metrics as sk

import booteval
from booteval.metrics.metric import WITH_LABELS
from booteval.metrics.registry import REGISTRY, catalogue, resolve
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import Scorer
from booteval.schema.request import MetricSpec
from booteval.tasks.registry import TASKS

_DATA = {"pass_at": ["repeats"], "pass_all": ["repeats"], "perplexity": ["likelihoods"]}
_DATA |= {name: [m.family] for name, m in REGISTRY.items() if m.family in ("forecasts", "suites")}
_READ_ALIKE = ("per_case", "recommendation")  # which give their metrics what scores and ranking do
CASES = [
    pytest.param(metric, task, id=f"{name}-{task}")
    for name, metric in REGISTRY.items()
    for task in _DATA.get(name, metric.reads.tasks)
    if (task in TASKS or name in _DATA) and task not in _READ_ALIKE
]
every_metric = pytest.mark.parametrize(("metric", "task"), CASES)
ROWS = np.arange(90)
WHOLE = 1.0 + ROWS * 7 % 3
DESIGNS = {
    "rows": {},
    "strata": {"strata": ROWS % 2},
    "clusters": {"cluster": ROWS // 3},
    "weights": {"weight": WHOLE},
    "counts": {"count": WHOLE},
    **{kind: {"block": {"scheme": kind}} for kind in ("moving", "circular", "stationary")},
}


def estimates(metric, task, columns, **fields):
    fields = {"metrics": [spec(metric)], "n_resamples": 200} | fields
    result = booteval.evaluate(**language_cases.request(task, columns, fields))
    return [each for each in result.estimates if each.model == "model"]


@every_metric
def test_equals_an_independent_value(metric, task):
    columns = make(task)
    for design, expected in [
        ({}, oracle(metric, columns)),
        ({"weight": WHOLE / 7}, oracle(metric, columns, weight=WHOLE)),
        ({"count": WHOLE}, oracle(metric, columns, np.repeat(ROWS, WHOLE.astype(int)))),
    ]:
        assert estimates(metric, task, columns, **design)[0].estimate == pytest.approx(expected, abs=1e-9)


@every_metric
def test_counts_equal_repeated_rows_in_each_slice_and_its_rest(metric, task):
    columns, group = make(task, rows=240), (np.arange(240) % 3).astype(np.int32)
    given = dict(columns)
    if task == "multilabel":
        given |= {field: given[field].astype(bool) for field in ("y_true", "y_pred")}
    sample = Sample(given, n_classes={"binary": 2, "multiclass": 4, "multilabel": 3}.get(task, 0))
    if task in (*language_cases.CASES, *field_cases.CASES):
        sample = language_cases.sample(task, columns, spec(metric))
    counts = np.random.default_rng(1).poisson(1.0, (240, 70)).astype(np.uint8)
    values = Scorer(sample, [resolve(MetricSpec(**spec(metric)))], group, with_rest=True)(counts)[0]
    for view, members, column in [(1, group == 1, 0), (5, group != 2, 69)]:
        rows = np.repeat(np.arange(240), counts[:, column] * members)
        assert values[view, column] == pytest.approx(oracle(metric, columns, rows), abs=1e-9)


@every_metric
def test_has_an_interval_under_every_scheme(metric, task):
    for name, design in DESIGNS.items():
        (found,) = estimates(metric, task, make(task), **design)
        low, high = (
            found.low if found.low is not None or not metric.computation.ranked else -np.inf,
            found.high,
        )
        assert metric.scale.low <= low <= found.estimate <= high <= metric.scale.high, name
        assert low < high, name
        assert found.bootstrap.n_valid == sum(found.bootstrap.histogram.counts) > 190, name
        assert found.method != "auto"


@every_metric
def test_collapsed_rows_give_the_same_value_and_spread(metric, task):
    columns = make(task, rows=12)
    tiled = {name: np.concatenate([column] * 40) for name, column in columns.items()}
    (cells,) = estimates(metric, task, tiled, n_resamples=2000)
    (rows,) = estimates(metric, task, tiled, n_resamples=2000, cluster=np.arange(480))
    assert cells.estimate == pytest.approx(rows.estimate, abs=1e-9)
    assert cells.bootstrap.std == pytest.approx(rows.bootstrap.std, rel=0.3, abs=1e-9)


@pytest.mark.parametrize(("metric", "task"), [case for case in CASES if case.values[1] in WITH_LABELS])
def test_a_perfect_classifier_gets_an_interval_of_some_width(metric, task):
    truth = make(task, rows=24)["y_true"]
    score = np.eye(4)[truth] if task == "multiclass" else truth.astype(float)
    for design in ({}, {"cluster": np.arange(24) // 2}, {"block": {}}, {"weight": WHOLE[:24]}):
        (found,) = estimates(metric, task, {"y_true": truth, "y_pred": truth, "y_score": score}, **design)
        if metric.name.startswith("calibration_"):  # the classes separate, so the fit may not exist
            assert found.estimate is None or found.low < found.high
        elif metric.name == "lr_positive":  # it would divide by 0
            assert found.estimate is None
        elif metric.name == "scaled_brier":  # nothing bounds it from below
            assert (found.estimate, found.low) == (1, None)
        else:
            best = float(metric.scale.direction == "higher")
            if metric.name in ("selection_rate", "net_benefit", "lift", "observed_expected"):
                best = {
                    "lift": 1 / np.average(truth, weights=design.get("weight")),
                    "observed_expected": 1,
                }.get(metric.name, np.average(truth, weights=design.get("weight")))
            assert found.estimate == pytest.approx(best, abs=1e-9)
            assert metric.scale.low <= found.low <= found.estimate <= found.high <= metric.scale.high
            assert found.high - found.low > 0.01


@every_metric
@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_few_rows_give_an_answer(metric, task, rows):
    columns = {name: column[:rows] for name, column in make(task).items()}
    labels = {"labels": [0, 1, 2, 3]} if task == "multiclass" else {}
    (found,) = estimates(metric, task, columns, **labels)
    if found.estimate is not None:
        assert found.low is None or found.low <= found.estimate
        assert found.high is None or found.estimate <= found.high
        assert (
            rows == 1
            or metric.computation.ranked
            or metric.name == "scaled_brier"
            or None not in (found.low, found.high)
        )


def test_the_catalogue_is_the_registry():
    listed = {info.name: info for info in catalogue()}
    assert list(listed) == list(REGISTRY)
    assert (listed["rmse"].direction, listed["rmse"].high, listed["fbeta"].parameters) == (
        "lower",
        None,
        {"beta": 1},
    )


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_per_class_rows_match_scikit_learn(task):
    columns = make(task)
    result = booteval.evaluate(**columns, metrics=["f1_macro"], per_class=True, n_resamples=100)
    found = [e.estimate for e in result.estimates if e.metric == "f1"]
    np.testing.assert_allclose(found, sk.f1_score(columns["y_true"], columns["y_pred"], average=None))
    assert [e.label for e in result.estimates[1:]] == result.labels


def test_a_class_that_is_only_predicted_counts_as_in_scikit_learn():
    truth, predicted = list("aabbbcc"), list("adbbacc")
    result = booteval.evaluate(y_true=truth, y_pred=predicted, metrics=["f1_macro", "precision_macro"])
    expected = [
        score(truth, predicted, average="macro", zero_division=0)
        for score in (sk.f1_score, sk.precision_score)
    ]
    assert [e.estimate for e in result.estimates] == pytest.approx(expected)


def test_large_offsets_do_not_cancel():
    columns = {name: column + 1e9 for name, column in make("regression").items()}
    for name in ("r2", "pearson"):
        assert estimates(REGISTRY[name], "regression", columns)[0].estimate == pytest.approx(
            oracle(REGISTRY[name], columns)
        )


def test_a_thousand_classes_take_one_call_of_each_formula():
    calls, recall, truth = [], REGISTRY["recall"], np.arange(3000) % 1000

    def counted(summary):
        calls.append(summary)
        return recall.computation.each_class(summary)

    sample = Sample({"y_true": truth, "y_pred": np.where(np.arange(3000) < 500, 999, truth)}, 1000)
    scorer = Scorer(
        sample,
        [
            replace(recall, computation=replace(recall.computation, each_class=counted), label=k)
            for k in range(1000)
        ],
    )
    np.testing.assert_allclose(
        scorer.estimates[:, 0], sk.recall_score(truth, sample.prediction, average=None)
    )
    assert len(calls) == 1
