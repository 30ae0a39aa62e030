"""Two forecasts of daily demand. Errors on neighbouring days are alike, so blocks of days are resampled.

The series is simulated: a weekly pattern on a level that drifts.
"""

import numpy as np
from scipy.signal import lfilter

import booteval

DAYS = 735

rng = np.random.default_rng(0)
weekly = np.resize([0, 4, 6, 5, 12, 25, 18], DAYS)
demand = 200 + weekly + lfilter([1], [1, -0.9], rng.normal(0, 5, DAYS)) + rng.normal(0, 4, DAYS)
forecasts = {
    "date": np.datetime64("2024-01-01") + np.arange(7, DAYS),
    "demand": demand[7:],
    "last_week": demand[:-7],
    "adjusted": weekly[7:] + 200 + 0.5 * (demand[:-7] - weekly[:-7] - 200),
}

result = booteval.evaluate(
    forecasts,
    y_true="demand",
    models={"last_week": {"y_pred": "last_week"}, "adjusted": {"y_pred": "adjusted"}},
    metrics=["mae", "rmse", "mean_error"],
    block={"order_by": "date"},
)
print(result)
print(f"\nBlocks were {result.provenance.block_length} days long on average.")
result.report("forecast.html", {"title": "Demand, a week ahead"})
