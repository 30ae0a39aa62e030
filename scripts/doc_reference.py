"""The reference's tables, from the request models, the registries and the command line."""

import json

import typer

from booteval.jobs import notices
from booteval.metrics.aliases import ALIASES
from booteval.metrics.registry import catalogue
from booteval.tasks.registry import TASKS
from booteval_cli import app
from scripts.doc_markdown import ROOT, code, table
from scripts.request_schemas import CALCULATORS, JOBS, branches, objects, referent

TITLES = {
    "PredictionsRequest": "Predictions jobs",
    "OutOfBagRequest": "Out-of-bag jobs",
    "PreferencesRequest": "Preferences jobs",
    "ChooseRowsRequest": "Choosing rows",
    "ModelColumns": "Model",
    "Learner": "Algorithm",
    "MetricSpec": "Metric",
    "EstimatorSpec": "Estimator",
    "OwnPredictions": "Own predictions",
    "FitOutput": "Fit",
    "ProportionRequest": "Proportion",
    "SampleSizeRequest": "Sample size",
    "ResamplesRequest": "Resampling plan",
}
NOUNS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
FAMILIES = {
    "labels": "Predicted labels",
    "scores": "Scores that rank the rows",
    "probabilities": "Probabilities",
    "regression": "Regression",
    "per-row scores": "Ready scores",
    "suites": "Suites of tasks",
}
"""The first headings of the metrics' page. Any other family follows under its own name."""
AVERAGES = ("_macro", "_weighted", "_micro")
JOB_COMMANDS = ("evaluate", "out-of-bag", "preferences")


def _takes(field, known):
    kinds = []
    for branch in branches(field):
        if part := referent(branch):
            title = TITLES.get(part, part).lower()
            kinds.append(f"[{title}](#{title.replace(' ', '-')})" if part in known else "anything")
        elif "enum" in branch or "const" in branch:
            kinds += [f"`{word}`" for word in branch.get("enum") or [branch["const"]]]
        elif branch["type"] in ("array", "object"):
            inner = branch.get("items") or branch.get("additionalProperties")
            items = "" if inner is True or not inner else _takes(inner, known)
            whole = "list" if branch["type"] == "array" else "object"
            kinds.append(whole + (f" of ({items})" if " or " in items else f" of {items}" * bool(items)))
        elif branch["type"] != "null":
            bounds = [
                f"{sign} {branch[key]:,g}" for key, sign in BOUNDS.items() if branch.get(key, 1e9) < 1e9
            ]
            kinds.append(f"{NOUNS[branch['type']]} {' and '.join(bounds)}".strip())
    if {"text", "number", "true or false"} <= set(kinds):
        kinds = ["label", *(kind for kind in kinds if kind not in NOUNS.values())]
    *first, last = dict.fromkeys(kinds)
    return f"{', '.join(first)} or {last}" if first else last


def _fields(schema, known, without=()):
    rows = []
    for name, field in schema["properties"].items():
        if name not in without and name != "kind":
            default = field.get("default")
            shown = "" if default is None else f" Default: `{json.dumps(default).strip(chr(34))}`."
            required = " Required." * (name in schema.get("required", ()))
            most = max(each.get("maxItems") or each.get("maxProperties") or 0 for each in branches(field))
            meaning = field["description"] + f" Up to {most:,}." * (most > 5) + shown + required
            rows.append([f"`{name}`", _takes(field, known), meaning])
    return table(["Field", "Takes", "Meaning"], rows)


def _sections(names, level, without=()):
    known = objects()
    return "\n\n".join(
        f"{level} {TITLES.get(name, name)}\n\n{known[name]['description']}\n\n{_fields(known[name], known, without)}"
        for name in names
    )


def _shared():
    first, *others = (job.model_json_schema()["properties"] for job in JOBS)
    return {name: field for name, field in first.items() if all(each.get(name) == field for each in others)}


def shared_fields():
    return _fields({"properties": _shared()}, objects())


def job_fields():
    return _sections([job.__name__ for job in JOBS], "##", _shared())


def part_fields():
    return _sections([name for name in objects() if not name.endswith("Request")], "###")


def calculator_fields():
    sizes = _sections([request.__name__ for request in CALCULATORS], "###")
    design = [name for name in objects()["ResamplesRequest"]["properties"] if name in _shared()]
    plan = _sections(["ResamplesRequest"], "###", design)
    return f"{sizes}\n\n{plan}\n\nIt also takes these fields of [every job](#every-job): {code(design)}."


def tasks():
    rows = [[f"`{task.name}`", code(task.defaults)] for task in TASKS.values() if task.defaults]
    return table(["Task", "Default metrics"], rows)


def _metric_row(metric, averaged):
    parameters = (
        key if value is None else f"{key}={value if key in metric.choices else f'{value:g}'}"
        for key, value in metric.parameters.items()
    )
    name = metric.name + f"({', '.join(parameters)})" * bool(metric.parameters)
    others = code(alias for alias, own in ALIASES.items() if own == metric.name)
    meaning = metric.description + f" Other names: {others}." * bool(others)
    return [f"`{name}`{' †' * averaged}", ", ".join(metric.tasks), metric.needs, metric.direction, meaning]


def metrics():
    listed, sections = catalogue(), []
    averages = {m.name for m in listed if m.name.endswith(AVERAGES) and m.family == "labels"}
    for family in dict.fromkeys([*FAMILIES, *(m.family for m in listed)]):
        own = (m for m in listed if m.family == family and m.name not in averages)
        rows = [_metric_row(m, f"{m.name}_macro" in averages) for m in own]
        header = ["Metric", "Tasks", "Needs", "Better", "Meaning"]
        sections.append(f"## {FAMILIES.get(family, family.capitalize())}\n\n{table(header, rows)}")
    return "\n\n".join(sections)


def warnings():
    return table(["Code", "Meaning"], [[f"`{name}`", meaning] for name, meaning in notices.CODES.items()])


def calls():
    rows = []
    for path, methods in json.loads((ROOT / "openapi/openapi.json").read_text())["paths"].items():
        for method, call in methods.items():
            status = min(call["responses"])
            query = code(each["name"] for each in call.get("parameters", ()) if each["in"] == "query")
            rows.append([f"`{method.upper()} {path}`", " ".join(call["description"].split()), query, status])
    return table(["Call", "Does", "Query", "Status"], rows)


def commands(group=None, prefix=""):
    """Each command by its words, such as `jobs list`."""
    found = {}
    for name, command in (group or typer.main.get_command(app)).commands.items():
        found |= commands(command, f"{name} ") if hasattr(command, "commands") else {prefix + name: command}
    return {name: command for name, command in found.items() if not command.hidden}


def _option_row(parameter):
    if parameter.param_type_name == "argument":
        return [f"`{parameter.metavar or parameter.name.upper()}`", parameter.help or ""]
    value = parameter.metavar or parameter.type.name.upper().split()[0]
    choices = value.split("|") if "|" in value else getattr(parameter.type, "choices", ())
    value = "" if parameter.is_flag else " CHOICE" if choices else f" {value}"
    meaning = (parameter.help or "") + f" One of {code(choices)}." * bool(choices)
    default = f" Default: {parameter.default}." if parameter.default and not parameter.is_flag else ""
    first, *others = parameter.opts
    return [code([first + value, *others, *parameter.secondary_opts]), (meaning + default).strip()]


def _is_plain_field(parameter):
    """Whether an option is a request's field under its own name, and means just that."""
    fields = (job.model_fields.get(parameter.name) for job in JOBS)
    described = {field.description.replace("`", "") for field in fields if field and field.description}
    return len(parameter.opts) == 1 and (parameter.help or "").startswith(tuple(described))


def job_options():
    rows, plain, every = {}, [], commands()
    for name in JOB_COMMANDS:
        for parameter in every[name].params:
            if not _is_plain_field(parameter):
                rows.setdefault(tuple(_option_row(parameter)), []).append(name)
        plain.append({each.opts[0]: None for each in every[name].params if _is_plain_field(each)})
    own = [
        [option, "All" if len(names) == 3 else code(names), text] for (option, text), names in rows.items()
    ]
    shared = [option for option in plain[0] if all(option in each for each in plain)]
    lists = [
        [f"`{name}`", code(option for option in options if option not in shared)]
        for name, options in zip(JOB_COMMANDS, plain, strict=True)
    ]
    return "\n\n".join(
        [
            table(["Option", "Commands", "Meaning"], own),
            "Each other option is the [request field](requests.md) of the same name. Those that are true or false "
            "also have a `--no-` form, such as `--no-paired`.",
            table(["Commands", "Options"], [["All", code(shared)], *lists]),
        ]
    )


def other_options():
    sections = []
    for name, command in commands().items():
        if name not in JOB_COMMANDS:
            rows = [_option_row(each) for each in command.params if not getattr(each, "hidden", False)]
            summary = " ".join(command.help.split())
            sections.append(f"## booteval {name}\n\n{summary}\n\n{table(['Option', 'Meaning'], rows)}")
    return "\n\n".join(sections)
