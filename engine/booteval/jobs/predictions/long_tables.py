"""Long tables, whose rows say which model and which run they belong to. Each such part becomes a table of its own."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from booteval.arrays import Indices
from booteval.errors import InputError, quote, quote_all
from booteval.jobs.predictions.stated import describing_columns, models_of, stated_ids
from booteval.limits import Limits
from booteval.schema.predictions import ModelColumns, PredictionsRequest, Run
from booteval.tables.columns import Column, look_up
from booteval.tables.selection import take
from booteval.tables.table import INLINE, Table, Tables

_RUN_NAME = re.compile(r"(?i)((random|train|training)[ _]?)?(seed|run)([ _]?(id|idx|index))?")


def possible_run_columns(request: PredictionsRequest, names: Sequence[str]) -> list[str]:
    """Where a request states no runs: a table's unused columns that are called as runs are, and then its ids."""
    models = [request, *(request.models or {}).values()]
    ids = stated_ids(request) or ["id"]
    if request.run_column or request.independent or not request.paired or any(model.runs for model in models):
        return []
    used = [*ids, *describing_columns(request)]
    used += [getattr(model, role) for model in models for role in Run.column_fields()]
    taken = {look_up(names, name) for name in used if name and isinstance(name, str)}
    runs = [n for n in names if n not in taken and _RUN_NAME.fullmatch(n)]
    present = [look_up(names, n) for n in ids]
    return [runs[0], *filter(None, present)] if runs and all(present) else []


def rows_by_value(column: Column, what: str, limits: Limits, others: int = 0) -> dict[str, Indices]:
    """The rows of each model or run that a column names, in the order in which those first appear."""
    codes, values = column.codes()
    column.refuse(codes < 0, "missing_value", f"names no {what}. Fill it in.")
    limits.require("max_models", others + len(values), "models and runs", column.pointer)
    rows = {str(value): np.flatnonzero(codes == code) for code, value in enumerate(values)}
    return dict(sorted(rows.items(), key=lambda item: int(item[1][0])))


class Splitting:
    """A request and its tables, split until each model and each run has a dataset of its own."""

    def __init__(self, request: PredictionsRequest, tables: Tables, limits: Limits) -> None:
        self.request, self.tables, self._limits = request, dict(tables), limits
        self.run_column: str | None = None
        self.run_names: dict[str, list[str]] = {}
        """By model, its runs as that column calls them."""

    def by_model(self, name: str, long: Sequence[str]) -> None:
        """Split the `long` tables by a column of models, in the order in which those first appear."""
        models: dict[str, ModelColumns] = {}
        stated = models_of(self.request)
        for prefix, model in stated.items():
            if (key := model.dataset or self._base) not in long:
                models[prefix] = model
                continue
            for value, part in self._parts(key, name, "/model_column", "model", len(models)).items():
                models[f"{prefix} {value}" if len(stated) > 1 else value] = model.model_copy(
                    update={"dataset": part}
                )
        self._replace(models, long, name, "model_column")

    def by_run(self, name: str, long: Sequence[str]) -> None:
        """Split the `long` tables by a column of runs. A model with one value there has no runs."""
        models = models_of(self.request, "model")
        for called, model in models.items():
            if (key := model.dataset or self._base) not in long:
                continue
            if model.runs:
                raise InputError("invalid_models", "Give either runs or run_column, not both.", "/run_column")
            parts = self._parts(key, name, "/run_column", name, sum(map(len, self.run_names.values())))
            if self.request.paired_runs:
                parts = dict(sorted(parts.items()))
            run = Run.model_construct(**{field: getattr(model, field) for field in Run.model_fields})
            runs = [run.model_copy(update={"dataset": part}) for part in parts.values()]
            models[called] = model.model_copy(
                update={"dataset": runs[0].dataset, "runs": runs if runs[1:] else None}
            )
            self.run_names[called] = list(parts)
        self.run_column = name
        self._replace(models, long, name, "run_column")

    def assumed_runs(self) -> str | None:
        """An unused column such as `seed`, if it is crossed with the ids in some model's table.

        No id may come twice in a run, and a run must hold most of the ids, or else its values are just repeats.
        """
        for model in models_of(self.request).values():
            table = self.tables.get(model.dataset or self._base)
            if table and (columns := possible_run_columns(self.request, table.frame.columns)):
                frame = table.frame.select(pl.selectors.by_name(columns))
                runs, items = frame.to_series().n_unique(), frame.drop(frame.columns[0]).n_unique()
                if runs > 1 and frame.n_unique() == frame.height > runs * items / 2:
                    return columns[0]
        return None

    @property
    def _base(self) -> str:
        return self.request.dataset or INLINE

    def _parts(self, key: str, name: str, pointer: str, what: str, others: int) -> dict[str, str]:
        """By each value of a column, the key of a new table with its rows."""
        table = self.tables[key]
        parts = rows_by_value(Column.of(table.frame, name, pointer), what, self._limits, others)
        for value, rows in parts.items():
            part = Table(take(table.frame, rows), table.digest, f"{table.name}, {what} {value}")
            self.tables[f"{key}\0{value}"] = part
        return {value: f"{key}\0{value}" for value in parts}

    def _replace(
        self, models: Mapping[str, ModelColumns], long: Sequence[str], name: str, field: str
    ) -> None:
        """The true values of a table that was split are those of its first part."""
        base = self._base if self._base in self.tables else None
        if base in long:
            base = next((key for key in self.tables if key.startswith(f"{base}\0")), None)
            if base is None:
                detail = f"{quote(name)} is in the table of true values, where no model's predictions are."
                raise InputError("unused_field", detail, f"/{field}")
        self.tables = {key: table for key, table in self.tables.items() if key not in long}
        moved = dict.fromkeys(ModelColumns.model_fields.keys() - {"threshold", "columns"})
        self.request = self.request.model_copy(
            update=moved | {"models": models, "dataset": base or None, field: None}
        )


def require_paired_runs(runs: Mapping[str, Sequence[object]]) -> None:
    """Every model must have the same runs: by name, or else by their number."""
    (first, ours), *others = runs.items()
    if not others or len(ours) < 2:
        detail = "paired_runs goes with several models that each have runs, from runs or run_column."
        raise InputError("unused_field", detail, "/paired_runs")
    for other, theirs in others:
        if list(theirs) != list(ours):
            detail = (
                f"{quote(first)} has the runs {quote_all(ours)}, but {quote(other)} has {quote_all(theirs)}."
            )
            raise InputError(
                "invalid_models", f"{detail} With paired_runs they must be the same.", "/paired_runs"
            )
