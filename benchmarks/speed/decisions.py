"""The decision curve, Harrell's C and a selection among 50 models, each beside a peer on the same rows.

    python -m benchmarks.speed.decisions

dcurves needs an older pandas than the tests do, so the peers get a folder and a process of their own. A peer runs a
few resamples, and its time is scaled up. The figures go to benchmarks/results/speed_decisions.csv.
"""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.record import record

ROOT = Path(__file__).parents[2]
PEERS = ROOT / ".venv-decision-peers"
RESAMPLES, CURVE_RESAMPLES, MODELS = 2000, 1024, 50
WORKS = {
    "decision curve": ("A decision curve", "a loop over dcurves", 500),
    "c_index": ("Harrell's C", "a loop over scikit-survival", 100),
    "selection": ("The best of 50 models", "NumPy, vectorised", 5),
}


def columns(rows):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=rows)
    risk, ends, leaves = 1 / (1 + np.exp(1 - x)), rng.exponential(np.exp(-x)), rng.exponential(1, rows)
    truth = (rng.random(rows) < risk).astype(int)
    return truth, risk, np.minimum(ends, leaves), ends <= leaves, x + rng.normal(size=(MODELS, rows))


def ours(work, rows):
    import booteval
    from benchmarks.speed.timing import typical

    truth, risk, times, event, scores = columns(rows)
    fields = {
        "decision curve": {
            "y_true": truth,
            "y_score": risk,
            "metrics": ["net_benefit"],
            "curves": ["decision"],
        },
        "c_index": {"y_true": times, "event": event, "y_score": risk},
        "selection": {
            "y_true": truth,
            "models": {str(i): {"y_score": score} for i, score in enumerate(scores)},
            "metrics": ["roc_auc"],
            "select": "roc_auc",
        },
    }[work]
    return typical(lambda: booteval.evaluate(**fields, n_resamples=RESAMPLES))


def select_with_numpy(truth, scores, resamples, rng):
    """Seconds for all resamples. Each model is sorted once, and a batch of resamples is a cumulative sum."""

    def areas(weights, order):
        ordered, positive = weights[:, order], truth[order] == 1
        below = np.cumsum(ordered * ~positive, axis=1)
        return np.einsum("ij,ij->i", below[:, positive], ordered[:, positive]) / (
            below[:, -1] * (ordered @ positive)
        )

    started, rows = time.perf_counter(), len(truth)
    orders = np.argsort(scores, axis=1)
    prepared = time.perf_counter()
    counts = np.array(
        [np.bincount(rng.integers(rows, size=rows), None, rows) for _ in range(resamples)], float
    )
    chosen = np.argmax([areas(counts, order) for order in orders], axis=0)
    left_out = [areas(1.0 * (counts[chosen == model] == 0), orders[model]) for model in np.unique(chosen)]
    np.percentile(np.concatenate(left_out), [2.5, 97.5])
    return prepared - started + (time.perf_counter() - prepared) * RESAMPLES / resamples


def peer(work, rows):
    truth, risk, times, event, scores = columns(rows)
    rng = np.random.default_rng(0)
    if work == "selection":
        return min(select_with_numpy(truth, scores, 250 if rows < 10_000 else 8, rng) for _ in range(2))
    if work == "c_index":
        from sksurv.metrics import concordance_index_censored

        def one(drawn):
            concordance_index_censored(event[drawn], times[drawn], risk[drawn])
    else:
        import pandas as pd
        from dcurves import dca

        def one(drawn):
            dca(pd.DataFrame({"y": truth[drawn], "risk": risk[drawn]}), "y", ["risk"])

    # It keeps rows² bytes, so it is timed on at most 20,000 rows, and scaled as if it were only linear.
    size = min(rows, 20_000) if work == "c_index" else rows
    one(np.arange(200))
    started, repeats = time.perf_counter(), 5 if rows < 10_000 else 1
    for _ in range(repeats):
        one(rng.integers(rows, size=size))
    each = (time.perf_counter() - started) / repeats * rows / size
    return each * (RESAMPLES if work == "c_index" else CURVE_RESAMPLES)  # a band rests on so many


def both(work, rows):
    command = [sys.executable, "-m", __spec__.name, work, str(rows)]
    theirs = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(PEERS)}, cwd=ROOT)
    return ours(work, rows), float(theirs)


def main():
    if not PEERS.exists():
        packages = ["--python", sys.executable, "--target", PEERS, "dcurves", "scikit-survival"]
        subprocess.run(["uv", "pip", "install", "-q", *packages], check=True)
    works = [
        (title, rows, name, partial(both, work), goal)
        for work, (title, name, goal) in WORKS.items()
        for rows in (700, 100_000)
    ]
    record("decisions", works)


if __name__ == "__main__":
    print(peer(sys.argv[1], int(sys.argv[2]))) if sys.argv[1:] else main()
