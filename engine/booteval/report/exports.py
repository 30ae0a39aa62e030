"""A result in the forms that other tools read."""

import io
import json
from collections.abc import Mapping
from typing import Any, Literal, get_args

import polars as pl
from pydantic import BaseModel

from booteval.comparison.group_words import where_in_words
from booteval.errors import InputError, quote, quote_all
from booteval.report import wording
from booteval.report.junit import render_junit
from booteval.report.markdown import render_markdown
from booteval.report.wording import label_name, model_names, overall, slice_name
from booteval.schema.kinds import JobResult
from booteval.schema.result import ExportFormat

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_DIFFERENCE = "difference low high p_value p_adjusted"
_FINDING = "n difference low high share"
_SIGNED_NUMBER = r"^[+-][0-9]+(\.[0-9]+)?$"
_CSV_COLUMNS = (
    dict.fromkeys(["kind", "model", "baseline", "metric", "label", "slice"], pl.String())
    | {"n": pl.Int64()}
    | dict.fromkeys(["estimate", "low", "high", "standard_error", "p_value", "p_adjusted"], pl.Float64())
    | {"method": pl.String()}
)
_HUGGING_FACE_TASKS = dict.fromkeys(["binary", "multiclass", "multilabel"], "tabular-classification") | {
    "regression": "tabular-regression"
}
_SAGEMAKER_GROUPS = {
    "binary": "binary_classification_metrics",
    "multiclass": "multiclass_classification_metrics",
    "multilabel": "multiclass_classification_metrics",
    "regression": "regression_metrics",
    "scores": "regression_metrics",
}
_SAGEMAKER_NAMES = {
    "roc_auc": "auc",
    "average_precision": "au_prc",
    "specificity": "true_negative_rate",
    "fbeta(beta=2)": "f2",
    "fbeta(beta=0.5)": "f0_5",
    "fbeta_weighted(beta=2)": "weighted_f2",
    "fbeta_weighted(beta=0.5)": "weighted_f0_5",
    "f1_weighted": "weighted_f1",
    "precision_weighted": "weighted_precision",
    "recall_weighted": "weighted_recall",
}


def export(result: JobResult, format: str, metadata: Mapping[str, str] | None = None) -> tuple[bytes, str]:
    """The content of an export, and its media type. `metadata` is the job's."""
    metadata = metadata or {}
    match format:
        case "markdown":
            return render_markdown(result, metadata).encode(), "text/markdown; charset=utf-8"
        case "csv":
            return frame_bytes(_tidy(result), "csv"), "text/csv; charset=utf-8"
        case "flat":
            return _json(flat(result))
        case "huggingface":
            return _json(_model_index(result, metadata))
        case "sagemaker":
            return _json(_model_quality(result))
        case "junit":
            return render_junit(result, metadata), "application/xml"
    detail = f"There is no export called {quote(format)}. Choose from {quote_all(get_args(ExportFormat))}."
    raise InputError("not_found", detail, status=404)


def frame_bytes(frame: pl.DataFrame, format: Literal["csv", "parquet"]) -> bytes:
    """A file of the frame. In CSV, an apostrophe goes before text that a spreadsheet would run."""
    file = io.BytesIO()
    if format == "parquet":
        frame.write_parquet(file)
    else:
        inert = pl.DataFrame([_inert(column) for column in frame.get_columns()])
        header = _inert(pl.Series(frame.columns, dtype=pl.String)).to_frame().transpose()
        header.write_csv(file, include_header=False)
        inert.write_csv(file, include_header=False)
    return file.getvalue()


def flat(result: JobResult) -> dict[str, float | str]:
    """Keys such as `challenger/roc_auc/low`. A lone unnamed model has no prefix, and a null no key."""
    named = model_names(result) != ["model"]
    values: dict[str, float | str | None] = {"rows": result.rows, "verdict": result.verdict}
    values["winner"] = wording.winner(result) if len(result.gate) > 1 else None

    def add(model: str, path: list[str], item: Any, fields: str) -> None:
        for field in fields.split():
            values["/".join(filter(None, [model * named, *path, field]))] = getattr(item, field)

    for each in result.estimates:
        label = "" if each.label is None else f"label={label_name(each.label)}"
        path = [each.metric, label, slice_name(each.slice)]
        add(each.model, path, each, "estimate low high standard_error")
        if each.versus_rest:
            add(each.model, [*path, "vs_rest"], each.versus_rest, _DIFFERENCE)
    for pair in result.comparisons:
        path = [pair.metric, f"vs_{pair.baseline}", slice_name(pair.slice)]
        add(pair.model, path, pair, _DIFFERENCE)
    if made := wording.selection_of(result):
        add("", ["selection"], made, "model threshold metric apparent estimate low high")
    if isinstance(result.threshold, dict):
        values |= {f"{model}/threshold": threshold for model, threshold in result.threshold.items()}
    else:
        values["threshold"] = result.threshold
    for gap in result.gaps:
        add(gap.model, [gap.metric, f"gap={','.join(gap.columns)}"], gap, "estimate low high")
    values["caution"] = " ".join(wording.cautions(result)) or None
    for finding in wording.list_of(result, "findings"):
        add(finding.model, [finding.metric, f"finding={where_in_words(finding.where)}"], finding, _FINDING)
    for changes in wording.list_of(result, "changes"):
        add(changes.model, [f"vs_{changes.baseline}"], changes, "fixed broken")
    for outcome in result.gate:
        add(outcome.model, [], outcome, "verdict")
    return {key: value for key, value in values.items() if value is not None}


