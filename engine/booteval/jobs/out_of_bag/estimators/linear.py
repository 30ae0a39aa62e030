"""Least-squares, ridge and logistic models, solved for a whole batch of resamples at once.

A resample is a row of weights, so no data is copied. A scaler only changes how hard each coefficient
is penalised, so it becomes a penalty per resample and column. Arrays are `[resamples, ...]`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import linear_model as linear
from sklearn import preprocessing
from sklearn.pipeline import Pipeline

from booteval.arrays import Array, Bools, Floats
from booteval.jobs.out_of_bag.estimators.cost import never_stops
from booteval.jobs.out_of_bag.estimators.releases import logistic_penalty
from booteval.jobs.out_of_bag.features import Features
from booteval.kernels.compiler import reordering_kernel

MAX_UNKNOWNS = 120  # Newton's method costs their square per row; beyond this, L-BFGS is faster
MAX_STEPS = 20
STEP_TOLERANCE = 3e-3  # convergence is quadratic, so the error after such a step is about its square
WEAK_PENALTY = 0.01
FLAT = 1e-4  # curvature per row below which scikit-learn's solvers stop far from the optimum
_BLOCK = 512  # rows, whose columns then stay in the cache
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")


@dataclass(frozen=True)
class LinearModel:
    """What the solvers need to know of an estimator."""

    logistic: bool
    penalty: float
    balanced: bool
    scaler: Any
    rank_tolerance: float  # unpenalised least squares drops smaller relative singular values

    def likely_reproduced(self, features: Features) -> bool:
        """A guess that needs no fit: L-BFGS reaches the optimum if it is penalised and well scaled."""
        if not self.logistic:
            return True
        numbers = features.values[:1000, features.categories == 0]
        spread = numbers.std(axis=0)
        tame = (spread < 10) & (np.abs(numbers.mean(axis=0)) <= 3 * spread)
        return self.penalty >= WEAK_PENALTY and (self.scaler is not None or bool(tame.all()))


@dataclass(frozen=True)
class Solution:
    """`coefficients` is `[resamples, outputs, 1 + columns]`, on the solver's standardised columns."""

    coefficients: Floats
    scales: Floats  # what the model's own scaler divides each standardised column by
    solved: Bools


@dataclass(frozen=True)
class _Start:
    """The fit on all rows. A resample's first step from it needs only its weighted sum of the residuals."""

    coefficients: Floats
    residuals: Floats
    hessian: Floats


def linear_model(estimator: Any, width: int, classes: int) -> LinearModel | None:
    """Recognise a model that the solvers cover, alone or behind one scaler."""
    *scalers, model = [step for _, step in estimator.steps] if type(estimator) is Pipeline else [estimator]
    scaler = scalers[0] if scalers else None
    known = [getattr(preprocessing, name) for name in _SCALERS]
    if scalers[1:] or (scalers and type(scaler) not in known):
        return None
    if getattr(scaler, "clip", False) or getattr(scaler, "unit_variance", False):
        return None

    logistic = type(model) is linear.LogisticRegression
    if logistic:
        kind = getattr(model, "penalty", "deprecated")
        if kind not in ("deprecated", "l2", None) or model.l1_ratio or model.solver == "liblinear":
            return None
        penalty = logistic_penalty(model)
    elif type(model) in (linear.Ridge, linear.RidgeClassifier) and np.ndim(model.alpha) == 0 and model.alpha:
        penalty = model.alpha
    elif type(model) is linear.LinearRegression:
        penalty = 0.0
    else:
        return None
    if never_stops(model):
        return None
    class_weight = getattr(model, "class_weight", None)
    if not model.fit_intercept or getattr(model, "positive", False) or class_weight not in (None, "balanced"):
        return None
    if (width + 1) * (classes if logistic and classes > 2 else 1) > MAX_UNKNOWNS:
        return None
    return LinearModel(logistic, penalty, class_weight == "balanced", scaler, model.tol)


