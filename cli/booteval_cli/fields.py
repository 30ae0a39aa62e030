"""From the words of a command line to the fields of a request."""

import json
import re
from pathlib import Path
from typing import Any

import typer

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_BOUND = re.compile(rf"(.+?)\s*([<>])=\s*({_NUMBER})")
_VERSUS = re.compile(rf"(.+?):(better|not[-_]worse)(?::({_NUMBER}))?")
_LIST_ITEM = re.compile(r"(?:[^,(]|\([^)]*\)?)+")


def spec(path: Path | None) -> dict[str, Any]:
    """The fields in a JSON file."""
    if path is None:
        return {}
    try:
        fields = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"{path} is not JSON: {error}.", param_hint="--spec") from None
    if not isinstance(fields, dict) or {"data", "progress"} & fields.keys():
        raise typer.BadParameter("it must be an object of request fields, without data.", param_hint="--spec")
    return fields


def names(values: list[str]) -> list[str]:
    """The items of an option that can be repeated or hold a list with commas."""
    return [name for value in values for name in map(str.strip, _LIST_ITEM.findall(value)) if name]


def pairs(values: list[str]) -> dict[str, str]:
    """The items of `--metadata`."""
    if not all("=" in value for value in values):
        raise typer.BadParameter("write it as KEY=VALUE.", param_hint="--metadata")
    return dict(value.split("=", 1) for value in values)


def rule(text: str) -> dict[str, Any]:
    """One `--gate`."""
    if match := _BOUND.fullmatch(text.strip()):
        return {"metric": match[1], "at_least" if match[2] == ">" else "at_most": float(match[3])}
    if match := _VERSUS.fullmatch(text.strip()):
        return {
            "metric": match[1],
            "versus_baseline": match[2].replace("-", "_"),
            "margin": float(match[3] or 0),
        }
    raise typer.BadParameter(
        f"{text!r} is no rule. Write 'f1>=0.8', 'rmse<=2', 'f1:better' or 'f1:not_worse:0.01', in quotes.",
        param_hint="--gate",
    )


def model_columns(outputs: dict[str, list[str]]) -> dict[str, Any]:
    """The fields for `--y-pred`, `--y-score` and `--value`, whose items are `COLUMN` or `MODEL=COLUMN`."""
    if all(len(values) == 1 and "=" not in values[0] for values in outputs.values()):
        return {role: values[0] for role, values in outputs.items()}
    if len(outputs) > 1 and not all("=" in value for values in outputs.values() for value in values):
        raise typer.BadParameter("say whose each column is, as in --y-pred new=label --y-score new=score.")
    models: dict[str, dict[str, str]] = {}
    for role, values in outputs.items():
        for value in values:
            model, _, column = value.partition("=")
            if role in models.setdefault(model, {}):
                raise typer.BadParameter(f"the model {model!r} has {role} twice.")
            models[model][role] = column or model
    return {"models": models}