def _json(document: Mapping[str, Any]) -> tuple[bytes, str]:
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode(), "application/json"


def _inert(column: pl.Series) -> pl.Series:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(column.name)


def _tidy(result: JobResult) -> pl.DataFrame:
    """A row for each figure of the result, under its `kind`."""
    rows: list[dict[str, Any]] = []

    def add(kind: str, item: BaseModel, **changed: Any) -> None:
        row = dict(item)
        names = {"label": label_name(row.get("label")) or None, "slice": slice_name(row.get("slice")) or None}
        rows.append(row | names | {"kind": kind} | changed)

    for each in result.estimates:
        add("estimate", each, n=result.rows if each.n is None else each.n)
    for pair in result.comparisons:
        add("difference", pair, estimate=pair.difference)
    for each in result.estimates:
        if rest := each.versus_rest:
            add("versus_rest", each, **dict(rest), estimate=rest.difference, standard_error=None)
    for gap in result.gaps:
        add("gap", gap, slice=", ".join(gap.columns))
    if made := wording.selection_of(result):
        for score in (made, *made.others):
            add("selection", score, model=made.model)
    for finding in wording.list_of(result, "findings"):
        add("finding", finding, estimate=finding.difference, slice=where_in_words(finding.where))
    for worse in result.worse_slices:
        add("worse_slice", worse)
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in _CSV_COLUMNS}, _CSV_COLUMNS)


def _model_index(result: JobResult, metadata: Mapping[str, str]) -> dict[str, Any]:
    """The `model-index` of a Hugging Face model card. Lacking a field, the interval goes in `args`.

    A card describes one model: the Hub's library credits every entry's results to the last entry.
    """
    models, stated = model_names(result), metadata.get("model")
    challengers = (
        [each.model for each in result.gate] or [each.model for each in result.comparisons] or models
    )
    made = wording.selection_of(result)
    model = stated if stated in models else (made and made.model) or wording.winner(result) or challengers[0]
    dataset = metadata.get("dataset", f"sha256-{result.provenance.data_sha256[:12]}")
    task = metadata.get("task", _HUGGING_FACE_TASKS.get(result.task, "other"))
    level = result.provenance.confidence_level

    def metric(each: wording.AnyEstimate) -> dict[str, Any]:
        interval = {"low": each.low, "high": each.high, "confidence_level": level}
        return {"type": each.metric, "name": each.metric, "value": each.estimate, "args": interval}

    metrics = [
        metric(each) for each in _quotable(result) if each.model == model and each.estimate is not None
    ]
    slices = [each for each in _slices(result) if each.pop("model") == model]
    args = _present(
        slices=slices, cautions=[each["message"] for each in _worse(result) if each["model"] == model]
    )
    described = {"type": dataset, "name": dataset} | _present(args=args)
    results = [{"task": {"type": task}, "dataset": described, "metrics": metrics}]
    return {"model-index": [{"name": stated if stated and len(models) == 1 else model, "results": results}]}


def _quotable(result: JobResult) -> list[wording.AnyEstimate]:
    """The estimates on all rows. Those of a selected model allow for the choice."""
    made = wording.selection_of(result)
    chosen = {(made.model, each.metric): each for each in (made, *made.others)} if made else {}
    return [
        each.model_copy(update=score.model_dump(include={"estimate", "low", "high"}))
        if (score := chosen.get((each.model, each.metric)))
        else each
        for each in overall(result)
    ]


def _slices(result: JobResult) -> list[dict[str, Any]]:
    """For the formats that have no place of their own for a slice."""
    return [
        each.model_dump(include={"model", "metric", "slice", "estimate", "low", "high"})
        | {"versus_rest": (rest := each.versus_rest) and rest.model_dump(include=set(_DIFFERENCE.split()))}
        for each in result.estimates
        if each.slice and each.label is None
    ]


def _model_quality(result: JobResult) -> dict[str, Any]:
    """SageMaker's file describes one model, so with several each name starts with its model's."""
    several = len(model_names(result)) > 1
    metrics = {
        f"{each.model}/" * several + _SAGEMAKER_NAMES.get(each.metric, each.metric): {
            "value": each.estimate,
            "standard_deviation": "NaN" if each.standard_error is None else each.standard_error,
        }
        for each in _quotable(result)
        if each.estimate is not None
    }
    group, slices = _SAGEMAKER_GROUPS.get(result.task, "custom_metrics"), _slices(result)
    document = {"version": 0.0, "dataset": {"item_count": result.rows}, group: metrics}
    return document | _present(slices=slices, cautions=_worse(result))


def _worse(result: JobResult) -> list[dict[str, Any]]:
    return [each.model_dump() for each in (*wording.list_of(result, "findings"), *result.worse_slices)]


def _present(**parts: Any) -> dict[str, Any]:
    return {name: part for name, part in parts.items() if part}
