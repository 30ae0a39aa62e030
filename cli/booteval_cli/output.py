"""How a command shows a result or an error, and the code that it exits with."""

import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from booteval.api.results import Result

ERROR = 2
"""Also the code of a wrong command line."""
VERDICT_CODES = {None: 0, "pass": 0, "fail": 1, "inconclusive": 3}
EXIT_CODES = "Exit codes: 0 pass or no gate, 1 fail, 2 error, 3 inconclusive."


class Export(StrEnum):
    """The choices of `--export`."""

    markdown = "markdown"
    csv = "csv"
    flat = "flat"
    huggingface = "huggingface"
    sagemaker = "sagemaker"
    junit = "junit"


Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")]
ExportAs = Annotated[Export | None, typer.Option(help="Print this export in place of the tables.")]
Report = Annotated[Path | None, typer.Option(dir_okay=False, help="Also write the report to this HTML file.")]


@dataclass(frozen=True)
class Output:
    """The options that say how to show a result. They are checked before any work is done."""

    json: bool
    export: Export | None
    report: Path | None

    def __post_init__(self) -> None:
        if self.json and self.export:
            raise typer.BadParameter("give either --json or --export.")
        if self.report and not self.report.parent.is_dir():
            raise typer.BadParameter(f"there is no folder {self.report.parent}.", param_hint="--report")

    def show(self, result: "Result", metadata: Mapping[str, str]) -> int:
        """Print the result, write the report, and give the exit code."""
        if self.json:
            typer.echo(result.model_dump_json(indent=2).encode())
        elif self.export:
            typer.echo(result.export(self.export.value, metadata).encode(), nl=False)
        else:
            echo(str(result))
        if self.report:
            result.report(self.report, metadata)
        return VERDICT_CODES[result.verdict]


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
    except (InputError, OSError) as error:  # the client's ServiceError is an OSError
        typer.echo(" ".join([f"Error: {error}", *getattr(error, "__notes__", ())]), err=True)
        raise typer.Exit(ERROR) from None
    except Exception:
        traceback.print_exc()
        raise typer.Exit(ERROR) from None
