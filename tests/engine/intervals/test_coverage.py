"""A short, seeded part of the coverage study."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

import booteval
from benchmarks.coverage.grid import GRID
from benchmarks.coverage.simulate import describe, score, simulate

CELLS = {str(cell): cell for cell in GRID}
SUBSET = [
    "binary, prevalence 0.5, AUC 0.99; 30 rows",
    "4 classes, strength 2.0, decay 0.4; 150 rows",
    "regression, normal errors of size 0.5; 10 clusters of 10, correlation 0.3",
    "regression, normal errors of size 0.5; 300 rows, autocorrelation 0.8, stationary blocks",
    "binary, prevalence 0.5, AUC 0.8; 30 rows; versus binary, prevalence 0.5, AUC 0.9, alike 0.5",
]


@pytest.mark.parametrize("cell", [CELLS[name] for name in SUBSET], ids=SUBSET)
def test_the_default_covers_where_percentiles_do_not(cell):
    outcomes = simulate(cell, "auto", 0.95, 200)
    ordinary = [
        (outcomes[:, i], found["truth"]) for i, found in enumerate(describe(cell)) if found["ordinary"]
    ]
    default, percentile = (
        [score(*scenario, limits)[0] for scenario in ordinary] for limits in ((1, 2), (3, 4))
    )
    assert min(default) >= 0.9
    assert np.mean(percentile) < np.mean(default) >= 0.93


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("binary, prevalence 0.3, AUC 0.8; 50 rows", "brier"),
        ("binary, prevalence 0.3, AUC 0.8; 50 rows", "roc_auc"),
        ("regression, normal errors of size 1.0; 60 rows", "r2"),
        ("regression, t5 errors of size 0.5; 30 rows", "mse"),
    ],
)
def test_the_studys_bca_is_scipys(name, metric):
    call = CELLS[name].sample(np.random.default_rng(3)) | {"metrics": [metric]}
    statistic = {
        "brier": lambda y, p, axis: ((y - p) ** 2).mean(axis),
        "mse": lambda y, p, axis: ((y - p) ** 2).mean(axis),
        "r2": lambda y, p, axis: 1 - ((y - p) ** 2).mean(axis) / y.var(axis),
        "roc_auc": lambda y, p, axis: (
            ((stats.rankdata(p, axis=axis) * y).sum(axis) / y.sum(axis) - (y.sum(axis) + 1) / 2)
            / (1 - y).sum(axis)
        ),
    }[metric]
    columns = call["y_true"], call.get("y_score", call["y_pred"])
    expected = stats.bootstrap(columns, statistic, paired=True, n_resamples=50_000, rng=0)
    (found,) = booteval.evaluate(**call, method="bca", n_resamples=50_000).estimates
    assert (found.low, found.high) == pytest.approx(
        expected.confidence_interval, abs=0.15 * expected.standard_error
    )


def test_the_studys_truth_is_the_worlds():
    cell = CELLS["binary, prevalence 0.5, AUC 0.9; 30 rows"]
    truths = dict(zip(cell.metrics, (found["truth"] for found in describe(cell)), strict=True))
    call = cell.sample(np.random.default_rng(0), type(cell.design)(200_000))
    assert truths["roc_auc"] == pytest.approx(cell.world.auc, abs=0.002)
    assert truths["mcc"] == pytest.approx(sk.matthews_corrcoef(call["y_true"], call["y_pred"]), abs=0.007)


def test_no_scenario_was_dropped():
    assert sum(len(cell.metrics) for cell in GRID) >= 342
