"""`booteval evaluate`, `out-of-bag` and `preferences`."""

import io
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from booteval_cli import fields
from booteval_cli.connection import CaFile, HttpHeader, connect
from booteval_cli.estimators import learners
from booteval_cli.options import option_names, request_fields, with_request_options
from booteval_cli.output import EXIT_CODES, ExportAs, Json, Output, Report, errors_exit
from booteval_cli.startup import prepare_process

app = typer.Typer()


def _option(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar)


_FORMATS = (
    "CSV, JSON, Parquet, Arrow, ARFF, .npz or .xlsx; a folder or pattern of parts; - for standard input."
)
_OUTPUTS = ("y_pred", "y_score", "value")

Block = Annotated[str | None, _option("For a time series: stationary, circular or moving.", "SCHEME")]
BlockLength = Annotated[int | None, _option("The mean rows in a block. Default: chosen from the data.")]
OrderBy = Annotated[str | None, _option("The dates of a time series. Turns blocks on.", "COLUMN")]
Gate = Annotated[
    list[str] | None,
    _option(
        "Such as 'f1>=0.8', 'rmse<=2', 'roc_auc:better', 'f1:not_worse:0.01' or 'recall:gap<=0.1'.", "RULE"
    ),
]
EverySlice = Annotated[bool, _option("Each rule must hold on every slice too.", None, "--every-slice")]
Formulas = Annotated[
    list[str] | None,
    _option(
        "Your own metric, as 'wer=sum(errors)/sum(words)'. --better and --range apply to it.", "NAME=FORMULA"
    ),
]
Settings = Annotated[
    list[str] | None,
    _option("Any field, such as models.new.threshold=0.3. Repeat it.", "FIELD=JSON", "--set"),
]
Spec = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="A JSON file of request fields. Options win.")
]
Charset = Annotated[str | None, _option("Of a text file. Default: UTF-8.", "NAME")]
NoHeader = Annotated[
    bool, _option("The columns have no names; call them column_1 and so on.", None, "--no-header")
]
Url = Annotated[
    str | None, _option("Run on this service, with BOOTEVAL_API_KEY if it is set.", "URL", "--url")
]


@app.command(epilog=EXIT_CODES)
@with_request_options("predictions")
def evaluate(
    context: typer.Context,
    paths: Annotated[
        list[str], typer.Argument(metavar="[MODEL=]PATH...", help=f"One, or one per model. {_FORMATS}")
    ],
    truth: Annotated[
        list[str] | None,
        _option(
            "A file of true values, paired by --id or by line. Repeat it for several references.", "PATH"
        ),
    ] = None,
    y_pred: Annotated[
        list[str] | None, _option("The predictions. Repeat it for several models.", "[MODEL=]COLUMN")
    ] = None,
    y_score: Annotated[
        list[str] | None, _option("Scores or probabilities; 'p_*' is a column per class.", "[MODEL=]COLUMN")
    ] = None,
    value: Annotated[list[str] | None, _option("A ready score per row.", "[MODEL=]COLUMN")] = None,
    *,
    formula: Formulas = None,
    block: Block = None,
    block_length: BlockLength = None,
    order_by: OrderBy = None,
    gate: Gate = None,
    every_slice: EverySlice = False,
    settings: Settings = None,
    spec: Spec = None,
    charset: Charset = None,
    no_header: NoHeader = False,
    url: Url = None,
    http_header: HttpHeader = None,
    ca_file: CaFile = None,
    json: Json = False,
    export: ExportAs = None,
    report: Report = None,
    **options: Any,
) -> None:
    """Intervals for predictions that were already made."""
    output, files = Output(json, export, report), fields.model_files(paths)
    request = _request("predictions", context.params, options, spec)
    outputs = {role: list(context.params[role]) for role in _OUTPUTS if context.params[role]}
    sources = {path: _source(path, charset, no_header, output) for path in [*files.values(), *(truth or ())]}
    if list(files.values()) == paths[:1] and len(paths) == 1:
        data = sources[paths[0]]
        request |= fields.model_columns(outputs)
    else:
        data = None
        request = _model_per_file(request, {name: sources[path] for name, path in files.items()}, outputs)
    if truth:
        request["truth"] = [sources[path] for path in truth]
    fields.assign(request, settings or [])
    _run("evaluate", data, (url, http_header, ca_file), request, output)


@app.command(epilog=EXIT_CODES)
@with_request_options("out_of_bag")
def out_of_bag(
    context: typer.Context,
    path: Annotated[str, typer.Argument(metavar="PATH", help=_FORMATS)],
    estimator: Annotated[
        list[str] | None,
        _option(
            "Such as 'StandardScaler | LogisticRegression(C=0.1)'. Repeat it to compare.", "[MODEL=]PIPELINE"
        ),
    ] = None,
    *,
    formula: Formulas = None,
    block: Block = None,
    block_length: BlockLength = None,
    order_by: OrderBy = None,
    gate: Gate = None,
    every_slice: EverySlice = False,
    settings: Settings = None,
    spec: Spec = None,
    charset: Charset = None,
    no_header: NoHeader = False,
    url: Url = None,
    http_header: HttpHeader = None,
    ca_file: CaFile = None,
    json: Json = False,
    export: ExportAs = None,
    report: Report = None,
    **options: Any,
) -> None:
    """Fit a model on each resample, and score it on the rows left out."""
    output = Output(json, export, report)
    request = _request("out_of_bag", context.params, options, spec) | learners(estimator or [])
    fields.assign(request, settings or [])
    _run(
        "out_of_bag", _source(path, charset, no_header, output), (url, http_header, ca_file), request, output
    )


