"""Bradley-Terry ratings from votes on pairs of models.

A sample holds each vote's `first` and `second` model, the lower index first, and the first one's `points`: 1, ½ or 0.
Its classes are the models, and the statistic is `[groups, models, resamples]`.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from booteval.arrays import Array, Bools, Counts, Floats, Ints, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import LANES, fused, load, padded_width, store
from booteval.metrics.metric import (
    Arguments,
    Computation,
    Metric,
    Reads,
    Scale,
)
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.sums import Sums, Terms
from booteval.metrics.statistics.sweeps import Sweeps
from booteval.tables.columns import distinct

MEAN, SCALE = 1000, 400 / math.log(10)
_PRIOR_TIES = 0.5  # shared among a model's rivals, where the votes alone give no finite rating
_CONVERGED = 1e-4  # a fiftieth of a point
_QUICK_STEPS, _NEWTON_STEPS = 40, 60


@kernel
def _surplus(strength: Floats, first: Ints, second: Ints, totals: Floats, prior: Floats, out: Floats) -> None:
    """Each model's points, less those that the strengths lead one to expect. `totals` alternates votes and points."""
    for lane in range(0, out.shape[1], LANES):
        for pair in range(len(first)):
            a, b = first[pair], second[pair]
            ours = load(strength, a, lane)
            chance = ours / (ours + load(strength, b, lane))
            points = load(totals, 2 * pair + 1, lane) + prior[pair] / 2
            excess = fused(load(totals, 2 * pair, lane) + prior[pair], chance, 0 - points)
            store(out, a, lane, load(out, a, lane) - excess)
            store(out, b, lane, load(out, b, lane) + excess)


@dataclass(frozen=True)
class Tournament:
    """The votes and the first model's points, for each pair that met."""

    models: int
    first: Ints
    second: Ints
    votes: Floats
    points: Floats

    def _graph(self, forward: Bools, backward: Bools) -> Bools:
        """`[models, models]`: whether a chain of these links leads from one model to another."""
        reach = np.eye(self.models, dtype=np.float32)
        reach[self.first[forward], self.second[forward]] = reach[
            self.second[backward], self.first[backward]
        ] = 1
        while True:
            further = np.minimum(reach @ reach, 1)
            if (further == reach).all():
                return reach > 0
            reach = further

    @cached_property
    def rated(self) -> Bools:
        """The largest set of models that are linked by votes."""
        met = self._graph(self.votes > 0, self.votes > 0)
        largest: Bools = met[met.sum(axis=1).argmax()]
        return largest

    @cached_property
    def bounded(self) -> tuple[Bools, Bools]:
        """Whether each rating is bounded below, by a chain of wins over the main field; and above, by one of losses."""
        beat = self._graph(self.points > 0, self.points < self.votes)
        core = ((beat & beat.T).sum(axis=1) * self.rated).argmax()
        alone = (beat[core] & beat[:, core]).sum() == 1
        others = beat & ~np.eye(self.models, dtype=bool)
        return (others.sum(axis=1) > 0, others.sum(axis=0) > 0) if alone else (beat[:, core], beat[core])

    @cached_property
    def prior(self) -> Floats:
        """The ties that are added to each pair, so that a model which never lost has a finite rating."""
        met = (self.votes > 0) & self.rated[self.first]
        rivals = np.maximum(self.by_model(met * 1.0, met * 1.0), 1)
        ties: Floats = _PRIOR_TIES * met / np.minimum(rivals[self.first], rivals[self.second])
        return ties

    def by_model(self, of_first: Array, of_second: Array) -> Array:
        """Each model's total over its pairs."""
        return np.bincount(self.first, of_first, self.models) + np.bincount(
            self.second, of_second, self.models
        )

    @cached_property
    def _incidence(self) -> Any:
        """`[models, pairs]`."""
        from scipy.sparse import csr_array

        places = np.concatenate([self.first, self.second]), np.tile(np.arange(len(self.first)), 2)
        return csr_array((np.ones(2 * len(self.first)), places), (self.models, len(self.first)))

    def covariance(self, log_strength: Floats, votes: Floats) -> Floats:
        """The inverse of the information, for ratings with a fixed mean."""
        chance = 1 / (1 + np.exp(log_strength[self.second] - log_strength[self.first]))
        weight = votes * chance * (1 - chance) * self.rated[self.first]
        centring = np.outer(self.rated, self.rated) / self.rated.sum() + np.diag(~self.rated)
        information = np.diag(self.by_model(weight, weight)) + centring
        information[self.first, self.second] -= weight
        information[self.second, self.first] -= weight
        inverse: Floats = np.linalg.inv(information) - centring
        return inverse

    def fit(self, votes: Floats, points: Floats, start: Floats) -> Floats:
        """The log strengths that make these totals likeliest, by Newton's method."""
        fit = start.copy()
        for _ in range(_NEWTON_STEPS):
            excess = points - votes / (1 + np.exp(fit[self.second] - fit[self.first]))
            step = self.covariance(fit, votes) @ self.by_model(excess, -excess)
            fit += step / max(float(np.abs(step).max()), 1)
            if np.abs(step).max() < _CONVERGED:
                break
        return fit

    @cached_property
    def smoothed(self) -> tuple[Floats, Floats]:
        """The log strengths under the prior, and their covariance."""
        fit = self.fit(self.votes + self.prior, self.points + self.prior / 2, np.zeros(self.models))
        return fit, self.covariance(fit, self.votes + self.prior)

    @cached_property
    def estimate(self) -> Floats:
        """The plain maximum of the likelihood, where there is one."""
        below, above = self.bounded
        return (
            self.fit(self.votes, self.points, self.smoothed[0])
            if (below & above)[self.rated].all()
            else self.smoothed[0]
        )

    def resampled(self, totals: Floats) -> Floats:
        """`[models, resamples]` from `totals[pairs, (votes, points), resamples]`.

        All resamples step at once with the data's own covariance. The few that this does not settle are fitted singly.
        """
        (start, covariance), wanted = self.smoothed, totals.shape[-1]
        flat = totals.reshape(-1, wanted)
        if wanted != padded_width(wanted) or not flat.flags.c_contiguous:
            flat = np.ascontiguousarray(np.pad(flat, ((0, 0), (0, padded_width(wanted) - wanted)), "edge"))
        fits = np.repeat(start[:, None], flat.shape[1], axis=1)
        # A model that a resample holds more often is known better, by about that much.
        share = (self._incidence @ flat[::2] + 1) / (self._incidence @ self.votes + 1)[:, None]
        scale = share**-0.5
        for _ in range(_QUICK_STEPS):
            surplus = np.zeros_like(fits)
            _surplus(np.exp(fits), self.first, self.second, flat, self.prior, surplus)
            step = scale * (covariance @ (scale * surplus))
            step -= self.rated[:, None] * step.sum(axis=0) / self.rated.sum()
            size = np.abs(step).max(axis=0)
            fits += step / np.maximum(size, 1)
            if np.count_nonzero(size >= _CONVERGED) <= 1:
                break
        for late in np.flatnonzero(~(size[:wanted] < _CONVERGED)):
            fits[:, late] = self.fit(
                totals[:, 0, late] + self.prior, totals[:, 1, late] + self.prior / 2, start
            )
        shifted: Floats = fits[:, :wanted] + (self.estimate - start)[:, None]  # the prior's pull is no bias
        return shifted

    def ratings(self, log_strength: Floats) -> Floats:
        """On the Elo scale, with NaN for a model that is not linked to the others."""
        return np.where(self.rated & (self.rated.sum() > 1), MEAN + SCALE * log_strength.T, np.nan).T


