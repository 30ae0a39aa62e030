"""Estimated against measured peak memory, on Linux: python -m benchmarks.memory [WORD].

A job's peak is what one process gains while it plans, runs and finishes the job and writes its result as JSON.
The goal is an estimate within a factor of three of the peak, or within 100 MB of it.
"""

import csv
import ctypes
import gc
import re
import sys
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from booteval.api.arguments import call
from booteval.api.warmup import warm_up
from booteval.jobs import kinds
from booteval.jobs.steps import merge
from booteval.limits import Limits
from booteval.tables.inline import from_python

RESULTS = Path(__file__).with_name("results") / "memory.csv"
RNG = np.random.default_rng(0)


class Recording(Limits):
    """Refuses nothing, and notes the largest estimate of memory."""

    estimate: float = 0

    def require(self, limit, amount, *_, **__):
        if limit == "max_job_memory_bytes":
            self.estimate = max(self.estimate, amount)


def binary(rows, models=1, slices=0, clusters=0, **fields):
    data = {"y_true": RNG.integers(2, size=rows)}
    data |= {f"m{i}": (data["y_true"] + 2 * RNG.random(rows)) / 3 for i in range(models)}
    if slices:
        data["slice"], fields["slices"] = RNG.integers(slices, size=rows), ["slice"]
    if clusters:
        data["cluster"], fields["cluster"] = RNG.integers(clusters, size=rows), "cluster"
    return "predictions", data, {"models": {f"m{i}": {"y_score": f"m{i}"} for i in range(models)}} | fields


def classes(rows, count, scores=True, **fields):
    truth = RNG.integers(count, size=rows)
    noisy = np.where(RNG.random(rows) < 0.7, truth, RNG.integers(count, size=rows))
    output = {"y_score": RNG.dirichlet(np.ones(count), rows)} if scores else {"y_pred": noisy}
    return "predictions", {"y_true": truth} | output, {"task": "multiclass"} | fields


def tags(rows, count, **fields):
    return (
        "predictions",
        {"y_true": RNG.integers(2, size=(rows, count)), "y_score": RNG.random((rows, count))},
        fields,
    )


def numbers(rows, **fields):
    truth = RNG.standard_normal(rows)
    return "predictions", {"y_true": truth, "y_pred": truth + RNG.standard_normal(rows)}, fields


def fitted(rows, width, count, *steps, **fields):
    x = RNG.standard_normal((rows, width))
    signal = x[:, 0] + RNG.standard_normal(rows)
    target = np.digitize(signal, np.quantile(signal, np.arange(1, count) / count)) if count else signal
    specs = [
        {"type": step} if isinstance(step, str) else {"type": step[0], "params": step[1]} for step in steps
    ]
    return "out_of_bag", {"x": x, "target": target}, {"estimator": specs, "n_resamples": 2} | fields


