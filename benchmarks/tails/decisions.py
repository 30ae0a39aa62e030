"""Thresholds, risks, ordered classes and survival. The truths are the metrics on two million rows."""

from functools import partial

import numpy as np
from scipy.special import expit

import booteval
from benchmarks.tails import Scenario
from booteval.metrics.registry import resolve
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import Scorer

RESAMPLES = 512


def risks(rng, rows, intercept, slope, per_cluster=1):
    """A risk that is somewhat too extreme. Rows of a cluster share a part of it that the model does not see."""
    x = rng.normal(size=rows)
    shared = np.repeat(rng.normal(size=rows // per_cluster), per_cluster) * 0.7 * (per_cluster > 1)
    truth = rng.random(rows) < expit(intercept + slope * x + shared)
    return {"y_true": truth.astype(np.int32), "y_score": expit(intercept + 1.15 * slope * x)}


def times(rng, rows, slope, leaving, per_cluster=1):
    x = rng.normal(size=rows)
    shared = np.repeat(rng.normal(size=rows // per_cluster), per_cluster) * 0.5 * (per_cluster > 1)
    time, leaves = rng.exponential(np.exp(-slope * x - shared)), rng.exponential(leaving, rows)
    return {
        "y_true": np.minimum(time, leaves),
        "event": (time <= leaves) * 1.0,
        "y_score": -np.expm1(-0.5 * np.exp(slope * x)),
    }


def grades(rng, rows):
    x = rng.normal(size=rows)
    true, rated = (np.digitize(v, [-0.5, 0.5, 1.2, 1.9]) for v in (x, x + rng.normal(0, 0.5, rows)))
    return {"y_true": true.astype(np.int32), "y_pred": rated.astype(np.int32)}


def amounts(rng, rows):
    true = rng.lognormal(2, 1, rows)
    return {"y_true": true, "y_pred": true * rng.lognormal(0, 0.4, rows)}


def scenario(name, world, rows, metrics, classes=0, per_cluster=1):
    resolved = list(map(resolve, metrics))
    world = partial(world, per_cluster=per_cluster) if per_cluster > 1 else world
    fields = {"cluster": np.arange(rows) // per_cluster} if per_cluster > 1 else {"independent": True}
    fields |= {"labels": list(range(classes))} if classes else {}

    def truths():
        return Scorer(Sample(world(np.random.default_rng(0), 2_000_000), classes), resolved).estimates[:, 0]

    return Scenario(
        name,
        lambda rng: booteval.evaluate(**world(rng, rows), metrics=metrics, n_resamples=RESAMPLES, **fields),
        truths,
        tuple("lower" if metric.scale.direction == "lower" else "higher" for metric in resolved),
    )


def of_risks(threshold):
    labels = ("fpr", "fnr", "selection_rate", "lr_positive", "lr_negative", "youden", "net_benefit")
    scores = [
        "specificity_at_recall(0.9)",
        "precision_at_recall(0.8)",
        "partial_auc(0.1)",
        "gini",
        "lift(0.1)",
    ]
    return [*(f"{name}({threshold})" for name in labels), *scores, "observed_expected", "scaled_brier"]


SURVIVAL = ["c_index", "c_index_uno(0.5)", "auc_at(0.5)", "brier_at(0.5)"]
COMMON, RARE = partial(risks, intercept=-1, slope=1.5), partial(risks, intercept=-4, slope=1.2)

SCENARIOS = [
    scenario("33% positive, 150 rows", COMMON, 150, of_risks(0.3), 2),
    scenario("3% positive, 800 rows", RARE, 800, of_risks(0.05), 2),
    scenario("34% positive, 40 clusters of 10", COMMON, 400, of_risks(0.3), 2, per_cluster=10),
    scenario("survival, light censoring, 60 rows", partial(times, slope=1.5, leaving=4), 60, SURVIVAL),
    scenario("survival, heavy censoring, 300 rows", partial(times, slope=0.7, leaving=0.3), 300, SURVIVAL),
    scenario("survival, 25 clusters of 8", partial(times, slope=1, leaving=1), 200, SURVIVAL, per_cluster=8),
    scenario("five grades, 80 rows", grades, 80, ["kappa_linear", "kappa_quadratic"], 5),
    scenario("skewed amounts, 100 rows", amounts, 100, ["smape", "msle"]),
]
