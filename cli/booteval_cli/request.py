"""A job's request, from its command's options and its `--spec` files."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import typer

from booteval_cli import fields
from booteval_cli.options import MODEL_OPTIONS, option_names, request_fields

Request = dict[str, Any]


def stated_request(kind: str, options: Mapping[str, Any]) -> Request:
    """The fields of each `--spec` in turn, and over them those of the options."""
    stated = request_fields(kind, options)
    block = {"scheme": options["block"], "length": options["block_length"], "order_by": options["order_by"]}
    if block := {name: part for name, part in block.items() if part is not None}:
        stated["block"] = block
    if options["gate"]:
        stated["gate"] = list(map(fields.rule, options["gate"]))
    request: Request = {}
    for layer in (*map(fields.spec, options["spec"] or ()), stated):
        request |= {name: _combined(name, request.get(name), value) for name, value in layer.items()}
    for flag in filter(options.get, ("every_slice", "alarm")):
        if not request.get("gate"):
            raise typer.BadParameter("it needs a --gate.", param_hint=option_names(flag)[0])
        request["gate"] = [rule | {flag: True} for rule in request["gate"]]
    if "formula" in options:
        _add_formulas(request, options)
    return request


def _combined(name: str, earlier: Any, later: Any) -> Any:
    """A later value wins, but no rule of a gate is ever dropped."""
    if name == "gate" and earlier:
        if not (isinstance(earlier, list) and isinstance(later, list)):
            raise typer.BadParameter("gate must be a list of rules.", param_hint="--spec")
        return earlier + later
    is_object = (
        name in ("block", "metadata", "where") and isinstance(earlier, dict) and isinstance(later, dict)
    )
    return earlier | later if is_object else later


def _add_formulas(request: Request, options: Mapping[str, Any]) -> None:
    """`--better` and `--range` describe `value`. In a job without one, they describe its only formula."""
    formulas = list(map(fields.formula, options["formula"] or ()))
    scale = {"better": options["better"], "range": options["range"] and fields.values(options["range"])}
    scale = {name: stated for name, stated in scale.items() if stated}
    if scale and formulas and not _judges_value(request, options):
        if formulas[1:] or scale.keys() & formulas[0].keys():
            detail = "say it of each formula, as in 'usd:lower=mean(cost)'. A range goes in --metric's JSON."
            raise typer.BadParameter(detail, param_hint=f"--{next(iter(scale))}")
        formulas[0] |= scale
    else:
        request |= scale
    if formulas:
        request["metrics"] = [*(request.get("metrics") or ()), *formulas]


def _judges_value(request: Request, options: Mapping[str, Any]) -> bool:
    """Whether the job names a column of ready scores, or a metric of them."""
    from booteval.errors import InputError
    from booteval.metrics.registry import resolve

    models = [request, *(request.get("models") or {}).values()]
    if options.get("value") or any(model.get("value") for model in models):
        return True
    choices = [*(request.get("gate") or ()), request.get("select")]
    judged = (choice.get("metric") if isinstance(choice, dict) else choice for choice in choices)
    for metric in (*(request.get("metrics") or ()), *judged):
        name = metric.get("name") if isinstance(metric, dict) else metric
        with suppress(InputError):  # a formula's name, or a mistake that the job will report
            if resolve(str(name)).reads.output == "value":
                return True
    return False


def with_model_files(
    request: Request, files: Mapping[str, list[Any]], outputs: Mapping[str, list[str]]
) -> Request:
    """The request with a model for each file or set of runs. A column that names no model is every file's."""
    shared = {role: request[role] for role in (*MODEL_OPTIONS, "runs") if role in request}
    models = {
        name: shared | request.get("models", {}).get(name, {}) | {"dataset": runs[0]}
        for name, runs in files.items()
    }
    for role, items in outputs.items():
        if sum(item.partition("=")[0] not in models or "=" not in item for item in items) > 1:
            detail = f"with a file per model, write MODEL=COLUMN. The models are {', '.join(models)}."
            raise typer.BadParameter(detail, param_hint=option_names(role)[0])
        for item in sorted(items, key=lambda item: "=" in item):
            name, _, column = item.partition("=")
            for model in [models[name]] if column and name in models else models.values():
                model[role] = fields.structure(column if column and name in models else item)
    for name, model in models.items():
        if files[name][1:]:
            columns = {role: model.pop(role) for role in MODEL_OPTIONS if role in model}
            model["runs"] = [columns | {"dataset": file} for file in files[name]]
    return {name: value for name, value in request.items() if name not in shared} | {"models": models}
