"""Statistics that are sums of per-row terms: the terms are made once, and a resample is counts × terms."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from booteval.arrays import Array, Bools, Counts, Floats, Indices, Ints, Reducer
from booteval.kernels.compiler import kernel
from booteval.kernels.lanes import AHEAD, LANES, WIDTH, fused, load, padded_width, prefetch, store
from booteval.metrics.accumulator import Accumulator, Totals
from booteval.metrics.metric import (
    IDENTITY,
    Arguments,
    Computation,
    IntervalFamily,
    Link,
    Metric,
    RowValues,
    Statistic,
    Summary,
)
from booteval.metrics.sample import Layout, Sample, sort_by_slot
from booteval.tables.columns import distinct

_TILE = 256  # rows of counts that stay in the L1 cache while each pair of terms passes over them


@dataclass(frozen=True)
class Terms:
    """Entries to add up, bin by bin. By default each row is one entry, and there is one bin."""

    values: Sequence[Array | float]
    bin: Indices | Bools | None = None
    n_bins: int = 1
    row: Indices | None = None


@dataclass(frozen=True, eq=False)
class Sums(Statistic):
    """`[groups, bins, terms, resamples]`."""

    terms: Callable[[Sample, Arguments], Terms]
    keys: Callable[[Sample, Arguments], Sequence[Array]] | None = None
    cost: float = 1.0
    bundles: bool = True
    merges: bool = True
    per_unit: Callable[[Floats], Floats] | None = None
    """Turns each unit's totals into the terms that are added up."""

    def prepare(self, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        reduce = self._by_group(sample, layout, arguments)
        return with_rests(reduce) if layout.with_rest else reduce

    def _by_group(self, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        """Totals by unit where they are fewer than the rows, and otherwise only the entries that there are."""
        terms = self.terms(sample, arguments)
        rows = np.arange(len(sample), dtype=np.int32) if terms.row is None else terms.row
        n_slots = layout.n_groups * terms.n_bins
        if n_slots * len(layout.observed) < len(sample) and not self.per_unit:
            totals = np.zeros((layout.n_groups, terms.n_bins, len(terms.values), len(layout.observed)))
            add_terms(terms, layout, totals)
            return reducer_of(totals)
        order: Indices | slice = slice(None)
        ends = np.array([len(rows)], np.int32)
        if n_slots > 1:
            slot: Any = 0 if terms.bin is None else terms.bin
            if layout.group is not None:
                slot = layout.group[rows].astype(np.int64) * terms.n_bins + slot
            order, ends = sort_by_slot(slot, n_slots)
            rows = rows[order]
        values = np.empty((len(terms.values), len(rows)))
        for into, term in zip(values, terms.values, strict=True):
            into[:] = term[order] if isinstance(term, np.ndarray) else term
        if layout.mass is not None:
            values *= layout.mass[rows]
        unit = layout.units_of(rows)
        if len(layout.observed) < len(sample):
            unit, values, ends = _total_by_unit(unit, values, ends, len(layout.observed))
        values = self.per_unit(values) if self.per_unit else values
        return _reducer(unit, values, ends, (layout.n_groups, terms.n_bins, len(values)))

    def accumulators(self, sample: Sample, layout: Layout, arguments: Arguments) -> list[Accumulator]:
        terms = self.terms(sample, arguments)
        shape = layout.n_groups, terms.n_bins, len(terms.values)
        return [_Sum(lambda batch: self.terms(batch, arguments), shape, layout.with_rest)]

    def passes(self, sample: Sample, rests: int) -> float:
        return self.cost * (sample.n_classes if sample.truth.ndim == 2 else 1)


@dataclass(frozen=True)
class _Sum(Accumulator):
    terms: Callable[[Sample], Terms]
    shape: tuple[int, ...]
    with_rest: bool

    def add(self, batch: Sample, layout: Layout, totals: Totals) -> None:
        add_terms(self.terms(batch), layout, totals.by_unit)

    def reducer(self, totals: Totals) -> Reducer:
        reduce = reducer_of(totals.by_unit)
        return with_rests(reduce) if self.with_rest else reduce


def add_terms(terms: Terms, layout: Layout, totals: Floats) -> None:
    """Add some rows' terms to `[groups, bins, terms, units]`."""
    _, n_bins, n_terms, units = totals.shape
    rows: Indices | slice = slice(None) if terms.row is None else terms.row
    assert layout.unit is not None
    place: Indices = layout.unit[rows]
    if layout.group is not None or terms.bin is not None:
        slot: Any = 0 if terms.bin is None else terms.bin
        slot = slot if layout.group is None else layout.group[rows] * n_bins + slot
        place = slot.astype(np.int32, copy=False) * np.int32(n_terms * units) + place
    mass = None if layout.mass is None else layout.mass[rows]
    for index, term in enumerate(terms.values):
        if isinstance(term, float) and terms.bin is None and terms.row is None:
            totals[:, 0, index] += term * _unit_masses(layout, len(totals), units)
        else:
            amounts = np.atleast_1d(term if mass is None else term * mass)
            amounts = np.ascontiguousarray(amounts, None if amounts.dtype == np.bool_ else np.float64)
            _add_at(totals.reshape(-1)[index * units :], place, amounts)


def _unit_masses(layout: Layout, groups: int, units: int) -> Floats:
    """`[groups, units]`, which every mean on the layout needs."""
    if "masses" not in layout.memo:
        add_terms(Terms([np.ones(1)]), layout, totals := np.zeros((groups, 1, 1, units)))
        layout.memo["masses"] = totals[:, 0, 0]
    masses: Floats = layout.memo["masses"]
    return masses


@kernel
def _add_at(totals: Floats, place: Indices, amounts: Array) -> None:
    """A single amount is every row's."""
    if len(amounts) == 1:
        amount = amounts[0]
        for at in place:
            totals[np.uint32(at)] += amount
    else:
        for row in range(len(place)):
            totals[np.uint32(place[row])] += amounts[row]


def reducer_of(totals: Floats) -> Reducer:
    """From `[groups, bins, terms, units]`. The kernel adds two series at a time, and skips a unit where both are 0."""
    series = totals.reshape(-1, units := totals.shape[-1])
    pairs = (np.vstack([series, np.zeros(units)]) if len(series) % 2 else series).reshape(-1, 2, units)
    pair, unit = np.nonzero(pairs.any(axis=1))
    ends = np.cumsum(np.bincount(pair, minlength=len(pairs)), dtype=np.int32)
    return _reducer(
        unit.astype(np.int32), np.ascontiguousarray(pairs[pair, :, unit].T), ends, totals.shape[:-1]
    )


def _reducer(unit: Ints, values: Floats, ends: Ints, shape: tuple[int, ...]) -> Reducer:
    """A sum for each run of entries and each row of `values`, laid out in this `shape`."""

    def reduce(counts: Counts) -> Floats:
        resamples = counts.shape[1]
        out = np.zeros((len(ends) * len(values), padded_width(resamples)))
        _add_up(counts, unit, values, ends, out)
        return out[: math.prod(shape)].reshape(*shape, -1)[..., :resamples]

    return reduce


def with_rests(reduce: Reducer) -> Reducer:
    """Sums by group, followed by those of the rows outside each group."""

    def with_rest(counts: Counts) -> Floats:
        inside = reduce(counts)
        return np.concatenate([inside, sum_of_others(inside)])

    return with_rest


def sum_of_others(sums: Floats) -> Floats:
    """For each group, the sum of all the others. Rounding cannot make it negative or an empty sum nonzero."""
    others: Floats = sums.sum(axis=0) - sums
    return others


def _total_by_unit(unit: Ints, values: Floats, ends: Ints, units: int) -> tuple[Ints, Floats, Ints]:
    """Add up each cluster's entries first, so that a resample costs clusters and not rows."""
    slot = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
    entry, keys = distinct(slot * units + unit)
    totals = np.array([np.bincount(entry, term, len(keys)) for term in values], np.float64)
    ends = np.cumsum(np.bincount(keys // units, minlength=len(ends)), dtype=np.int32)
    return (keys % units).astype(np.int32), totals, ends


@kernel
def _add_up(counts: Counts, unit: Ints, values: Floats, ends: Ints, out: Floats) -> None:
    terms, last = len(values), len(unit) - 1
    for line in range(0, counts.shape[1], WIDTH):
        start = 0
        for slot, end in enumerate(ends):
            for tile in range(start, end, _TILE):
                # Two terms share each conversion of the counts; an odd last term pairs with itself.
                for a in range(0, terms, 2):
                    b = min(a + 1, terms - 1)
                    into_a, into_b = slot * terms + a, slot * terms + b
                    for first in range(line, min(line + WIDTH, counts.shape[1]), LANES):
                        sum_a, sum_b = load(out, into_a, first), load(out, into_b, first)
                        for entry in range(tile, min(tile + _TILE, end)):
                            prefetch(counts, unit[min(entry + AHEAD, last)], first)
                            count = load(counts, unit[entry], first)
                            sum_a = fused(values[a, entry], count, sum_a)
                            sum_b = fused(values[b, entry], count, sum_b)
                        store(out, into_a, first, sum_a)
                        store(out, into_b, first, sum_b)
            start = end


def mean_of(loss: RowValues, link: Link = IDENTITY, **more: Any) -> Computation:
    """`link` of the weighted mean of a per-row loss. `more` are further fields of the computation."""

    def formula(summary: Summary) -> Floats:
        return link.forward(summary.values[:, 0, 1] / summary.values[:, 0, 0])

    return Computation(_mean_statistic(loss), formula, loss=loss, link=link, **more)


@lru_cache(maxsize=256)
def _mean_statistic(loss: RowValues) -> Sums:
    """Metrics of one loss, such as MSE and RMSE, share one statistic."""
    return Sums(lambda *given: Terms([1.0, loss(*given)]), keys=lambda *given: [loss(*given)])


SHARE = IntervalFamily("proportion", trials=lambda summary: summary.values[:, 0, 0])
"""For the mean of a loss that is 0 or 1."""


def standard_error_of(metric: Metric) -> Metric:
    """The linearised standard error of a mean, as a metric: what studentizing divides by."""
    loss = metric.computation.loss
    assert loss is not None

    def terms(sample: Sample, arguments: Arguments) -> Terms:
        values = loss(sample, arguments)
        return Terms([1.0, values - values.mean()])

    def formula(summary: Summary) -> Floats:
        w, a, ww, wa, aa = np.moveaxis(summary.values[:, 0], 1, 0)
        mean = a / w
        squares = aa - 2 * mean * wa + mean * mean * ww
        error: Floats = np.sqrt(np.where(squares > 1e-12 * aa, squares, 0)) / w
        return error

    statistic = Sums(terms, per_unit=lambda t: np.stack([t[0], t[1], t[0] ** 2, t[0] * t[1], t[1] ** 2]))
    return replace(metric, computation=Computation(statistic, formula))
