"""The `--help` of a job's command: the options that most people need, and then the others in groups."""

from itertools import pairwise
from typing import Any

import typer
from typer.core import TyperCommand

Texts = list[str] | None
"""The type of an option that can be repeated."""

MOST_NEEDED = (
    *("budget", "output"),
    *("y_true", "y_pred", "y_score", "value", "truth"),
    *("target", "estimator", "features"),
    *("model_a", "model_b", "winner"),
    *("metrics", "baseline", "gate", "slices", "cluster", "report", "json"),
)
"""By the names of the parameters. A command has a dozen of them at most."""
_ORDER = (
    *("Arguments", "Most needed"),
    *("Data", "Columns", "Fitting", "Task and classes", "Several models", "Metrics"),
    *("Comparisons and gates", "Breakdowns", "How the rows were sampled", "Intervals", "Output", "Service"),
)
"""Any other heading follows these."""


def option(help: str, metavar: str | None = None, heading: str | None = None, *names: str) -> Any:
    """An option that `--help` lists under the `heading`."""
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=heading, show_default=False)


class GroupedHelp(TyperCommand):
    """Lists each option under its `rich_help_panel`, in plain text."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer has no option whose value may be left out, as that of `--explain` may."""
        pairs = pairwise([*args, "-"])
        words = [
            "--explain=true" if word == "--explain" and then[:1] == "-" else word for word, then in pairs
        ]
        return super().parse_args(ctx, words)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rank = {name: place for place, name in enumerate(MOST_NEEDED)}
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in _ORDER}
        for parameter in sorted(self.get_params(ctx), key=lambda each: rank.get(each.name or "", len(rank))):
            if parameter.param_type_name == "argument":
                heading = "Arguments"
            elif parameter.name in rank:
                heading = "Most needed"
            else:
                heading = getattr(parameter, "rich_help_panel", None) or "Other"
            if record := parameter.get_help_record(ctx):
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
