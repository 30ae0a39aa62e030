"""Finding and reading the predictions that belong to a version's model, and to no other."""

import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from booteval.errors import InputError, quote_all
from booteval.tables.readers.files import read_file
from booteval.tables.table import Table
from booteval_workers import parsing
from booteval_workers.outbound.mlflow.lineage import Lineage, is_active
from booteval_workers.outbound.mlflow.registry import PREFIX

if TYPE_CHECKING:
    from mlflow.entities import FileInfo
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

_KEPT = f"{PREFIX}/judged"
"""On a logged model, the copy of what a run held for it, which outlives that run."""
_REMEDY = "Log them on the model with booteval.log_predictions."


class NoPredictions(InputError):
    """Nothing that was logged can be told to be this version's predictions."""


@dataclass(frozen=True)
class Logged:
    """What was logged for booteval."""

    spec: dict[str, Any]
    table: Table


@dataclass(frozen=True)
class _Files:
    store: "ArtifactRepository"
    spec: "FileInfo"
    predictions: "FileInfo"


def read(lineage: Lineage, is_champion: bool = False) -> Logged:
    """From the model itself, or else from a run. A champion may fall back on what it was judged on."""
    model, run = lineage.model, lineage.run
    if model:
        files = _files(lineage.artifacts(model), PREFIX)
    else:
        inside = run and is_active(run) and ":" not in lineage.identity and lineage.identity
        files = _files(lineage.artifacts(run), f"{inside}/{PREFIX}") if run and inside else None
    if files:
        return _download(lineage, files)
    try:
        return _download(lineage, _from_a_run(lineage, is_champion), keep=True)
    except NoPredictions:
        if is_champion and model and (kept := _files(lineage.artifacts(model), _KEPT)):
            return _download(lineage, kept)
        raise


def _from_a_run(lineage: Lineage, is_champion: bool) -> _Files:
    number, shared = lineage.version.version, None
    for run in lineage.runs():
        usable = is_active(run) or (is_champion and run is lineage.run)
        if usable and (files := _files(lineage.artifacts(run), PREFIX)):
            if not (others := lineage.other_models(run)):
                return files
            shared = shared or (
                f"Run {run.info.run_id} holds predictions, but they could be those of {quote_all(sorted(others))}, "
                f"and not of version {number}'s model. {_REMEDY}"
            )
    if shared:
        raise NoPredictions("ambiguous_predictions", shared)
    if lineage.run_id and not (lineage.run and is_active(lineage.run)):
        fate = "deleted" if lineage.run else "purged"
        detail = f"The run of version {number} was {fate}, and its model holds no predictions. {_REMEDY}"
        raise NoPredictions("run_deleted", detail)
    raise NoPredictions(
        "not_logged",
        f"Version {number} lacks {PREFIX}/spec.json or {PREFIX}/predictions.*, on its model and in the runs "
        f"that are linked to it. {_REMEDY}",
    )


def _files(store: "ArtifactRepository", folder: str) -> _Files | None:
    files = {PurePosixPath(file.path).name: file for file in store.list_artifacts(folder) if not file.is_dir}
    predictions = [file for name, file in files.items() if name.partition(".")[0] == "predictions"]
    if "spec.json" not in files or not predictions:
        return None
    if len(predictions) > 1:
        paths = quote_all(file.path for file in predictions)
        raise InputError("invalid_artifacts", f"There are several predictions files: {paths}. Keep one.")
    return _Files(store, files["spec.json"], predictions[0])


def _download(lineage: Lineage, files: _Files, keep: bool = False) -> Logged:
    settings = lineage.registry.settings
    with tempfile.TemporaryDirectory(prefix="booteval-") as folder:

        def fetch(file: "FileInfo", limit: str) -> Path:
            if (size := file.file_size or 0) > getattr(settings, limit):
                detail = f"{file.path} has {size:,} bytes, past BOOTEVAL_{limit.upper()}."
                raise InputError("limit_exceeded", detail)
            return Path(files.store.download_artifacts(file.path, folder))  # type: ignore[no-untyped-call]

        spec_file = fetch(files.spec, "max_inline_bytes")
        spec = parsing.decode(spec_file.read_bytes(), settings)
        table = read_file(fetch(files.predictions, "max_upload_bytes"), settings)
        if keep and lineage.model:
            store, kept = lineage.artifacts(lineage.model), Path(folder, "kept")
            kept.mkdir()
            table.frame.write_parquet(kept / "predictions.parquet")
            for path in (kept / "predictions.parquet", spec_file):
                store.log_artifact(str(path), _KEPT)  # type: ignore[no-untyped-call]
        return Logged(spec, table)
