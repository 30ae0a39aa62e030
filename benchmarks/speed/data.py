"""Seeded tables to time, from plain to awkward."""

import numpy as np


def _scores(rng, rows, prevalence):
    y = (rng.permutation(rows) < max(prevalence * rows, 3)).astype(np.int64)
    score = 1 / (1 + np.exp(0.7 - 1.4 * y - rng.standard_normal(rows)))
    return {"y_true": y, "y_pred": (score >= 0.5).astype(np.int64), "y_score": score}


def binary(rng, rows):
    return _scores(rng, rows, 0.4) | {
        "site": rng.integers(10, size=rows),
        "region": rng.integers(50, size=rows),
    }


def rare(rng, rows):
    """1% positives."""
    return _scores(rng, rows, 0.01)


def tied(rng, rows):
    """Scores with three decimals."""
    columns = _scores(rng, rows, 0.2)
    return columns | {"y_score": columns["y_score"].round(3).clip(0.001, 0.999)}


def text(rng, rows):
    columns = _scores(rng, rows, 0.3)
    return {name: np.array(["legitimate", "fraud"])[columns[name]] for name in ("y_true", "y_pred")}


def classes(rng, rows):
    """100 classes, or one for every ten rows if that is fewer."""
    k = min(100, rows // 10)
    y = rng.permutation(rows) % k
    return {"y_true": y, "y_pred": np.where(rng.random(rows) < 0.7, y, rng.integers(k, size=rows))}


def class_scores(rng, rows):
    y = rng.permutation(rows) % 5
    odds = np.exp(rng.standard_normal((5, rows)) + 1.5 * (y == np.arange(5)[:, None]))
    return {"y_true": y} | {f"y_score.{k}": column for k, column in enumerate(odds / odds.sum(axis=0))}


def regression(rng, rows):
    y = rng.standard_normal(rows)
    return {"y_true": y, "y_pred": y + 0.5 * rng.standard_t(8, rows)}


def designed(rng, rows):
    """A regression with a rival, weights, strata, counts, and clusters from one row to a tenth of all."""
    columns = regression(rng, rows)
    return columns | {
        "rival": columns["y_true"] + 0.5 * rng.standard_normal(rows),
        "weight": rng.lognormal(size=rows),
        "stratum": rng.integers(4, size=rows),
        "count": rng.integers(1, 4, size=rows),
        "cluster": (max(rows // 20, 20) * rng.random(rows) ** 3).astype(np.int64),
        "region": rng.integers(50, size=rows),
    }


def ten_models(rng, rows):
    y, amount = rng.integers(2, size=rows), rng.standard_normal(rows)
    columns = {"y_true": y, "amount": amount}
    for k in range(10):
        score = y + rng.standard_normal(rows)
        columns |= {f"score{k}": score, f"label{k}": (score > 0.5).astype(np.int64)}
        columns[f"forecast{k}"] = amount + rng.standard_normal(rows)
    return columns


def training(rng, rows):
    x = rng.standard_normal((5, rows))
    amount = x[0] - x[1] + rng.standard_normal(rows)
    return {f"x{k}": column for k, column in enumerate(x)} | {"amount": amount, "target": (amount > 0) * 1}


def tutorial(rng, rows):
    from sklearn.datasets import make_classification

    shape = {"n_features": 2, "n_informative": 2, "n_redundant": 0, "n_clusters_per_class": 1}
    x, y = make_classification(rows, **shape, flip_y=0.1, random_state=42)
    return {"x0": x[:, 0], "x1": x[:, 1], "target": y}


def breast_cancer(rng, rows):
    from sklearn.datasets import load_breast_cancer

    x, y = load_breast_cancer(return_X_y=True)
    return {f"x{k}": column for k, column in enumerate(x.T)} | {"target": y}


def make(name, rows):
    """The columns of the table that a function of this file makes."""
    return globals()[name](np.random.default_rng(rows), rows)
