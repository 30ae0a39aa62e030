"""`booteval evaluate`, `choose-rows`, `out-of-bag` and `preferences`."""

import gc
import io
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from booteval_cli import fields
from booteval_cli.chosen_rows import write_chosen
from booteval_cli.connection import connect
from booteval_cli.estimators import learners
from booteval_cli.help import GroupedHelp, Texts, option
from booteval_cli.options import FORMULA_OPTIONS, MODEL_OPTIONS, option_names, with_job_options
from booteval_cli.output import EXIT_CODES, OutputOptions, errors_exit
from booteval_cli.request import Request, stated_request, with_model_files
from booteval_workers.runtime.startup import ONE_THREAD

app = typer.Typer()

_FORMATS = "A file of any usual format, a folder, pattern or URL of parts, or - for standard input."

Data = Annotated[str, typer.Argument(metavar="PATH", help=_FORMATS)]
Files = Annotated[
    list[str], typer.Argument(metavar="[MODEL=]PATH...", help=f"One, or one per model. {_FORMATS}")
]


class JobCommand(GroupedHelp):
    """Runs one job and ends. Its settings change the whole process, so the library has none."""

    def invoke(self, ctx: Any) -> Any:
        """Start no BLAS threads, which a job never uses, and collect garbage rarely, since imports make little."""
        if "numpy" not in sys.modules:
            os.environ.update(dict.fromkeys(ONE_THREAD, "1"))
            gc.set_threshold(1_000_000)
        return super().invoke(ctx)


@app.command(cls=JobCommand, epilog=EXIT_CODES)
@with_job_options("predictions", MODEL_OPTIONS | FORMULA_OPTIONS)
def evaluate(
    paths: Files,
    truth: Annotated[
        Texts,
        option("A file of true values, paired by --id or by line. Repeat it for several references.", "PATH"),
    ] = None,
    **options: Any,
) -> None:
    """Intervals for predictions that were already made."""
    files, request = fields.model_files(paths), stated_request("predictions", options)
    sources = {path: _source(path, options) for path in [*chain(*files.values()), *(truth or ())]}
    if truth:
        request["truth"] = [sources[path] for path in truth]
    if list(files.values()) == [paths] and len(paths) == 1:
        _run("evaluate", sources[paths[0]], request | fields.model_columns(_columns(options)), options)
    else:
        by_model = {name: [sources[path] for path in runs] for name, runs in files.items()}
        _run("evaluate", None, with_model_files(request, by_model, _columns(options)), options)


@app.command(cls=JobCommand)
@with_job_options("choose_rows", MODEL_OPTIONS | FORMULA_OPTIONS)
def choose_rows(
    path: Data,
    output: Annotated[
        Path | None,
        option(
            "Write the table to this CSV or Parquet file. Default: print it.", "FILE", None, "--output", "-o"
        ),
    ] = None,
    **options: Any,
) -> None:
    """Choose which rows to label, and write the table with their label_chance."""
    if output and (output.resolve() == Path(path).resolve() or not output.parent.is_dir()):
        raise typer.BadParameter("name a new file, in a folder that exists.", param_hint="--output")
    source, request = _source(path, options), stated_request("choose_rows", options)

    def show(result: Any) -> int:
        if output or not options["json"]:
            write_chosen(source, result, request.get("label_chance", "label_chance"), output)
        if output or options["json"]:
            return _output(options).show(result, {})
        typer.echo(str(result), err=True)
        return 0

    _run("choose_rows", source, request | fields.model_columns(_columns(options)), options, show)


@app.command(cls=JobCommand, epilog=EXIT_CODES)
@with_job_options("out_of_bag", FORMULA_OPTIONS)
def out_of_bag(
    path: Data,
    estimator: Annotated[
        Texts,
        option(
            "Such as 'StandardScaler | LogisticRegression(C=0.1)'. Repeat it to compare.", "[MODEL=]PIPELINE"
        ),
    ] = None,
    **options: Any,
) -> None:
    """Fit a model on each resample, and score it on the rows left out."""
    request = stated_request("out_of_bag", options) | learners(estimator or [])
    _run("out_of_bag", _source(path, options), request, options)


@app.command(cls=JobCommand, epilog=EXIT_CODES)
@with_job_options("preferences")
def preferences(path: Data, **options: Any) -> None:
    """Rate models from votes on pairs of them."""
    _run("preferences", _source(path, options), stated_request("preferences", options), options)


def _columns(options: Mapping[str, Any]) -> dict[str, list[str]]:
    """By role, the columns that were named as the models' outputs."""
    return {role: options[role] for role in MODEL_OPTIONS if options[role]}


def _output(options: Mapping[str, Any]) -> OutputOptions:
    return OutputOptions(options["json"], *map(options.get, ("export", "report", "per_row", "report_rows")))


def _source(path: str, options: Mapping[str, Any]) -> Any:
    from booteval import File

    if Path(path).resolve() in (file.resolve() for _, file in _output(options).files):
        raise typer.BadParameter(f"writing {path} would overwrite the data.")
    source: str | io.BytesIO = path
    if path == "-" or Path(path).is_fifo():
        source = io.BytesIO(sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes())
    return File(source, options["charset"], not options["no_header"])


def _run(
    call: str,
    data: Any,
    request: Request,
    options: Mapping[str, Any],
    show: Callable[[Any], int] | None = None,
) -> None:
    """Run the Python call of this name, here or on a service, and exit with the code of its verdict."""
    import booteval
    from booteval.report.progress import progress_bar

    fields.assign(request, options["settings"] or [])
    url, headers, ca_file = options["url"], options["http_header"], options["ca_file"]
    if (headers or ca_file) and not url:
        raise typer.BadParameter("--http-header and --ca-file are for a service.", param_hint="--url")
    with errors_exit(), connect(url, headers, ca_file) if url else nullcontext(booteval) as runner:
        try:
            with progress_bar() as progress:
                result = getattr(runner, call)(data, progress=progress, **request)
        except booteval.InputError as error:
            if hint := _options_to_add(error.code, error.pointer.rpartition("/")[2], request):
                error.add_note(hint)
            raise
        metadata = {key: str(value) for key, value in request.get("metadata", {}).items()}
        code = show(result) if show else _output(options).show(result, metadata)
    raise typer.Exit(code)


def _options_to_add(code: str, field: str, request: Request) -> str:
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
