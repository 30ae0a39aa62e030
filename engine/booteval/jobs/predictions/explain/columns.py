"""Which of a table's columns the search reads: neither ids, nor those that restate the truth or a prediction."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from booteval.arrays import Array, Ints
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.explain.conditions import Conditions, conditions_of
from booteval.resampling.dependence import names_an_id
from booteval.tables.columns import Column, combinations, distinct
from booteval.tasks.roles import Role

_FIRST_LOOK = 2000  # rows, which show nearly every column to be no copy


def searched_columns(table: Arrangement, data: JobData) -> tuple[list[Conditions], dict[str, str]]:
    """The conditions on the columns to search, and why each other column is left out. A listed one is trusted."""
    conditions, left_out = list[Conditions](), {}
    outputs, errors = list(_outputs(data)), list(_errors(data))
    for name, key in table.roles.explained().items():
        if table.items is not None and key != table.roles.base:
            continue  # its rows are the items' parts
        column, kept = table.column(Role(key, name, "/explain"), name), data.sampling.kept
        column = column if kept is None else Column(column.stored[kept], column.pointer)
        is_listed = table.request.explain is not True
        if not is_listed and names_an_id(name):
            left_out[name] = "it is an id"
        elif not is_listed and _restates(column, outputs, errors):
            left_out[name] = "it restates the truth or a prediction"
        elif not is_listed and _numbers_the_rows(column.stored):
            left_out[name] = "it numbers the rows"
        elif of_column := conditions_of(column, data.sampling.count):
            conditions += of_column
        else:
            left_out[name] = "it makes no groups that are large enough"
    return conditions, left_out


def _numbers_the_rows(series: pl.Series) -> bool:
    return series.dtype.is_integer() and all(
        part.n_unique() == len(part) for part in (series.head(_FIRST_LOOK), series)
    )


def _outputs(data: JobData) -> Iterator[Array]:
    yield data.samples[0].truth
    for sample in data.samples:
        yield from (sample.prediction, sample["value"])
        score = sample.score
        yield from (score.max(axis=1), score.argmax(axis=1)) if score.ndim == 2 else [score]


def _errors(data: JobData) -> Iterator[Array]:
    for sample in data.samples:
        truth, prediction = sample.truth, sample.prediction
        if truth.shape == prediction.shape and sample.n_classes:
            yield truth == prediction
        elif truth.shape == prediction.shape and truth.dtype.kind == prediction.dtype.kind == "f":
            yield from (prediction - truth, np.abs(prediction - truth))
        if sample.n_classes and truth.ndim == 1 and len(score := sample.score):
            if score.ndim == 2:
                yield from (score[np.arange(len(truth)), truth], score.argmax(axis=1) == truth)
            else:
                yield from (np.where(sample.members(), score, 1 - score), (score >= 0.5) == sample.members())


def _restates(column: Column, outputs: Sequence[Array], errors: Sequence[Array]) -> bool:
    """Whether a column renames an output or an error, or is a finer or coarser scale of an output.

    A column that only decides the errors is kept: that is a finding.
    """
    rows = len(column.stored)
    targets = [(target, column.stored.dtype.is_numeric()) for target in outputs]
    targets += [(error, error.dtype.kind == "f" and column.stored.dtype.is_float()) for error in errors]
    targets = [(t, scaled) for t, scaled in targets if t.shape == (rows,) and t.dtype.kind in "biuf"]
    for step in (max(rows // _FIRST_LOOK, 1), 1):
        if targets:
            codes = Column(column.stored.gather_every(step), column.pointer).codes()[0] + 1
            targets = [each for each in targets if _agree(codes, distinct(each[0][::step])[0], each[1])]
    return any(np.ptp(target.astype(float)) for target, _ in targets)


def _agree(ours: Ints, theirs: Ints, as_scales: bool) -> bool:
    """Whether two numberings match one to one or, `as_scales`, one is a monotone function of the other."""
    sizes = sorted(len(distinct(codes)[1]) for codes in (ours, theirs))
    if sizes[1] != combinations([ours, theirs]).max() + 1:
        return False
    if sizes[0] == sizes[1] <= len(ours) / 2:  # where few values repeat, any two columns match one to one
        return True
    orders = (np.diff((side * theirs)[np.lexsort((side * theirs, ours))]) for side in (1, -1))
    return as_scales and sizes[0] > 1 and any((steps >= 0).all() for steps in orders)