JOBS = {
    "binary, 1,000 rows": lambda: binary(1000),
    "binary, 3,000,000 rows": lambda: binary(3_000_000, n_resamples=100),
    "accuracy, 5,000,000 rows": lambda: binary(5_000_000, metrics="accuracy"),
    "AUC, 1,000,000 rows in clusters": lambda: binary(
        10**6, clusters=50_000, metrics="roc_auc", n_resamples=100
    ),
    "binary, 1,000,000 resamples": lambda: binary(200, n_resamples=10**6),
    "16 models, all pairs, 200 slices": lambda: binary(
        6000, 16, 200, compare="all_pairs", metrics="accuracy", n_resamples=500
    ),
    "8 models, 50 slices": lambda: binary(20_000, 8, 50, metrics=["f1", "roc_auc"], n_resamples=5000),
    "50 models, 200,000 rows": lambda: binary(200_000, 50, metrics="brier", n_resamples=200),
    "30 models, all pairs": lambda: binary(2000, 30, compare="all_pairs", metrics=["f1", "brier"]),
    "curves, 500,000 rows": lambda: binary(
        500_000, curves=["roc", "calibration"], metrics="f1", n_resamples=200
    ),
    "10 classes with scores, 300,000 rows": lambda: classes(300_000, 10, n_resamples=100),
    "300 classes with scores, 20,000 rows": lambda: classes(20_000, 300, metrics="log_loss", n_resamples=200),
    "500 classes, each apart": lambda: classes(50_000, 500, False, per_class=True, n_resamples=2000),
    "40 labels, 100,000 rows": lambda: tags(100_000, 40, n_resamples=64),
    "regression, 4,000,000 rows": lambda: numbers(4_000_000, n_resamples=100),
    "ranks and medians, 1,000,000 rows": lambda: numbers(
        10**6, metrics=["spearman", "median_absolute_error"], n_resamples=64
    ),
    "blocks, 1,000,000 rows": lambda: numbers(10**6, block={"length": 50}, n_resamples=100),
    "studentized, 20,000 rows": lambda: numbers(20_000, method="studentized", metrics="mae", n_resamples=200),
    "logistic, 500 by 10": lambda: fitted(500, 10, 2, "LogisticRegression", n_resamples=1000),
    "logistic, 300,000 by 30": lambda: fitted(300_000, 30, 2, "StandardScaler", "LogisticRegression"),
    "logistic, 10 classes, 50,000 by 200": lambda: fitted(50_000, 200, 10, "LogisticRegression"),
    "ridge, 1,000,000 by 5": lambda: fitted(10**6, 5, 0, "Ridge"),
    "forest, 14,000 by 100": lambda: fitted(14_000, 100, 2, ("RandomForestClassifier", {"n_estimators": 30})),
    "extra trees, 30,000 by 4": lambda: fitted(30_000, 4, 0, ("ExtraTreesRegressor", {"n_estimators": 60})),
    "histogram boosting, 200,000 by 30": lambda: fitted(
        200_000, 30, 2, ("HistGradientBoostingClassifier", {"max_iter": 10})
    ),
    "neighbours, 10,000 by 20": lambda: fitted(10_000, 20, 3, ("KNeighborsClassifier", {"n_neighbors": 200})),
    "support vectors, 6,000 by 10": lambda: fitted(6000, 10, 2, "SVC", metrics="accuracy"),
    "polynomial ridge, 30,000 by 30": lambda: fitted(30_000, 30, 0, "PolynomialFeatures", "Ridge"),
    "network, 50,000 by 20": lambda: fitted(
        50_000, 20, 0, ("MLPRegressor", {"hidden_layer_sizes": [512], "max_iter": 1})
    ),
    "naive Bayes with importance, 100,000 by 20": lambda: fitted(
        100_000, 20, 4, "GaussianNB", feature_importance=True
    ),
}


def resident(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def measure(kind, data, fields):
    """The estimate and the peak, in MB."""
    request, sources = call(kind, data, fields)
    tables, limits = {key: from_python(source, Limits()) for key, source in sources.items()}, Recording()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # starts this process's peak afresh
    before = resident("VmRSS")
    plan = kinds.plan(request, tables, limits)
    plan.finish(merge(map(plan.run, range(len(plan.chunk_sizes))))).result.model_dump_json()
    return round(limits.estimate / 1e6), round((resident("VmHWM") - before) / 1e6)


def main(word=""):
    warm_up()
    rows = []
    with threadpool_limits(1):
        for name in (name for name in JOBS if re.search(word, name)):
            estimate, peak = measure(*JOBS[name]())
            met = abs(estimate - peak) <= 100 or peak / 3 <= estimate <= 3 * peak
            rows.append({"job": name, "estimated_mb": estimate, "peak_mb": peak, "met": met})
            print(f"{name:45} {estimate:6} {peak:6}  {'' if met else 'MISSED'}", flush=True)
    if not word:
        with RESULTS.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
    return not all(row["met"] for row in rows)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
