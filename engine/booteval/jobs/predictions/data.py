"""A predictions job's data, checked: the rows that take part, each model's samples, and the metrics."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Array, Ints
from booteval.errors import InputError, pointer_step, quote, rows_in_words
from booteval.jobs.metric_choice import choose_metrics
from booteval.jobs.notices import Notices
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.design import assume_design
from booteval.jobs.predictions.further_columns import further_columns
from booteval.jobs.predictions.repeats import with_trials
from booteval.jobs.predictions.roles import Roles
from booteval.jobs.slicing import empty_slices, read_slicings
from booteval.limits import Limits
from booteval.metrics.best_threshold import best_threshold
from booteval.metrics.decisions import decided
from booteval.metrics.metric import Metric
from booteval.metrics.own.averaged import GROUP, averaged
from booteval.metrics.own.corrected import GOLD, corrected
from booteval.metrics.registry import REGISTRY, as_requested, resolve
from booteval.metrics.sample import Sample
from booteval.resampling.sampling import Sampling
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import Column
from booteval.tables.labels import as_array
from booteval.tables.table import Tables
from booteval.tasks.reading import Reading
from booteval.tasks.registry import recognise
from booteval.tasks.task import Task

Gap = tuple[str, str]
"""A model, and its column that lacks a prediction."""
NO_TRUTH: Gap = "", ""


class JobData:
    """Everything that is read from the tables."""

    def __init__(self, request: PredictionsRequest, tables: Tables, limits: Limits) -> None:
        arranged, given = Arrangement(request, tables, limits), tables
        request, tables, roles, base = arranged.request, arranged.tables, arranged.roles, arranged.base
        partners, column, drop = arranged.partners, arranged.column, request.missing == "drop"
        reading = Reading(request, roles.shared, roles.runs, column, roles.metrics, limits)
        self.task = recognise(roles.tasks, reading)
        samples = [
            sample.with_columns(**further_columns(reading, run))
            for sample, run in zip(self.task.read(reading), roles.runs, strict=True)
        ]
        reading.forget()
        for run in roles.runs:
            if run.table in partners and (absent := partners[run.table] < 0).any():
                role = next(iter((run.outputs | run.further).values()))
                reading.gaps.append((run.model, column(role, role.names()[0]), absent))
        self.notices = Notices()
        self.assumptions = list(dict.fromkeys(reading.assumptions))
        for assumption in self.assumptions:
            self.notices.add("scores_reread", assumption)
        for code, message in [*reading.notices, *(note for table in given.values() for note in table.notes)]:
            self.notices.add(code, message)
        self.signatures = reading.signatures
        self.omitted: set[str] = set()
        """The models that lack predictions for some rows."""
        for key, rows in partners.items():
            if extra := tables[key].frame.height - np.count_nonzero(np.bincount(rows + 1)[1:]):
                self.omitted |= {run.model for run in roles.runs if run.table == roles.base}
                message = (
                    f"{extra:,} rows of {tables[key].name!r} have no partner in the one that holds the truth."
                )
                self.notices.add("dropped_rows", f"{message} They were left out.")
        self.gaps = Counter[Gap]()
        """How many rows were left out for each cause."""
        self.sampling = Sampling.read(request, base, self._complete_rows(reading, base.height, drop))
        self.note_gaps(self.gaps)
        kept = self.sampling.kept
        self.ids = arranged.ids(kept)
        self.labels, self.positive = reading.labels, reading.positive
        self.samples: list[Sample] = [
            replace(
                s if kept is None else s.take(kept),
                weight=self.sampling.weight,
                count=self.sampling.count,
                labels=as_array(self.labels) if self.labels else None,
            )
            for s in samples
        ]
        self.runs = {
            name: [i for i, run in enumerate(roles.runs) if run.model == name] for name in roles.models
        }
        """Each model's places in `samples`."""
        self.thresholds = [None if "y_pred" in run.outputs else run.cut for run in roles.runs]
        """For each run whose labels come from its scores, the score from which a row is positive."""
        available = reading.available(samples)
        self.metrics = choose_metrics(request, self.task, self.samples, available, self.positive is not None)
        for metric in self.metrics:
            if (
                metric.computation.undefined_rows
                and (rows := np.flatnonzero(metric.computation.undefined_rows(self.samples[0]))).size
            ):
                truth = Column.of(base, reading.truth.names()[0], "", kept)
                cause = truth.error(
                    "", int(rows[0]), f"{metric.name} has no value, since {metric.undefined_since}."
                )
                self.notices.add("undefined_metric", cause.detail)
        if len(self.labels or ()) == 1:  # the second class has no name
            self.metrics = [metric for metric in self.metrics if not metric.label]
        _require_thresholds_used(request, roles, self.task, self.metrics)
        if any(judged := [GOLD in run.further for run in roles.runs]):
            if not all(judged):
                raise InputError("invalid_models", "Either every model names gold, or none does.", "/models")
            self.metrics = corrected(self.metrics, as_requested(REGISTRY["mean"], request), self.samples)
        if request.select and request.tunes_threshold:
            self._tune_thresholds(resolve(request.select.metric))
        self.slicings = read_slicings(request, base, kept, limits)
        self.sampling, self.samples = with_trials(
            arranged, self.sampling, self.samples, self.metrics, [slicing.group for slicing in self.slicings]
        )
        if arranged.clustered_by_id and self.sampling.cluster is not None:
            self.sampling = self.sampling.clustered(self.sampling.cluster, "Rows with the same id")
        elif not request.states_design and self.sampling.cluster is None:
            ids = [Column.of(base, name, "/independent", kept) for name in arranged.possible_groups()]
            groups = [slicing.group for slicing in self.slicings]
            if request.average_over:
                groups.append(Column.of(base, request.average_over, "/average_over", kept).groups())
            self.sampling = assume_design(
                self.sampling, self.task, self.metrics, self.samples, ids, groups, request.method != "auto"
            )
        if request.average_over:
            self._average_over(Column.of(base, request.average_over, "/average_over", kept).groups())
        self.empty_slices = empty_slices(request, base, kept, self.notices)

    def _tune_thresholds(self, metric: Metric) -> None:
        if self.task.name != "binary":
            raise InputError(
                "invalid_selection", f"A {self.task.name} task has no one threshold to select.", "/select"
            )
        for runs in self.runs.values():
            threshold = best_threshold(metric, [self.samples[run] for run in runs])
            for run in runs:
                self.samples[run], self.thresholds[run] = decided(self.samples[run], threshold), threshold

    def _average_over(self, group: Ints) -> None:
        self.samples = [sample.with_columns(**{GROUP: group}) for sample in self.samples]
        self.metrics = list(map(averaged, self.metrics))
        self.sampling = self.sampling.within(group)

    def _complete_rows(self, reading: Reading, rows: int, drop: bool) -> Array | None:
        """The rows with a truth and every prediction, or None for all."""
        if not reading.gaps:
            return None
        has_truth = np.ones(rows, np.bool_)
        for model, _, missing in reading.gaps:
            if model is None:
                has_truth &= ~missing
        complete = has_truth.copy()
        for model, column, missing in reading.gaps:
            if model is not None and (lacking := missing & has_truth).any():
                if not drop:
                    problem = 'is no prediction. Fill it in, remove the row, or set missing to "drop".'
                    column.refuse(lacking, "missing_prediction", problem)
                complete &= ~lacking
                self.gaps[model, column.series.name] = int(lacking.sum())
        if not complete.any():
            raise InputError("no_rows", "No row has both a true value and a prediction.", "/data")
        if not has_truth.all():
            self.gaps[NO_TRUTH] = int(rows - has_truth.sum())
        return np.flatnonzero(complete)

    def note_gaps(self, gaps: Counter[Gap]) -> None:
        """Warn of the rows that were left out. A model that lacks some can pass no gate."""
        for (model, column), rows in gaps.items():
            if model:
                self.omitted.add(model)
                message = f"Column {quote(column)} of {quote(model)} lacks {rows_in_words(rows)}."
                self.notices.add("dropped_rows", f"{message} They were left out for all models.")
        self.notices.without_truth(gaps[NO_TRUTH])


def _require_thresholds_used(
    request: PredictionsRequest, roles: Roles, task: Task, metrics: Sequence[Metric]
) -> None:
    has_labels = "threshold" in task.options and any(metric.reads.output == "y_pred" for metric in metrics)
    deciding = {run.model for run in roles.runs if has_labels and "y_pred" not in run.outputs}
    own = {name for name, model in (request.models or {}).items() if model.threshold is not None}
    unused = [f"/models{pointer_step(name)}" for name in sorted(own - deciding)]
    weighed = any(
        metric.name == "net_benefit" and request.threshold in metric.arguments.values() for metric in metrics
    )
    if request.threshold is not None and not deciding - own and not weighed:
        unused.append("")
    if unused:
        cause = "the labels come from y_pred" if has_labels else "no metric reads labels that it would decide"
        remedy = (
            "Leave y_pred out to decide from y_score, or leave threshold out."
            if has_labels
            else "Leave it out."
        )
        raise InputError(
            "unused_field", f"threshold would go unused, since {cause}. {remedy}", f"{unused[0]}/threshold"
        )
