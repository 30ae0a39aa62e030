"""From the arguments of a Python call to a request and the sources of its tables.

The local functions and the client share this, so that they take the same calls.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from booteval.api.forks import fork_safe
from booteval.api.own_metrics import as_spec
from booteval.errors import InputError
from booteval.jobs.kinds import job_request, kind_named
from booteval.limits import Limits, local_limits
from booteval.schema.kinds import JobRequest
from booteval.schema.predictions import PredictionsFields, Run
from booteval.schema.request import Either
from booteval.tables.paths import File, Lines, References, as_file
from booteval.tables.sources import read_source
from booteval.tables.table import INLINE

Sources = dict[str, Any]
"""By table key: anything that `read_source` takes."""

OUTPUT_ROLES = Run.column_fields()
TEXT_METRIC = re.compile(r"(?i)\s*(bleu|chrf|[twc]er|exact_match|rouge[-_ ]?\w)\b")
"""By name, since a client does not load the metrics."""
_HISTORY = "the history"
_MOST_NAMES = 10
_MAY_BE_ARRAYS = {"positive_label", "labels", "thresholds"}


class _Arrays:
    """Collects the arrays that a call gives in place of column names."""

    def __init__(self, data: Any, limits: Limits | None) -> None:
        self._data, self._limits = data, limits
        self._columns: dict[str, Any] = {}

    def named(self, value: Any, name: str) -> Any:
        """The value if it names columns already; otherwise the name of the column that now holds it."""
        if value is None or isinstance(value, str):
            return value
        if name == "cluster" and _names_groupings(value):
            return value
        if isinstance(value, Mapping):
            return {str(label): self.named(column, f"{name}.{label}") for label, column in value.items()}
        if (
            (name in ("cluster", "id") or (name == "y_true" and self._may_hold(value)))
            and (name == "id" or not self._columns or (name == "cluster" and self._may_hold(value)))
            and isinstance(value, list | tuple)
            and len(value) <= _MOST_NAMES
            and all(isinstance(item, str) for item in value)
            and len(set(value)) == len(value)
        ):
            return value  # as values, these would put no two rows together
        if self._data is not None and not isinstance(self._data, Mapping):
            self._data = fork_safe(_columns_of, self._data, self._limits or local_limits())
        while name in self._columns or name in (self._data or ()):
            name += "_"
        self._columns[name] = value
        return name

    def _may_hold(self, names: Any) -> bool:
        """Whether a list can be names of the data's columns."""
        if self._data is None or not isinstance(names, list):
            return False
        known = self._data if isinstance(self._data, Mapping) else getattr(self._data, "columns", None)
        return known is None or any(isinstance(name, str) and name in known for name in names[:_MOST_NAMES])

    def within(self, fields: Mapping[str, Any], roles: list[str], prefix: str = "") -> dict[str, Any]:
        """The fields, with column names for the arrays among the `roles`."""
        return {
            key: self.named(value, prefix + key) if key in roles else value for key, value in fields.items()
        }

    def of_model(self, model: Any, prefix: str) -> Any:
        if not isinstance(model, Mapping):
            return model
        fields = self.within(model, OUTPUT_ROLES, prefix)
        if isinstance(runs := model.get("runs"), list | tuple):
            fields["runs"] = [self.of_model(run, f"{prefix}run{index} ") for index, run in enumerate(runs)]
        return fields

    def source(self) -> Any:
        """The data and the arrays, as one source."""
        return {**(self._data or {}), **self._columns} if self._columns else self._data


def _names_groupings(cluster: Any) -> bool:
    """Whether `cluster` holds a pair's two sides or a combination of columns, and not a column's values."""
    if isinstance(cluster, list) and len(cluster) <= _MOST_NAMES:
        return any(isinstance(each, list) or _names_groupings(each) for each in cluster)
    return isinstance(cluster, Either) or (isinstance(cluster, Mapping) and "either" in cluster)


def call(
    kind: str, data: Any, fields: Mapping[str, Any], limits: Limits | None = None
) -> tuple[JobRequest, Sources]:
    """Any field that names a column may hold the column itself, and a model's `dataset` a table or a path.

    `truth` is a table or file of true values, which makes `data` the models' own.
    """
    data, fields = as_file(data) or data, dict(fields)
    if (truth := fields.pop("truth", None)) is not None:
        data, fields = _truth_source(truth), _apart_from_truth(data, fields)
    schema = kind_named(kind).request
    arrays = _Arrays(_with_columns(data) if "features" in schema.model_fields else data, limits)
    shared = [name for name in schema.column_fields() if name not in OUTPUT_ROLES]
    fields = arrays.of_model(arrays.within(fields, shared), "")
    if isinstance(slices := fields.get("slices"), str | Mapping):
        if isinstance(slices, str) or isinstance(slices.get("column"), str):
            fields["slices"] = [slices]
        else:
            fields["slices"] = [arrays.named(column, name) for name, column in slices.items()]
    if isinstance(models := fields.get("models"), Mapping):
        fields["models"] = {name: arrays.of_model(model, f"{name} ") for name, model in models.items()}
    sources = _take_datasets(fields.get("models"), fields.get("runs"))
    history = fields.get("history")
    if history is not None and not _is_upload(history):
        fields["history"] = _HISTORY
    request = job_request({"kind": kind} | _as_in_json(fields))
    if (main := arrays.source()) is not None:
        sources = {INLINE: main, **sources}
    if isinstance(request, PredictionsFields):
        sources = {key: _described(source, request, len(sources) > 1) for key, source in sources.items()}
    if fields.get("history") == _HISTORY:
        sources[_HISTORY] = as_file(history) or history
    return request, sources


