"""Several metrics of one model, as one function of counts."""

from collections.abc import Callable, Sequence

import numpy as np

from booteval.arrays import Counts, Floats, Ints, Reducer
from booteval.kernels.lanes import WIDTH, empty_counts
from booteval.metrics.metric import Metric, Statistic, Summary
from booteval.metrics.sample import Layout, Sample
from booteval.resampling.scheme import Scheme

StatisticKey = tuple[Statistic, tuple[tuple[str, float], ...]]


def statistic_key(metric: Metric) -> StatisticKey:
    """The same for metrics that share a pass over the rows."""
    return metric.statistic, tuple(metric.arguments.items())


def distinct_statistics(metrics: Sequence[Metric]) -> list[Metric]:
    """One metric for each pass over the rows that these metrics need."""
    return list({statistic_key(metric): metric for metric in metrics}.values())


def layout_of(sample: Sample, scheme: Scheme | None, group: Ints | None, with_rest: bool = False) -> Layout:
    """How a sample's rows lie among a scheme's units."""
    if scheme is None:
        observed = empty_counts(len(sample), 1)
        observed.fill(1)
    else:
        observed = scheme.observed
    return Layout(
        observed=observed,
        unit=scheme.unit_of_row if scheme else None,
        mass=sample.weight if scheme and scheme.frequency is not None else sample.mass,
        group=group,
        with_rest=with_rest,
        bundled=bool(scheme and scheme.bundled),
        first_order_rests=bool(scheme and scheme.first_order_rests and with_rest),
        n_groups=1 if group is None else int(group.max()) + 1,
    )


def readable(counts: Counts) -> Counts:
    """The counts, copied if need be into memory that kernels may read past."""
    if counts.shape[1] % WIDTH or not counts.flags.c_contiguous:  # kernels read whole vectors
        padded = empty_counts(counts.shape[0], counts.shape[1], counts.dtype.type)
        padded[:] = counts
        counts = padded
    return counts


class Scorer:
    """Maps counts `[units, resamples]` to values `[metrics, groups, resamples]`, NaN where undefined."""

    def __init__(
        self,
        sample: Sample,
        metrics: Sequence[Metric],
        group: Ints | None = None,
        *,
        scheme: Scheme | None = None,
        with_rest: bool = False,
        ready: Callable[[Metric], Reducer] | None = None,
    ) -> None:
        """`group` numbers each row's group from 0; `with_rest` appends the rows outside each group.

        Without a `scheme`, row i is unit i, and counts are multiplied by the sample's weight and count.
        `ready` gives the reducers where they do not come from the sample's rows.
        """
        layout = layout_of(sample, scheme, group, with_rest)
        self._sample, self._metrics = sample, metrics

        def prepared(metric: Metric) -> Reducer:
            return metric.statistic.prepare(sample, layout, metric.arguments)

        self._reducers = {
            statistic_key(metric): (ready or prepared)(metric) for metric in distinct_statistics(metrics)
        }
        self._batches: dict[object, list[int]] = {}
        """The places of the metrics that one call of a formula gives: a metric's classes, or else one."""
        for place, metric in enumerate(metrics):
            at_once = metric.label is not None and metric.computation.each_class
            self._batches.setdefault((at_once, statistic_key(metric)) if at_once else place, []).append(place)
        self._labels = np.array([metric.label or 0 for metric in metrics])
        with np.errstate(all="ignore"):
            self._observed = self._reduce(layout.observed)
            estimates = self._apply(self._observed)[..., 0]
        self.estimates: Floats = estimates
        """`[metrics, groups]` on the data themselves."""

    def __call__(self, counts: Counts) -> Floats:
        """Counts are uint8 or float64."""
        with np.errstate(all="ignore"):
            return self._apply(self._reduce(readable(counts)))

    def summary(self, metric: Metric) -> Summary:
        """A metric's statistic on the data themselves."""
        observed = self._observed[statistic_key(metric)]
        return Summary(observed, observed, self._sample, metric)

    def _reduce(self, counts: Counts) -> dict[StatisticKey, Floats]:
        return {key: reduce(counts) for key, reduce in self._reducers.items()}

    def _apply(self, statistics: dict[StatisticKey, Floats]) -> Floats:
        values = None
        for places in self._batches.values():
            metric = self._metrics[places[0]]
            summary = Summary(
                statistics[key := statistic_key(metric)], self._observed[key], self._sample, metric
            )
            if metric.label is not None and metric.computation.each_class:
                computed = metric.computation.each_class(summary)[:, self._labels[places]].swapaxes(0, 1)
            else:
                computed = metric.computation.formula(summary)[None]
            values = np.empty((len(self._metrics), *computed.shape[1:])) if values is None else values
            values[places if places[1:] else slice(places[0], places[0] + 1)] = computed
        assert values is not None
        values[np.isinf(values)] = np.nan
        return values
