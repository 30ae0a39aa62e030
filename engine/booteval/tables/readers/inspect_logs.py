"""Inspect's logs, as `.eval` archives or as JSON: a row for each sample and epoch."""

import hashlib
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl
from pydantic_core import from_json

from booteval.errors import InputError
from booteval.limits import Limits
from booteval.tables.frames import require_shape
from booteval.tables.readers.log_rows import as_text, log_frame, score_name, short_fields

_HEADERS = ("header.json", "_journal/start.json")  # a run that did not end has only the second
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_HASHED = 100  # characters of a target, since summaries cut long ones short


def is_inspect_archive(names: Sequence[str]) -> bool:
    """From the names in a zip file."""
    return _HEADERS[1] in names or (_HEADERS[0] in names and any(n.startswith("samples/") for n in names))


def is_inspect_log(document: Any) -> bool:
    """Whether a JSON document is one."""
    spec = document.get("eval") if isinstance(document, dict) else None
    return isinstance(spec, dict) and "task_id" in spec


def read_inspect_archive(path: Path, limits: Limits) -> pl.DataFrame:
    """The summaries spare reading each sample's whole conversation."""
    if sys.version_info >= (3, 14):
        import zipfile
    else:
        from backports.zstd import zipfile

    with zipfile.ZipFile(path) as archive:
        names = dict.fromkeys(archive.namelist())
        header = from_json(archive.read(next(name for name in _HEADERS if name in names)))
        if "summaries.json" in names:
            return read_inspect(header, from_json(archive.read("summaries.json")), limits)
        samples = (from_json(archive.read(name)) for name in names if name.startswith("samples/"))
        return read_inspect(header, samples, limits)


def _number(value: Any) -> Any:
    """As Inspect's own metrics read a score. What they would take as 0 with a warning stays text."""
    if type(value) is float:
        return value
    if isinstance(value, str):
        with suppress(ValueError):
            return float(_GRADES.get(value, _WORDS.get(value.lower(), value)))
    return float(value) if isinstance(value, int | float) else as_text(value)


@lru_cache(maxsize=1024)
def _hash_of(target: str) -> str:
    return "sha256:" + hashlib.sha256(repr(target).encode()).hexdigest()[:16]


def _row(sample: dict[str, Any]) -> dict[str, Any]:
    target, error = as_text(sample.get("target")), sample.get("error")
    row = {
        "target": target,
        "target_hash": _hash_of((target or "")[:_HASHED]),
        "error": as_text(error.get("message") if isinstance(error, dict) else error),
    }
    for scorer, score in (sample.get("scores") or {}).items():
        name, value = score_name(scorer), score.get("value")
        if isinstance(value, dict):
            row |= {f"{name}.{key}": _number(part) for key, part in value.items()}
        else:
            row[name] = _number(value)
    row.update(short_fields("metadata", sample.get("metadata")))
    return row


def read_inspect(header: dict[str, Any], samples: Iterable[dict[str, Any]], limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`. A sample that a broken run never reached has no scores."""
    spec = header["eval"]
    logged = {(sample["id"], sample.get("epoch", 1)): _row(sample) for sample in samples}
    if not logged:
        raise InputError("empty_data", "The Inspect log holds no samples. Run it without --no-log-samples.")
    ids = dict.fromkeys(spec.get("dataset", {}).get("sample_ids") or ())
    if header.get("status") != "success":
        epochs = spec.get("config", {}).get("epochs") or 1
        require_shape(len(ids) * epochs, 1, limits)
        logged = {(item, epoch + 1): {"error": "not run"} for item in ids for epoch in range(epochs)} | logged
    places = {item: place for place, item in enumerate(ids)}  # samples are logged as they finish
    about = {"task": spec["task"], "model": spec.get("model")}
    about["run"] = f"{spec.get('created', '')[:19]}_{spec.get('eval_id') or spec['task_id']}"
    order = sorted(logged, key=lambda key: (places.get(key[0], len(places)), str(key[0]), key[1]))
    rows = ({**about, "doc_id": item, "epoch": epoch, **logged[item, epoch]} for item, epoch in order)
    return log_frame("inspect", rows, limits)
