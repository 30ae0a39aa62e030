"""All of a job's metrics, models and slices as one function of counts, which is what pairs them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from booteval.arrays import Array, Counts, Floats
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.design import loss_series
from booteval.jobs.resampling_plan import regrouped
from booteval.jobs.slicing import Slicing
from booteval.jobs.subsets import Subset, list_subsets
from booteval.kernels.lanes import WIDTH
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import Scorer, distinct_statistics
from booteval.metrics.statistics.sums import Sums
from booteval.resampling.bundles import beat_cells
from booteval.resampling.collapse import collapse, expand
from booteval.resampling.sampling import Sampling
from booteval.resampling.scheme import Scheme
from booteval.schema.predictions import PredictionsRequest

_SECONDS_PER_PASS = 8e-11
_SECONDS_PER_VALUE = 3e-9


class Units:
    """What a job resamples, and how counts of that are scored."""

    samples: list[Sample]
    slicings: list[Slicing]
    runs: list[list[int]]
    """Each model's places in `samples`."""
    scheme: Scheme
    subsets: list[Subset]
    others: Sequence["Units"] = ()
    """Where rows are grouped in several ways, these are the first's. The others' follow, and then the overlap's."""

    def scorer(self, run: int, metrics: Sequence[Metric], sliced: int) -> Scorer:
        """For all rows if `sliced` is 0, and otherwise for that sliced column's slices and their rests."""
        group = self.slicings[sliced - 1].group if sliced else None
        return Scorer(self.samples[run], metrics, group, scheme=self.scheme, with_rest=sliced > 0)

    def distribution(
        self, run: int, metric: Metric, subset: Subset
    ) -> Callable[[], tuple[Floats, Floats]] | None:
        """A quantile's sorted values and the share of the weight up to each. None if the sample holds every row."""
        return None

    def discordant(
        self, first: int, second: int, metric: Metric, subset: Subset
    ) -> tuple[float, float] | None:
        """The shares of the rows on which only one of two runs scores. None if their samples hold every row."""
        return None


class RowUnits(Units):
    """The job's rows as they stand, collapsed into cells, written out, or in bundles."""

    def __init__(
        self, request: PredictionsRequest, data: JobData, metrics: Sequence[Metric], sampling: Sampling
    ) -> None:
        single_rows = (
            request.selects_in_resamples
        )  # a cell's count would not show which rows a resample left out
        self.samples, self.slicings = data.samples, data.slicings
        self.runs = list(data.runs.values())
        independent = sampling.cluster is None and sampling.block is None
        bundling = request.bundles and all(metric.statistic.bundles for metric in metrics)
        cells = (
            collapse(_keys(data, metrics), sampling.rows, sampling.count)
            if independent and not single_rows
            else None
        )
        if cells and bundling and sampling.count is None and beat_cells(len(cells[0]), sampling.rows):
            cells = None
        if independent and (rows := cells or expand(sampling.count, single_rows)):
            sampling, self.samples, self.slicings = regrouped(sampling, self.samples, self.slicings, *rows)
        losses = (loss for sample in data.samples for loss in loss_series(data.task, data.metrics, sample))
        totals = any(metric.computation.is_total for metric in metrics)
        self.scheme = sampling.bundled(request.seed, losses, totals) if bundling else sampling.scheme(losses)
        if not independent:
            cluster = self.scheme.unit_of_row if sampling.cluster is None else sampling.cluster
            cluster = np.arange(sampling.rows, dtype=np.int32) if cluster is None else cluster
            self.samples = [
                replace(sample, cluster=cluster, in_time=sampling.block is not None)
                for sample in self.samples
            ]
        self.subsets = list_subsets(self.samples[0], self.scheme, self.slicings)


def units_of(request: PredictionsRequest, data: JobData, metrics: Sequence[Metric]) -> Units:
    """Under the job's design."""
    first, *others = (RowUnits(request, data, metrics, each) for each in data.sampling.groupings())
    if overlap := data.sampling.overlap((first, *others)[-1].scheme):
        first.others = [*others, RowUnits(request, data, metrics, overlap)]
    return first


def _keys(data: JobData, metrics: Sequence[Metric]) -> Iterator[Array]:
    """The columns in which rows must agree to be interchangeable. The truth, which models share, comes once."""
    yield from (column for column in (data.sampling.weight, data.sampling.stratum) if column is not None)
    yield from (slicing.group for slicing in data.slicings)
    seen: dict[int, Array] = {}
    for sample in data.samples:
        for metric in distinct_statistics(metrics):
            for column in metric.statistic.distinguishing(sample, metric.arguments):
                if id(column) not in seen:
                    yield seen.setdefault(id(column), column)