class LinearSolver:
    """One model on one table. `target` holds numbers, or with `classes`, codes from 0."""

    def __init__(self, model: LinearModel, matrix: Floats, target: Array, classes: int) -> None:
        self.model = model
        self.columns = np.ones((matrix.shape[1] + 1, len(matrix)))
        standard = self.columns[1:]
        standard[:] = matrix.T
        self.center = standard.mean(axis=1)
        self.spread = np.where(np.ptp(standard, axis=1) > 1e-50, standard.std(axis=1), 1.0)
        standard -= self.center[:, None]
        standard /= self.spread[:, None]
        self.design = self.columns.T
        self.members = (target == np.arange(classes)[:, None]).astype(float)  # [classes, rows]
        outputs = self.members[1:] if classes == 2 else self.members
        targets = target[None] if not classes else outputs if model.logistic else 2 * outputs - 1
        self.offset = np.zeros((len(targets), 1)) if model.logistic else targets.mean(axis=1, keepdims=True)
        self.targets = targets - self.offset
        self._start: _Start | None = None

    def start_from(self, coefficients: Floats) -> None:
        """Begin Newton's method at the fit on all rows, which is near every resample's."""
        if self.model.logistic:
            weights = self._balanced(np.ones((1, len(self.design))))
            chances = probabilities(self.decisions(coefficients[None]))
            self._start = _Start(coefficients, chances - self.targets, self._hessian(chances, weights))

    def solve(self, counts: Floats) -> Solution:
        """Fit each row of `counts`. What is not `solved` is for scikit-learn to fit or to refuse."""
        empty = counts.sum(axis=1) == 0
        counts = counts + empty[:, None] if empty.any() else counts
        with np.errstate(all="ignore"):
            scales = self._scales(counts)
            penalties = np.zeros((len(counts), len(self.columns)))
            penalties[:, 1:] = self.model.penalty * scales**2
            complete = (counts @ self.members.T > 0).all(axis=1)
            counts = self._balanced(counts)
            if self.model.logistic:
                coefficients, solved = self._newton(counts, penalties, scales, complete)
            else:
                coefficients, solved = self._least_squares(counts, scales)
        solved &= complete & ~empty
        coefficients[~solved] = 0
        return Solution(coefficients, scales, solved)

    def decisions(self, coefficients: Floats, matrix: Floats | None = None) -> Floats:
        """`[resamples, outputs, rows]` of the linear function, on the table's rows or on others."""
        if matrix is None:
            flat = coefficients.reshape(-1, len(self.columns)) @ self.columns
            return np.reshape(flat, (*coefficients.shape[:2], len(self.design)))
        standard: Floats = (matrix - self.center) / self.spread
        return coefficients[..., :1] + coefficients[..., 1:] @ standard.T

    def _balanced(self, counts: Floats) -> Floats:
        if not self.model.balanced:
            return counts
        totals = counts @ self.members.T
        weights: Floats = counts * (totals.mean(axis=1, keepdims=True) / np.maximum(totals, 1) @ self.members)
        return weights

    def _scales(self, counts: Floats) -> Floats:
        scaler, standard = self.model.scaler, self.design[:, 1:]
        name = type(scaler).__name__
        if scaler is None or not getattr(scaler, "with_std", getattr(scaler, "with_scaling", True)):
            return np.broadcast_to(1 / self.spread, (len(counts), len(self.spread)))
        if name == "StandardScaler":
            shares = counts / counts.sum(axis=1, keepdims=True)
            variance = shares @ standard**2 - (shares @ standard) ** 2
            scales = np.sqrt(np.where(variance > 1e-12, variance, 0))
        elif name == "RobustScaler":
            drawn = (np.repeat(standard, row.astype(np.intp), axis=0) for row in counts)
            scales = np.array(
                [np.ptp(np.percentile(x, scaler.quantile_range, axis=0), axis=0) for x in drawn]
            )
        elif name == "MinMaxScaler":
            scales = np.array([np.ptp(standard[row > 0], axis=0) for row in counts])
            scales /= np.ptp(scaler.feature_range)
        else:
            sizes = np.abs(standard + self.center / self.spread)
            scales = np.array([sizes[row > 0].max(axis=0) for row in counts])
        return np.where(scales > 1e-12, scales, 1 / self.spread)  # a constant column is left as it is

    def _gram(self, weights: Floats) -> Floats:
        """Σᵢ weightᵢ xᵢ xᵢᵀ for each row of weights."""
        return _moments(self.columns, self.targets[:0], weights)

    def _least_squares(self, weights: Floats, scales: Floats) -> tuple[Floats, Bools]:
        """Through the eigenvalues of the centred columns as the model sees them, which gives the
        shortest solution where there are many, as for a full set of one-hot columns."""
        gram, sums = np.split(_moments(self.columns, self.targets, weights), [len(self.columns)], axis=1)
        total, means = gram[:, :1, :1], gram[:, :1, 1:] / gram[:, :1, :1]
        cross = (sums[..., 1:] - sums[..., :1] * means) / scales[:, None, :]
        centred = (gram[:, 1:, 1:] - total * means.mT * means) / (scales[:, None, :] * scales[:, :, None])
        values, vectors = np.linalg.eigh(centred)
        values += self.model.penalty
        relative = values / values[:, -1:]
        kept = relative > max(1e-10, 0 if self.model.penalty else 10 * self.model.rank_tolerance**2)
        clear = kept if self.model.penalty else kept | (np.abs(relative) < 1e-14)
        slopes = (
            (cross @ vectors * np.where(kept, 1 / values, 0)[:, None, :]) @ vectors.mT / scales[:, None, :]
        )
        intercepts = self.offset + sums[..., :1] / total - slopes @ means.mT
        return np.concatenate([intercepts, slopes], axis=2), clear.all(axis=1)

    def _newton(
        self, weights: Floats, penalties: Floats, scales: Floats, todo: Bools
    ) -> tuple[Floats, Bools]:
        """Minimise the penalised log loss. Only a unique optimum counts, so the start leaves no trace."""
        outputs, size = len(self.targets), len(self.columns)
        coefficients = np.zeros((len(weights), outputs, size))
        if start := self._start:
            coefficients[:] = start.coefficients
            hessian = np.repeat(start.hessian, len(weights), axis=0)
            self._step(coefficients, start.residuals * weights[:, None, :], hessian, penalties)
        solved = np.zeros(len(weights), bool)
        active = np.flatnonzero(todo)
        for _ in range(MAX_STEPS):
            if not len(active):
                break
            current, weight = (
                coefficients[active],
                weights if len(active) == len(weights) else weights[active],
            )
            chances = probabilities(self.decisions(current))
            hessian = self._hessian(chances, weight)
            chances -= self.targets
            chances *= weight[:, None, :]
            length = self._step(current, chances, hessian, penalties[active])
            coefficients[active] = current
            done = length < STEP_TOLERANCE
            solved[active[done]] = True
            if self.model.penalty < WEAK_PENALTY and done.any():
                seen = np.tile(np.insert(scales[active[done]], 0, 1, axis=1), outputs)
                curvature = np.linalg.eigvalsh(hessian[done] / (seen[:, None, :] * seen[:, :, None]))
                solved[active[done]] = curvature[:, 0] > FLAT * weight[done].sum(axis=1)
            active = active[length >= STEP_TOLERANCE]
        return coefficients, solved

    def _step(self, coefficients: Floats, residuals: Floats, hessian: Floats, penalties: Floats) -> Floats:
        """Add the penalties to `hessian`, move `coefficients` by a damped step, and give the full step's length."""
        fits, outputs, size = coefficients.shape
        gradient = (residuals.reshape(fits * outputs, -1) @ self.design).reshape(coefficients.shape)
        gradient += penalties[:, None, :] * coefficients
        diagonal = np.arange(outputs * size)
        hessian[:, diagonal, diagonal] += np.tile(penalties, outputs) + 1e-11 * len(self.design)
        step = np.linalg.solve(hessian, gradient.reshape(fits, -1, 1)).reshape(coefficients.shape)
        length: Floats = np.abs(step).max(axis=(1, 2))
        coefficients -= step / np.maximum(1, length / 2)[:, None, None]
        return length

    def _hessian(self, chances: Floats, weights: Floats) -> Floats:
        outputs, size = len(self.targets), len(self.columns)
        if outputs == 1:
            return self._gram((1 - chances[:, 0]) * chances[:, 0] * weights)
        blocks = np.empty((len(weights), outputs, size, outputs, size))
        for j in range(outputs):
            for k in range(j + 1):
                block = self._gram(weights * chances[:, j] * ((j == k) - chances[:, k]))
                blocks[:, j, :, k] = blocks[:, k, :, j] = block
        blocks[:, :, 0, :, 0] += 1  # moving all intercepts together changes nothing, so pin their sum
        return blocks.reshape(len(weights), outputs * size, outputs * size)


