"""Formulas, functions and ratings against their peers, from raw input to the result in Python.

    python -m benchmarks.speed.own

All have 10,000 resamples. evalica runs fewer, and its time is scaled. The figures go to results/speed_own.csv.
"""

import evalica
import numpy as np
import polars as pl
from scipy import stats

import booteval
from benchmarks.speed.record import record
from benchmarks.speed.timing import once, typical

RESAMPLES = 10_000
RNG = np.random.default_rng(0)


def scipys(columns, statistic, **more):
    return stats.bootstrap(
        columns, statistic, paired=True, n_resamples=RESAMPLES, method="percentile", **more
    )


def ratio(rows):
    cost, solved = RNG.gamma(2, size=rows), 1.0 * (RNG.random(rows) < 0.6)
    metrics = [{"name": "price", "formula": "sum(cost) / sum(solved)"}]
    ours = typical(lambda: booteval.evaluate({"cost": cost, "solved": solved}, metrics=metrics))
    return ours, once(lambda: scipys((cost, solved), lambda a, b, axis: a.sum(axis) / b.sum(axis), batch=50))


def function(rows):
    def within(y_true, y_pred):
        return np.mean(np.abs(y_true - y_pred) < 0.1 * np.abs(y_true))

    truth = RNG.normal(10, 2, rows)
    guess = truth + RNG.normal(size=rows)
    ours = typical(lambda: booteval.evaluate(y_true=truth, y_pred=guess, metrics=[within]))
    return ours, typical(lambda: scipys((truth, guess), within, vectorized=False, batch=50))


def ratings(rows, models=60):
    left = RNG.integers(models, size=rows)
    right = (left + RNG.integers(1, models, rows)) % models
    lead = 2 * (left - right) / models + RNG.logistic(size=rows)
    names, outcome = np.array([f"model {k}" for k in range(models)]), np.digitize(lead, [-0.5, 0.5])
    votes = pl.DataFrame(
        {"model_a": names[left], "model_b": names[right], "winner": np.array(["b", "tie", "a"])[outcome]}
    )
    ours = typical(lambda: booteval.preferences(votes, n_resamples=RESAMPLES))
    winners = [(evalica.Winner.Y, evalica.Winner.Draw, evalica.Winner.X)[k] for k in outcome]
    given = votes["model_a"].to_list(), votes["model_b"].to_list(), winners
    few = max(4, 2_000_000 // rows)
    first, second = (
        once(
            lambda n=n: evalica.bootstrap(
                evalica.bradley_terry, *given, n_resamples=n, bootstrap_method="percentile"
            )
        )
        for n in (few, 3 * few)
    )
    return ours, first + (second - first) * (RESAMPLES - few) / (2 * few)


WORKS = [
    ("A ratio formula", 10_000, "SciPy, vectorised", ratio, 10),
    ("A Python function", 1000, "SciPy", function, 1),
    ("A Python function", 10_000, "SciPy", function, 1),
    ("Ratings of 60 models", 9000, "evalica", ratings, 20),
    ("Ratings of 60 models", 1_000_000, "evalica", ratings, 200),
]

if __name__ == "__main__":
    record("own", WORKS)
