"""The three steps of a preferences job."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Counts, Floats
from booteval.comparison.gate import check_gate
from booteval.errors import InputError, quote_all
from booteval.jobs.preferences.leaderboard import Leaderboard
from booteval.jobs.preferences.votes import Votes
from booteval.jobs.provenance import described, provenance
from booteval.jobs.resampling_plan import (
    USUAL_PROCESSOR,
    ResamplingPlan,
    regrouped,
    sharpen_jackknife,
    usual_resamples,
)
from booteval.jobs.steps import Chunk, Outcome, only_table, require_affordable
from booteval.jobs.subsets import list_subsets, shown
from booteval.kernels.lanes import WIDTH
from booteval.limits import Limits
from booteval.metrics.ratings import RATING, tournaments
from booteval.metrics.scorer import layout_of, readable
from booteval.resampling.collapse import collapse
from booteval.resampling.sampling import Sampling
from booteval.schema.preferences import PreferencesRequest, PreferencesResult
from booteval.tables.table import Tables

_WIDTH = 2 * WIDTH


class PreferencesPlan(ResamplingPlan):
    """Its values are `[all votes and each slice, models, resamples]`."""

    def __init__(
        self,
        request: PreferencesRequest,
        tables: Tables,
        limits: Limits,
        part: tuple[Votes, Sampling] | None = None,
    ) -> None:
        """A `part` is one of the ways in which the votes are grouped."""
        votes = part[0] if part else Votes(request, tables[only_table(request, tables)].frame, limits)
        self._request, self._votes, sample, models = request, votes, votes.sample, votes.models
        (sampling, *crossed), slicings = [part[1]] if part else votes.sampling.groupings(), votes.slicings
        check_gate(request, models, bool(slicings))
        keys = [sample["first"], sample["second"], (2 * sample["points"]).astype(np.int32)]
        groups = [slicing.group for slicing in slicings]
        keys += [key for key in (sampling.weight, sampling.stratum, *groups) if key is not None]
        independent = sampling.cluster is None and sampling.block is None
        if independent and (cells := collapse(keys, sampling.rows, sampling.count)):
            sampling, (sample,), slicings = regrouped(sampling, [sample], slicings, *cells)
        scheme = sampling.scheme([sample["points"]])
        n_resamples = request.n_resamples or usual_resamples(votes.sampling.rows)
        if not independent:
            sharpen_jackknife(scheme, n_resamples)
            sample = sample if sampling.cluster is None else replace(sample, cluster=sampling.cluster)
        others = [PreferencesPlan(request, tables, limits, (votes, each)) for each in crossed]
        if not part and (overlap := votes.sampling.overlap(others[-1]._scheme if others else scheme)):
            others.append(PreferencesPlan(request, tables, limits, (votes, overlap)))
        self.others: Sequence[PreferencesPlan] = others
        subsets = list_subsets(sample, scheme, slicings)
        self._sample, self._subsets = sample, [subsets[index] for index in shown(subsets)]

        pairs = min(len(sample), len(models) ** 2 // 2) * len(self._subsets)
        values = len(models) * len(self._subsets)
        compared = values * (len(models) // 2 if request.compare == "all_pairs" else 1)
        per_resample = (
            scheme.seconds + 4e-10 * len(sample) + 1e-8 * pairs + 3e-10 * len(models) * values + 1e-7 * values
        )
        seconds = USUAL_PROCESSOR * per_resample * (n_resamples + _WIDTH)
        memory = 32 * (values + compared) * n_resamples + _WIDTH * (scheme.bytes + 32 * pairs)
        remedy = "Ask for fewer resamples, slices or comparisons."
        in_all = seconds + sum(other.seconds for other in others) + 2e-3 * compared
        require_affordable(limits, in_all, memory + 24 * len(models) * values, remedy)

        layouts = [layout_of(sample, scheme, group) for group in (None, *(each.group for each in slicings))]
        self._reducers = [RATING.statistic.prepare(sample, layout, {}) for layout in layouts]
        self._tournaments = [each for layout in layouts for each in tournaments(sample, layout)[1]]
        if not (rated := self._tournaments[0].rated).all():
            apart = quote_all(model for model, linked in zip(models, rated, strict=True) if not linked)
            detail = f"No vote links {apart} to the other {rated.sum():,} models, so they cannot be rated together."
            raise InputError(
                "models_never_met", f"{detail} Add such votes, or rate them apart with where.", "/data"
            )
        self._provenance = provenance(request, tables, scheme, n_resamples, assumed=sampling.assumed)
        self._provenance = self._provenance.model_copy(
            update=described([scheme, *(o._scheme for o in others[:-1])])
        )
        super().__init__(request.seed, scheme, n_resamples, _WIDTH, seconds)

    def score(self, counts: Counts) -> Floats:
        return np.concatenate([reduce(readable(counts)) for reduce in self._reducers])

    def finish(self, merged: Chunk) -> Outcome[PreferencesResult]:
        """Intervals, comparisons, verdicts and warnings from all resamples."""
        others = [other._board(self.drawn(merged, place)) for place, other in enumerate(self.others)]
        return self._board(self.drawn(merged), others).outcome(self._provenance)

    def _board(self, drawn: dict[str, Floats], others: Sequence[Leaderboard] = ()) -> Leaderboard:
        return Leaderboard(
            self._request,
            self._votes,
            self._sample,
            self._scheme,
            self._subsets,
            self._tournaments,
            drawn,
            others,
        )