@reordering_kernel
def _moments(columns: Floats, targets: Floats, weights: Floats) -> Floats:
    """`[resamples, columns + targets, columns]`: the weighted sum of each product of two."""
    size, rows = columns.shape
    sums, weighted = np.zeros((len(weights), size + len(targets), size)), np.empty(_BLOCK)
    for start in range(0, rows, _BLOCK):
        stop = start + _BLOCK
        for fit in range(len(weights)):
            weight = weights[fit, start:stop]
            for j in range(size + len(targets)):
                first = columns[j, start:stop] if j < size else targets[j - size, start:stop]
                for i in range(len(weight)):
                    weighted[i] = weight[i] * first[i]
                for k in range(min(j + 1, size)):
                    second, total = columns[k, start:stop], 0.0
                    for i in range(len(weight)):
                        total += weighted[i] * second[i]
                    sums[fit, j, k] += total
    for j in range(size):
        sums[:, :j, j] = sums[:, j, :j]
    return sums


def probabilities(decisions: Floats) -> Floats:
    """The logistic function of one output, or the softmax of several."""
    if decisions.shape[1] == 1:
        chances: Floats = np.maximum(decisions, -700)
        np.exp(np.negative(chances, out=chances), out=chances)
        chances += 1
        return np.reciprocal(chances, out=chances)
    powers: Floats = np.exp(decisions - decisions.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers
