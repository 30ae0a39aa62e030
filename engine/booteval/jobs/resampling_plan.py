"""What the plans share whose resamples are counts of fixed rows: predictions and preferences."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from booteval.arrays import Counts, Floats, Indices
from booteval.jobs.slicing import Slicing
from booteval.jobs.steps import Chunk, cut
from booteval.kernels.lanes import padded_width
from booteval.metrics.sample import Sample
from booteval.resampling.sampling import Sampling
from booteval.resampling.scheme import Scheme

USUAL_RESAMPLES, _FEWER_RESAMPLES, _MANY_ROWS = 10_000, 2_000, 100_000
USUAL_PROCESSOR = 2
"""Times are estimated for AVX-512, and without it they are twice as long."""


def usual_resamples(rows: int) -> int:
    """For a request that states none."""
    return USUAL_RESAMPLES if rows <= _MANY_ROWS else _FEWER_RESAMPLES


def sharpen_jackknife(scheme: Scheme, n_resamples: int) -> None:
    """For a result that rests on the jackknife: so many groups that the seed hardly matters, at an eighth more work."""
    if not scheme.block_length:
        scheme.jackknife_groups = max(scheme.jackknife_groups, min(n_resamples, USUAL_RESAMPLES) // 8)


def regrouped(
    sampling: Sampling,
    samples: Sequence[Sample],
    slicings: Sequence[Slicing],
    rows: Indices,
    count: Floats | None,
) -> tuple[Sampling, list[Sample], list[Slicing]]:
    """Independent rows as only these `rows`, each of which stands for its `count`."""
    stratum = None if sampling.stratum is None else sampling.stratum[rows]
    return (
        replace(sampling, rows=len(rows), count=count, stratum=stratum),
        [replace(sample.take(rows), count=count) for sample in samples],
        [replace(slicing, group=slicing.group[rows]) for slicing in slicings],
    )


class ResamplingPlan(ABC):
    """The work comes in pieces, each with its own seed: the jackknife, and then `width` resamples at a time."""

    holds_interpreter: ClassVar[bool] = False
    others: Sequence["ResamplingPlan"] = ()
    """Where rows are grouped in several ways, this plan is of the first. The others' follow, and then the overlap's."""

    def __init__(self, seed: int, scheme: Scheme, n_resamples: int, width: int, seconds: float) -> None:
        self._seed, self._scheme, self._n_resamples, self._width = seed, scheme, n_resamples, width
        self.seconds: float = seconds + sum(other.seconds for other in self.others)
        self.divide(1)

    @abstractmethod
    def score(self, counts: Counts) -> Floats:
        """The job's values, with the resamples as their last axis."""

    def further(
        self, counts: Counts, values: Floats, before: int, rng: np.random.Generator
    ) -> dict[str, Floats]:
        """Whatever else a job takes from some resamples, by name. So many were drawn `before` these."""
        return {}

    def divide(self, chunks: int) -> None:
        """Cut the pieces into at least so many chunks."""
        self._chunks = cut(1 + -(-self._n_resamples // self._width), self.seconds, chunks)
        self.chunk_sizes = [sum(map(self._resamples_in, pieces)) for pieces in self._chunks]

    def _resamples_in(self, piece: int) -> int:
        return min(self._width, self._n_resamples - (piece - 1) * self._width) if piece else 0

    def run(self, index: int) -> Chunk:
        """`values` has a row for each resample, and `leave_outs` one for each column of the jackknife."""
        arrays: dict[str, list[Floats]] = {}
        for piece in self._chunks[index]:
            for key, values in self._piece(piece).items():
                arrays.setdefault(key, []).append(values)
        return {key: np.moveaxis(np.concatenate(each, axis=-1), -1, 0) for key, each in arrays.items()}

    def _piece(self, piece: int) -> dict[str, Floats]:
        rng, wanted = np.random.default_rng([self._seed, piece]), self._resamples_in(piece)
        arrays = self._scored(rng, wanted, (piece - 1) * self._width)
        for place, other in enumerate(self.others):
            arrays |= {
                f"{place}:{key}": v
                for key, v in other._scored(rng, wanted, (piece - 1) * self._width).items()
            }
        return arrays

    def _scored(self, rng: np.random.Generator, wanted: int, before: int) -> dict[str, Floats]:
        if not wanted:
            return {"leave_outs": np.concatenate(list(map(self.score, self._scheme.jackknife(rng))), axis=-1)}
        values = self.score(counts := self._scheme.draw(rng, padded_width(wanted)))
        arrays = {"values": values} | self.further(counts, values, before, rng)
        return {key: each[..., :wanted] for key, each in arrays.items()}

    @staticmethod
    def drawn(merged: Chunk, other: int | None = None) -> dict[str, Floats]:
        """This plan's part of the merged chunks, or one of the `others`', with the resamples as the last axis."""
        prefix = "" if other is None else str(other)
        parts = ((*key.rpartition(":")[::2], values) for key, values in merged.items())
        return {
            key: np.ascontiguousarray(np.moveaxis(values, 0, -1))
            for whose, key, values in parts
            if whose == prefix
        }
