"""The truth and the models' outputs as arrays, task by task, on all rows and with missing values still in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from booteval.arrays import Array, Bools, Floats
from booteval.errors import InputError, quote, quote_all
from booteval.jobs.predictions.roles import Role, Roles, RunRoles
from booteval.jobs.predictions.task import holds_numbers, possible_tasks
from booteval.limits import Limits
from booteval.metrics import Metric, Sample
from booteval.metrics.registry import resolve
from booteval.schema.base import Label, Task
from booteval.schema.catalogue import Need
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import Column
from booteval.tables.labels import Classes, LabelColumn, label_key

_USE_SCORE = "Send probabilities as y_score, or set task to regression."


@dataclass
class Outputs:
    """A sample per run, and each column's missing rows."""

    samples: list[Sample] = field(default_factory=list)
    labels: list[Label] | None = None
    positive: int | None = None
    available: set[Need] = field(default_factory=lambda: {"y_pred", "y_score", "probabilities", "value"})
    """What every run has."""
    gaps: list[tuple[str | None, Column, Bools]] = field(default_factory=list)
    """The model, or None for the truth; the column; and where it is missing."""


class OutputReader:
    """Reads `Outputs`. `column` finds a role's column by name, in the base table's row order."""

    def __init__(
        self,
        request: PredictionsRequest,
        roles: Roles,
        column: Callable[[Role, str], Column],
        metrics: list[Metric],
        limits: Limits,
    ) -> None:
        self._request, self._roles, self._column, self._metrics, self._limits = (
            request,
            roles,
            column,
            metrics,
            limits,
        )
        self._needs = {metric.needs for metric in metrics} | (
            {"probabilities"} if "calibration" in request.curves else set()
        )
        self._out = Outputs()

    def read(self) -> Outputs:
        """Settle the task, and read every column in its role."""
        roles, tasks = self._roles, possible_tasks(self._request, self._metrics)
        if roles.truth is None:
            self._out.available = {"value"}
            self._out.samples = [
                Sample("scores", prediction=self._numbers(r.model, r.outputs["value"])) for r in roles.runs
            ]
            return self._out
        if any("value" in run.outputs for run in roles.runs):
            raise InputError("invalid_models", "Either every model names a value, or none does.", "/models")
        for role in roles.all():
            self._limits.require("max_classes", len(role.names()), "labels", role.pointer)
        only_predictions = all(list(run.outputs) == ["y_pred"] for run in roles.runs)
        if tasks == {"multilabel"} or (isinstance(roles.truth.columns, dict) and "multilabel" in tasks):
            self._multilabel(roles.truth)
        elif tasks == {"regression"} or (
            "regression" in tasks
            and only_predictions
            and holds_numbers(
                self._request, self._one(roles.truth), [self._one(r.outputs["y_pred"]) for r in roles.runs]
            )
        ):
            self._regression(roles.truth)
        else:
            self._classification(roles.truth, tasks)
        return self._out

    def _one(self, role: Role) -> Column:
        if not isinstance(role.columns, str):
            detail = f"This task takes one column here, not {quote_all(role.names())}. Scores per class go in y_score."
            raise InputError("invalid_columns", detail, role.pointer)
        return self._column(role, role.columns)

    def _noted(self, model: str | None, column: Column, values: Array) -> Array:
        missing = np.isnan(values) if values.dtype.kind == "f" else values < 0
        if missing.any():
            self._out.gaps.append((model, column, missing))
        return values

    def _numbers(self, model: str | None, role: Role, name: str | None = None) -> Floats:
        column = self._one(role) if name is None else self._column(role, name)
        return self._noted(model, column, column.numbers())

    def _regression(self, truth: Role) -> None:
        true = self._numbers(None, truth)
        self._out.available = {"y_pred"}
        for run in self._roles.runs:
            if "y_pred" not in run.outputs:
                raise InputError("unknown_column", "A regression's predictions go in y_pred.", "/y_pred")
            self._out.samples.append(
                Sample("regression", true, self._numbers(run.model, run.outputs["y_pred"]))
            )

    def _classification(self, truth: Role, tasks: set[Task]) -> None:
        request, runs, out = self._request, self._roles.runs, self._out
        true = LabelColumn.read(self._one(truth), self._limits, "For numbers, choose a metric such as rmse.")
        predicted = {
            index: LabelColumn.read(self._one(run.outputs["y_pred"]), self._limits, _USE_SCORE)
            for index, run in enumerate(runs)
            if "y_pred" in run.outputs
        }
        scores = {
            i: self._by_label(run.outputs["y_score"], true)
            for i, run in enumerate(runs)
            if "y_score" in run.outputs
        }
        named = [label for columns in scores.values() for label in columns]
        if request.positive_label is not None and len(true.values) == 1:
            named.append(request.positive_label)
        classes = Classes([true, *predicted.values()], request.labels, named)
        n_classes, out.labels = max(len(classes.labels), 2), classes.labels
        self._limits.require("max_classes", n_classes, "classes", truth.pointer)
        binary = "binary" in tasks and n_classes == 2
        if tasks == {"binary"} and not binary:
            detail = f"A binary task has two classes, but there are {n_classes}: {quote_all(classes.labels)}."
            raise InputError("too_many_classes", detail, "/task")
        for column in predicted.values():
            shared = {label_key(value) for value in column.values} & {
                label_key(value) for value in true.values
            }
            if n_classes > 2 and not shared and column.values and true.values:
                detail = (
                    f"No prediction ({quote_all(column.values)}) is a true label ({quote_all(true.values)})."
                )
                raise InputError("labels_differ", f"{detail} Spell both alike.", column.column.pointer)
        true_codes = self._noted(None, true.column, classes.encode(true))
        out.positive = classes.positive(request.positive_label) if binary else None
        if binary and out.positive is None:
            whole = [resolve(rule.metric) for rule in request.gate] if request.per_class else self._metrics
            needy = [metric.name for metric in whole if metric.needs_positive]
            if needy or scores:
                raise classes.ask_for_positive(needy[0] if needy else "y_score")
        positive = 1 if out.positive is None else out.positive
        for index, run in enumerate(runs):
            columns: dict[str, Any] = {}
            if index in scores:
                columns["score"] = self._scores(run, scores[index], classes, positive if binary else None)
            if index in predicted:
                columns["prediction"] = self._noted(
                    run.model, predicted[index].column, classes.encode(predicted[index])
                )
            elif not binary:
                columns["prediction"] = columns["score"].argmax(axis=1).astype(np.int32)
            elif (above := self._above_threshold(run, columns["score"])) is not None:
                columns["prediction"] = (above if positive else ~above).astype(np.int32)
            self._add(
                Sample(
                    "binary" if binary else "multiclass",
                    true_codes,
                    n_classes=n_classes,
                    positive=positive,
                    **columns,
                )
            )

    def _add(self, sample: Sample) -> None:
        self._out.samples.append(sample)
        if not len(sample.prediction):
            self._out.available.discard("y_pred")
        if not len(sample.score):
            self._out.available -= {"y_score", "probabilities"}

    def _by_label(self, role: Role, true: LabelColumn) -> Mapping[Label, str]:
        """A score's columns by class; nothing for a single column. An array's follow the sorted labels."""
        if isinstance(role.columns, str):
            return {}
        if not role.positional:
            return dict(role.columns.items())
        names, labels = role.names(), self._request.labels
        if labels is None:
            keys = {label_key(value) for value in true.values}
            numbered = keys <= set(range(len(names))) and (0 in keys or (keys == {1} and len(names) == 2))
            labels = list(range(len(names))) if numbered else Classes([true], None).labels
        if len(labels) != len(names):
            detail = (
                f"y_score has {len(names)} columns for the classes {quote_all(labels)}. List them in labels."
            )
            raise InputError("invalid_columns", detail, role.pointer)
        return dict(zip(labels, names, strict=True))

    def _scores(
        self, run: RunRoles, by_label: Mapping[Label, str], classes: Classes, positive: int | None
    ) -> Floats:
        """The positive class's score, or else every class's."""
        role = run.outputs["y_score"]
        names = {classes.require(label, role.pointer): name for label, name in by_label.items()}
        wanted = range(len(classes.labels)) if positive is None else [positive]
        if not by_label and positive is not None:
            names = {positive: role.names()[0]}
        if lacking := [classes.labels[k] for k in wanted if k not in names and k < len(classes.labels)]:
            detail = f"y_score must map each class to a column, and has none for {quote_all(lacking)}."
            raise InputError("invalid_columns", detail, role.pointer)
        if positive is None and len(names) < 2:
            raise InputError(
                "invalid_columns", "A multiclass task needs scores for two classes or more.", role.pointer
            )
        columns = [self._probabilities(run, names[k]) for k in wanted]
        if positive is not None:
            return columns[0]
        score = np.column_stack(columns)
        off = np.abs(score.sum(axis=1) - 1) > 0.015 + 0.0005 * len(columns)
        if off.any():
            self._out.available.discard("probabilities")
            if "probabilities" in self._needs:
                problem = "and the other classes' scores do not add up to 1. Send probabilities."
                self._column(role, names[0]).refuse(off, "not_a_probability", problem)
        return score

    def _probabilities(self, run: RunRoles, name: str) -> Floats:
        """A score, which must be a probability only if a metric needs one."""
        role = run.outputs["y_score"]
        score = self._numbers(run.model, role, name)
        outside = (score < 0) | (score > 1)
        if outside.any():
            self._out.available.discard("probabilities")
            if "probabilities" in self._needs:
                problem = "is not a probability. Send values from 0 to 1, or choose a metric such as roc_auc."
                self._column(role, name).refuse(outside, "not_a_probability", problem)
        return score

    def _above_threshold(self, run: RunRoles, score: Floats) -> Bools | None:
        if run.threshold is not None or not ((score < 0) | (score > 1)).any():
            return score >= run.cut
        if "y_pred" in self._needs:
            detail = (
                f"The scores of {quote(run.model)} run from {np.nanmin(score):g} to {np.nanmax(score):g}, so 0.5 "
                "need not divide the classes. Set threshold to the score from which a row is positive."
            )
            raise InputError("threshold_required", detail, "/threshold")
        return None

    def _multilabel(self, truth: Role) -> None:
        if isinstance(truth.columns, str):
            raise InputError(
                "invalid_columns", "A multilabel task maps each label to a column of 0 and 1.", truth.pointer
            )
        keys = list(truth.columns)

        def names(role: Role) -> list[str]:
            if isinstance(role.columns, str) or set(role.columns) != set(keys):
                detail = f"This must map the same labels to columns as y_true does: {quote_all(keys)}."
                raise InputError("invalid_columns", detail, role.pointer)
            return [role.columns[key] for key in keys]

        def indicators(model: str | None, role: Role) -> Bools:
            flags = np.empty((len(self._column(role, role.names()[0]).series), len(keys)), np.bool_)
            for k, name in enumerate(names(role)):
                values = self._numbers(model, role, name)
                wrong = (values != 0) & (values != 1) & ~np.isnan(values)
                self._column(role, name).refuse(
                    wrong, "not_a_label", "is not 0 or 1. Send probabilities as y_score."
                )
                flags[:, k] = values == 1
            return flags

        true = indicators(None, truth)
        self._out.labels = list(range(len(keys))) if truth.positional else list(keys)
        self._out.available.discard("probabilities")
        for run in self._roles.runs:
            columns: dict[str, Any] = {}
            if "y_score" in run.outputs:
                score = run.outputs["y_score"]
                columns["score"] = np.column_stack(
                    [self._numbers(run.model, score, name) for name in names(score)]
                )
            if "y_pred" in run.outputs:
                columns["prediction"] = indicators(run.model, run.outputs["y_pred"])
            elif (above := self._above_threshold(run, columns["score"])) is not None:
                columns["prediction"] = above
            self._add(Sample("multilabel", true, n_classes=len(keys), **columns))
