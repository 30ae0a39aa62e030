"""`booteval evaluate` and `booteval out-of-bag`."""

import atexit
import gc
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from booteval_cli import fields
from booteval_cli.estimators import learners
from booteval_cli.output import EXIT_CODES, ExportAs, Json, Output, Report, errors_exit
from booteval_cli.servers import ONE_THREAD

app = typer.Typer()


def _option(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar)


File = Annotated[
    str,
    typer.Argument(metavar="FILE", help="CSV, JSON, Parquet, Arrow, .npz or .xlsx; - for standard input."),
]
Metrics = Annotated[
    list[str] | None, _option("Repeat it or use commas. Default: a usual set.", "NAME", "--metric", "-m")
]
Task = Annotated[str | None, _option("binary, multiclass, multilabel, regression or scores.", "NAME")]
PositiveLabel = Annotated[str | None, _option("The positive class, unless it is 1 or true.", "LABEL")]
Threshold = Annotated[float | None, _option("A score at or above it is positive.")]
PerClass = Annotated[bool, _option("Add a row per class.", None, "--per-class")]
Method = Annotated[str | None, _option("How intervals are made. Default: auto.", "NAME")]
ConfidenceLevel = Annotated[float | None, _option("Default: 0.95.")]
Resamples = Annotated[
    int | None, _option("Default: by the kind and size of the job.", None, "--n-resamples", "-n")
]
Seed = Annotated[int | None, _option("Default: 0.")]
Weight = Annotated[str | None, _option("Sampling weights.", "COLUMN")]
Count = Annotated[str | None, _option("How many rows each row stands for.", "COLUMN")]
Cluster = Annotated[str | None, _option("Rows with equal values are resampled together.", "COLUMN")]
Strata = Annotated[str | None, _option("Rows are resampled within each value.", "COLUMN")]
Block = Annotated[str | None, _option("For a time series: stationary, circular or moving.", "SCHEME")]
BlockLength = Annotated[int | None, _option("Default: chosen from the data.")]
OrderBy = Annotated[str | None, _option("The dates of a time series. Turns blocks on.", "COLUMN")]
Baseline = Annotated[str | None, _option("The model that the others are compared with.", "MODEL")]
Gate = Annotated[
    list[str] | None,
    _option("Such as 'f1>=0.8', 'rmse<=2', 'roc_auc:better' or 'f1:not_worse:0.01'.", "RULE"),
]
Metadata = Annotated[list[str] | None, _option("Shown in the report; a title heads it.", "KEY=VALUE")]
Spec = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="A JSON file of request fields. Options win.")
]
Charset = Annotated[str | None, _option("Of a text file. Default: UTF-8.", "NAME")]
Url = Annotated[
    str | None, _option("Run on this service, with BOOTEVAL_API_KEY if it is set.", "URL", "--url")
]

_PLAIN_FIELDS = (
    *("y_true", "target", "task", "positive_label", "threshold", "per_class", "method", "confidence_level"),
    *("n_resamples", "seed", "weight", "count", "cluster", "strata", "missing", "baseline"),
    *("cross_validation", "holdout", "feature_importance"),
)


@app.command(epilog=EXIT_CODES)
def evaluate(
    context: typer.Context,
    file: File,
    y_true: Annotated[str | None, _option("The true values. Default: y_true.", "COLUMN")] = None,
    y_pred: Annotated[
        list[str] | None, _option("The predictions. Repeat it for several models.", "[MODEL=]COLUMN")
    ] = None,
    y_score: Annotated[list[str] | None, _option("Scores or probabilities.", "[MODEL=]COLUMN")] = None,
    value: Annotated[list[str] | None, _option("A ready score per row.", "[MODEL=]COLUMN")] = None,
    metrics: Metrics = None,
    task: Task = None,
    positive_label: PositiveLabel = None,
    threshold: Threshold = None,
    per_class: PerClass = False,
    slices: Annotated[list[str] | None, _option("Break the results down by it.", "COLUMN", "--slice")] = None,
    curves: Annotated[
        list[str] | None, _option("roc, precision_recall or calibration.", "NAME", "--curve")
    ] = None,
    missing: Annotated[str | None, _option("For a row without a prediction.", "error|drop")] = None,
    method: Method = None,
    confidence_level: ConfidenceLevel = None,
    n_resamples: Resamples = None,
    seed: Seed = None,
    weight: Weight = None,
    count: Count = None,
    cluster: Cluster = None,
    strata: Strata = None,
    block: Block = None,
    block_length: BlockLength = None,
    order_by: OrderBy = None,
    baseline: Baseline = None,
    gate: Gate = None,
    every_slice: Annotated[
        bool, _option("Each rule must hold on every slice too.", None, "--every-slice")
    ] = False,
    metadata: Metadata = None,
    spec: Spec = None,
    charset: Charset = None,
    url: Url = None,
    json: Json = False,
    export: ExportAs = None,
    report: Report = None,
) -> None:
    """Intervals for predictions that were already made."""
    outputs = {"y_pred": y_pred, "y_score": y_score, "value": value}
    request = _request(context.params, spec)
    request |= fields.model_columns({role: columns for role, columns in outputs.items() if columns})
    request |= _stated({"slices": slices, "curves": fields.names(curves or [])})
    if every_slice:
        if not request.get("gate"):
            raise typer.BadParameter("it needs a --gate.", param_hint="--every-slice")
        request["gate"] = [rule | {"every_slice": True} for rule in request["gate"]]
    _run("evaluate", file, charset, url, request, Output(json, export, report))


