"""What is written back for a version: metrics, the report, the alias and, last, the verdict."""

import re
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from booteval.api.results import PredictionsResult
from booteval.errors import InputError
from booteval_workers.outbound.mlflow.lineage import Lineage, is_active
from booteval_workers.outbound.mlflow.registry import CANDIDATE, PREFIX, Registry, is_copy, tag

if TYPE_CHECKING:
    from mlflow.entities import Run
    from mlflow.entities.model_registry import ModelVersion


def conclude(
    registry: Registry, version: "ModelVersion", result: PredictionsResult, metadata: dict[str, str]
) -> bool:
    """Publish a result. False if the version must first be compared with a newer champion."""
    settings, compared = registry.settings, metadata["mlflow_champion"]
    if settings.mlflow_promote and result.verdict == "pass" and metadata["mlflow_gate"] == "operator":
        current = registry.champion(version.name) or ""
        if current not in (compared, str(version.version)):
            return False
        promoted = int(current or 0) < int(version.version)
    else:
        promoted = False
    run = _log(Lineage(registry, version), result, metadata)
    if promoted:
        registry.promote(version)
    if tag(version, "error"):
        registry.clear_tags(version)
    reasons = " ".join(rule.message for outcome in result.gate for rule in outcome.rules)
    registry.set_tags(
        version,
        **{"job": job} if (job := tag(version, "job")) else {},
        run=run,
        compared_with=compared if result.comparisons else "none",
        detail=reasons or "No rule applies.",
        verdict=result.verdict or "none",
    )
    return True


def report_error(registry: Registry, version: "ModelVersion", error: InputError) -> None:
    """Publish why a version has no result. The ids of the job's uploads mean nothing in MLflow."""
    detail = re.sub(r"dataset '(ds_\w+|candidate|champion)'", "the other version's file", error.detail)
    registry.set_tags(version, error=error.code, detail=detail, verdict="error")


def _log(lineage: Lineage, result: PredictionsResult, metadata: Mapping[str, str]) -> str:
    """The figures and the report, on the logged model and in a run, whose id is returned."""
    from mlflow.entities import Metric

    run, model, now = _run_for(lineage), lineage.model, round(1000 * time.time())
    metrics = [
        Metric(f"{PREFIX}/{key}", value, now, 0, model_id=model.model_id if model else None)
        for key, value in _figures(result).items()
    ]
    lineage.registry.client.log_batch(run.info.run_id, metrics)
    with tempfile.TemporaryDirectory(prefix="booteval-") as folder:
        report, numbers = Path(folder, "report.html"), Path(folder, "result.json")
        result.report(report, metadata)
        numbers.write_text(result.model_dump_json(indent=2), encoding="utf-8")
        for holder in (run, model) if model else (run,):
            for path in (report, numbers):
                lineage.artifacts(holder).log_artifact(str(path), PREFIX)  # type: ignore[no-untyped-call]
    return str(run.info.run_id)


def _run_for(lineage: Lineage) -> "Run":
    """The version's run if that is its alone, and otherwise a new one: MLflow keeps no metric without a run."""
    run, version, client = lineage.run, lineage.version, lineage.registry.client
    if run and is_active(run) and not is_copy(version) and not lineage.other_models(run):
        return run
    home = lineage.model.experiment_id if lineage.model else run.info.experiment_id if run else "0"
    own = client.create_run(home, run_name=f"{PREFIX}: {version.name}, version {version.version}")
    client.set_terminated(own.info.run_id)
    return own


def _figures(result: PredictionsResult) -> dict[str, float]:
    values: dict[str, float | None] = {}
    for e in result.estimates:
        if e.model == CANDIDATE and e.slice is None and e.label is None:
            values |= {e.metric: e.estimate, f"{e.metric}/low": e.low, f"{e.metric}/high": e.high}
    for c in result.comparisons:
        if c.slice is None:
            fields = {"": c.difference, "/low": c.low, "/high": c.high, "/p_value": c.p_value}
            values |= {f"{c.metric}/difference{field}": value for field, value in fields.items()}
    return {
        re.sub(r"[^\w./ -]", "_", key.replace(")", "")): value
        for key, value in values.items()
        if value is not None
    }