@app.command(epilog=EXIT_CODES)
@with_request_options("preferences")
def preferences(
    context: typer.Context,
    path: Annotated[str, typer.Argument(metavar="PATH", help=_FORMATS)],
    *,
    block: Block = None,
    block_length: BlockLength = None,
    order_by: OrderBy = None,
    gate: Gate = None,
    every_slice: EverySlice = False,
    settings: Settings = None,
    spec: Spec = None,
    charset: Charset = None,
    no_header: NoHeader = False,
    url: Url = None,
    http_header: HttpHeader = None,
    ca_file: CaFile = None,
    json: Json = False,
    export: ExportAs = None,
    report: Report = None,
    **options: Any,
) -> None:
    """Rate models from votes on pairs of them."""
    output, request = Output(json, export, report), _request("preferences", context.params, options, spec)
    fields.assign(request, settings or [])
    _run(
        "preferences", _source(path, charset, no_header, output), (url, http_header, ca_file), request, output
    )


def _request(kind: str, own: dict[str, Any], options: dict[str, Any], spec: Path | None) -> dict[str, Any]:
    """The fields of the `spec` file, and over them the derived `options` and those that both commands `own`."""
    block = {"scheme": own["block"], "length": own["block_length"], "order_by": own["order_by"]}
    stated = request_fields(kind, options)
    if parts := {name: part for name, part in block.items() if part is not None}:
        stated["block"] = parts
    if own["gate"]:
        stated["gate"] = list(map(fields.rule, own["gate"]))
    request = fields.spec(spec)
    for name, value in stated.items():
        merged = name in ("block", "metadata", "where") and isinstance(request.get(name), dict)
        request[name] = request[name] | value if merged else value
    if own.get("every_slice"):
        if not request.get("gate"):
            raise typer.BadParameter("it needs a --gate.", param_hint="--every-slice")
        request["gate"] = [rule | {"every_slice": True} for rule in request["gate"]]
    if own.get("formula"):
        shared: dict[str, Any] = {name: request.pop(name) for name in ("better", "range") if name in request}
        defined = fields.pairs(own["formula"], "--formula").items()
        request["metrics"] = [
            *request.get("metrics", []),
            *({"name": n.strip(), "formula": f} | shared for n, f in defined),
        ]
        if own.get("value"):
            request |= shared
    return request


def _model_per_file(
    request: dict[str, Any], files: dict[str, Any], outputs: dict[str, list[str]]
) -> dict[str, Any]:
    """A column that is not said to be one model's is every file's."""
    shared = {role: request[role] for role in (*_OUTPUTS, "runs") if role in request}
    models = {
        name: shared | request.get("models", {}).get(name, {}) | {"dataset": file}
        for name, file in files.items()
    }
    for role, items in outputs.items():
        if sum(item.partition("=")[0] not in models or "=" not in item for item in items) > 1:
            detail = f"with a file per model, write MODEL=COLUMN. The models are {', '.join(models)}."
            raise typer.BadParameter(detail, param_hint=option_names(role)[0])
        for item in sorted(items, key=lambda item: "=" in item):
            name, _, column = item.partition("=")
            for model in [models[name]] if column and name in models else models.values():
                model[role] = fields.structure(column if column and name in models else item)
    return {name: value for name, value in request.items() if name not in shared} | {"models": models}


def _source(path: str, charset: str | None, no_header: bool, output: Output) -> Any:
    if output.report and output.report.resolve() == Path(path).resolve():
        raise typer.BadParameter("the report would overwrite the data.", param_hint="--report")
    prepare_process()
    from booteval import File

    if path == "-" or Path(path).is_fifo():
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        return File(io.BytesIO(content), charset, not no_header)
    return File(path, charset, not no_header)


def _run(
    call: Literal["evaluate", "out_of_bag", "preferences"],
    data: Any,
    service: tuple[str | None, list[str] | None, Path | None],
    request: dict[str, Any],
    output: Output,
) -> None:
    import booteval
    from booteval.report.progress import progress_bar

    url, *how = service
    if any(how) and not url:
        raise typer.BadParameter("--http-header and --ca-file are for a service.", param_hint="--url")
    with errors_exit(), ExitStack() as stack:
        runner = stack.enter_context(connect(*service)) if url else booteval
        try:
            with progress_bar() as progress:
                result = getattr(runner, call)(data, progress=progress, **request)
        except booteval.InputError as error:
            if hint := _options_to_add(error.code, error.pointer.rpartition("/")[2], request):
                error.add_note(hint)
            raise
        code = output.show(result, {key: str(value) for key, value in request.get("metadata", {}).items()})
    raise typer.Exit(code)


def _options_to_add(code: str, field: str, request: dict[str, Any]) -> str:
    """The engine's errors name fields. This names their options."""
    if code == "unknown_column" and field in ("y_true", "y_pred") and field not in request:
        truth = "" if "y_true" in request else "--y-true COLUMN and "
        return f"\nAdd {truth}--y-pred COLUMN or --y-score COLUMN; or, for a ready score per row, --value COLUMN."
    if code in ("unknown_column", "id_required") and field in ("y_score", "value", "target", "id"):
        return f"\nName it with {option_names(field)[0]} COLUMN."
    if code in ("labels_differ", "ambiguous_label", "outputs_contradict"):
        return "\nThe option for labels is --labels A,B."
    if code.endswith("_required"):
        return f"\nThe option is {option_names(field)[0]}."
    return ""
