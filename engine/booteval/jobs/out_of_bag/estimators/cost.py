"""Rough time and memory of one fit, from sizes and parameters alone.

They decide how a job is cut into chunks and whether it is refused, so the order of magnitude is enough.
"""

import copy
import math
from itertools import pairwise
from typing import Any

from booteval.jobs.out_of_bag.estimators.catalogue import ENTRIES
from booteval.jobs.out_of_bag.learner import Cost

_CALL = 4e-4  # scikit-learn's overhead per fit
_NODE_BYTES = 64
_UNREACHABLE = 1e-10  # a tolerance that noise or rounding keeps a solver from meeting


def fit_cost(estimator: Any, rows: int, width: float, classes: int) -> Cost:
    """Of fitting on `rows` × `width` numbers and predicting them. A regression has one class."""
    seconds = size = kept = 0.0
    for step in [step for _, step in estimator.steps] if hasattr(estimator, "steps") else [estimator]:
        wider = _width_after(step, width)
        cost = _step_cost(step, rows, max(width, wider), classes)
        seconds, size, width = seconds + cost.seconds, max(size, kept + cost.bytes), wider
        kept += cost.kept
    return Cost(seconds, size, kept)


def _setting(step: Any, name: str, default: float) -> float:
    """A numeric parameter, or the length of a listed one."""
    value = getattr(step, name, None)
    if isinstance(value, list | tuple):
        return len(value)
    return value if isinstance(value, int | float) and value > 0 else default


def never_stops(step: Any) -> bool:
    """Whether an iterative fit is set to use all of `max_iter`, however close it has come."""
    if not hasattr(step, "tol") or not hasattr(step, "max_iter"):
        return False
    if hasattr(step, "n_iter_no_change"):  # it stops when the loss no longer falls by `tol`
        return step.tol is None or _setting(step, "n_iter_no_change", 0) >= _setting(step, "max_iter", 1)
    by_passes = getattr(step, "solver", None) in ("sag", "saga") or hasattr(step, "selection")
    return by_passes and step.tol < _UNREACHABLE


def _passes(step: Any, usual: float) -> float:
    """How often an iterative fit goes through the data."""
    most = _setting(step, "max_iter", 1000)
    return most if never_stops(step) else min(most, usual)


def _linear_seconds(step: Any, rows: int, width: float, outputs: int) -> float:
    cells = rows * width
    if getattr(step, "solver", None) in ("sag", "saga"):
        return _passes(step, 300) * (1e-7 * rows + 8e-9 * cells) * outputs
    if type(step).__name__.startswith("SGD"):
        return _passes(step, 30) * (1e-7 * rows + 3e-9 * cells) * outputs
    if never_stops(step):
        return _passes(step, 0) * 2e-9 * cells
    return cells * (5e-8 * outputs + 2e-10 * min(rows, width))


def _width_after(step: Any, width: float) -> float:
    degree = int(_setting(step, "degree", 2))
    match type(step).__name__:
        case "PolynomialFeatures":
            return float(min(math.comb(int(width) + degree, degree), 10**12))
        case "SplineTransformer":
            return width * (_setting(step, "n_knots", 5) + degree)
        case "KBinsDiscretizer":
            return width * _setting(step, "n_bins", 5)
        case "PCA" | "TruncatedSVD" | "SelectKBest":
            kept = _setting(step, "n_components", _setting(step, "k", width))
            return min(width, kept) if kept >= 1 else width
    return width


