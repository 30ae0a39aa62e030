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

MAX_UNKNOWNS = 120  # Newton's method costs their square per row; beyond this, L-BFGS is faster
MAX_STEPS = 20
STEP_TOLERANCE = 3e-3  # convergence is quadratic, so the error after such a step is about its square
WEAK_PENALTY = 0.01
FLAT = 1e-4  # curvature per row below which scikit-learn's solvers stop far from the optimum
_CACHED = 1 << 16  # numbers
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
        self.center = matrix.mean(axis=0)
        self.spread = np.where(np.ptp(matrix, axis=0) > 1e-50, matrix.std(axis=0), 1.0)
        self.design = np.ones((len(matrix), matrix.shape[1] + 1))
        self.design[:, 1:] = (matrix - self.center) / self.spread
        self.columns = np.ascontiguousarray(self.design.T)
        self.members = (target == np.arange(classes)[:, None]).astype(float)  # [classes, rows]
        outputs = self.members[1:] if classes == 2 else self.members
        self.targets = target[None] if not classes else outputs if model.logistic else 2 * outputs - 1
        self.start = np.zeros((len(self.targets), len(self.columns)))

    def solve(self, counts: Floats) -> Solution:
        """Fit each row of `counts`. What is not `solved` is for scikit-learn to fit or to refuse."""
        empty = counts.sum(axis=1) == 0
        counts = counts + empty[:, None] if empty.any() else counts
        with np.errstate(all="ignore"):
            scales = self._scales(counts)
            penalties = np.zeros((len(counts), len(self.columns)))
            penalties[:, 1:] = self.model.penalty * scales**2
            totals = counts @ self.members.T
            complete = (totals > 0).all(axis=1)
            if self.model.balanced:
                balance = totals.mean(axis=1, keepdims=True) / np.maximum(totals, 1)
                counts = counts * (balance @ self.members)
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
        rows, size = self.design.shape
        gram, run = np.empty((len(weights), size, size)), max(1, _CACHED // self.design.size)
        for start in range(0, len(weights), run):
            weighted = weights[start : start + run, None, :] * self.columns
            np.matmul(
                weighted.reshape(-1, rows), self.design, out=gram[start : start + run].reshape(-1, size)
            )
        return gram

    def _least_squares(self, weights: Floats, scales: Floats) -> tuple[Floats, Bools]:
        """Through the eigenvalues of the centred columns as the model sees them, which gives the
        shortest solution where there are many, as for a full set of one-hot columns."""
        gram = self._gram(weights)
        total, means = gram[:, :1, :1], gram[:, :1, 1:] / gram[:, :1, :1]
        offset = self.targets.mean(axis=1, keepdims=True)
        sums = (weights[:, None, :] * (self.targets - offset)) @ self.design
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
        intercepts = offset + sums[..., :1] / total - slopes @ means.mT
        return np.concatenate([intercepts, slopes], axis=2), clear.all(axis=1)

    def _newton(
        self, weights: Floats, penalties: Floats, scales: Floats, todo: Bools
    ) -> tuple[Floats, Bools]:
        """Minimise the penalised log loss. Only a unique optimum counts, so `start` leaves no trace."""
        outputs, size = self.start.shape
        coefficients = np.tile(self.start, (len(weights), 1, 1))
        solved = np.zeros(len(weights), bool)
        diagonal = np.arange(outputs * size)
        active = np.flatnonzero(todo)
        for _ in range(MAX_STEPS):
            if not len(active):
                break
            current, weight, penalty = coefficients[active], weights[active], penalties[active]
            chances = probabilities(self.decisions(current))
            residuals = (chances - self.targets) * weight[:, None, :]
            gradient = (residuals.reshape(-1, len(self.design)) @ self.design).reshape(current.shape)
            gradient += penalty[:, None, :] * current
            hessian = self._hessian(chances, weight)
            hessian[:, diagonal, diagonal] += np.tile(penalty, outputs) + 1e-11 * len(self.design)
            step = np.linalg.solve(hessian, gradient.reshape(len(active), -1, 1)).reshape(current.shape)
            length = np.abs(step).max(axis=(1, 2))
            coefficients[active] = current - step / np.maximum(1, length / 2)[:, None, None]
            done = length < STEP_TOLERANCE
            solved[active[done]] = True
            if self.model.penalty < WEAK_PENALTY and done.any():
                seen = np.tile(np.insert(scales[active[done]], 0, 1, axis=1), outputs)
                curvature = np.linalg.eigvalsh(hessian[done] / (seen[:, None, :] * seen[:, :, None]))
                solved[active[done]] = curvature[:, 0] > FLAT * weight[done].sum(axis=1)
            active = active[length >= STEP_TOLERANCE]
        return coefficients, solved

    def _hessian(self, chances: Floats, weights: Floats) -> Floats:
        outputs, size = self.start.shape
        if outputs == 1:
            return self._gram(weights * chances[:, 0] * (1 - chances[:, 0]))
        blocks = np.empty((len(weights), outputs, size, outputs, size))
        for j in range(outputs):
            for k in range(j + 1):
                block = self._gram(weights * chances[:, j] * ((j == k) - chances[:, k]))
                blocks[:, j, :, k] = blocks[:, k, :, j] = block
        blocks[:, :, 0, :, 0] += 1  # moving all intercepts together changes nothing, so pin their sum
        return blocks.reshape(len(weights), outputs * size, outputs * size)


def probabilities(decisions: Floats) -> Floats:
    """The logistic function of one output, or the softmax of several."""
    if decisions.shape[1] == 1:
        chances: Floats = np.exp(-np.maximum(decisions, -700))
        chances += 1
        return np.reciprocal(chances, out=chances)
    powers: Floats = np.exp(decisions - decisions.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers
