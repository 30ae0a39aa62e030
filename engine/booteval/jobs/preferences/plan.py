"""The three steps of a preferences job."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from booteval.arrays import Floats
from booteval.comparison.gate import check_gate
from booteval.errors import InputError, quote_all
from booteval.jobs.predictions.subsets import list_subsets
from booteval.jobs.preferences.leaderboard import Leaderboard
from booteval.jobs.preferences.votes import Votes, table_key
from booteval.jobs.provenance import provenance
from booteval.jobs.slicing import read_slicings
from booteval.jobs.steps import Chunk, Outcome, cut
from booteval.kernels.lanes import WIDTH, padded_width
from booteval.limits import Limits
from booteval.metrics.ratings import tournaments
from booteval.metrics.scorer import layout_of, readable
from booteval.resampling.collapse import collapse
from booteval.schema.preferences import PreferencesRequest, PreferencesResult
from booteval.tables.table import Tables

MANY_VOTES = 100_000
_BATCH = 2 * WIDTH


class PreferencesPlan:
    """The work comes in pieces, each with its own seed: the jackknife, then the batches of resamples."""

    holds_interpreter: ClassVar[bool] = False

    def __init__(self, request: PreferencesRequest, tables: Tables, limits: Limits) -> None:
        frame = tables[table_key(request, tables)].frame
        self._request, self._votes = request, Votes(request, frame, limits)
        sampling, sample, models = self._votes.sampling, self._votes.sample, self._votes.models
        slicings = read_slicings(request, frame, sampling.kept, limits)
        check_gate(request, models, bool(slicings))
        keys = [sample["first"], sample["second"], (2 * sample["points"]).astype(np.int32)]
        keys += [
            key
            for key in (sampling.weight, sampling.stratum, *(s.group for s in slicings))
            if key is not None
        ]
        independent = sampling.cluster is None and sampling.block is None
        if independent and (cells := collapse(keys, sampling.rows, sampling.count)):
            first, count = cells
            stratum = None if sampling.stratum is None else sampling.stratum[first]
            sampling = replace(sampling, rows=len(first), count=count, stratum=stratum)
            sample = replace(sample.take(first), count=count)
            slicings = [replace(slicing, group=slicing.group[first]) for slicing in slicings]
        self._scheme = scheme = sampling.scheme([sample["points"]])
        self._sample, self._subsets = (
            sample,
            [s for i, s in enumerate(list_subsets(sample, scheme, slicings)) if s.slice or not i],
        )
        self._n_resamples = request.n_resamples or (
            10_000 if self._votes.sampling.rows <= MANY_VOTES else 2_000
        )

        pairs = min(len(sample), len(models) ** 2 // 2) * len(self._subsets)
        values = len(models) * len(self._subsets)
        compared = values * (len(models) // 2 if request.compare == "all_pairs" else 1)
        per_resample = (
            scheme.seconds + 4e-10 * len(sample) + 1e-8 * pairs + 3e-10 * len(models) * values + 1e-7 * values
        )
        self.seconds = 2 * per_resample * (self._n_resamples + 2 * WIDTH)
        remedy = "Ask for fewer resamples, slices or comparisons."
        limits.require(
            "max_job_cost_seconds", self.seconds + 2e-3 * compared, "estimated seconds", "", remedy
        )
        memory = (
            32 * (values + compared) * self._n_resamples
            + _BATCH * (scheme.bytes + 32 * pairs)
            + 24 * len(models) * values
        )
        limits.require("max_job_memory_bytes", memory, "estimated bytes of memory", "", remedy)

        layouts = [
            layout_of(sample, scheme, group) for group in (None, *(slicing.group for slicing in slicings))
        ]
        self._totals, groups = zip(*(tournaments(sample, layout) for layout in layouts), strict=True)
        self._tournaments = [tournament for own in groups for tournament in own]
        if not (rated := self._tournaments[0].rated).all():
            apart = quote_all(model for model, linked in zip(models, rated, strict=True) if not linked)
            detail = f"No vote links {apart} to the other {rated.sum():,} models, so they cannot be rated together."
            raise InputError(
                "models_never_met", f"{detail} Add such votes, or rate them apart with where.", "/data"
            )
        self._provenance = provenance(
            request, tables, scheme, self._n_resamples, assumed=self._votes.sampling.assumed
        )
        self._chunks = cut(1 + -(-self._n_resamples // _BATCH), self.seconds)
        self.chunk_sizes = [sum(map(self._resamples_in, pieces)) for pieces in self._chunks]

    def _resamples_in(self, piece: int) -> int:
        return min(_BATCH, self._n_resamples - (piece - 1) * _BATCH) if piece else 0

    def run(self, index: int) -> Chunk:
        """Arrays are `[resamples or columns of the jackknife, subsets, models]`."""
        parts: dict[str, list[Floats]] = {}
        for piece in self._chunks[index]:
            rng, wanted = np.random.default_rng([self._request.seed, piece]), self._resamples_in(piece)
            for counts in (
                [self._scheme.draw(rng, padded_width(wanted))] if piece else self._scheme.jackknife(rng)
            ):
                totals = (own for reduce in self._totals for own in reduce(readable(counts)))
                ratings = [
                    t.ratings(t.resampled(own)) for t, own in zip(self._tournaments, totals, strict=True)
                ]
                parts.setdefault("values" if piece else "leave_outs", []).append(
                    np.moveaxis(np.array(ratings), -1, 0)[: wanted or None]
                )
        return {key: np.concatenate(arrays) for key, arrays in parts.items()}

    def finish(self, merged: Chunk) -> Outcome[PreferencesResult]:
        """Intervals, comparisons, verdicts and warnings from all resamples."""
        drawn = {key: np.ascontiguousarray(np.moveaxis(values, 0, -1)) for key, values in merged.items()}
        board = Leaderboard(
            self._request, self._votes, self._sample, self._scheme, self._subsets, self._tournaments, drawn
        )
        return board.outcome(self._provenance)
