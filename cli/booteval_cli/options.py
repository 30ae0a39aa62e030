"""The options of the commands that run a job: one for each field of its request, and some with a syntax of their own.

`scripts/generate` lists the fields in request_fields.json, so a new field needs no code here.
"""

import inspect
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from booteval_cli import fields
from booteval_cli.connection import CaFile, HttpHeader
from booteval_cli.help import Texts, option
from booteval_cli.output import ExportAs, Json, PerRow, Report, ReportRows

Command = Callable[..., None]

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
    "select": "Pick the best model by this metric; or as JSON, with over or among.",
    "where": "Keep the rows with this value, or in a range, as 'age>=60' and 'age<70'.",
    "explain": "Search the other columns for groups where a model is worse. To choose the columns, name them.",
}
"""Where an option is written otherwise than its field."""


_SAMPLED, _GATES = "How the rows were sampled", "Comparisons and gates"
_JOB_OPTIONS: dict[str, Any] = {
    "block": Annotated[
        str | None, option("For a time series: stationary, circular or moving.", "SCHEME", _SAMPLED)
    ],
    "block_length": Annotated[
        int | None, option("The mean rows in a block. Default: chosen from the data.", None, _SAMPLED)
    ],
    "order_by": Annotated[
        str | None, option("The dates of a time series. Turns blocks on.", "COLUMN", _SAMPLED)
    ],
    "gate": Annotated[
        Texts,
        option(
            "Such as 'f1>=0.8', 'rmse<=2', 'roc_auc:better', 'f1:not_worse:0.01' or 'recall:gap<=0.1'.",
            "RULE",
        ),
    ],
    "every_slice": Annotated[
        bool, option("Each rule must hold on every slice too.", None, _GATES, "--every-slice")
    ],
    "alarm": Annotated[
        bool, option("Each rule fails on a clear breach, and otherwise passes.", None, _GATES, "--alarm")
    ],
    "settings": Annotated[
        Texts, option("Any field, such as models.new.threshold=0.3. Repeat it.", "FIELD=JSON", None, "--set")
    ],
    "spec": Annotated[
        list[Path] | None,
        option("Request fields in JSON, YAML or TOML. Options win, but all gates apply.", "FILE"),
    ],
    "charset": Annotated[str | None, option("Of a text file. Default: UTF-8.", "NAME", "Data")],
    "no_header": Annotated[
        bool, option("The columns have no names; call them column_1 and so on.", None, "Data", "--no-header")
    ],
    "url": Annotated[
        str | None,
        option("Run on this service, with BOOTEVAL_API_KEY if it is set.", "URL", "Service", "--url"),
    ],
    "http_header": HttpHeader,
    "ca_file": CaFile,
    "json": Json,
    "export": ExportAs,
    "report": Report,
    "per_row": PerRow,
    "report_rows": ReportRows,
}
MODEL_OPTIONS: dict[str, Any] = {
    "y_pred": Annotated[Texts, option("The predictions. Repeat it for several models.", "[MODEL=]COLUMN")],
    "y_score": Annotated[
        Texts, option("Scores or probabilities; 'p_*' is a column per class.", "[MODEL=]COLUMN")
    ],
    "value": Annotated[Texts, option("A ready score per row.", "[MODEL=]COLUMN")],
}
FORMULA_OPTIONS: dict[str, Any] = {
    "formula": Annotated[
        Texts,
        option(
            "Your own metric, as 'wer=sum(errors)/sum(words)'. 'wer:lower=…' or ':higher' says what is better.",
            "NAME=FORMULA",
            "Metrics",
        ),
    ],
    "better": Annotated[
        Literal["higher", "lower"] | None,
        option(
            "Which way a ready score is better or, in a job without one, its only formula.",
            "higher|lower",
            "Metrics",
        ),
    ],
    "range": Annotated[
        Texts,
        option(
            "The lowest and highest that score or formula can be; null for an open end.",
            "LOW,HIGH",
            "Metrics",
        ),
    ],
}
_SPELLED_OUT = _JOB_OPTIONS.keys() | MODEL_OPTIONS.keys() | FORMULA_OPTIONS.keys()


def option_names(field: str) -> tuple[str, ...]:
    """A field's option, and its other spellings."""
    return _NAMES.get(field, (f"--{field.replace('_', '-')}",))


def with_job_options(kind: str, further: Mapping[str, Any] = {}) -> Callable[[Command], Command]:
    """Give a command the options of its kind of job, and the `further` ones, in the place of its `**options`."""

    def extend(command: Command) -> Command:
        declared = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        taken = _NO_OPTION | _SPELLED_OUT | {parameter.name for parameter in declared}
        derived = {
            name: _annotation(name, field) for name, field in FIELDS[kind].items() if name not in taken
        }
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in {**further, **derived, **_JOB_OPTIONS}.items()
            if kind != "choose_rows" or name not in ("export", "report", "per_row", "report_rows")
        ]
        vars(command)["__signature__"] = inspect.Signature([*declared, *added])
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*declared, *added)}
        return command

    return extend


def _annotation(name: str, field: Mapping[str, Any]) -> Any:
    shape, default, help = field["shape"], field["default"], _HELP.get(name, field["help"])
    if shape in ("texts", "values", "pairs"):
        help += " Repeat it." if shape == "pairs" or name in _WHOLE else " Repeat it or use commas."
    if default is not None and default is not False and shape != "flag":
        help += f" Default: {default}."
    names = option_names(name)
    if shape == "flag":
        names = (f"{names[0]}/--no-{names[0][2:]}",)
    metavar = "|".join(field["choices"]) or {"pairs": "KEY=VALUE", "texts": "NAME", "text": "NAME"}.get(shape)
    described = option(help.strip().replace("`", ""), metavar, field["heading"], *names)
    return Annotated[_TYPES.get(shape, list[str]) | None, described]


def request_fields(kind: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that are stated by the options which were derived from them."""
    return {
        name: _value(name, field["shape"], options[name])
        for name, field in FIELDS[kind].items()
        if name not in _SPELLED_OUT and options.get(name) not in (None, [], ())
    }


def _value(name: str, shape: str, given: Any) -> Any:
    match shape:
        case "pairs" if name == "where":
            return fields.conditions(given)
        case "pairs":
            return fields.pairs(given, option_names(name)[0])
        case "texts" if name == "explain" and given in (["true"], ["false"]):
            return given == ["true"]
        case "texts":
            return list(map(fields.structure, given)) if name in _WHOLE else fields.items(given)
        case "values":
            return fields.values(given)
        case "value":
            return fields.value(given)
        case "text":
            return fields.structure(given)
    return given