class Scoring:
    """Maps counts to `[models, metrics, subsets, resamples]`. A model's value is the mean over its runs."""

    def __init__(self, units: Units, metrics: Sequence[Metric], sliced: bool = True) -> None:
        self._units, self.metrics = units, metrics
        self._slicings = units.slicings if sliced else []
        self._lock = threading.Lock()

    @property
    def scorers(self) -> list[list[Scorer]]:
        """By run, then for all rows and for each sliced column. They are built on first use."""
        with self._lock:
            return self._scorers

    @cached_property
    def _scorers(self) -> list[list[Scorer]]:
        units, columns = self._units, range(1 + len(self._slicings))
        return [
            [units.scorer(run, self.metrics, each) for each in columns] for run in range(len(units.samples))
        ]

    @cached_property
    def run_estimates(self) -> Floats:
        """`[runs, metrics, subsets]` on the data themselves."""
        return np.array(
            [np.concatenate([scorer.estimates for scorer in run], axis=1) for run in self.scorers]
        )

    def __call__(self, counts: Counts) -> Floats:
        models = [self.of_model(model, counts) for model in range(len(self._units.runs))]
        return np.array(models) if models[1:] else models[0][None]

    def of_model(self, model: int, counts: Counts) -> Floats:
        """`[metrics, subsets, resamples]`."""
        runs = [self.of_run(run, counts) for run in self._units.runs[model]]
        values: Floats = np.mean(runs, axis=0) if runs[1:] else runs[0]
        return values

    def of_run(self, run: int, counts: Counts) -> Floats:
        """The same for one run."""
        parts = [scorer(counts) for scorer in self.scorers[run]]
        return np.concatenate(parts, axis=1) if parts[1:] else parts[0]

    def summed(self, values: Sequence[Floats]) -> Floats:
        """Resamples that deviate from the estimates by as much as several independent sets of `values` do together."""
        estimates = np.array([self.run_estimates[runs].mean(axis=0) for runs in self._units.runs])[..., None]
        return sum((each - estimates.reshape(*each.shape[:-1], 1) for each in values[1:]), values[0])

    @property
    def slots(self) -> int:
        """About how many numbers one resample yields on the way."""
        subsets = 1 + 2 * sum(len(slicing.names) for slicing in self._slicings)
        classes, whole = (
            self._units.samples[0].n_classes,
            [m for m in self.metrics if m.label is None and not m.is_mean],
        )
        return subsets * (
            len(self.metrics) + sum(classes * (classes + 3 if m.statistic.by_pair else 3) for m in whole)
        )

    @property
    def seconds(self) -> float:
        """About how long one resample takes to score."""
        sample, units = self._units.samples[0], self._units.scheme.units
        work = 0.0
        for metric in distinct_statistics(self.metrics):
            for rests in self._rests:
                if isinstance(metric.statistic, Sums):
                    work += self._entries(rests) * metric.statistic.passes(sample, rests)
                elif self._units.scheme.bundled or (rests and self._units.scheme.first_order_rests):
                    work += metric.statistic.bundled_work(sample, units, rests)
                else:
                    work += len(sample) * metric.statistic.passes(sample, rests)
        return len(self._units.samples) * (work * _SECONDS_PER_PASS + self.slots * _SECONDS_PER_VALUE)

    @property
    def bytes(self) -> float:
        """About how much memory the scorers hold, and a batch needs beside its counts."""
        sample, passes = self._units.samples[0], distinct_statistics(self.metrics)
        held = sum(
            self._entries(rests) * metric.statistic.passes(sample, rests)
            if isinstance(metric.statistic, Sums)
            else len(sample) * max(sample.score[:1].size, 1)
            for metric in passes
            for rests in self._rests
        )
        sweeps = self._slicings or not self._units.scheme.bundled  # or else all is taken to first order
        scratch = max(metric.statistic.scratch_bytes for metric in passes) if sweeps else 0
        passing = len(sample) * (20 * len(passes) + scratch)
        return 20 * held * len(self._units.samples) + passing + 32 * WIDTH * self.slots

    @property
    def _rests(self) -> list[int]:
        """The slices of each scorer."""
        return [0, *(len(slicing.names) for slicing in self._slicings)]

    def _entries(self, rests: int) -> int:
        """What is left of the rows once they are summed by unit."""
        sample = self._units.samples[0]
        return min(len(sample), self._units.scheme.units * (1 + rests) * max(sample.n_classes, 1))
