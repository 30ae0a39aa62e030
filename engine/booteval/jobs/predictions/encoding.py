"""From a table's columns to the numbers that metrics read.

Some of that depends on the table as a whole: its task, its classes, its slices, what its scores mean. An `Encoding`
learns these things once, and then codes any batch of rows alike. A table in memory is a single batch.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from booteval.arrays import Bools, Floats, Indices
from booteval.errors import InputError
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.further_columns import further_columns
from booteval.jobs.slicing import Slicing, read_groups, read_slicings
from booteval.metrics.metric import Metric
from booteval.metrics.own.averaged import GROUP
from booteval.metrics.own.corrected import GOLD
from booteval.metrics.sample import Sample
from booteval.resampling.sampling import Sampling
from booteval.schema.base import Label
from booteval.schema.catalogue import Need
from booteval.tables.columns import Column
from booteval.tables.labels import as_array
from booteval.tasks.reading import Reading
from booteval.tasks.registry import TASKS, recognise
from booteval.tasks.task import Task

Gaps = Counter[tuple[str, str]]
"""How many rows were left out, by the model and its column that lacks a prediction, or under `NO_TRUTH`."""
NO_TRUTH = "", ""


@dataclass(frozen=True)
class Batch:
    """Some rows, encoded. Those that lack a true value or a prediction, or that weigh nothing, are left out."""

    table: Arrangement
    sampling: Sampling
    """Its `kept` are the rows of the table that take part. Clusters and times are numbered within the batch."""
    gaps: Gaps
    notices: list[tuple[str, str]]
    """Warnings, as a code and a message."""
    samples: list[Sample] = field(default_factory=list)
    """One for each run of each model; none if no row takes part."""
    slicings: list[Slicing] = field(default_factory=list)
    every_row: list[Sample] = field(default_factory=list)
    """The `samples` on all rows of the table."""
    unlabelled: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    """The rows of the table that have every prediction, and no true value that counts."""

    def column(self, name: str, pointer: str) -> Column:
        """Any column of the table that holds the truth, on the rows that take part."""
        return Column.of(self.table.base, name, pointer, self.sampling.kept)


def task_of(table: Arrangement) -> Task:
    """The task that a table shows, without scoring any row."""
    return recognise(table.roles.tasks, _reading(table, table.roles.metrics))


def predictions_of(table: Arrangement) -> tuple[Task, Reading, list[Sample], Bools, Bools]:
    """The task, each run's sample on all rows, and which rows have a true value and which every prediction."""
    reading = _reading(table, table.roles.metrics)
    task = recognise(table.roles.tasks, reading)
    samples = task.read(reading)
    reading.forget()
    return task, reading, samples, *_present(table, _missing_cells(table, reading))


def label_chances(table: Arrangement) -> Floats | None:
    """For each row of the table, the chance with which it was chosen to be labelled, or NaN if it was not."""
    if table.roles.label_chance is None:
        return None
    column = Column.of(table.base, table.roles.label_chance, "/label_chance")
    chance = column.numbers()
    problem = (
        "is no chance. Give a number above 0 and at most 1, or leave it blank on a row that was not chosen."
    )
    column.refuse((chance <= 0) | (chance > 1), "out_of_range", problem)
    return chance


class Encoding(BaseModel, frozen=True):
    """What a job makes of its columns. It is plain data, and can be stored as JSON."""

    task: str
    labels: list[Label] | None
    positive: int | None
    outputs: list[Need]
    """Those that every model has."""
    assumptions: list[str]
    """Where scores are not taken as they stand, a sentence that says why."""
    signatures: dict[str, str]
    """By metric, the settings that a score depends on."""
    learned: dict[str, Any]
    """All else that reading has settled, as `Reading.learn` and `read_slicings` keep it."""

    @classmethod
    def learn(cls, table: Arrangement) -> tuple["Encoding", Batch]:
        """The encoding that these rows show, and the rows in it. They must hold every class and every slice."""
        reading = _reading(table, table.roles.metrics)
        task = recognise(table.roles.tasks, reading)
        batch = _read(table, task, reading)
        encoding = cls(
            task=task.name,
            labels=reading.labels,
            positive=reading.positive,
            outputs=sorted(reading.available(batch.samples)),
            assumptions=list(dict.fromkeys(reading.assumptions)),
            signatures=reading.signatures,
            learned=reading.learned,
        )
        return encoding, batch

    def encode(self, table: Arrangement, metrics: Sequence[Metric]) -> Batch:
        """Further rows, with all that these metrics read. A class or a slice that was not learned is an error."""
        reading = replace(_reading(table, metrics), learned=dict(self.learned), is_learning=False)
        return _read(table, TASKS[self.task], reading)


