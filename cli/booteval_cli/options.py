"""An option for each field of a request that a command does not spell out itself.

`scripts/generate` lists the fields in request_fields.json, so a new field needs no code here.
"""

import inspect
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from booteval_cli import fields

FIELDS: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_name("request_fields.json").read_bytes())

_NO_OPTION = {"kind", "dataset", "models", "predictions", "resamples", "runs"}  # files, or --set
_TYPES: dict[str, Any] = {"flag": bool, "integer": int, "number": float, "text": str, "value": str}
_NAMES = {
    "metrics": ("--metric", "--metrics", "-m"),
    "slices": ("--slice", "--slices"),
    "curves": ("--curve", "--curves"),
    "features": ("--feature", "--features"),
    "n_resamples": ("--n-resamples", "-n"),
}
_WHOLE = {"slices", "features"}  # a comma may be part of a column's name
_HELP = {
    "slices": "Break the results down by this column or, as JSON, by several, by bins or by dates.",
    "select": "Pick the best model by this metric; or as JSON, with over set to threshold.",
}
"""Where an option is written otherwise than its field."""


def option_names(field: str) -> tuple[str, ...]:
    """A field's option, and its other spellings."""
    return _NAMES.get(field, (f"--{field.replace('_', '-')}",))


def with_request_options(kind: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command those options, in the place of its `**options`, before its keyword-only ones."""

    def extend(command: Callable[..., None]) -> Callable[..., None]:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        first = [p for p in own if p.kind != p.KEYWORD_ONLY]
        taken = _NO_OPTION | {p.name for p in own}
        derived = [_parameter(name, field) for name, field in FIELDS[kind].items() if name not in taken]
        signature = inspect.Signature([*first, *derived, *own[len(first) :]])
        vars(command)["__signature__"] = signature
        command.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
        return command

    return extend


def _parameter(name: str, field: Mapping[str, Any]) -> inspect.Parameter:
    shape, default, help = field["shape"], field["default"], _HELP.get(name, field["help"])
    if shape in ("texts", "values", "pairs"):
        help += " Repeat it." if shape == "pairs" or name in _WHOLE else " Repeat it or use commas."
    if default is not None and shape != "flag":
        help += f" Default: {default}."
    names = option_names(name)
    if shape == "flag":
        names = (f"{names[0]}/--no-{names[0][2:]}",)
    metavar = "|".join(field["choices"]) or {"pairs": "KEY=VALUE", "texts": "NAME", "text": "NAME"}.get(shape)
    option = typer.Option(*names, help=help.strip().replace("`", ""), metavar=metavar, show_default=False)
    annotation = Annotated[_TYPES.get(shape, list[str]) | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def request_fields(kind: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that these options state."""
    stated = {name: value for name, value in options.items() if value is not None and value not in ([], ())}
    return {name: _value(name, FIELDS[kind][name]["shape"], value) for name, value in stated.items()}


def _value(name: str, shape: str, given: Any) -> Any:
    if shape == "pairs" and name == "where":
        values: dict[str, list[str]] = {}
        for pair in given:
            ((column, value),) = fields.pairs([pair], "--where").items()
            values.setdefault(column, []).append(value)
        return values
    if shape == "pairs":
        return fields.pairs(given, option_names(name)[0])
    if shape in ("texts", "values"):
        items: list[Any] = []
        for text in given:
            structured = fields.structure(text)
            whole = structured is not text or name in _WHOLE
            items += [structured] if whole else fields.names([text])
        return (
            items
            if shape == "texts"
            else [fields.value(item) if isinstance(item, str) else item for item in items]
        )
    return fields.value(given) if shape == "value" else fields.structure(given) if shape == "text" else given
