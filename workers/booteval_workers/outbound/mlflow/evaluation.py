"""One version's evaluation: the job that compares it with the champion, and what follows from the result."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from booteval.api.results import PredictionsResult
from booteval.errors import InputError, quote_all
from booteval.jobs.predictions.roles import Roles
from booteval.schema.predictions import Columns, ModelColumns, PredictionsRequest
from booteval.schema.validation import validate
from booteval.tables.table import INLINE, Table
from booteval_workers.outbound.mlflow.registry import CANDIDATE, CHAMPION, Logged, NotLogged, Registry

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

_NOT_IN_A_SPEC = ("data", "dataset", "models", "baseline", "webhook")
_DECIDE_THE_GATE = ("gate", "method", "confidence_level", "n_resamples", "seed")
_DEFINE_THE_TEST = {
    "weight",
    "count",
    "cluster",
    "strata",
    "block",
    "slices",
    "missing",
    "positive_label",
    "task",
}
_ROW = "booteval row"
_TRUTH = "booteval y_true"


@dataclass(frozen=True)
class VersionJob:
    """A job whose datasets are named `candidate` and, if there is one, `champion`."""

    request: PredictionsRequest
    tables: dict[str, Table]


def prepare(registry: Registry, version: "ModelVersion") -> VersionJob:
    """The job for a version. The operator's gate, if there is one, replaces the spec's and all that could weaken it."""
    settings, candidate = registry.settings, registry.logged(version)
    if stray := [field for field in _NOT_IN_A_SPEC if field in candidate.spec]:
        raise InputError(
            "invalid_request", f"A spec describes one model's file, so it takes no {quote_all(stray)}."
        )
    spec = validate(PredictionsRequest, candidate.spec)
    fields = spec.model_dump(exclude_unset=True, exclude=set(ModelColumns.model_fields))
    rules = spec.gate
    if settings.mlflow_gate:
        fields, rules = {k: v for k, v in fields.items() if k not in _DECIDE_THE_GATE}, settings.mlflow_gate
    tables, models = {CANDIDATE: candidate.table}, {CANDIDATE: _outputs(spec, CANDIDATE)}
    base = CANDIDATE
    number = registry.champion(version.name)
    champion: Logged | None = None
    if number not in (None, str(version.version)):
        try:
            champion = registry.logged(registry.version(version.name, number))
        except NotLogged as error:
            if any(rule.versus_baseline for rule in rules):
                raise InputError(
                    "no_champion_predictions", f"The champion cannot be compared. {error.detail}"
                ) from None
    if champion:
        reigning = validate(PredictionsRequest, champion.spec)
        models[CHAMPION] = _outputs(reigning, CHAMPION)
        tables[CANDIDATE], fields["y_true"] = _with_truth(candidate.table, spec, CANDIDATE)
        tables[CHAMPION], their_truth = _with_truth(champion.table, reigning, CHAMPION)
        if settings.mlflow_gate:
            base, fields["y_true"] = CHAMPION, their_truth
            fields = {k: v for k, v in fields.items() if k not in _DEFINE_THE_TEST}
            fields |= reigning.model_dump(exclude_unset=True, include=_DEFINE_THE_TEST)
        fields["baseline"] = CHAMPION
        if spec.id is None:
            fields["id"], tables = _ROW, {name: _numbered(table) for name, table in tables.items()}
    else:
        rules = [rule for rule in rules if not rule.versus_baseline]
    metadata = spec.metadata | {
        "title": f"{version.name}, version {version.version}",
        "mlflow_model": version.name,
        "mlflow_version": str(version.version),
        "mlflow_champion": number or "",
        "mlflow_gate": "operator" if settings.mlflow_gate else "spec",
    }
    fields |= {"dataset": base, "models": models, "gate": rules, "metadata": metadata}
    return VersionJob(validate(PredictionsRequest, fields), tables)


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


def conclude(
    registry: Registry, version: "ModelVersion", result: PredictionsResult, metadata: dict[str, str]
) -> bool:
    """Publish a result, the verdict last. False if the version must first be compared with a newer champion."""
    settings, compared = registry.settings, metadata["mlflow_champion"]
    if settings.mlflow_promote and result.verdict == "pass" and metadata["mlflow_gate"] == "operator":
        current = registry.champion(version.name) or ""
        if current not in (compared, str(version.version)):
            return False
        promoted = int(current or 0) < int(version.version)
    else:
        promoted = False
    registry.log(version, result, metadata)
    if promoted:
        registry.promote(version)
    reasons = (
        " ".join(rule.message for outcome in result.gate for rule in outcome.rules) or "No rule applies."
    )
    registry.set_tags(
        version,
        compared_with=compared if result.comparisons else "none",
        detail=reasons,
        verdict=result.verdict or "none",
    )
    return True


def report_error(registry: Registry, version: "ModelVersion", error: InputError) -> None:
    """Publish why a version has no result."""
    registry.set_tags(version, detail=error.detail, verdict="error")
