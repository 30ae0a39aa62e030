"""`booteval mlflow`: what the service does for a new model version, as a command."""

from typing import Annotated

import typer

from booteval_cli.output import EXIT_CODES, ExportAs, Json, OutputOptions, Report, errors_exit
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
    output = OutputOptions(json, export, report)
    with configured() as settings, errors_exit():
        from booteval.api import local
        from booteval.api.results import PredictionsResult
        from booteval.report.progress import progress_bar
        from booteval_workers.outbound.mlflow import evaluation, outcome
        from booteval_workers.outbound.mlflow.registry import Registry, as_input_error

        registry = Registry(settings)
        try:
            judged = registry.clear_tags(registry.version(name, str(version)))
        except Exception as fault:
            raise as_input_error(fault) from None
        try:
            while True:
                job = evaluation.prepare(registry, judged)
                with progress_bar() as progress:
                    result = local.run(job.request, job.tables, progress, settings)
                assert isinstance(result, PredictionsResult)
                if outcome.conclude(registry, judged, result, job.request.metadata):
                    break
        except Exception as fault:
            outcome.report_error(registry, judged, as_input_error(fault))
            raise as_input_error(fault) from None
        code = output.show(result, job.request.metadata)
    raise typer.Exit(code)
