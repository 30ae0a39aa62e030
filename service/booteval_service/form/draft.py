"""What has been entered in the form, and the request that it stands for."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl
import pydantic_core

from booteval.errors import InputError, pointer_step, quote
from booteval.tables.columns import look_up

OUTPUTS = ("y_pred", "y_score", "value")
PER_CLASS = {"y_pred.*": "y_pred", "y_score.*": "y_score"}
"""The roles of columns that together make one output."""
VOTES = ("model_a", "model_b", "winner")
ROLES = {
    "": "Not used",
    "y_true": "True value",
    "y_pred": "Prediction",
    "y_score": "Score or probability",
    "y_score.*": "Score of one class",
    "y_pred.*": "Prediction of one label",
    "value": "Ready score of the row",
    "slices": "Slice by it",
    "id": "Id that pairs rows",
    "cluster": "Group of related rows",
    "weight": "Weight",
    "event": "Event (survival)",
    "query": "Query (ranking)",
    "model_a": "First model of a vote",
    "model_b": "Second model of a vote",
    "winner": "Winner of a vote",
}
SHARED = tuple(role for role in ROLES if role and role not in (*OUTPUTS, *PER_CLASS))
CONDITIONS = {
    "at_least": "is at least",
    "at_most": "is at most",
    "better": "beats the baseline, by over",
    "not_worse": "is as good as the baseline, within",
    "gap_at_most": "differs between slices by at most",
}
RELATIVE = ("better", "not_worse")
TEXTS = ("task", "positive_label", "baseline")
METADATA = ("title", "model", "version")
_METRIC = re.compile(r"(?:[^,(]|\([^)]*\)?)+")


@dataclass
class DraftColumn:
    """A column's role. `key` names its controls, and `model` is blank unless a name was typed."""

    key: str
    name: str
    role: str = ""
    model: str = ""

    @property
    def output(self) -> str | None:
        """The field of a model that it fills, if any."""
        return PER_CLASS.get(self.role, self.role if self.role in OUTPUTS else None)


@dataclass
class DraftFile:
    """An upload, as the browser named and read it, with a `sample` of its rows."""

    id: str
    name: str
    charset: str
    header: bool
    rows: int
    width: int
    sample: pl.DataFrame
    columns: list[DraftColumn] = field(default_factory=list)

    def having(self, *roles: str) -> list[DraftColumn]:
        """The columns with any of these roles."""
        return [column for column in self.columns if column.role in roles]


@dataclass
class DraftRule:
    """One line of the gate, as typed."""

    metric: str = ""
    condition: str = "at_least"
    number: str = ""
    every_slice: bool = False


