"""The rows that may be chosen. Their table need have no true values yet, nor a column for them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from booteval.arrays import Bools
from booteval.errors import InputError
from booteval.jobs.labelling.bias import is_biased
from booteval.jobs.labelling.pool import Pool, thinned
from booteval.jobs.metric_choice import choose_metrics
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.encoding import label_chances, predictions_of
from booteval.jobs.predictions.roles import Roles, check_request
from booteval.jobs.predictions.unlabelled import clusters_of
from booteval.limits import Limits
from booteval.metrics.own.corrected import GOLD
from booteval.schema.base import Label
from booteval.schema.choose_rows import ChooseRowsRequest
from booteval.schema.datasets import TableSummary
from booteval.schema.predictions import Columns, PredictionsRequest
from booteval.tables.columns import OUTCOMES, ROW, Column, look_up
from booteval.tables.table import INLINE, Tables


def _to_evaluate(request: ChooseRowsRequest) -> PredictionsRequest:
    return PredictionsRequest.model_construct(**{k: v for k, v in request if k not in ("kind", "budget")})


def _to_come(request: ChooseRowsRequest, names: Mapping[str, list[str]]) -> tuple[str, list[str]]:
    """The table that is to hold the labels, and the columns for them and their chances that it lacks."""
    models = list((request.models or {}).values())
    base = request.dataset or (INLINE if INLINE in names or not models else models[0].dataset or "")
    if base not in names:
        raise InputError("no_data", "Send the rows as data, or the id of an upload as dataset.", "/data")
    golds: list[Columns] = [each.gold for each in (request, *models) if each.gold]
    wanted = [*(golds or [request.y_true or "y_true"]), request.label_chance or "label_chance"]
    absent = (name for name in wanted if isinstance(name, str) and not look_up(names[base], name))
    return base, [
        name for name in dict.fromkeys(absent) if not any(n.startswith(f"{name}.") for n in names[base])
    ]


def check_choice(
    request: ChooseRowsRequest, summaries: Mapping[str, TableSummary], limits: Limits
) -> dict[str, list[str]]:
    """Refuse what the request and the summaries reveal, and name the columns that each table must load."""
    names = {key: [column.name for column in summary.columns] for key, summary in summaries.items()}
    base, absent = _to_come(request, names)
    roles = Roles(asked := _to_evaluate(request), names | {base: names[base] + absent})
    check_request(asked, roles, limits)
    return {key: [name for name in used if name in names[key]] for key, used in roles.columns().items()}


class Candidates:
    """The rows with every prediction: first the labelled ones, then those that were chosen before, then the rest."""

    def __init__(
        self, request: ChooseRowsRequest, tables: Tables, limits: Limits, rng: np.random.Generator
    ) -> None:
        base, absent = _to_come(request, {key: table.frame.columns for key, table in tables.items()})
        frame = tables[base].frame.with_columns(pl.lit(None, pl.Float32).alias(name) for name in absent)
        self.table_rows = frame.height
        table = Arrangement(
            _to_evaluate(request), {**tables, base: replace(tables[base], frame=frame)}, limits
        )
        has_truth = _has_truth(table)
        if not has_truth.any():
            _fill_in_truth(table)
        self.task, reading, samples, read, predicted = predictions_of(table)
        has_truth &= read
        self.judged = GOLD in table.roles.runs[0].further
        self.outputs = reading.available(samples)
        self.runs = table.roles.places

        chance = label_chances(table)
        assert chance is not None
        chosen = has_truth | ~np.isnan(chance)
        labelled, waiting, free = (
            np.flatnonzero(predicted & each) for each in (has_truth, chosen & ~has_truth, ~chosen)
        )
        if not len(free):
            detail = (
                "Every row is labelled or chosen already. Leave the true value blank on those to choose from."
            )
            raise InputError("no_rows", detail, "/data")
        some = thinned(free, request.budget + len(labelled), samples[0].n_classes, rng)
        rows = np.concatenate([labelled, waiting, some])
        self.labelled, self.earlier = len(labelled), len(labelled) + len(waiting)
        self.kept = len(some) / len(free)
        """The share of the free rows that a huge table is first thinned to."""
        self.samples = [sample.take(rows) for sample in samples]
        self.places = table.base[ROW].to_numpy()[rows] if ROW in table.base.columns else rows
        """In the caller's table."""
        self.metrics = choose_metrics(
            request, self.task, self.samples, self.outputs, reading.positive is not None
        )

        self.recorded = chance[rows[: self.earlier]]
        """The earlier rows' chances. NaN for a label that came by another way."""
        mass = np.where(np.arange(len(rows)) < self.earlier, 1, 1 / self.kept)
        self.at_random = (
            self.earlier > 0
            and bool(np.isnan(self.recorded).all())
            and not is_biased(Pool(self.samples, self.labelled, mass, clusters_of(table, rows)))
        )
        """Whether none has a chance, and they look like a random sample."""


def _truth_columns(table: Arrangement) -> list[Column]:
    roles = [run.further[GOLD] for run in table.roles.runs if GOLD in run.further]
    return [table.column(role, role.names()[0]) for role in roles or table.roles.shared.values()]


def _has_truth(table: Arrangement) -> Bools:
    """Where the cells for the labels are filled in. Reading may still find that some hold a mark such as NA."""
    if not (columns := _truth_columns(table)):
        detail = "These rows have ready scores, and nothing to label. For a judge's scores, name gold."
        raise InputError("unused_field", detail, "/gold")
    if GOLD in table.roles.runs[0].further:
        return np.asarray(np.all([~np.isnan(column.numbers(OUTCOMES)) for column in columns], axis=0))
    series = columns[0].stored
    return np.array((series.fill_nan(None) if series.dtype.is_float() else series).is_not_null().to_numpy())


def _fill_in_truth(table: Arrangement) -> None:
    """Give the rows true values that mean nothing, but show the task and its classes."""
    request, run = table.request, table.roles.runs[0]
    if GOLD in run.further:
        return
    if "y_pred" in run.outputs:
        filler = table.column(run.outputs["y_pred"], run.outputs["y_pred"].names()[0]).series
    else:
        role = run.outputs["y_score"]
        classes: list[Label] = [0, 1]
        if isinstance(role.columns, dict):
            classes = list(range(len(role.columns))) if role.positional else list(role.columns)
        elif request.positive_label not in (None, 0, 1):
            classes = [str(request.positive_label), f"not {request.positive_label}"]
        values = pl.Series(request.labels or classes, strict=False)
        filler = values.gather(np.arange(table.base.height, dtype=np.uint32) % len(values))
    table.base = table.base.with_columns(filler.alias(_truth_columns(table)[0].stored.name))