@app.command(epilog=EXIT_CODES)
def out_of_bag(
    context: typer.Context,
    file: File,
    target: Annotated[str | None, _option("What to predict. Default: target.", "COLUMN")] = None,
    estimator: Annotated[
        list[str] | None,
        _option(
            "Such as 'StandardScaler | LogisticRegression(C=0.1)'. Repeat it to compare.", "[MODEL=]PIPELINE"
        ),
    ] = None,
    features: Annotated[
        list[str] | None, _option("Repeat it. Default: all others.", "COLUMN", "--feature")
    ] = None,
    metrics: Metrics = None,
    task: Task = None,
    positive_label: PositiveLabel = None,
    threshold: Threshold = None,
    per_class: PerClass = False,
    cross_validation: Annotated[int | None, _option("Add cross-validation.", "FOLDS")] = None,
    holdout: Annotated[float | None, _option("Add repeated splits with this test share.", "SHARE")] = None,
    feature_importance: Annotated[
        bool, _option("Add feature importance.", None, "--feature-importance")
    ] = False,
    method: Method = None,
    confidence_level: ConfidenceLevel = None,
    n_resamples: Resamples = None,
    seed: Seed = None,
    weight: Weight = None,
    count: Count = None,
    cluster: Cluster = None,
    strata: Strata = None,
    block: Block = None,
    block_length: BlockLength = None,
    order_by: OrderBy = None,
    baseline: Baseline = None,
    gate: Gate = None,
    metadata: Metadata = None,
    spec: Spec = None,
    charset: Charset = None,
    url: Url = None,
    json: Json = False,
    export: ExportAs = None,
    report: Report = None,
) -> None:
    """Fit a model on each resample, and score it on the rows left out."""
    request = _request(context.params, spec) | learners(estimator or []) | _stated({"features": features})
    _run("out_of_bag", file, charset, url, request, Output(json, export, report))


def _stated(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in options.items() if value is not False and value not in (None, [], {})
    }


def _request(options: dict[str, Any], spec: Path | None) -> dict[str, Any]:
    """The fields that both commands take: those of the `spec` file, and over them the options."""
    block = {"scheme": options["block"], "length": options["block_length"], "order_by": options["order_by"]}
    request = fields.spec(spec)
    for name, parts in (("block", _stated(block)), ("metadata", fields.pairs(options["metadata"] or []))):
        if parts:
            request[name] = (request[name] if isinstance(request.get(name), dict) else {}) | parts
    lists = {
        "metrics": fields.names(options["metrics"] or []),
        "gate": list(map(fields.rule, options["gate"] or [])),
    }
    return request | _stated({name: options.get(name) for name in _PLAIN_FIELDS} | lists)


def _run(
    call: Literal["evaluate", "out_of_bag"],
    file: str,
    charset: str | None,
    url: str | None,
    request: dict[str, Any],
    output: Output,
) -> None:
    if output.report and output.report.resolve() == Path(file).resolve():
        raise typer.BadParameter("the report would overwrite the data.", param_hint="--report")
    _hurry_imports()
    import booteval
    from booteval.report.progress import progress_bar

    with errors_exit(), ExitStack() as stack:
        data: Any = stack.enter_context(_on_disk(file))
        if charset:
            from booteval.tables.sources import File as Text

            data = Text(data, charset)
        runner = stack.enter_context(booteval.Client(url)) if url else booteval
        with progress_bar() as progress:
            result = getattr(runner, call)(data, progress=progress, **request)
        code = output.show(result, request.get("metadata", {}))
    raise typer.Exit(code)


def _hurry_imports() -> None:
    """Half of a small job's time would go to idle BLAS threads and to garbage collection during imports."""
    if "numpy" not in sys.modules:
        os.environ.update(dict.fromkeys(ONE_THREAD, "1"))
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)


@contextmanager
def _on_disk(file: str) -> Iterator[Path]:
    """The readers go through a file more than once, which a pipe does not allow."""
    path = Path(file)
    if file != "-" and not path.is_fifo():
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="booteval-") as folder:
        copy = Path(folder, "input")
        with sys.stdin.buffer if file == "-" else path.open("rb") as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield copy
