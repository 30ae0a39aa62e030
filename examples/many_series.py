"""Simulates a cross-validation of two forecasters and a suite of tasks, for the guide to forecasting."""

import numpy as np
import polars as pl

SERIES, WEEKS, HORIZON = 40, 200, 4

rng = np.random.default_rng(0)
level = rng.uniform(50, 500, (SERIES, 1))
sales = level * (1 + 0.08 * rng.normal(size=(SERIES, WEEKS)) + 0.03 * rng.normal(size=WEEKS))
history = {
    "unique_id": np.repeat(range(SERIES), WEEKS),
    "ds": np.tile(range(WEEKS), SERIES),
    "y": sales.ravel(),
}
pl.DataFrame(history).write_csv("sales.csv")

rows = []
for series in range(SERIES):
    for cutoff in range(WEEKS // 2 - 1, WEEKS - HORIZON, HORIZON):
        past = sales[series, : cutoff + 1]
        for week in range(cutoff + 1, cutoff + HORIZON + 1):
            row = {"unique_id": series, "ds": week, "cutoff": cutoff, "y": sales[series, week]}
            for model, (guess, spread) in {"Naive": (past[-1], 1.81), "Average": (past.mean(), 1.28)}.items():
                margin = spread * past.std()
                row |= {model: guess, f"{model}-lo-80": guess - margin, f"{model}-hi-80": guess + margin}
            rows.append(row)
pl.DataFrame(rows).write_csv("cv.csv")

errors = rng.lognormal(size=50) * rng.lognormal([[0], [-0.3]], 0.2, (2, 50))
suite = {"model": np.repeat(["naive", "new"], 50), "task": np.tile(range(50), 2), "error": errors.ravel()}
pl.DataFrame(suite).write_csv("suite.csv")
