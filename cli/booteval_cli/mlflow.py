"""`booteval mlflow`: what the service does for a new model version, as a command."""

from typing import Annotated

import typer

from booteval_cli.output import EXIT_CODES, ExportAs, Json, Output, Report, errors_exit
from booteval_cli.servers import configured

app = typer.Typer()


@app.command(epilog=EXIT_CODES)
def mlflow(
    name: Annotated[str, typer.Argument(help="The registered model.")],
    version: Annotated[int, typer.Argument(help="The version's number.")],
    json: Json = False,
    export: ExportAs = None,
    report: Report = None,
) -> None:
    """Evaluate a version in the MLflow registry against its champion, and write the outcome back."""
    output = Output(json, export, report)
    with configured() as settings, errors_exit():
        from booteval import InputError
        from booteval.api import local
        from booteval.api.results import PredictionsResult
        from booteval.report.progress import progress_bar
        from booteval_workers.outbound.mlflow import evaluation
        from booteval_workers.outbound.mlflow.registry import NotLogged, Registry

        registry = Registry(settings)
        found = registry.version(name, str(version))
        while True:
            try:
                job = evaluation.prepare(registry, found)
                with progress_bar() as progress:
                    result = local.run(job.request, job.tables, progress, settings)
            except InputError as error:
                if not isinstance(error, NotLogged):
                    evaluation.report_error(registry, found, error)
                raise
            assert isinstance(result, PredictionsResult)
            if evaluation.conclude(registry, found, result, job.request.metadata):
                break
        code = output.show(result, job.request.metadata)
    raise typer.Exit(code)
