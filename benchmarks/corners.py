"""The engine's slow corners, each as a ratio to a yardstick that is timed in the same run.

    python -m benchmarks.corners [WORD ...]

Words choose the rows whose names hold them, and without any it writes results/corners.csv.
The rows against mlxtend need `scripts/setup --peers`.
"""

import argparse
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

import booteval
from benchmarks import large
from benchmarks.speed import data, peers
from benchmarks.speed.timing import once
from benchmarks.speed.works import LOGISTIC, RIDGE

MILLION, FILES, PEER_RESAMPLES = 10**6, 4, 20


@cache
def table(name, rows):
    return getattr(data, name)(np.random.default_rng(0), rows)


def seconds(action):
    """The best of three, after one run that warms up."""
    return min([once(action) for _ in range(4)][1:])


def job(name, metrics, rows=MILLION, **fields):
    return seconds(lambda: booteval.evaluate(table(name, rows), metrics=metrics.split(), **fields))


def auc(rows=MILLION):
    return job("scores", "roc_auc", rows)


def sliced(name, metric):
    return job(name, metric, slices=["region"]), job(name, metric)


def ten_models():
    labels, scores = ({f"m{k}": {role: f"{stem}{k}"} for k in range(10)} for role, stem in OUTPUTS)
    return job("ten_models", "accuracy precision recall f1", models=labels), job(
        "ten_models", "roc_auc", models=scores
    )


def in_passes():
    with tempfile.TemporaryDirectory() as name:
        for number in range(FILES):
            large.write_file(folder := Path(name), number)
        ours = seconds(lambda: booteval.evaluate(folder, **large.REQUEST))
        return ours, seconds(lambda: large.scan_seconds(folder))


def out_of_bag(estimator, target, metric, rows, resamples):
    """The peer's time for a few resamples is scaled up."""
    columns = table("training", rows)
    fields = {"features": [f"x{k}" for k in range(5)], "target": target, "metrics": [metric]}
    ours = seconds(lambda: booteval.out_of_bag(columns, estimator=estimator, n_resamples=resamples, **fields))
    peer, few = peers.mlxtend(estimator, target)["mlxtend"], PEER_RESAMPLES if rows < MILLION else 2
    return seconds(lambda: peer(columns, few)) * resamples / few, ours


OUTPUTS = ("y_pred", "label"), ("y_score", "score")
CORNERS = {
    "ROC AUC on 50 slices, over none": (partial(sliced, "binary", "roc_auc"), "at most 4"),
    "MSE on 50 slices, over none": (partial(sliced, "designed", "mse"), "at most 4"),
    "ROC AUC on ten million rows, over one million": (lambda: (auc(10 * MILLION), auc()), "at most 12"),
    "KS, over ROC AUC": (lambda: (job("scores", "ks"), auc()), "at most 3"),
    "Spearman, over ROC AUC": (lambda: (job("regression", "spearman"), auc()), "at most 3"),
    "The calibration slope, over ROC AUC": (lambda: (job("scores", "calibration_slope"), auc()), "at most 3"),
    "Four label metrics on ten models, over their ROC AUC": (ten_models, "at most 1"),
    "Parquet in passes, over a scan by Polars": (in_passes, "at most 6"),
    **{
        f"mlxtend over out-of-bag {name}, {rows:,} rows and {resamples:,} resamples": (
            partial(out_of_bag, *work, rows, resamples),
            "at least 25",
        )
        for name, *work in (("logistic", LOGISTIC, "target", "accuracy"), ("ridge", RIDGE, "amount", "mse"))
        for rows, resamples in ((10_000, 1000), (MILLION, 20), (MILLION, 200))
    },
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    words, rows = parser.parse_args().words, []
    for name, (measure, target) in CORNERS.items():
        if not words or any(word in name for word in words):
            above, below = measure()
            rows.append(
                {"work": name, "seconds": above, "over": below, "ratio": above / below, "goal": target}
            )
            print(f"{name}: {above:.3f} s / {below:.3f} s = {above / below:.1f} ({target})", flush=True)
    if not words:
        pl.DataFrame(rows).write_csv(Path(__file__).parent / "results/corners.csv", float_precision=3)