def _reading(table: Arrangement, metrics: Sequence[Metric]) -> Reading:
    roles = table.roles
    return Reading(table.request, roles.shared, roles.runs, table.column, metrics, table.limits, table.items)


def _read(table: Arrangement, task: Task, reading: Reading) -> Batch:
    request = table.request
    samples = [
        sample.with_columns(**further_columns(reading, run))
        for sample, run in zip(task.read(reading), table.roles.runs, strict=True)
    ]
    reading.forget()
    if (chance := label_chances(table)) is not None and GOLD not in samples[0].columns:
        _leave_out_unchosen(table, reading, np.isnan(chance))
    complete, unlabelled, gaps = _complete_rows(table, reading)
    try:
        if complete is not None and not len(complete):
            raise InputError("no_rows", "No row has both a true value and a prediction.", "/data")
        batch = Batch(table, Sampling.read(request, table.base, complete), gaps, reading.notices)
        batch = replace(batch, every_row=samples, unlabelled=unlabelled)
    except InputError as error:
        if reading.is_learning or error.code != "no_rows":
            raise
        return Batch(table, Sampling(0, np.empty(0, np.intp)), gaps, reading.notices)

    sampling, learned, labels = batch.sampling, reading.learned, reading.labels
    if request.strata:
        sampling = replace(sampling, stratum=read_groups(batch.column(request.strata, "/strata"), learned))
    if request.weight:
        weights = batch.column(request.weight, "/weight").numbers()
        mean = reading.learn("mean weight", lambda: float(np.average(weights, weights=sampling.count)))
        sampling = sampling if reading.is_learning else replace(sampling, weight=weights / mean)
    averaged = request.average_over
    groups = {GROUP: read_groups(batch.column(averaged, "/average_over"), learned)} if averaged else {}
    samples = [
        replace(
            (sample if sampling.kept is None else sample.take(sampling.kept)).with_columns(**groups),
            weight=sampling.weight,
            count=sampling.count,
            labels=as_array(labels) if labels else None,
        )
        for sample in samples
    ]
    slicings = read_slicings(request, table.base, sampling.kept, table.limits, learned)
    return replace(batch, sampling=sampling, samples=samples, slicings=slicings)


def _leave_out_unchosen(table: Arrangement, reading: Reading, unchosen: Bools) -> None:
    """A label that came by another way has no known chance, so it counts as missing."""
    if unchosen.all():
        detail = "label_chance is blank in every row. Fill it in for the chosen rows, or remove the column."
        raise InputError("no_rows", detail, "/label_chance")
    has_truth, predicted = _present(table, reading.gaps)
    if ignored := np.count_nonzero(has_truth & predicted & unchosen):
        message = f"{ignored:,} labelled rows have no label_chance, so their labels were not used."
        reading.notices.append(("unchosen_labels", message))
    reading.gaps.append((None, Column.of(table.base, table.roles.label_chance or "", ""), unchosen))


_Missing = list[tuple[str | None, Column, Bools]]


def _missing_cells(table: Arrangement, reading: Reading) -> _Missing:
    missing_cells = list(reading.gaps)
    for run in table.roles.runs:
        if run.table in table.partners and (absent := table.partners[run.table] < 0).any():
            role = next(iter((run.outputs | run.further).values()))
            missing_cells.append((run.model, table.column(role, role.names()[0]), absent))
    return missing_cells


def _present(table: Arrangement, missing_cells: _Missing) -> tuple[Bools, Bools]:
    """Which rows have a true value, and which every prediction."""
    has_truth, predicted = np.ones((2, table.base.height), np.bool_)
    for model, _, missing in missing_cells:
        (has_truth if model is None else predicted)[missing] = False
    return has_truth, predicted


def _complete_rows(table: Arrangement, reading: Reading) -> tuple[Indices | None, Indices, Gaps]:
    """The rows with a truth and every prediction, or None for all; the unlabelled ones; and why rows are left out."""
    missing_cells, gaps = _missing_cells(table, reading), Gaps()
    if not missing_cells:
        return None, np.empty(0, np.intp), gaps
    has_truth, predicted = _present(table, missing_cells)
    for model, column, missing in missing_cells:
        if model is not None and (lacking := missing & has_truth).any():
            if table.request.missing != "drop":
                problem = 'is no prediction. Fill it in, remove the row, or set missing to "drop".'
                column.refuse(lacking, "missing_prediction", problem)
            gaps[model, column.series.name] = int(lacking.sum())
    if not has_truth.all():
        gaps[NO_TRUTH] = int((~has_truth).sum())
    return np.flatnonzero(has_truth & predicted), np.flatnonzero(~has_truth & predicted), gaps
