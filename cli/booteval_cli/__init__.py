"""The `booteval` command. Each module imports what a command needs only when it runs."""

import os
import sys
from typing import Annotated

import typer

from booteval_cli import evaluations, jobs, mlflow, servers
from booteval_cli.output import ERROR, report_error

app = typer.Typer(
    help="How good a machine-learning model really is, and how sure that is.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(evaluations.app)
app.add_typer(servers.app)
app.add_typer(mlflow.app)
app.add_typer(jobs.app, name="jobs")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"booteval {version('booteval')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


def main() -> None:
    """The console script. No fault ends it with Python's own 1, which would read as a model that failed its gate."""
    try:
        app(prog_name="booteval")
    except Exception as error:
        report_error(error, isinstance(error, OSError))
        sys.exit(ERROR)
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:  # Python would try again as it ends, and then exit with 120
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
