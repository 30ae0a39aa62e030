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


def scores(rng, rows):
    return {"y_true": rng.integers(2, size=rows), "y_score": rng.random(rows)}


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


def named_classes(rng, rows):
    """Twelve classes with long names, from a third of the rows to a hundredth, as lists of text."""
    names = np.array(
        [f"{area}: {kind}" for area in ("billing", "delivery", "account") for kind in "ABCD"], object
    )
    y = np.concatenate([np.arange(12), (12 * rng.random(rows - 12) ** 2.2).astype(int)])[
        rng.permutation(rows)
    ]
    guess = np.where(rng.random(rows) < 0.8, y, rng.integers(12, size=rows))
    return {"y_true": names[y].tolist(), "y_pred": names[guess].tolist()}


def weighted(rng, rows):
    return _scores(rng, rows, 0.15) | {"weight": rng.gamma(0.8, size=rows) + 0.01}


def agents(rng, rows):
    """Five trials of each task in six suites, with a cost, a judge's score, and a trusted score on a fifth."""
    task = np.arange(rows) // 5
    solved = 1.0 * (rng.random(rows) < rng.beta(2, 1.5, task[-1] + 1)[task])
    quality = rng.beta(2 + 3 * solved, 2)
    return {
        "task": task,
        "suite": task % 6,
        "solved": solved,
        "cost": rng.gamma(2, size=rows) * (2 - solved),
        "judge": np.clip(quality + rng.normal(0.05, 0.1, rows), 0, 1),
        "trusted": np.where(rng.permutation(rows) < rows // 5, quality, np.nan),
    }


def trials(rng, rows):
    """Each task's trials are scattered over the file."""
    columns, order = agents(rng, rows), rng.permutation(rows)
    return {name: columns[name][order] for name in ("task", "solved")}


def sentences(rng, rows, words=8):
    """Two systems replace about a fifth of the words and drop a few."""
    import polars as pl

    from benchmarks.language_data import WORDS, word_numbers

    segment = np.repeat(np.arange(rows), 2 + rng.poisson(words - 2, rows))
    true, first = word_numbers(rng, len(segment)), np.diff(segment, prepend=-1) > 0

    def written(errors):
        draw = rng.random(len(true))
        numbers = np.where(draw < errors, word_numbers(rng, len(true)), true)
        frame = pl.DataFrame({"segment": segment, "word": pl.Series(WORDS).gather(numbers)})
        kept = frame.filter(first | (draw >= errors / 4)).set_sorted("segment")
        return kept.group_by("segment", maintain_order=True).agg("word")["word"].list.join(" ").to_list()

    return {"y_true": written(0), "a": written(0.22), "b": written(0.18)}


def long_sentences(rng, rows):
    return sentences(rng, rows, 20)


def rankings(rng, rows, documents=10):
    from benchmarks.language_data import rankings

    frame = rankings(rng, rows // documents, documents, relevant=2, skill=4)
    return {column.name: column.to_numpy() for column in frame} | {"doc": rng.permutation(frame.height)}


def deep_rankings(rng, rows):
    return rankings(rng, rows, 100)


def votes(rng, rows):
    """60 models, or one for every 20 votes if that is fewer."""
    models = min(60, rows // 20)
    left = rng.integers(models, size=rows)
    right = (left + rng.integers(1, models, rows)) % models
    outcome = np.digitize(2 * (left - right) / models + rng.logistic(size=rows), [-0.5, 0.5])
    names, winners = (
        np.array([f"model {k}" for k in range(models)], object),
        np.array(["b", "tie", "a"], object),
    )
    return {
        "model_a": names[left].tolist(),
        "model_b": names[right].tolist(),
        "winner": winners[outcome].tolist(),
    }


def survival(rng, rows):
    risk = rng.standard_normal(rows)
    ends, leaves = rng.exponential(np.exp(-risk)), rng.exponential(1, rows)
    return {"y_true": np.minimum(ends, leaves), "event": ends <= leaves, "y_score": risk}


def candidates(rng, rows, models=5):
    risk = rng.standard_normal(rows)
    y = (risk + rng.logistic(size=rows) > 1).astype(np.int64)
    return {"y_true": y} | {f"score{k}": risk + rng.standard_normal(rows) for k in range(models)}


def fifty_candidates(rng, rows):
    return candidates(rng, rows, 50)


def tags(rng, rows):
    """Six labels that may each apply to a row."""
    true = rng.random((6, rows)) < np.linspace(0.1, 0.5, 6)[:, None]
    columns = {"y_true": true, "y_pred": true ^ (rng.random((6, rows)) < 0.1)}
    return {f"{role}.{k}": column * 1 for role, own in columns.items() for k, column in enumerate(own)}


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
