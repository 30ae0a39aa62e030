"""Each item's trials, for the metrics of repeats."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Indices, Ints
from booteval.errors import InputError, quote_all
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.metrics.metric import Metric
from booteval.metrics.repeats import TRIALS
from booteval.metrics.sample import Sample
from booteval.resampling.sampling import Sampling
from booteval.tables.columns import Column, combinations
from booteval.tables.logs import ITEM, TOOL


def with_trials(
    arranged: Arrangement,
    sampling: Sampling,
    samples: list[Sample],
    metrics: Sequence[Metric],
    slices: Sequence[Ints],
) -> tuple[Sampling, list[Sample]]:
    """The design and the samples where items have several trials: a log's weights, and the counts for pass@k."""
    by_item = arranged.weighted_by_item
    if {TOOL, "epoch"} <= set(arranged.base.columns) and (by_item or not arranged.request.weight):
        sampling, by_item = _items_weigh_alike(arranged, sampling), True
        samples = [replace(sample, weight=sampling.weight) for sample in samples]
    repeated = [metric for metric in metrics if metric.family == "repeats"]
    if not repeated:
        return sampling, samples
    most, kept = max(repeated, key=lambda metric: metric.arguments["k"]), sampling.kept
    if not arranged.roles.id_columns:
        raise InputError(
            "id_required", f"{most.name} needs id, the column that an item's trials share.", "/id"
        )
    ids = [Column.of(arranged.base, name, "/id", kept) for name in arranged.roles.id_columns]
    item = combinations([column.groups() for column in ids])
    count = np.ones(len(item)) if sampling.count is None else sampling.count
    size = np.bincount(item, count)
    first = np.full(len(size), len(item))
    np.minimum.at(first, item, np.arange(len(item)))
    if arranged.request.independent and size.max() > 1:
        detail = f"An item's trials are not independent in {most.name}. Leave independent out."
        raise InputError("invalid_request", detail, "/independent")
    parts = [("/cluster", sampling.cluster), ("/block", sampling.time), *(("/slices", s) for s in slices)]
    for pointer, group in parts:
        if group is not None and (apart := group != group[first][item]).any():
            problem = f"has trials in several groups of {pointer[1:]}, but {most.name} needs them together."
            raise InputError("split_item", _about(ids, int(apart.argmax()), problem), pointer)
    if sampling.cluster is None and sampling.block is None and size.max() > 1:
        sampling = sampling.clustered(item, "Rows with the same id")
    share = np.ones(len(item)) if by_item and sampling.weight is not None else 1 / size[item]

    with_counts = []
    for run, sample in zip(arranged.roles.runs, samples, strict=True):
        role, value = run.outputs["value"], sample["value"]
        whole = arranged.column(role, role.names()[0])
        rows = np.arange(len(whole.series)) if whole.rows is None else whole.rows
        rows = rows if kept is None else rows[kept]
        column = Column(whole.series if kept is None else whole.series.gather(kept), role.pointer, rows)
        problem = f"is not 0 or 1, but {most.name} counts the trials that pass."
        column.refuse((value != 0) & (value != 1), "out_of_range", problem)
        once: Indices | slice = slice(None)
        if whole.rows is not None:  # pairing may repeat a row
            once = np.unique(rows * np.int64(len(size)) + item, return_index=True)[1]
        trials, passed = (np.bincount(item[once], amount[once])[item] for amount in (count, count * value))
        if (few := trials < most.arguments["k"]).any():
            problem = f"has {trials[few][0]:g} trials, too few for {most.key}. Lower k, or add trials."
            raise InputError("too_few_trials", _about(ids, int(few.argmax()), problem), "/metrics")
        with_counts.append(sample.with_columns(**{TRIALS: np.column_stack([share, trials, passed])}))
    return sampling, with_counts


def _items_weigh_alike(arranged: Arrangement, sampling: Sampling) -> Sampling:
    """A tool averages an item's epochs first, so an item that lost some weighs as much as any other."""
    item = combinations([Column.of(arranged.base, name, "/id", sampling.kept).groups() for name in ITEM])
    weight = np.ones(len(item)) if sampling.weight is None else sampling.weight
    totals = np.bincount(item, weight)
    if np.allclose(totals, totals[0]):
        return sampling
    return replace(sampling, weight=weight / totals[item] * totals.mean())


def _about(ids: Sequence[Column], row: int, problem: str) -> str:
    return f"The item {quote_all(column.series[row] for column in ids)} {problem}"
