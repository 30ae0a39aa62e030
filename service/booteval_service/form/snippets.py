"""A request as a command and as Python, with files' names in place of their uploads."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from booteval_service.form.draft import OUTPUTS, DraftFile

_WORD = re.compile(r"\w[\w.*() -]*(?<! )")
_SINGLE = ("y_true", *OUTPUTS, "id", "cluster", "weight", "event", "query", "task", "baseline", "target")


def as_command(request: Mapping[str, Any], files: Sequence[DraftFile]) -> str:
    """What has no simple option is given with `--set`."""
    by_id, fields = {file.id: file for file in files}, dict(request)
    base = by_id.get(source := str(fields.pop("dataset", "")))
    lines = [["booteval", _function(fields).replace("_", "-")]]
    if source:
        lines[0].append(_path(base) if base else source)
    if base and base.charset:
        lines.append(["--charset", base.charset])
    if base and not base.header:
        lines.append(["--no-header"])
    for name, value in fields.items():
        if options := _options(name, value):
            lines += options
        else:
            value = _with_files(value, {key: file.name for key, file in by_id.items()})
            lines.append(["--set", f"{name}={json.dumps(value, ensure_ascii=False)}"])
    output = (
        ["--output", "chosen.csv"] if request.get("kind") == "choose_rows" else ["--report", "report.html"]
    )
    return " \\\n  ".join(map(shlex.join, [*lines, output]))


def as_python(request: Mapping[str, Any], files: Sequence[DraftFile]) -> str:
    """A script that runs the job on this machine."""
    sources, fields = {file.id: _Source(file) for file in files}, dict(request)
    source = _with_files({"dataset": fields.pop("dataset", None)}, sources)["dataset"]
    function = _function(fields)
    arguments = [repr(source), *(f"{name}={_with_files(value, sources)!r}" for name, value in fields.items())]
    call = "".join(f"    {argument},\n" for argument in arguments)
    return f"import booteval\n\nresult = booteval.{function}(\n{call})\nprint(result)"


@dataclass(frozen=True)
class _Source:
    """Prints as the Python that reads a file."""

    file: DraftFile

    def __repr__(self) -> str:
        file = self.file
        if file.charset or not file.header:
            return f"booteval.File({file.name!r}, {file.charset or None!r}, {file.header})"
        return repr(file.name)


def _path(file: DraftFile) -> str:
    """So that no name is taken for an option, or for `MODEL=PATH`."""
    return f"./{file.name}" if file.name.startswith("-") or "=" in file.name else file.name


def _function(fields: dict[str, Any]) -> str:
    kind = str(fields.pop("kind", "predictions"))
    return "evaluate" if kind == "predictions" else kind


def _with_files(value: Any, sources: Mapping[str, object]) -> Any:
    if isinstance(value, list):
        return [_with_files(item, sources) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: sources.get(str(item), item) if name == "dataset" else _with_files(item, sources)
        for name, item in value.items()
    }


def _is_word(*values: object) -> bool:
    return all(isinstance(value, str) and _WORD.fullmatch(value) for value in values)


def _options(name: str, value: Any) -> list[list[str]] | None:
    option = f"--{name.replace('_', '-')}"
    if name in _SINGLE and _is_word(value):
        return [[option, value]]
    if name in ("metrics", "slices") and isinstance(value, list) and _is_word(*value):
        return [[option, item] for item in ([",".join(value)] if name == "metrics" else value)]
    if name == "metadata" and isinstance(value, dict) and _is_word(*value):
        return [[option, f"{key}={text}"] for key, text in value.items()]
    if name == "gate" and isinstance(value, list):
        return [[option, _rule(rule)] for rule in value]
    if (
        name == "models"
        and isinstance(value, dict)
        and all(isinstance(each, dict) for each in value.values())
    ):
        items = [(role, model, column) for model, each in value.items() for role, column in each.items()]
        whole = {model for _, model, _ in items} == value.keys()
        if whole and all(role in OUTPUTS and _is_word(model, column) for role, model, column in items):
            return [[f"--{role.replace('_', '-')}", f"{model}={column}"] for role, model, column in items]
    return None


def _rule(rule: Any) -> str:
    match rule:
        case {"metric": str(metric), "at_least": bound, **rest} if not rest:
            return f"{metric}>={bound}"
        case {"metric": str(metric), "at_most": bound, **rest} if not rest:
            return f"{metric}<={bound}"
        case {"metric": str(metric), "versus_baseline": how, **rest} if rest.keys() <= {"margin"}:
            return ":".join(map(str, [metric, how, *rest.values()]))
    return json.dumps(rule, ensure_ascii=False)
