"""How a command shows a result or an error, and the code that it exits with."""

import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from booteval_cli.help import Texts, option

if TYPE_CHECKING:
    import polars as pl

    from booteval.api.results import Result
    from booteval.schema.result import ExportFormat

ERROR = 2
"""Also the code of a wrong command line."""
VERDICT_CODES = {None: 0, "pass": 0, "fail": 1, "inconclusive": 3}
EXIT_CODES = "Exit codes: 0 pass or no gate, 1 fail, 2 error, 3 inconclusive."
EXPORTS = ("markdown", "csv", "flat", "huggingface", "sagemaker", "junit")

Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")]
_EXPORT = f"Print this in place of the tables, or write it to a file. Repeat it. One of {', '.join(EXPORTS)}."
ExportAs = Annotated[Texts, option(_EXPORT, "FORMAT[=FILE]", "Output")]
Report = Annotated[list[Path] | None, option("Also write the report to this HTML file.", "FILE")]
PerRow = Annotated[
    Path | None, option("Write each row's losses to this CSV or Parquet file.", "FILE", "Output")
]
ReportRows = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=0, help="List the first N of those rows in the report.", rich_help_panel="Output"
    ),
]


class OutputOptions:
    """The options that say how to show a result. They are checked before any work is done."""

    def __init__(
        self,
        json: bool,
        exports: list[str] | None,
        reports: list[Path] | None,
        per_row: Path | None = None,
        report_rows: int | None = None,
    ) -> None:
        self.files = [("report", path) for path in reports or ()] + ([("rows", per_row)] if per_row else [])
        """What to write, and where."""
        self._report_rows = report_rows or 0
        printed = ["json"] if json else []
        for format, _, path in (word.partition("=") for word in exports or ()):
            if format not in EXPORTS:
                raise typer.BadParameter(
                    f"{format!r} is none of {', '.join(EXPORTS)}.", param_hint="--export"
                )
            if path:
                self.files.append((format, Path(path).expanduser()))
            else:
                printed.append(format)
        if printed[1:]:
            remedy = f"Give the other a file: --export {printed[1]}=FILE."
            raise typer.BadParameter(
                f"print either {printed[0]} or {printed[1]}. {remedy}", param_hint="--export"
            )
        self._printed = printed[0] if printed else None
        for _, file in self.files:
            if file.is_dir():
                raise typer.BadParameter(f"{file} is a folder.")
            if not file.parent.is_dir():
                raise typer.BadParameter(f"there is no folder {file.parent}.")
        if len({file.resolve() for _, file in self.files}) < len(self.files):
            raise typer.BadParameter("two outputs would be written to one file.")

    def show(self, result: "Result", metadata: Mapping[str, str]) -> int:
        """Print the result, write the files even if that fails, and give the exit code."""
        from booteval.api.saving import save

        if result.kind == "choose_rows":  # which has neither exports nor a verdict
            echo(result.model_dump_json(indent=2) if self._printed else str(result))
            return 0
        try:
            if self._printed == "json":
                typer.echo(result.model_dump_json(indent=2).encode())
            elif self._printed:
                typer.echo(result.export(cast("ExportFormat", self._printed), metadata).encode(), nl=False)
            else:
                echo(str(result))
        finally:
            for format, file in self.files:
                if format == "report":
                    result.report(file, metadata, self._report_rows)
                elif format == "rows":
                    save_table(file, result.per_row())
                else:
                    save(file, result.export(cast("ExportFormat", format), metadata))
        return VERDICT_CODES[result.verdict]


def save_table(file: Path, table: "pl.DataFrame") -> None:
    """As Parquet if the file is called so, and otherwise as CSV."""
    from booteval.api.saving import save
    from booteval.report.exports import frame_bytes

    save(file, frame_bytes(table, "parquet" if file.suffix.lower() in (".parquet", ".pq") else "csv"))


def echo(text: str) -> None:
    """Print for a person, even on a terminal that lacks some of the characters."""
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(text.encode(encoding, "replace").decode(encoding))


@contextmanager
def errors_exit() -> Iterator[None]:
    """Every error exits with `ERROR`, since Python's own 1 would read as a model that failed its gate."""
    from booteval.errors import InputError

    try:
        yield
    except typer.BadParameter:
        raise
    except Exception as error:
        report_error(error, isinstance(error, InputError | OSError))  # as the client's ServiceError is
        raise typer.Exit(ERROR) from None


def report_error(error: Exception, is_expected: bool) -> None:
    """On standard error, if that can be written. The exit code must not depend on it."""
    with suppress(OSError):
        if is_expected:
            typer.echo(" ".join([f"Error: {error}", *getattr(error, "__notes__", ())]), err=True)
        else:
            traceback.print_exception(error)
