"""Filling the form in for the user: from an earlier request, and from the names of a file's columns."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from booteval.errors import InputError
from booteval.jobs import kinds
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.encoding import task_of
from booteval.limits import Limits
from booteval.resampling.dependence import names_an_id
from booteval.schema.predictions import PredictionsRequest
from booteval.schema.validation import validate
from booteval.tables.columns import bare, look_up
from booteval.tables.options import numbered
from booteval.tables.summary import summarize
from booteval.tables.table import INLINE, Table
from booteval_service.form.draft import (
    CONDITIONS,
    METADATA,
    OUTPUTS,
    PER_CLASS,
    SHARED,
    TEXTS,
    VOTES,
    Draft,
    DraftColumn,
    DraftFile,
    DraftRule,
)

# A request must name such columns. The form may suggest them, since the user sees its guess.
_OTHER_NAMES = {
    "y_true": ("label", "target", "truth", "actual", "groundtruth", "truelabel", "outcome", "reference", "y"),
    "y_pred": ("prediction", "predicted", "pred", "predclass", "predictedlabel", "yhat", "output"),
    "y_score": ("probability", "proba", "prob", "score", "risk"),
}


def take_request(draft: Draft, request: Mapping[str, Any]) -> None:
    """Put a request's fields into the controls that can show them exactly, and the rest into `more`."""
    fields = dict(request)
    for name in TEXTS:
        if isinstance(fields.get(name), str):
            draft.values[name] = fields.pop(name)
    if isinstance(metrics := fields.get("metrics"), list) and all(isinstance(each, str) for each in metrics):
        draft.values["metrics"] = ", ".join(fields.pop("metrics"))
    if isinstance(metadata := fields.get("metadata"), dict):
        draft.values |= {name: str(metadata[name]) for name in METADATA if name in metadata}
        fields["metadata"] = {name: value for name, value in metadata.items() if name not in METADATA}
    if isinstance(gate := fields.get("gate"), list) and all(rules := [_as_rule(each) for each in gate]):
        draft.rules += filter(None, rules)
        del fields["gate"]
    if draft.files:
        _take_columns(draft, fields)
    fields = {name: value for name, value in fields.items() if value not in ({}, [])}
    draft.values["more"] = json.dumps(fields, ensure_ascii=False) if fields else ""


def _as_rule(rule: Any) -> DraftRule | None:
    if not isinstance(rule, dict) or not isinstance(rule.get("metric"), str):
        return None
    stated = {name: value for name, value in rule.items() if name not in ("metric", "every_slice")}
    if "versus_baseline" in stated:
        stated[str(stated.pop("versus_baseline"))] = stated.pop("margin", "")
    if len(stated) != 1 or (condition := next(iter(stated))) not in CONDITIONS:
        return None
    return DraftRule(rule["metric"], condition, str(stated[condition]), bool(rule.get("every_slice")))


def _take_columns(draft: Draft, fields: dict[str, Any]) -> None:
    files, base = {file.id: file for file in draft.files}, draft.files[0]
    if fields.get("dataset") == base.id:
        del fields["dataset"]
    for role in SHARED:
        names = stated if isinstance(stated := fields.get(role), list) else [stated]
        if all(columns := [_unused(base, name) for name in names]):
            for column in filter(None, columns):
                column.role = role
            fields.pop(role, None)
    models = fields.get("models") or {"": {role: fields[role] for role in OUTPUTS if role in fields}}
    if not isinstance(models, dict) or not all(isinstance(model, dict) for model in models.values()):
        return
    outputs = [
        (name, role, _unused(files.get(str(model.get("dataset")), base), column) if role in OUTPUTS else None)
        for name, model in models.items()
        for role, column in _with_usual_outputs(model, files).items()
        if role != "dataset"
    ]
    distinct = {column.key for *_, column in outputs if column}
    if len(distinct) == len(outputs) and {name for name, *_ in outputs} == models.keys():
        for name, role, holder in outputs:
            assert holder is not None
            holder.role, holder.model = role, name
        for name in ("models", *OUTPUTS):
            fields.pop(name, None)


def _with_usual_outputs(model: dict[str, Any], files: Mapping[str, DraftFile]) -> dict[str, Any]:
    """A model that names only its file has the columns there that are called as the outputs are."""
    if list(model) != ["dataset"] or not (file := files.get(str(model["dataset"]))):
        return model
    return {role: role for role in OUTPUTS if _unused(file, role)}


def _unused(file: DraftFile, name: object) -> DraftColumn | None:
    columns = {column.name: column for column in file.having("")}
    return columns.get(look_up(list(columns), name) or "") if isinstance(name, str) else None


def guess_roles(draft: Draft, file: DraftFile, by_other_names: bool) -> None:
    """Give a file's columns the roles that their names suggest, where nothing states that role yet."""
    stated = draft.more()
    roles = [role for role in ("y_true", *OUTPUTS) if role not in stated and not file.having(role)]
    if all(_unused(file, role) or file.having(role) for role in VOTES):
        roles = list(VOTES)
    elif stated.get("kind", "predictions") != "predictions":
        return
    elif "models" in stated or "runs" in stated or any(column.model for column in file.columns):
        roles = [role for role in roles if role == "y_true"]
    elif "threshold" in stated:
        roles = [role for role in roles if role != "y_pred"]
    names = [column.name for column in file.columns]
    for role in roles:
        spread = [column for column in file.having("") if bare(column.name.partition(".")[0]) == bare(role)]
        for column in spread:
            column.role = f"{role}.*" if spread[1:] and f"{role}.*" in PER_CLASS else role
    if names == numbered(2) and by_other_names:
        file.columns[0].role, file.columns[1].role = "y_true", "y_pred"
    for role in roles if by_other_names else ():
        others = (_unused(file, name) for name in _OTHER_NAMES.get(role, ()))
        if not file.having(role, f"{role}.*") and (named := next(filter(None, others), None)):
            has_truth = any(each.having("y_true") for each in draft.files)
            named.role = "value" if bare(named.name) == "score" and not has_truth else role
    shared = [name for name in names if names_an_id(name) and all(_unused(f, name) for f in draft.files)]
    if draft.files[1:] and shared and "id" not in stated and not any(f.having("id") for f in draft.files):
        for column in filter(None, (_unused(each, shared[0]) for each in draft.files)):
            column.role = "id"


def guess_task(draft: Draft, request: Mapping[str, Any], limits: Limits) -> str | None:
    """The task that the engine recognises in a sample of the rows, from the first model that is beside the truth."""
    outputs = [model for model, file, _ in draft.outputs() if file is draft.base]
    models = request.get("models")
    stated = models.get(outputs[0]) if outputs and isinstance(models, dict) else request
    fields = {name: request[name] for name in ("y_true", "event", "query") if name in request}
    fields |= {name: stated[name] for name in OUTPUTS if isinstance(stated, dict) and name in stated}
    with suppress(InputError):
        tables = {INLINE: Table(draft.base.sample, "")}
        return task_of(Arrangement(validate(PredictionsRequest, fields), tables, limits)).name
    return None


def is_understood(file: DraftFile, limits: Limits) -> bool:
    """Whether the engine finds a file's columns by itself, as in another tool's log."""
    with suppress(InputError):
        return bool(kinds.check(PredictionsRequest(), {INLINE: summarize(Table(file.sample, ""))}, limits))
    return False