def _step_cost(step: Any, rows: int, width: float, classes: int) -> Cost:
    name = type(step).__name__
    family = ENTRIES[name].family if name in ENTRIES else "unknown"
    cells, outputs = rows * width, classes if classes > 2 else 1
    depth = min(_setting(step, "max_depth", 64), math.log2(rows + 1))
    leaves = min(
        rows / _setting(step, "min_samples_leaf", 1) / (1 if classes == 1 else 4),  # pure leaves stop early
        2 ** min(_setting(step, "max_depth", 64), 64),
        _setting(step, "max_leaf_nodes", rows),
    )
    nodes = 2 * min(leaves, rows) * (_NODE_BYTES + 8 * classes)
    tree = Cost(3e-8 * cells * depth, nodes, nodes)
    inner = None if family == "forest" else getattr(step, "estimator", None)  # a forest's is a blank tree
    member = tree if inner is None else fit_cost(inner, rows, width, classes)
    members, folds = _setting(step, "n_estimators", 100), _setting(step, "cv", 5)
    held = 0.0

    if family == "tree":
        seconds, held = tree.seconds, tree.bytes
    elif family in ("forest", "bagging") or name.startswith("AdaBoost"):
        share = width**-0.5 if getattr(step, "max_features", None) in ("sqrt", "log2") else 1
        drawn = max(1, _setting(step, "max_samples", 1) / rows)
        seconds, held = members * (2 * _CALL + member.seconds * share * drawn), members * member.kept
    elif name.startswith("GradientBoosting"):
        seconds, held = members * outputs * (_CALL + tree.seconds), members * outputs * tree.bytes
    elif family == "boosting":  # on histograms
        rounds = _setting(step, "max_iter", members) * outputs
        seconds = rounds * (_CALL + 1e-9 * cells * depth + 2e-5 * width)
    elif family == "mlp":
        hidden = step.hidden_layer_sizes
        layers = [width, *(hidden if isinstance(hidden, list | tuple) else [hidden]), outputs]
        weights = sum(a * b for a, b in pairwise(layers))
        batches = rows / min(rows, _setting(step, "batch_size", 200))
        epoch = batches * (3e-4 + 1e-8 * weights) + 3e-10 * rows * weights
        seconds, held = _passes(step, 500) * epoch, 40 * weights + 8 * rows * max(layers[1:])
    elif name in ("SVC", "SVR"):
        seconds, held = 1e-9 * rows**2 * (width + 10), min(2e8, 4 * rows**2)
    elif family == "neighbours" or name == "KNNImputer":
        neighbours = min(rows, _setting(step, "n_neighbors", 5))
        seconds = 1e-10 * rows**2 * (width + 10) + 1e-7 * rows * neighbours
        held = 24 * rows * neighbours
    elif name == "GridSearchCV":
        from sklearn.model_selection import ParameterGrid

        tried = [copy.deepcopy(inner).set_params(**settings) for settings in ParameterGrid(step.param_grid)]  # type: ignore[union-attr]
        costs = [fit_cost(candidate, rows, width, classes) for candidate in tried]
        seconds, held = (
            (folds + 1) * sum(cost.seconds + 4 * _CALL for cost in costs),
            max(c.bytes for c in costs),
        )
    elif name == "TunedThresholdClassifierCV":
        scoring = _setting(step, "thresholds", 100) * (2 * _CALL + 2e-8 * rows)
        seconds, held = (folds + 1) * (member.seconds + scoring), member.bytes
    elif inner is not None:  # selection, calibration, or another search in Python
        repeats = width if name == "RFE" else 1 if name == "SelectFromModel" else folds + 1
        seconds, held = repeats * member.seconds, member.bytes
    elif family == "linear" and name.endswith("CV"):
        grid = _setting(step, "alphas", _setting(step, "Cs", 10))
        grid *= max(1, _setting(step, "l1_ratio", _setting(step, "l1_ratios", 1)))
        seconds = (
            folds
            * grid
            * (_CALL + _linear_seconds(step, rows, width, outputs) / (1 if never_stops(step) else 5))
        )
    elif family in ("linear", "svm", "discriminant", "reduction"):
        seconds = 2 * _CALL + _linear_seconds(step, rows, width, outputs)
    elif family == "unknown":
        seconds = 0.01 + tree.seconds
    else:
        seconds = 2e-8 * cells
    return Cost(_CALL + seconds, held + 32 * cells, held)


def batched_cost(logistic: bool, rows: int, width: int, classes: int) -> Cost:
    """Of one resample's share of a batch in the linear solvers."""
    steps, blocks = (5, math.comb(classes + 1, 2) if classes > 2 else 1) if logistic else (1, 1)
    gram = rows * (width + 1) * (1e-9 + 5e-11 * width)
    return Cost(steps * blocks * (gram + 5e-9 * rows + 2e-8 * width**2 + 5e-7), 56 * rows * (width + classes))
