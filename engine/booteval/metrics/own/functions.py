"""A caller's Python function as a metric. It is called on each resample's rows."""

import math
import threading
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from booteval.arrays import Array, Counts, Floats, Indices, Reducer
from booteval.errors import InputError, quote
from booteval.kernels.compiler import kernel
from booteval.metrics.metric import (
    WITH_LABELS,
    Arguments,
    Computation,
    IntervalFamily,
    Metric,
    Reads,
    Scale,
)
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.sweeps import Sweeps
from booteval.schema.catalogue import Direction, Need

_one_call = (
    threading.RLock()
)  # a function need not be safe for threads, and they would only wait for each other
_ROWS_AT_ONCE = 1 << 15  # of several resamples, whose columns are gathered together and stay in the cache


@kernel
def _repeated(times: Array, rows: Indices, out: Indices) -> None:
    """For each resample in turn, write each row so many times.

    Writing the first four unasked spares a branch that is hard to predict.
    """
    end = 0
    for resample in range(len(times)):
        for place, row in enumerate(rows):
            count = int(times[resample, place])
            out[end] = out[end + 1] = out[end + 2] = out[end + 3] = row
            for more in range(4, count):
                out[end + more] = row
            end += count


def _resamples(times: Array, rows: Indices, columns: list[Array]) -> Iterator[list[Array]]:
    """The columns on each resample's rows. `times` is `[resamples, rows]`."""
    step = max(_ROWS_AT_ONCE // max(len(rows), 1), 1)
    for part in (times[first : first + step] for first in range(0, len(times), step)):
        ends = np.cumsum(part.sum(axis=1, dtype=np.intp)).tolist()
        drawn = np.empty(ends[-1] + 4, np.intp)
        _repeated(part, rows, drawn)
        gathered = [column.take(drawn[:-4], axis=0) for column in columns]
        for start, end in pairwise([0, *ends]):
            yield [column[start:end] for column in gathered]


def _calls(name: str, function: Callable[..., Any], needs: Need, pointer: str) -> Sweeps:
    def build(sample: Sample, layout: Layout, _: Arguments) -> Reducer:
        names = {"y_pred": ("y_true", "y_pred"), "value": ("value",)}.get(needs, ("y_true", "y_score"))
        columns = [sample.spelled(column) for column in names]
        grouped, ends = layout.by_group(np.arange(len(sample)))
        copies = None
        if layout.mass is not None and layout.mass is not sample.weight:
            copies = np.rint(layout.mass / (1 if sample.weight is None else sample.weight))

        if sample.weight is not None:
            columns.append(sample.weight)

        def value(given: list[Array]) -> float:
            return float(
                function(*given) if sample.weight is None else function(*given[:-1], sample_weight=given[-1])
            )

        def reduce(counts: Counts) -> Floats:
            values = np.full((len(ends), counts.shape[1]), np.nan)
            with _one_call:
                for group, members in enumerate(np.split(grouped, ends[:-1])):
                    times = np.ascontiguousarray(counts[layout.units_of(members)].T)
                    if copies is not None or times.dtype.kind == "f":
                        times = np.rint(times * (1 if copies is None else copies[members])).clip(0)
                    for resample, given in enumerate(_resamples(times, members, columns)):
                        try:
                            values[group, resample] = value(given) if len(given[0]) else math.nan
                        except Exception as error:  # on a resample or a slice, it is only undefined
                            if counts is layout.observed and len(given[0]) >= len(sample):
                                detail = f"{quote(name)} fails on the data: {type(error).__name__}: {error}"
                                raise InputError("function_failed", detail, pointer) from error
            return values

        return reduce

    return Sweeps(build, cost=100, scratch_bytes=200)


def function_metric(
    name: str,
    function: Callable[..., Any],
    needs: Need,
    better: Direction,
    ends: tuple[float, float],
    pointer: str,
) -> Metric:
    """The metric that a call defines."""
    tasks = {"y_pred": (*WITH_LABELS, "regression"), "value": ("scores",)}.get(needs, WITH_LABELS)
    return Metric(
        name,
        name,
        "A Python function.",
        family="own",
        reads=Reads(tasks, needs),
        computation=Computation(
            _calls(name, function, needs, pointer), lambda summary: summary.values, on_rows_only=True
        ),
        scale=Scale(better, *ends),
        interval=IntervalFamily("bounded" if math.isfinite(ends[1] - ends[0]) else "smooth"),
        undefined_since="the function gives none",
    )
