"""What the client sends: a request as JSON, and data inline or as a file."""

import inspect
import io
import math
import os
from typing import IO, TYPE_CHECKING, Any

from pydantic import BaseModel

from booteval.errors import InputError
from booteval.limits import MIB, Limits
from booteval.schema.kinds import JobRequest
from booteval.tables.logs import HARNESS_FILE, HELM_FILE
from booteval.tables.options import ReadOptions
from booteval.tables.paths import as_file, open_file
from booteval.tables.sources import read_source
from booteval.tables.table import require_sound

if TYPE_CHECKING:
    import polars as pl

MAX_INLINE_CELLS = 50_000

_LIBRARIES = {"sklearn", "lightgbm", "xgboost"}
_WITHOUT_EFFECT = {"n_jobs", "verbose", "cache_size", "memory"}
_NO_LIMITS = Limits(max_rows=2**62, max_columns=2**62, max_decompressed_bytes=2**62)
"""The service has its own."""


def packed(data: Any, inline: bool, request: JobRequest | None = None) -> dict[str, list[Any]] | bytes:
    """Data that is no single file, as columns for a request's body, if `inline` and they suit it, or else as Arrow."""
    from booteval.api.needs import Needs

    table = read_source(data, _NO_LIMITS, ReadOptions(wanted=lambda _: True))
    require_sound(filter(Needs(request) if request else None, table.frame.columns), table.faulty_columns)
    frame = table.frame.drop(table.faulty_columns, strict=False)
    if inline and _suits_json(frame):
        return frame.to_dict(as_series=False)
    file = io.BytesIO()
    frame.write_ipc(file, compression="zstd")
    return file.getvalue()


def _suits_json(frame: "pl.DataFrame") -> bool:
    """Whether it is small, and free of the dates, infinities and 32-bit numbers that JSON cannot spell."""
    if frame.height * frame.width > MAX_INLINE_CELLS or frame.estimated_size() > MIB:
        return False
    return not any(
        c.dtype.is_temporal() or str(c.dtype) == "Float32" or (c.dtype.is_float() and not c.is_finite().all())
        for c in frame
    )


def as_it_is(data: Any) -> tuple[IO[bytes], dict[str, Any]] | None:
    """A single file, open, and the upload's query. None for other data, which must be `packed`."""
    from booteval.tables.listing import is_one_file

    file = as_file(data)
    if file is None or not (isinstance(file.source, io.BytesIO) or is_one_file(file.source)):
        return None
    name = os.path.basename(str(file.source))  # which an upload would lose
    if file.as_text or name == HELM_FILE or HARNESS_FILE.fullmatch(name):
        return None
    query = ({"charset": file.charset} if file.charset else {}) | ({} if file.header else {"header": "false"})
    return file.source if isinstance(file.source, io.BytesIO) else open_file(file.source), query


def request_fields(request: JobRequest) -> dict[str, Any]:
    """The fields that the caller set, without the data."""
    body = _fields(request) | {"kind": request.kind}
    for spec in (*(request.metrics or ()), *(rule.metric for rule in request.gate)):
        if not isinstance(spec, str) and spec.function:
            detail = f"The function {spec.name!r} cannot be sent to a service. Write it as a formula, or run locally."
            raise InputError("unknown_metric", detail, "/metrics")
    if models := getattr(request, "models", None):
        body["models"] = {name: _fields(model) for name, model in models.items()}
    return body


def _fields(model: BaseModel) -> dict[str, Any]:
    given = model.model_dump(exclude_unset=True, exclude={"data", "estimator", "models"})
    if (estimator := getattr(model, "estimator", None)) is not None:
        given["estimator"] = _spec(estimator) if hasattr(estimator, "fit") else estimator
    return given


def _spec(estimator: Any) -> Any:
    """An estimator object as its class and its changed parameters, which the service then judges."""
    kind = type(estimator)
    if kind.__name__.endswith("Encoder"):
        detail = f"A {kind.__name__} object encodes every column, but the service's takes only text columns."
        remedy = "Leave it out, give the pipeline as specs, or run it with booteval.out_of_bag, locally."
        raise InputError("unknown_estimator", f"{detail} {remedy}", "/estimator")
    if kind.__module__.partition(".")[0] not in _LIBRARIES or kind.__name__ == "ColumnTransformer":
        detail = f"A {kind.__name__} cannot be sent to a service. Run it with booteval.out_of_bag, locally."
        raise InputError("unknown_estimator", detail, "/estimator")
    if kind.__name__ == "Pipeline":
        return [_spec(step) for _, step in estimator.steps if step not in (None, "passthrough")]
    bases = (inspect.signature(base.__init__).parameters.values() for base in reversed(kind.__mro__))  # type: ignore[misc]
    defaults = {parameter.name: repr(parameter.default) for parameters in bases for parameter in parameters}
    params = {
        name: _parameter(value)
        for name, value in estimator.get_params(deep=False).items()
        if name not in _WITHOUT_EFFECT and repr(value) != defaults.get(name)
    }
    return {"type": kind.__name__, "params": params}


def _parameter(value: Any) -> Any:
    if hasattr(value, "fit"):
        return _spec(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value == math.inf:
        return "inf"
    if inspect.isfunction(value) and value.__module__.startswith("sklearn."):
        return value.__name__
    return value
