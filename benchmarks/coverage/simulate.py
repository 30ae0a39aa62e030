"""Simulate one cell of the grid through the public Python function."""

import zlib

import numpy as np
from scipy import special, stats

import booteval
from benchmarks.coverage.worlds import Independent, Weighted

RESAMPLES = 2000
POPULATION_PER_ROW = 800  # which puts the truth's own error under 4% of a standard error
CLASSES_ROWS = 5
SKEW_PER_ROOT_N = 0.4
FIRST_SEED = 100_000  # the default was tuned on samples with lower numbers


def _seed(cell, *more):
    return np.random.default_rng([zlib.crc32(str(cell).encode()), *more])


def _targets(cell, result):
    """What each scenario is about: (estimate, low, high, percentile low, percentile high, method)."""
    rows = result.comparisons if cell.rival else result.estimates
    return [
        (
            r.difference if cell.rival else r.estimate,
            r.low,
            r.high,
            r.bootstrap.low,
            r.bootstrap.high,
            r.method,
        )
        for r in rows
    ]


def _losses(metric, truth, model):
    """The per-row loss behind a metric, where there is one, written apart from the product's."""
    name = metric.partition("(")[0]
    if name == "mean":
        return model["value"]
    if name in ("mse", "rmse", "r2", "mae", "mean_error", "mape", "pinball"):
        error = model["y_pred"] - truth
        if name == "pinball":
            return np.maximum(0.1 * error, -0.9 * error)
        return {"mae": abs(error), "mean_error": error, "mape": abs(error / truth)}.get(name, error**2)
    if name in ("accuracy", "error_rate") and "y_pred" in model:
        return (model["y_pred"] != truth).astype(float)
    if name in ("log_loss", "brier"):
        score = model["y_score"]
        score = np.column_stack([1 - score, score]) if score.ndim == 1 else score
        onehot = truth[:, None] == np.arange(score.shape[1])
        return -np.log(score[onehot] + 1e-16) if name == "log_loss" else ((score - onehot) ** 2).sum(axis=1)
    return None


def describe(cell):
    """Each scenario's truth, from a large population, and whether the scenario is ordinary."""
    rows = max(POPULATION_PER_ROW * cell.design.rows // (4 if cell.runs else 1), 200_000)
    design = Weighted(rows, cell.design.sigma) if isinstance(cell.design, Weighted) else Independent(rows)
    levels = special.ndtri((np.arange(24) + 0.5) / 24) if cell.runs else None
    call = cell.sample(_seed(cell), design, levels)
    truths = [target[0] for target in _targets(cell, booteval.evaluate(**call, n_resamples=2))]
    y, n = call["y_true"], cell.design.rows
    rarest = 1.0
    if y is not None and y.dtype.kind != "f":
        rarest = y.mean(axis=0).min() if y.ndim == 2 else np.bincount(y).min() / len(y)
    models = list(call.get("models", {}).values()) or call.get("runs", [call])[11:12] or [call]
    described = []
    for metric, truth in zip(cell.metrics, truths, strict=True):
        losses = [_losses(metric, y, model) for model in models]
        skew = 0 if losses[0] is None else stats.skew(losses[1] - losses[0] if cell.rival else losses[0])
        ordinary = round(rarest * n, 1) >= CLASSES_ROWS - 0.1 and abs(skew) <= SKEW_PER_ROOT_N * np.sqrt(n)
        described.append({"truth": truth, "ordinary": bool(ordinary)})
    return described


def simulate(cell, method, level, repeats):
    """`[repeats, scenarios, (estimate, low, high, percentile low, percentile high, warned)]`.

    A named method that breaks down and is replaced has no interval of its own, which counts as a miss.
    """
    out = np.full((repeats, len(cell.metrics), 6), np.nan)
    for repeat in range(repeats):
        call = cell.sample(_seed(cell, FIRST_SEED + repeat))
        result = booteval.evaluate(
            **call, method=method, confidence_level=level, n_resamples=RESAMPLES, seed=repeat
        )
        warned = bool(result.warnings)
        for index, (*numbers, used) in enumerate(_targets(cell, result)):
            out[repeat, index] = [np.nan if number is None else number for number in (*numbers, warned)]
            out[repeat, index, 1:3] = [
                -np.inf if numbers[1] is None else numbers[1],
                np.inf if numbers[2] is None else numbers[2],
            ]
            if method != "auto" and not used.startswith(method):
                out[repeat, index, 1:3] = np.nan
    return out


def score(outcomes, truth, limits=(1, 2)):
    """One scenario's coverage and median width, over the samples on which the metric is defined."""
    defined = outcomes[~np.isnan(outcomes[:, 0])]
    low, high = defined[:, limits[0]], defined[:, limits[1]]
    return float(np.mean((low <= truth) & (truth <= high))), float(np.nanmedian(high - low))
