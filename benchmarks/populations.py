"""The populations of the studies on real data, and how a sample is drawn from one.

The folder that a study is given holds `populations/` and `retrained/`, each with a Parquet file per population. The
`FRESH` ones are made here, from data that statsmodels and scikit-learn ship. No default was tuned on those.
"""

from functools import cache

import numpy as np
import polars as pl
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def _of_statsmodels(name, target):
    import statsmodels.api as sm

    frame = getattr(sm.datasets, name).load_pandas().data
    return frame.drop(columns=target).to_numpy(float), frame[target].to_numpy()


def _affairs():
    features, time_spent = _of_statsmodels("fair", "affairs")
    return features, (time_spent > 0).astype(int)


def _parties():
    features, party = _of_statsmodels("anes96", "PID")
    return features, party.astype(int)


def _frequent_visits():
    features, visits = _of_statsmodels("randhie", "mdvis")
    return features, (visits >= 8).astype(int)


def _eights():
    features, digit = datasets.load_digits(return_X_y=True)
    return features, (digit == 8).astype(int)


FRESH = {
    "doctor_visits": lambda: _of_statsmodels("randhie", "mdvis"),  # the RAND Health Insurance Experiment
    "frequent_visits": _frequent_visits,
    "eights": _eights,
    "affairs": _affairs,  # Fair (1978)
    "parties": _parties,  # the American National Election Studies, 1996
    "digits": lambda: datasets.load_digits(return_X_y=True),  # Alpaydin and Kaynak (1998)
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True),  # Efron and others (2004)
}


def _fitted(name):
    """A linear champion and a boosted challenger, fitted on a third of the rows. `broken` ruins 2% of the latter."""
    (features, truth), rng = FRESH[name](), np.random.default_rng(0)
    train = rng.random(len(truth)) < 1 / 3
    numeric, binary = name in ("doctor_visits", "diabetes"), len(np.unique(truth)) == 2
    linear = make_pipeline(StandardScaler(), Ridge() if numeric else LogisticRegression(max_iter=1000))
    boosted = (HistGradientBoostingRegressor if numeric else HistGradientBoostingClassifier)(
        max_iter=40, random_state=0
    )
    fits = [model.fit(features[train], truth[train]) for model in (linear, boosted)]
    old, new = (
        fit.predict_proba(features[~train])[:, 1] if binary else fit.predict(features[~train]) for fit in fits
    )
    broken = np.where(rng.random(len(new)) < 0.02, 1 - new if binary else 0, new)
    output = "y_score" if binary else "y_pred"
    return {
        "y_true": truth[~train].astype(float if numeric else int),
        output: old,
        "challenger": new,
        "broken": broken,
    }


@cache
def load(folder, name):
    """A population's columns."""
    if name in FRESH:
        return _fitted(name)
    (path,) = folder.glob(f"*/{name}.parquet")
    return {column.name: column.to_numpy() for column in pl.read_parquet(path)}


def draw(population, how, size, rng):
    """One sample's columns: so many `rows`, a `window` of them, as many cases as `controls`, or a column's clusters."""
    rows = len(next(iter(population.values())))
    if how in ("rows", "window"):
        chosen = (
            rng.integers(rows, size=size) if how == "rows" else (rng.integers(rows) + np.arange(size)) % rows
        )
        return {name: column[chosen] for name, column in population.items()}
    if how == "controls":
        weight = np.bincount(population["y_true"])[population["y_true"]]
        chosen = rng.choice(rows, size, p=1 / weight / (1 / weight).sum())
        return {name: column[chosen] for name, column in (population | {"w": weight}).items()}
    cluster = population[how]
    members = [np.flatnonzero(cluster == drawn) for drawn in rng.choice(np.unique(cluster), size)]
    order = rng.permutation(sum(map(len, members)))
    sample = {name: column[np.concatenate(members)[order]] for name, column in population.items()}
    return sample | {how: np.repeat(np.arange(size), list(map(len, members)))[order]}


def versus(output, challenger="challenger"):
    """The fields that compare a challenger with the champion."""
    return {"models": {"old": {output: output}, "new": {output: challenger}}, "baseline": "old"}