@dataclass
class Draft:
    """The whole form. `values` holds its single controls by name, among them `more`: any other fields as JSON."""

    files: list[DraftFile] = field(default_factory=list)
    rules: list[DraftRule] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)

    def fill(self, form: Mapping[str, str]) -> None:
        """Take the controls of a submitted form, whose files are already here."""
        self.values = {name: form.get(name, "").strip() for name in (*TEXTS, *METADATA, "metrics", "more")}
        for column in (column for file in self.files for column in file.columns):
            role = form.get(f"role.{column.key}", "")
            column.role, column.model = role * (role in ROLES), form.get(f"model.{column.key}", "").strip()
        for key in (match[1] for name in form if (match := re.fullmatch(r"(rule\.\d+)\.metric", name))):
            metric, condition, number = (
                form.get(f"{key}.{part}", "").strip() for part in ("metric", "condition", "number")
            )
            if (metric or number) and condition in CONDITIONS and form.get("action") != f"remove {key}":
                self.rules.append(DraftRule(metric, condition, number, f"{key}.every_slice" in form))

    @property
    def base(self) -> DraftFile:
        """The file that holds the true values, or else the first."""
        return next((file for file in self.files if file.having("y_true")), self.files[0])

    def outputs(self) -> Iterator[tuple[str, DraftFile, DraftColumn]]:
        """Each column that holds a model's output, after that model's name."""
        scored = [file for file in self.files if file.having(*OUTPUTS, *PER_CLASS)]
        stems = [file.name.partition(".")[0] for file in scored]
        for place, (file, stem) in enumerate(zip(scored, stems, strict=True), 1):
            usual = (
                "model" if len(scored) == 1 else stem if stem and stems.count(stem) == 1 else f"file{place}"
            )
            for column in file.having(*OUTPUTS, *PER_CLASS):
                rivals = [other for other in file.having(column.role) if not other.model]
                alone = len(rivals) == 1 or column.role in PER_CLASS or look_up([column.name], column.role)
                yield column.model or (usual if alone else column.name), file, column

    def more(self) -> dict[str, Any]:
        """The fields that were typed as JSON."""
        try:
            fields = pydantic_core.from_json(self.values.get("more") or "{}", allow_inf_nan=False)
        except ValueError as error:
            raise InputError("invalid_json", f"This is not valid JSON: {error}.", "/more") from None
        if not isinstance(fields, dict):
            raise InputError("invalid_request", 'Write an object, such as {"seed": 1}.', "/more")
        return fields

    def request(self) -> dict[str, Any]:
        """The body for `POST /v1/jobs`."""
        more = self.more()
        fields = self._column_fields(more) if self.files else {}
        if not fields and not more.keys() & {"dataset", "data", "models", "runs"}:
            raise InputError("no_data", "Choose a file.", "/dataset")
        fields |= {name: self.values[name] for name in TEXTS if self.values.get(name)}
        if metrics := list(filter(None, map(str.strip, _METRIC.findall(self.values.get("metrics", ""))))):
            fields["metrics"] = metrics
        if self.rules:
            fields["gate"] = [_rule(rule, f"/gate/{place}") for place, rule in enumerate(self.rules)]
        if metadata := {name: self.values[name] for name in METADATA if self.values.get(name)}:
            fields["metadata"] = metadata
        for name, value in more.items():
            if name not in fields:
                fields[name] = value
            elif isinstance(value, list | dict) and type(value) is type(fields[name]):
                fields[name] = fields[name] + value if isinstance(value, list) else fields[name] | value
            else:
                raise InputError("invalid_request", f"The form above already sets {quote(name)}.", "/more")
        return fields

    def _column_fields(self, more: Mapping[str, Any]) -> dict[str, Any]:
        base = self.base
        fields: dict[str, Any] = {"kind": "preferences"} if base.having(*VOTES) and "kind" not in more else {}
        fields["dataset"] = base.id
        for role in SHARED:
            holders = [base] if role == "y_true" else self.files
            names = list(dict.fromkeys(column.name for file in holders for column in file.having(role)))
            if role == "slices" or (names[1:] and role in ("id", "cluster")):
                fields |= {role: names} if names else {}
            elif names[1:] and role != "y_true":
                raise InputError("invalid_request", "Only one column can have this role.", f"/{role}")
            elif names:
                fields[role] = _together(names, base) if names[1:] else names[0]
        models: dict[str, dict[str, Any]] = {}
        grouped: dict[tuple[str, str], list[DraftColumn]] = {}
        for name, file, column in self.outputs():
            output, model = column.output or "", models.setdefault(name, {"dataset": file.id})
            (group := grouped.setdefault((name, output), [])).append(column)
            if model["dataset"] != file.id or (group[1:] and any(each.role in OUTPUTS for each in group)):
                detail = f"Another column already belongs to the model {quote(name)}. Give each model its own name."
                raise InputError("invalid_models", detail, f"/column/{column.key}")
            names = [each.name for each in group]
            model[output] = _together(names, file) if column.role in PER_CLASS else column.name
        for model in models.values():
            if model["dataset"] == base.id:
                del model["dataset"]
        # Outside `models`, a column that is called as an output is read even if it was marked as not used.
        unused = [column.name for column in base.having("")]
        overlooked = any(look_up(unused, output) for output in OUTPUTS)
        if overlooked and not models and not more and "kind" not in fields:
            raise InputError(
                "invalid_request", "Give a column the role of a prediction or a score.", "/models"
            )
        if list(models) == ["model"] and not overlooked and "dataset" not in models["model"]:
            return fields | models["model"]
        return fields | ({"models": models} if models else {})

    def control_at(self, pointer: str) -> str:
        """The name of the control that an error's pointer leads to: `columns` or, for the whole form, nothing."""
        _, name, index, *_ = [*pointer.split("/"), "", ""]
        if name == "column":
            return f"role.{index}"
        if name == "gate" and index.isdigit() and int(index) < len(self.rules):
            return f"rule.{index}"
        for model, _file, column in self.outputs():
            if f"{pointer}/".startswith(
                (f"/{column.output}/", f"/models{pointer_step(model)}/{column.output}/")
            ):
                return f"role.{column.key}"
        if holders := [column for file in self.files for column in file.having(name) if name]:
            return f"role.{holders[-1].key}"
        if name == "more" or (f'"{name}"' in self.values.get("more", "") and not self.values.get(name)):
            return "more"
        if name in (*TEXTS, "metrics", "dataset") or (name == "metadata" and index in METADATA):
            return index if name == "metadata" else name
        return "columns" if self.files and name in (*filter(None, ROLES), "models", "data") else ""


def _together(names: list[str], file: DraftFile) -> str | dict[str, str]:
    """Columns with one label each: by their stem or pattern if that finds just these, and else one by one."""
    starts = (names[0][: mark.end()] for mark in re.finditer("[._ -]", names[0]))
    prefix = max((start for start in starts if all(name.startswith(start) for name in names)), default="")
    if prefix and names == [column.name for column in file.columns if column.name.startswith(prefix)]:
        return prefix[:-1] if prefix.endswith(".") else f"{prefix}*"
    return {name.removeprefix(prefix): name for name in names}


def _rule(rule: DraftRule, pointer: str) -> dict[str, Any]:
    relative = rule.condition in RELATIVE
    try:
        number = float(rule.number or ("0" if relative else ""))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError("invalid_request", "Enter a number, such as 0.8.", pointer)
    if not rule.metric:
        raise InputError("invalid_request", "Name the metric, such as accuracy.", pointer)
    condition: dict[str, Any] = {rule.condition: number}
    if relative:
        condition = {"versus_baseline": rule.condition} | ({"margin": number} if number else {})
    return {"metric": rule.metric, **condition} | ({"every_slice": True} if rule.every_slice else {})
