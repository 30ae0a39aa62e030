"""From a large table's totals to the result, by the very steps of a job in memory."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from booteval.arrays import Floats, Indices, Ints, Reducer
from booteval.jobs.large.assignment import Assignment
from booteval.jobs.large.pilot import Pilot
from booteval.jobs.large.totals import CLASSES, ROWS, STRATA, TotalKey
from booteval.jobs.predictions.encoding import Batch, Gaps
from booteval.jobs.predictions.plan import UnitsPlan
from booteval.jobs.predictions.scoring import Units
from booteval.jobs.steps import Outcome, merge
from booteval.jobs.subsets import Subset, sizes_of, subsets_of
from booteval.metrics.accumulator import Accumulator, Totals
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Layout, Size
from booteval.metrics.scorer import Scorer, statistic_key
from booteval.resampling.independent import Rows, spans_strata
from booteval.resampling.scheme import Scheme
from booteval.schema.predictions import PredictionsResult
from booteval.tables.columns import distinct
from booteval.tables.table import INLINE


class MergedUnits(Units):
    """The units that have rows, stratum by stratum, with weights that average 1. The samples are pilots."""

    def __init__(
        self,
        pilot: Pilot,
        assignment: Assignment,
        accumulators: Mapping[TotalKey, Accumulator],
        totals: Mapping[TotalKey, Totals],
        batch: Batch,
        count: Floats,
        cluster: Indices | None,
    ) -> None:
        data, census = pilot.data, totals[TotalKey(ROWS)].by_unit[0, 0]
        order, stratum = _in_order(census[0], totals.get(TotalKey(STRATA)))
        scale = census[0].sum() / census[min(1, len(census) - 1)].sum()
        self._accumulators = accumulators
        self._totals = {key: each.on(order, 1 if key.is_census else scale) for key, each in totals.items()}
        if classes := totals.get(TotalKey(CLASSES)):
            truth, exact = batch.samples[0].truth, classes.by_unit.sum(axis=(0, 2, 3))
            count = count * (exact[truth] / np.bincount(truth, count)[truth])
        weight = batch.samples[0].weight
        weight, cluster = (
            None if weight is None else weight * scale,
            None if cluster is None else distinct(cluster)[0],
        )
        self.samples = [
            replace(
                each, weight=weight, count=count, cluster=cluster, in_time=assignment.in_time, is_pilot=True
            )
            for each in batch.samples
        ]
        self.slicings = batch.slicings
        self.runs = list(data.runs.values())
        self._reducer = cache(self._new_reducer)
        self.scheme = Rows(len(order))
        self.scheme.jackknife_groups = len(order)
        self.scheme = assignment.scheme(census[0, order], stratum, partial(self._effects, data.metrics))
        if (
            cluster is not None and not assignment.in_time
        ):  # nothing else shows the tail of the clusters' means
            self.scheme.jackknife_groups = len(order)
        whole, *sizes = map(self._sizes, range(1 + len(self.slicings)))
        self.subsets = subsets_of(replace(whole[0], units=self.scheme.size), self.slicings, sizes)

    def scorer(self, run: int, metrics: Sequence[Metric], sliced: int) -> Scorer:
        return Scorer(
            self.samples[run], metrics, scheme=self.scheme, ready=partial(self._reducer, run, sliced)
        )

    def distribution(
        self, run: int, metric: Metric, subset: Subset
    ) -> Callable[[], tuple[Floats, Floats]] | None:
        key = TotalKey(statistic_key(metric), subset.scorer, (run,))
        return cache(lambda: self._accumulators[key].distribution(self._totals[key], subset.group))

    def discordant(
        self, first: int, second: int, metric: Metric, subset: Subset
    ) -> tuple[float, float] | None:
        if not (totals := self._totals.get(TotalKey(statistic_key(metric), subset.scorer, (first, second)))):
            return None
        rows = self._totals[TotalKey(statistic_key(metric), subset.scorer, (first,))].by_unit[
            subset.group, 0, 0
        ]
        gains, losses = totals.by_unit[subset.group, 0].sum(axis=-1) / rows.sum()
        return float(gains), float(losses)

    def _new_reducer(self, run: int, sliced: int, metric: Metric) -> Reducer:
        keys = [key for key in self._accumulators if key[:3] == (statistic_key(metric), sliced, (run,))]
        with np.errstate(all="ignore"):
            reducers = [self._accumulators[key].reducer(self._totals[key]) for key in keys]
            return metric.statistic.combined(reducers, self.samples[run], Layout(self.scheme.observed))

    def _effects(self, metrics: Sequence[Metric]) -> Iterator[Floats]:
        """For each run and metric, how leaving out each unit moves it."""
        for run in range(len(self.samples)):
            scorer, without = self.scorer(run, metrics, 0), self.scheme.jackknife(np.random.default_rng(0))
            values = np.concatenate([scorer(counts)[:, 0] for counts in without], axis=1)
            yield from np.nan_to_num(scorer.estimates - values)

    def _sizes(self, sliced: int) -> list[Size]:
        census = self._totals[TotalKey(ROWS, sliced)].by_unit[:, 0]
        inside = np.broadcast_to(census.sum(axis=-1).T, (3, len(census)))
        rows = np.concatenate([census[:, 0], census[:, 0].sum(axis=0) - census[:, 0]])
        return sizes_of(inside, None if self.scheme.independent_rows else _units_in(rows, self.scheme))


def _in_order(rows: Floats, strata: Totals | None) -> tuple[Indices, Ints]:
    """The units that have rows, stratum by stratum, and their strata."""
    filled = np.flatnonzero(rows)
    if strata is None:
        return filled, np.zeros(len(filled), np.int32)
    mean, square = strata.by_unit[0, 0][:, filled] / rows[filled]
    if (square != mean**2).any():
        raise spans_strata()
    order = np.argsort(mean, kind="stable")
    return filled[order], mean[order].astype(np.int32)


def _units_in(rows: Floats, scheme: Scheme) -> Floats:
    """From `[subsets, units]`: each subset's clusters or runs. How many bundles it reaches tells their number."""
    reached: Floats = np.count_nonzero(rows, axis=1).astype(np.float64)
    if scheme.size == scheme.units:
        return reached
    hinted = -scheme.units * np.log1p(-reached / (scheme.units + 1))
    by_share = scheme.size * rows.sum(axis=1) / rows.sum(axis=1)[[0, len(rows) // 2]].sum()
    guess = np.where(reached < scheme.units, hinted, np.maximum(hinted, by_share))
    units: Floats = np.minimum(np.rint(guess), np.minimum(rows.sum(axis=1), scheme.size))
    return units


def conclude(
    pilot: Pilot,
    assignment: Assignment,
    accumulators: Mapping[TotalKey, Accumulator],
    totals: Mapping[TotalKey, Totals],
    gaps: Gaps,
    *joined: Any,
) -> Outcome[PredictionsResult]:
    """Resample the units. That takes no longer for a billion rows than for a few thousand."""
    table, units = pilot.table, MergedUnits(pilot, assignment, accumulators, totals, *joined)
    data = copy.copy(pilot.data)
    data.samples, data.slicings, data.notices = units.samples, units.slicings, copy.deepcopy(data.notices)
    data.sampling = replace(data.sampling, rows=units.subsets[0].size.rows, assumed=assignment.assumed)
    data.omitted, data.ids = set(), None
    data.notices.withdraw("dropped_rows", "missing_truth", "empty_text", "unranked_queries")
    data.note_gaps(gaps)
    tables = {INLINE: table.manifest.table(pl.DataFrame())}
    plan = UnitsPlan(table.request, data, pilot.curves, units, tables, table.limits)
    return plan.finish(merge(map(plan.run, range(len(plan.chunk_sizes)))))
