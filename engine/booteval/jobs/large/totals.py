"""All that a large job adds up, and how that travels as chunks."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from booteval.arrays import Array, Ints
from booteval.comparison.corrections import pairs_of
from booteval.jobs.large.pilot import Pilot
from booteval.jobs.predictions.encoding import Batch
from booteval.jobs.steps import SUM, Chunk
from booteval.metrics.accumulator import Accumulator, Totals
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.scorer import StatisticKey, distinct_statistics, layout_of, statistic_key
from booteval.metrics.statistics.sums import Sums, Terms


class TotalKey(NamedTuple):
    """What one accumulator is of."""

    what: StatisticKey | str
    sliced: int = 0
    """0 for all rows, or the number of a sliced column."""
    runs: tuple[int, ...] = (0,)
    series: int = 0

    @property
    def is_census(self) -> bool:
        """Whether it counts rows, whatever they weigh."""
        return isinstance(self.what, str)


ROWS, CLASSES, STRATA = "rows", "classes", "strata"
_STRATUM, _OTHER = "\0stratum", "\0other"


def _row_terms(sample: Sample, _: object) -> Terms:
    return Terms([1.0] if sample.weight is None else [1.0, sample.weight, sample.weight**2])


def _class_terms(sample: Sample, _: object) -> Terms:
    return Terms([1.0], sample.truth, sample.n_classes)


def _stratum_terms(sample: Sample, _: object) -> Terms:
    return Terms([sample[_STRATUM], sample[_STRATUM].astype(np.float64) ** 2])


def _discord_terms(sample: Sample, _: object) -> Terms:
    return Terms([sample["ours"] > sample[_OTHER], sample["ours"] < sample[_OTHER]])


def has_discord(metric: Metric) -> bool:
    """Whether a comparison goes by the rows on which only one model scores."""
    return metric.interval.shape == "proportion" and metric.computation.loss is not None


class JobTotals:
    """The job's accumulators, and the sample that each reads of a batch."""

    def __init__(self, pilot: Pilot) -> None:
        self.accumulators: dict[TotalKey, Accumulator] = {}
        self._views: dict[TotalKey, Callable[[Batch], Sample]] = {}
        self._pilot, data, drawn = pilot, pilot.data, pilot.batch
        columns = range(1 + len(data.slicings))
        for sliced in columns:
            self._open(TotalKey(ROWS, sliced), Sums(_row_terms))
        if drawn.samples[0].n_classes and drawn.samples[0].truth.ndim == 1:
            self._open(TotalKey(CLASSES), Sums(_class_terms))
        if drawn.sampling.stratum is not None:
            self._open(
                TotalKey(STRATA),
                Sums(_stratum_terms),
                lambda batch: Sample({_STRATUM: np.asarray(batch.sampling.stratum)}),
            )
        for metrics, among in ((data.metrics, columns), (pilot.curves, range(1))):
            for metric in distinct_statistics(metrics):
                for run, sliced in ((run, sliced) for run in range(len(data.samples)) for sliced in among):
                    self._open_metric(metric, run, sliced)
        pairs = [
            (data.runs[a][0], data.runs[b][0]) for a, b in pairs_of(pilot.table.request, list(data.runs))
        ]
        for metric in filter(has_discord, distinct_statistics(data.metrics)):
            for pair, sliced in ((pair, sliced) for pair in pairs for sliced in columns):
                self._open(
                    TotalKey(statistic_key(metric), sliced, pair), Sums(_discord_terms), _both(metric, pair)
                )

    def _layout(self, sample: Sample, sliced: int) -> Layout:
        return layout_of(
            sample, None, self._pilot.batch.slicings[sliced - 1].group if sliced else None, sliced > 0
        )

    def _open(
        self, key: TotalKey, sums: Sums, view: Callable[[Batch], Sample] = lambda batch: batch.samples[0]
    ) -> None:
        sample = view(self._pilot.batch)
        (self.accumulators[key],) = sums.accumulators(sample, self._layout(sample, key.sliced), {})
        self._views[key] = view

    def _open_metric(self, metric: Metric, run: int, sliced: int) -> None:
        sample = self._pilot.samples[run]
        for series, accumulator in enumerate(
            metric.statistic.accumulators(sample, self._layout(sample, sliced), metric.arguments)
        ):
            key = TotalKey(statistic_key(metric), sliced, (run,), series)
            self.accumulators[key], self._views[key] = accumulator, lambda batch: batch.samples[run]

    @property
    def width(self) -> int:
        """The numbers that one unit takes."""
        return sum(int(np.prod(accumulator.shape)) for accumulator in self.accumulators.values())

    def add(
        self,
        batch: Batch,
        unit: Ints,
        accumulators: Mapping[TotalKey, Accumulator],
        totals: Mapping[TotalKey, Totals],
    ) -> None:
        """Add a batch's rows, each in its `unit`, to some of the accumulators' totals."""
        weight = batch.samples[0].weight
        unweighted = [
            Layout(np.empty(0), unit, None, group) for group in (None, *(s.group for s in batch.slicings))
        ]
        weighted = unweighted if weight is None else [replace(each, mass=weight) for each in unweighted]
        for key, accumulator in accumulators.items():
            layout = (unweighted if key.is_census else weighted)[key.sliced]
            accumulator.add(self._views[key](batch), layout, totals[key])


def _both(metric: Metric, runs: tuple[int, ...]) -> Callable[[Batch], Sample]:
    loss = metric.computation.loss
    assert loss is not None
    return lambda batch: Sample(
        {
            name: loss(batch.samples[run], metric.arguments)
            for name, run in zip(("ours", _OTHER), runs, strict=True)
        }
    )


def as_chunk(totals: Mapping[TotalKey, Totals]) -> Iterator[tuple[str, Array]]:
    """The totals' arrays, by their places."""
    for index, each in enumerate(totals.values()):
        yield from ((f"{SUM}{index} by unit", each.by_unit), (f"{SUM}{index} overall", each.overall))
        if each.rows:
            yield f"{index} rows", np.concatenate(each.rows)


def from_chunk(merged: Chunk, accumulators: Mapping[TotalKey, Accumulator]) -> dict[TotalKey, Totals]:
    """The inverse of `as_chunk`."""
    return {
        key: Totals(
            merged[f"{SUM}{index} by unit"],
            merged[f"{SUM}{index} overall"],
            [merged[f"{index} rows"]] if f"{index} rows" in merged else [],
        )
        for index, key in enumerate(accumulators)
    }
