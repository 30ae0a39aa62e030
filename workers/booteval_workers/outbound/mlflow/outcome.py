"""What is written back for a version: metrics, the report, the alias and, last, the verdict."""

import re
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from booteval.api.results import PredictionsResult
from booteval.errors import InputError, quote
from booteval.report.wording import cautions
from booteval_workers.outbound.mlflow import promotion
from booteval_workers.outbound.mlflow.lineage import Lineage, is_active
from booteval_workers.outbound.mlflow.registry import CANDIDATE, PREFIX, Registry, is_copy, tag
from booteval_workers.runtime.settings import Settings

if TYPE_CHECKING:
    from mlflow.entities import Run
    from mlflow.entities.model_registry import ModelVersion


def conclude(
    registry: Registry, version: "ModelVersion", result: PredictionsResult, metadata: dict[str, str]
) -> bool:
    """Publish a result. False if the alias has moved since, so that the version must be judged again."""
    settings, compared = registry.settings, metadata["mlflow_champion"]
    may_promote = (
        settings.mlflow_promote and result.verdict == "pass" and metadata["mlflow_gate"] == "operator"
    )
    if may_promote and (registry.champion(version.name) or "") not in (compared, str(version.version)):
        return False
    run = _log(Lineage(registry, version), result, metadata)
    promoting = may_promote and (int(compared or 0) < int(version.version) or _is_better(result, settings))
    if promoting and not promotion.promote(registry, version, compared):
        return False
    if tag(version, "error"):
        registry.clear_tags(version)
    registry.set_tags(
        version,
        **{"job": job} if (job := tag(version, "job")) else {},
        run=run,
        compared_with=compared if result.comparisons else "none",
    )
    reasons = [rule.message for outcome in result.gate for rule in outcome.rules] + cautions(result)
    if metadata.get("mlflow_skipped") and not compared and not promoting:
        advice = (
            f"No version has the alias {quote(settings.mlflow_alias)}, so the rules against it could not be judged. "
            "Give that alias to the version that you trust, and later ones are compared with it."
        )
        if result.verdict is None:
            raise InputError("no_champion", advice)
        reasons.append(advice)
    registry.set_tags(
        version, detail=" ".join(reasons) or "No rule applies.", verdict=result.verdict or "none"
    )
    return True


def _is_better(result: PredictionsResult, settings: Settings) -> bool:
    """Whether the candidate clearly leads on a metric of a gate that compares. Only then may it follow a newer one."""
    gated = {rule.metric for outcome in result.gate for rule in outcome.rules}
    leads = any(r.model == CANDIDATE and r.metric in gated and r.rank_high == 1 for r in result.ranking)
    return leads and any(rule.versus_baseline for rule in settings.mlflow_gate)


def report_error(registry: Registry, version: "ModelVersion", error: InputError) -> None:
    """Publish why a version has no verdict."""
    registry.set_tags(version, error=error.code, detail=error.detail, verdict="error")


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
    created = client.create_run(home, run_name=f"{PREFIX}: {version.name}, version {version.version}")
    client.set_terminated(created.info.run_id)
    return created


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