def _take_datasets(models: Any, runs: Any) -> Sources:
    """Each model's and run's own data. Its `dataset` is left with the key: the name of the first that has that data."""
    owners = dict(models) if isinstance(models, Mapping) else {}
    for name, model in (owners or {"model": {"runs": runs}}).copy().items():
        if isinstance(model, Mapping) and isinstance(model.get("runs"), list):
            owners |= {f"{name}, run {number}": run for number, run in enumerate(model["runs"], 1)}
    sources: Sources = {}
    keys: dict[int, str] = {}
    for name, model in owners.items():
        if isinstance(model, dict) and (data := model.get("dataset")) is not None and not _is_upload(data):
            model["dataset"] = keys.setdefault(id(data), name)
            if model["dataset"] == name:
                sources[name] = as_file(data) or data
    return sources


def _as_in_json(fields: dict[str, Any]) -> dict[str, Any]:
    """With lists for arrays, and with objects for functions and for Python's short forms."""
    fields = fields | {name: _as_list(fields[name]) for name in fields.keys() & _MAY_BE_ARRAYS}
    if isinstance(where := fields.get("where"), Mapping):
        fields["where"] = {name: _as_list(values) for name, values in where.items()}
    if (metrics := fields.get("metrics")) is not None:
        fields["metrics"] = list(map(as_spec, metrics if isinstance(metrics, list | tuple) else [metrics]))
    if isinstance(gate := fields.get("gate"), list):
        fields["gate"] = [
            rule | {"metric": as_spec(rule["metric"])}
            if isinstance(rule, dict) and "metric" in rule
            else rule
            for rule in gate
        ]
    if isinstance(fields.get("select"), str):
        fields["select"] = {"metric": fields["select"]}
    return fields


def _as_list(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _described(source: Any, request: PredictionsFields, is_one_of_several: bool) -> Any:
    """A file with what the request says about it: whether it holds texts, and whether it may be plain lines."""
    columns, has_ids = _column_names(request), request.id in ("id", ["id"])
    specs = [*(request.metrics or ()), *(rule.metric for rule in request.gate)]
    names = [
        spec if isinstance(spec, str) else spec.name for spec in specs if not getattr(spec, "is_own", False)
    ]
    holds_text = request.task == "text" or any(map(TEXT_METRIC.match, names))
    texts = frozenset(part for name in columns[1:] for part in (name, *name.split(",")) if holds_text)
    if isinstance(source, References):
        return References(tuple(replace(file, as_text=texts) for file in source.files), has_ids)
    if not isinstance(source, File):
        return source
    file = replace(source, as_text=source.as_text | texts)
    return (
        Lines(file, columns, has_ids)
        if is_one_of_several and request.paired and (has_ids or not request.id)
        else file
    )


def _truth_source(truth: Any) -> Any:
    """A list of files gives several references."""
    if isinstance(truth, list) and truth and all(isinstance(each, str | PathLike | File) for each in truth):
        files = tuple(filter(None, map(as_file, truth)))
        return References(files) if files[1:] else files[0]
    return as_file(truth) or truth


def _apart_from_truth(data: Any, fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields, with `data` as the dataset of each model that has none."""
    outputs = {
        name: fields[name] for name in (*OUTPUT_ROLES, "runs") if name in fields and not fields.get("models")
    }
    if data is None and not fields.get("models") and not fields.get("runs"):
        raise InputError(
            "no_data", "truth goes with a table of predictions. For an array, use y_true.", "/data"
        )
    models = {
        name: {"dataset": data, **model} if isinstance(model, Mapping) else model
        for name, model in (fields.get("models") or {"model": outputs}).items()
    }
    return {name: value for name, value in fields.items() if name not in outputs} | {"models": models}


def _column_names(request: PredictionsFields) -> tuple[str, ...]:
    """Those that show a file to be a table with a header."""
    runs = [run for model in (request.models or {}).values() for run in model.runs or [model]]
    stated = [request.y_true, *(getattr(run, role) for run in runs for role in OUTPUT_ROLES)]
    names = [name for one in stated if one for name in ([one] if isinstance(one, str) else one.values())]
    return ("id", "y_true", *OUTPUT_ROLES, *names)


def _with_columns(data: Any) -> Any:
    """A bare matrix of features as a table."""
    if hasattr(data, "toarray"):
        raise InputError("invalid_data", "A sparse matrix is not read. Pass matrix.toarray().", "/data")
    is_matrix = isinstance(data, list) and data and isinstance(data[0], list | tuple)
    return (
        {"x": data} if is_matrix or (getattr(data, "ndim", 0) == 2 and not hasattr(data, "columns")) else data
    )


def _columns_of(source: Any, limits: Limits) -> dict[str, Any]:
    return read_source(source, limits).frame.to_dict()


def _is_upload(dataset: Any) -> bool:
    return isinstance(dataset, str) and dataset.startswith("ds_") and "." not in dataset