def tournaments(sample: Sample, layout: Layout) -> tuple[Reducer, list[Tournament]]:
    """The function from counts to each pair's totals, and each group's tournament on the data themselves."""
    if "tournaments" not in layout.memo:
        pair, keys = distinct(sample["first"].astype(np.int64) * sample.n_classes + sample["second"])
        first, second = (part.astype(np.int32) for part in np.divmod(keys, sample.n_classes))
        totals = Sums(lambda *_: Terms([1.0, sample["points"]], pair, len(keys))).prepare(sample, layout, {})
        observed: Floats = totals(layout.observed)[..., 0]
        layout.memo["tournaments"] = (
            totals,
            [Tournament(sample.n_classes, first, second, *of_group.T) for of_group in observed],
        )
    known: tuple[Reducer, list[Tournament]] = layout.memo["tournaments"]
    return known


def _build(sample: Sample, layout: Layout, _: Arguments) -> Reducer:
    totals, groups = tournaments(sample, layout)

    def reduce(counts: Counts) -> Floats:
        if counts is layout.observed:
            return np.array([group.ratings(group.estimate[:, None]) for group in groups])
        return np.array(
            [
                group.ratings(group.resampled(of_group))
                for group, of_group in zip(groups, totals(counts), strict=True)
            ]
        )

    return reduce


RATING = Metric(
    "rating",
    "Rating",
    "The Bradley-Terry strength, with a mean of 1,000 and 400 points for odds of ten to one. A tie is half a win.",
    family="preferences",
    reads=Reads(("preferences",), "columns"),
    computation=Computation(
        Sweeps(_build, cost=30),
        lambda summary: summary.values[:, summary.metric.label or 0],
        each_class=lambda summary: summary.values,
    ),
    scale=Scale("higher", -math.inf, math.inf),
    undefined_since="no vote links the model to the others",
)
METRICS = [RATING]
