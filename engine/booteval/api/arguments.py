"""From the arguments of a Python call to a request and the sources of its tables.

The local functions and the client share this, so that they take the same calls.
"""

from collections.abc import Mapping
from typing import Any

from booteval.api.forks import fork_safe
from booteval.errors import InputError
from booteval.jobs.kinds import job_request, kind_named
from booteval.limits import Limits, local_limits
from booteval.schema.kinds import JobRequest
from booteval.tables.sources import read_source
from booteval.tables.table import INLINE

Sources = dict[str, Any]
"""By table key: a path, or anything that `from_python` takes."""

_SHARED_ROLES = ("y_true", "target", "weight", "count", "cluster", "strata")
_OUTPUT_ROLES = ("y_pred", "y_score", "value")


class _Arrays:
    """Collects the arrays that a call gives in place of column names."""

    def __init__(self, data: Any, limits: Limits | None) -> None:
        self._data, self._limits = data, limits
        self._columns: dict[str, Any] = {}

    def named(self, value: Any, name: str) -> Any:
        """The value if it names columns already; otherwise the name of the column that now holds it."""
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, Mapping):
            return {str(label): self.named(column, f"{name}.{label}") for label, column in value.items()}
        if self._data is not None and not isinstance(self._data, Mapping):
            self._data = fork_safe(_columns_of, self._data, self._limits or local_limits())
        while name in self._columns or name in (self._data or ()):
            name += "_"
        self._columns[name] = value
        return name

    def within(self, fields: Mapping[str, Any], roles: tuple[str, ...], prefix: str = "") -> dict[str, Any]:
        """The fields, with column names for the arrays among the `roles`."""
        return {
            key: self.named(value, prefix + key) if key in roles else value for key, value in fields.items()
        }

    def of_model(self, model: Any, prefix: str) -> Any:
        if not isinstance(model, Mapping):
            return model
        fields = self.within(model, _OUTPUT_ROLES, prefix)
        if isinstance(runs := model.get("runs"), list | tuple):
            fields["runs"] = [self.of_model(run, f"{prefix}run{index} ") for index, run in enumerate(runs)]
        return fields

    def source(self) -> Any:
        """The data and the arrays, as one source."""
        return {**(self._data or {}), **self._columns} if self._columns else self._data


def call(
    kind: str, data: Any, fields: Mapping[str, Any], limits: Limits | None = None
) -> tuple[JobRequest, Sources]:
    """Any field that names a column may hold the column itself, and a model's `dataset` a table or a path."""
    arrays, sources = (
        _Arrays(_with_columns(data) if "features" in kind_named(kind).request.model_fields else data, limits),
        {},
    )
    named = arrays.of_model(arrays.within(fields, _SHARED_ROLES), "")
    if isinstance(slices := named.get("slices"), str | Mapping):
        named["slices"] = (
            [slices] if isinstance(slices, str) else [arrays.named(v, k) for k, v in slices.items()]
        )
    if isinstance(models := named.get("models"), Mapping):
        named["models"] = {name: arrays.of_model(model, f"{name} ") for name, model in models.items()}
        for name, model in named["models"].items():
            if (
                isinstance(model, dict)
                and model.get("dataset") is not None
                and not _is_upload(model["dataset"])
            ):
                sources[name], model["dataset"] = model["dataset"], name
    if isinstance(named.get("metrics"), str):
        named["metrics"] = [named["metrics"]]
    for name in ("positive_label", "labels"):
        if hasattr(named.get(name), "tolist"):
            named[name] = named[name].tolist()
    main = arrays.source()
    return job_request({"kind": kind} | named), sources if main is None else {INLINE: main, **sources}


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
