"""`booteval jobs`: the jobs on a service."""

from itertools import islice
from typing import TYPE_CHECKING, Annotated, cast

import typer

from booteval_cli import fields
from booteval_cli.connection import CaFile, HttpHeader, connect
from booteval_cli.help import Texts, option
from booteval_cli.output import (
    ERROR,
    EXIT_CODES,
    ExportAs,
    Json,
    OutputOptions,
    PerRow,
    Report,
    ReportRows,
    echo,
    errors_exit,
)

if TYPE_CHECKING:
    from booteval.api.results import Job
    from booteval.schema.job import Status

UNFINISHED = 4

app = typer.Typer(help="List, show and cancel the jobs on a service.", no_args_is_help=True)

JobId = Annotated[str, typer.Argument(metavar="ID", help="The job's id, as `jobs list` shows it.")]
Url = Annotated[
    str | None, option("Default: BOOTEVAL_URL, or else http://127.0.0.1:8000.", "URL", None, "--url")
]


@app.command("list")
def list_jobs(
    status: Annotated[str | None, option("queued, running, succeeded, failed or canceled.")] = None,
    metadata: Annotated[Texts, option("Only jobs with it.", "KEY=VALUE")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most jobs to list.")] = 20,
    url: Url = None,
    http_header: HttpHeader = None,
    ca_file: CaFile = None,
    json: Json = False,
) -> None:
    """Your jobs, newest first."""
    from pydantic_core import to_json

    with errors_exit(), connect(url, http_header, ca_file) as client:
        jobs = list(islice(client.jobs(cast("Status | None", status), fields.pairs(metadata or [])), limit))
        if json:
            typer.echo(to_json(jobs, indent=2))
        else:
            echo(_table(jobs) if jobs else "There are no jobs.")


@app.command(epilog=f"{EXIT_CODES} A job that has not ended gives {UNFINISHED}.")
def show(
    job_id: JobId,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until the job ends.")] = False,
    url: Url = None,
    http_header: HttpHeader = None,
    ca_file: CaFile = None,
    json: Json = False,
    export: ExportAs = None,
    report: Report = None,
    per_row: PerRow = None,
    report_rows: ReportRows = None,
) -> None:
    """A job's result, or how far it has got."""
    output = OutputOptions(json, export, report, per_row, report_rows)
    with errors_exit(), connect(url, http_header, ca_file) as client:
        job = client.job(job_id)
        if job.result or job.error or wait:
            code = output.show(job.result or client.wait(job_id), job.metadata)
        else:
            echo(job.model_dump_json(indent=2) if json else _table([job]))
            code = ERROR if job.done else UNFINISHED
    raise typer.Exit(code)


@app.command()
def cancel(job_id: JobId, url: Url = None, http_header: HttpHeader = None, ca_file: CaFile = None) -> None:
    """Stop a job. One that has ended stays as it is."""
    with errors_exit(), connect(url, http_header, ca_file) as client:
        echo(_table([client.cancel(job_id)]))


def _table(jobs: list["Job"]) -> str:
    from booteval.report.text import align
    from booteval.report.wording import printable

    rows = [
        [
            job.id,
            job.kind,
            job.status,
            f"{job.progress.completed / max(job.progress.total, 1):.0%}",
            f"{job.created_at.astimezone():%Y-%m-%d %H:%M:%S}",
            printable(" ".join(f"{key}={value}" for key, value in job.metadata.items())),
        ]
        for job in jobs
    ]
    header = ["Id", "Kind", "Status", "Progress", "Created", "Metadata"]
    return align(header, rows, [name == "Progress" for name in header])
