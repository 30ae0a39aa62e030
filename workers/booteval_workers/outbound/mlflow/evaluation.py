"""The job that compares a version with the champion."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from booteval.api.mlflow import refuse_stray_fields
from booteval.errors import InputError, quote_all
from booteval.jobs.predictions.roles import Roles
from booteval.resampling.dependence import names_an_id
from booteval.schema.predictions import Columns, ModelColumns, PredictionsRequest
from booteval.schema.validation import validate
from booteval.tables.columns import look_up
from booteval.tables.table import INLINE, Table
from booteval_workers.outbound.mlflow import predictions
from booteval_workers.outbound.mlflow.lineage import Lineage
from booteval_workers.outbound.mlflow.predictions import Logged, NoPredictions
from booteval_workers.outbound.mlflow.registry import CANDIDATE, CHAMPION, Registry

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

_DECIDE_THE_GATE = {"gate", "method", "confidence_level", "n_resamples", "seed"}
_ONLY_REPORTED = {"metrics", "curves", "metadata"}
"""Under the operator's gate, all that a new version's spec chooses besides its own columns."""
_ROW = "booteval row"
_TRUTH = "booteval y_true"


@dataclass(frozen=True)
class VersionJob:
    """A job whose datasets are named `candidate` and, if there is one, `champion`."""

    request: PredictionsRequest
    tables: dict[str, Table]


def prepare(registry: Registry, version: "ModelVersion") -> VersionJob:
    """The job for a version. Under the operator's gate the champion's spec defines the test, and none can ease it."""
    settings, candidate = registry.settings, predictions.read(Lineage(registry, version))
    refuse_stray_fields(candidate.spec)
    spec = validate(PredictionsRequest, candidate.spec)
    rules = settings.mlflow_gate or spec.gate
    left_out = set(ModelColumns.model_fields) | (_DECIDE_THE_GATE if settings.mlflow_gate else set())
    fields = spec.model_dump(exclude_unset=True, exclude=left_out) | {"dataset": CANDIDATE}
    tables, models = {CANDIDATE: candidate.table}, {CANDIDATE: _outputs(spec, CANDIDATE)}
    number = registry.champion(version.name)
    champion: Logged | None = None
    if number not in (None, str(version.version)):
        try:
            champion = predictions.read(
                Lineage(registry, registry.version(version.name, number)), is_champion=True
            )
        except NoPredictions as error:
            if any(rule.versus_baseline for rule in rules):
                raise InputError(
                    "no_champion_predictions", f"The champion cannot be compared. {error.detail}"
                ) from None
    if champion:
        champion_spec = validate(PredictionsRequest, champion.spec)
        models[CHAMPION] = _outputs(champion_spec, CHAMPION)
        tables[CANDIDATE], fields["y_true"] = _with_truth(candidate.table, spec, CANDIDATE)
        tables[CHAMPION], their_truth = _with_truth(champion.table, champion_spec, CHAMPION)
        if settings.mlflow_gate:
            fields = {name: value for name, value in fields.items() if name in _ONLY_REPORTED}
            fields |= champion_spec.model_dump(exclude_unset=True, exclude=left_out | _ONLY_REPORTED)
            fields |= {"dataset": CHAMPION, "y_true": their_truth}
            if any(getattr(metric, "formula", None) for metric in champion_spec.metrics or ()):
                fields["metrics"] = champion_spec.metrics  # a rule may name one of these formulas
        fields["baseline"] = CHAMPION
        fields["id"] = fields.get("id") or champion_spec.id or spec.id or _id_column(tables)
        if fields["id"] is None:
            fields["id"], tables = _ROW, {name: _numbered(table) for name, table in tables.items()}
        if fields.get("missing") != "drop":
            _require_same_size(tables, fields["id"], str(version.version), number or "")
    judged = [rule for rule in rules if champion or not rule.versus_baseline]
    metadata = spec.metadata | {
        "title": f"{version.name}, version {version.version}",
        "mlflow_model": version.name,
        "mlflow_version": str(version.version),
        "mlflow_champion": number or "",
        "mlflow_gate": "operator" if settings.mlflow_gate else "spec",
        "mlflow_skipped": "versus_baseline" if judged != rules else "",
    }
    fields |= {"models": models, "gate": judged, "metadata": metadata}
    tables = {key: replace(table, name=file_names(metadata)[key]) for key, table in tables.items()}
    return VersionJob(validate(PredictionsRequest, fields), tables)


def file_names(metadata: Mapping[str, str]) -> dict[str, str]:
    """What messages call the candidate's and the champion's file, from a job's metadata."""
    return {
        CANDIDATE: f"version {metadata['mlflow_version']}",
        CHAMPION: f"version {metadata['mlflow_champion']}",
    }


def _id_column(tables: Mapping[str, Table]) -> str | None:
    """Where no spec names one: the champion's column `id`, or another that is called as ids are and never repeats."""
    frame = tables[CHAMPION].frame
    if look_up(frame.columns, "id"):
        return "id"
    return next((name for name in frame.columns if names_an_id(name) and frame[name].is_unique().all()), None)


def _outputs(spec: PredictionsRequest, dataset: str) -> dict[str, Any]:
    return spec.model_dump(exclude_unset=True, include=set(ModelColumns.model_fields)) | {"dataset": dataset}


def _with_truth(table: Table, spec: PredictionsRequest, whose: str) -> tuple[Table, Columns | None]:
    """The table with its true values under the name that both files use, so that the job compares them."""
    try:
        truth = Roles(spec, {INLINE: table.frame.columns}).shared.get("y_true")
    except InputError as error:
        raise InputError(error.code, f"The {whose}'s spec does not fit its file. {error.detail}") from None
    if truth is None:
        return table, None
    names = {} if isinstance(truth.columns, str) else {label: f"{_TRUTH}.{label}" for label in truth.columns}
    copies = [
        table.frame[old].alias(new)
        for old, new in zip(truth.names(), names.values() or [_TRUTH], strict=True)
    ]
    y_true = names if names and not truth.positional else _TRUTH
    return Table(table.frame.with_columns(copies), table.sha256), y_true


def _numbered(table: Table) -> Table:
    """Without an id, rows pair by position. The job still checks that their true values agree."""
    return Table(table.frame.with_columns(pl.int_range(pl.len()).alias(_ROW)), table.sha256)


def _require_same_size(tables: dict[str, Table], ids: str | list[str], version: str, champion: str) -> None:
    """A test set that has grown is the usual reason why two files do not pair."""
    columns = [ids] if isinstance(ids, str) else ids
    sizes = []
    for number, frame in ((version, tables[CANDIDATE].frame), (champion, tables[CHAMPION].frame)):
        if not all(names := [look_up(frame.columns, name) for name in columns]):
            detail = f"Rows are paired by {quote_all(columns)}, which version {number}'s predictions lack."
            raise InputError("id_required", f"{detail} Log them with that column.")
        sizes.append(frame.select(names).n_unique())
    ours, theirs = sizes
    if ours != theirs:
        raise InputError(
            "test_set_changed",
            f"The test set has {'gained' if ours > theirs else 'lost'} {abs(ours - theirs):,} rows: version "
            f"{version} was evaluated on {ours:,}, and the champion, version {champion}, on {theirs:,}. Log both "
            "models' predictions on one test set with booteval.log_predictions, and delete this verdict's tag.",
        )
