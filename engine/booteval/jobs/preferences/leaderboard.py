"""From the ratings on all resamples to a preferences job's result."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.default import default, default_difference
from booteval.intervals.differences import Pair
from booteval.intervals.evidence import Evidence, crossed
from booteval.intervals.guard import Guard, Unseen
from booteval.intervals.interval import Interval, finite, span
from booteval.intervals.methods import named, named_difference
from booteval.jobs.conclusions import Contrast, conclude
from booteval.jobs.notices import SMALL_SLICE, subject_of
from booteval.jobs.predictions.result import replicates_table
from booteval.jobs.preferences.votes import Votes
from booteval.jobs.steps import Outcome
from booteval.jobs.subsets import Subset
from booteval.metrics.ratings import RATING, SCALE, Tournament
from booteval.metrics.sample import Sample
from booteval.resampling.scheme import Scheme
from booteval.schema.predictions import Estimate
from booteval.schema.preferences import PreferencesRequest, PreferencesResult
from booteval.schema.result import Provenance


class Leaderboard:
    """The job's `Scoreboard`. Its models run from the best down, so the default baseline is the leader."""

    def __init__(
        self,
        request: PreferencesRequest,
        votes: Votes,
        sample: Sample,
        scheme: Scheme,
        subsets: Sequence[Subset],
        tournaments: Sequence[Tournament],
        drawn: Mapping[str, Floats],
        others: Sequence["Leaderboard"] = (),
    ) -> None:
        """The `others` are those of `ResamplingPlan.others`."""
        self._request, self._votes, self._sample, self._scheme = request, votes, sample, scheme
        self._subsets, self._tournaments, self._drawn = subsets, tournaments, drawn
        self._alpha = 1 - request.confidence_level
        self._estimates = [tournament.ratings(tournament.estimate) for tournament in tournaments]
        self._others, estimates = others, np.array(self._estimates)[..., None]
        self._values: Floats = sum((other._values - estimates for other in others[:-1]), drawn["values"])
        self._index = {votes.models[k]: int(k) for k in np.argsort(-self._estimates[0], kind="stable")}
        self.models, self.metrics = list(self._index), [RATING]
        self.parts = [(subset.slice, subset.size.rows) for subset in subsets]
        self._evidence, self._default = cache(self._evidence_of), cache(self._default_of)
        self._outcomes = list(map(_wins_and_losses, tournaments))

    def _evidence_of(self, model: str, part: int) -> Evidence:
        k = self._index[model]
        values, leave_outs = (self._drawn[key][part, k] for key in ("values", "leave_outs"))
        estimate, size = float(self._estimates[part][k]), self._subsets[part].size
        votes = replace(self._sample, n_classes=0)  # those are the models, and no vote's true class
        evidence = Evidence(
            RATING, estimate, values, leave_outs, self._scheme, size, np.empty(0), lambda: votes
        )
        if not self._others:
            return evidence
        *groupings, overlap = (other._evidence(model, part) for other in self._others)
        return crossed(
            [evidence, *groupings], overlap, self._values[part, k], self._votes.sampling.by_evidence
        )

    def _default_of(self, model: str, part: int) -> Interval:
        """Half an unseen vote adds to the rarer of a model's wins and losses. Its rating goes by their log odds."""
        k, interval = self._index[model], default(self._evidence(model, part))
        outcomes = self._outcomes[part][:, k]
        rarer, commoner = np.sort(outcomes + 0.25).tolist()  # with the half tie that keeps ratings finite

        def move(share: float, _: int) -> float:
            if share >= 1:
                return math.inf
            return SCALE * math.log((rarer + share * commoner) / (rarer * (1 - share)))

        vote = Unseen.among("unseen_row", float(outcomes.sum()), move)
        others = (term for term in interval.guard.terms if term.cause != "unseen_row")
        return self._opened(replace(interval, guard=Guard((vote, *others))), part, k)

    def _opened(self, interval: Interval, part: int, first: int, second: int | None = None) -> Interval:
        """A model that never lost may be any amount better, and one that never won any amount worse."""
        if math.isnan(interval.estimate):
            return interval
        below, above = self._tournaments[part].bounded
        low = below[first] and (second is None or above[second])
        high = above[first] and (second is None or below[second])
        ends = interval.estimate if low else -math.inf, interval.estimate if high else math.inf
        return replace(interval, limits=span(interval.limits, lambda _: ends))

    def decisive(self, model: str, metric: int, part: int) -> Interval:
        return named(self._evidence(model, part), self._request.method) or self._default(model, part)

    def resampled(self, metric: int) -> Floats:
        return self._values[0, list(self._index.values())]

    def contrast(self, model: str, baseline: str, metric: int, part: int) -> Contrast:
        pair = Pair(
            self._evidence(model, part),
            self._evidence(baseline, part),
            lambda: (self._default(model, part), self._default(baseline, part)),
        )
        interval = named_difference(pair.e, self._request.method) or self._opened(
            default_difference(pair), part, self._index[model], self._index[baseline]
        )
        spread = pair.e.replicates
        return Contrast(
            interval,
            lambda: {
                "standard_error": finite(pair.e.standard_error(self._request.method)),
                "bootstrap": spread.describe(self._alpha),
            },
        )

    def _estimate(self, model: str, part: int) -> Estimate:
        e = self._evidence(model, part)
        interval = self.decisive(model, 0, part)
        tournament = self._tournaments[part]
        low, high = interval.at(self._alpha)
        votes = round(tournament.by_model(tournament.votes, tournament.votes)[self._index[model]])
        return Estimate(
            model=model,
            metric=RATING.key,
            slice=self._subsets[part].slice,
            n=votes,
            estimate=finite(e.estimate),
            low=finite(low),
            high=finite(high),
            standard_error=finite(e.standard_error(self._request.method)),
            method=interval.method,
            limited_by=interval.limited_by(self._alpha),
            bootstrap=e.replicates.describe(self._alpha),
            small_slice=part > 0 and votes < SMALL_SLICE,
        )

    def outcome(self, provenance: Provenance) -> Outcome[PreferencesResult]:
        """The result, and its download."""
        notices, parts = self._votes.notices, range(len(self.parts))
        schemes = [each._scheme for each in (self, *self._others[:-1])]
        notices.check_job(self._request, self._votes.sampling, schemes, self.parts)
        notices.check_tails(self._drawn["values"].shape[-1], self._alpha)
        estimates = [self._estimate(model, part) for model in self.models for part in parts]
        for each in estimates:
            notices.check_estimate(subject_of(each, True, each.slice), RATING, each, 1, 1)
        result = PreferencesResult(
            task="preferences",
            rows=self.parts[0][1],
            estimates=estimates,
            warnings=notices.collected(),
            provenance=provenance,
            **conclude(
                self._request,
                self,
                empty_slices=self._votes.empty_slices,
                clusters=self._votes.sampling.n_clusters,
            ),
        )
        values = self._values[:, list(self._index.values())].swapaxes(0, 1)[:, None]
        return Outcome(result, partial(replicates_table, estimates, values, list(parts)))


def _wins_and_losses(tournament: Tournament) -> Floats:
    """`[2, models]`, where a tie is half of each."""
    lost = tournament.votes - tournament.points
    return np.array(
        [tournament.by_model(tournament.points, lost), tournament.by_model(lost, tournament.points)]
    )
