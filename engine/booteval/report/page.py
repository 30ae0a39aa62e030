"""The report: one HTML page that loads nothing and runs no script."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from booteval.digits import percent, stated
from booteval.report import wording
from booteval.report.drawing import panel_svg
from booteval.report.listings import Listing, listings, rows_listing
from booteval.report.plots import CURVES, Plotter
from booteval.report.priority import by_verdict, shown
from booteval.schema.kinds import JobResult

if TYPE_CHECKING:
    import polars as pl

_CAPTIONS = {
    "selection": "The best of many is partly lucky, so its apparent score flatters it. The estimate is the "
    "one to quote: each resample makes the choice again, and scores it on the rows that it left out.",
    "looks": "Each rule's interval after so many rows. All of them together hold the true value with a "
    "chance of {level}, so the run could stop at the first that cleared the dashed line.",
    "candidates": "The share of the resamples that chose each.",
    "findings": "The groups that are clearly worse, of all those with one or two conditions. The intervals "
    "allow for the search. The estimates do not, so they tend to overstate a little.",
    "trade_offs": "Each model's estimates and {level} intervals. A filled dot marks a model that no other "
    "beats on both.",
    "estimates": "The dot is the estimate, and the bar its {level} interval.",
    "leaderboard": "From the best down. In brackets are the ranks that the data leave possible.",
    "differences": "Each model minus its baseline. The thick bar is the {level} interval, and the thin one "
    "allows for the number of comparisons. A hollow dot could be chance. Judge a difference here: two "
    "models' own intervals can overlap although one is clearly better.",
    "changes": "A row is fixed if only the model gets it right, and broken if only the baseline does.",
    "confusions": "The mistakes that a model makes more often than the baseline.",
    "rows": "The first rows of the per-row output, as was asked for.",
    "thresholds": "Each metric when a score at or above the threshold counts as positive.",
    "trend": "Each period's estimate and its {level} interval. A week goes by its Monday.",
    "slices": "Slices that decide the verdict or differ from the rest come first. The upright line is the "
    "model's estimate on all rows. A hollow dot marks a slice too small to judge.",
    "gaps": "The highest slice minus the lowest. Chance alone makes some gap, so only an interval above 0 "
    "shows one.",
    "classes": "Each class against the rest.",
    "out_of_bag": "The .632+ value is the one to quote. The apparent score is measured on the training rows, "
    "so it flatters the model; the further it lies from the others, the more the model overfits.",
    "runs": "How much of the uncertainty comes from another seed, reader or judge, and not from the rows.",
    "histograms": "The score on each resample or, where models are fitted, on the rows that it left out. The "
    "solid line is the mean, and the dashed lines hold the middle {level}. These limits can differ from the "
    "intervals above, which are the ones to quote.",
    "boxes": "The box holds the middle half of the resamples, and the whiskers the middle {level}. The "
    "figure is the median.",
    "features": "The dot is the mean over the resamples, and the bar holds the middle {level}. A coefficient "
    "is multiplied by its feature's standard deviation, so that features in any unit compare: it is how far "
    "the model's output moves, in log-odds for a logistic model, when the feature rises by that much. For "
    "categories and for trees, only the part that the left-out rows bear out counts.",
    "curves": "The band is a {level} interval at each point, not for the curve as a whole.",
}
"""The sections, in their usual order. Each has the name of its table and of its plot, and needs only one of them."""
_TITLES = {
    "looks": "As the rows came in",
    "trend": "Over time",
    "histograms": "Bootstrap distributions",
    "boxes": "Box plots",
    "features": "Feature importance",
}
"""Of the sections that are not called as their table is, or by their name."""
_OPEN_PANELS = 9


@dataclass(frozen=True)
class _Section:
    name: str
    title: str
    caption: str
    images: list[Markup]
    unfolded: int
    omitted: int
    table: Listing | None


def render_report(
    result: JobResult,
    metadata: Mapping[str, str] | None = None,
    job: tuple[str, datetime] | None = None,
    links: Mapping[str, str] | None = None,
    rows: "pl.DataFrame | None" = None,
) -> str:
    """The page, headed by the title in `metadata`. `job` is an id and its date, and `links` maps words to addresses.

    It shows no single row but these `rows`.
    """
    metadata = metadata or {}
    tables, plotter = listings(result), Plotter(result)
    if rows is not None:
        tables["rows"] = rows_listing(rows)
    tables.pop("gate", None)  # the page's head shows it
    names = dict.fromkeys([*_judged_sections(result), *_CAPTIONS, *tables])
    sections = (_section(plotter, name, tables.get(name)) for name in names)
    day = f"{job[1].astimezone(UTC):%Y-%m-%d %H:%M} UTC" if job else f"{datetime.now():%Y-%m-%d}"
    origin = [("Job", job[0]), ("Date", day)] if job else [("Date of this report", day)]
    return _render(
        "report.html",
        result,
        title=wording.title_of(metadata),
        links=links or {},
        origin=" · ".join(value for _, value in origin),
        gate=by_verdict(result.gate),
        sections=[section for section in sections if section.images or section.table],
        facts=[*origin, *_provenance(result), *(item for item in metadata.items() if item[0] != "title")],
    )


def _judged_sections(result: JobResult) -> list[str]:
    """Those that show what the gate rests on, in the order of its rules."""
    made = wording.selection_of(result)
    names = ["trade_offs" if made and made.among == "passed" else "selection", "findings"]
    for condition in filter(None, (rule.condition for rule in wording.rules_of(result))):
        names.append({"estimate": "estimates", "difference": "differences", "gap": "gaps"}[condition.on])
        names += ["slices"] * (condition.on == "estimate" and condition.every_slice)
    return names


def render_notebook(result: JobResult) -> str:
    """A fragment for a notebook's output cell, which takes its style from the notebook."""
    return _render("notebook.html", result, tables=listings(result).values())


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("booteval.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["printable"] = wording.printable
    return environment


def _render(template: str, result: JobResult, **values: object) -> str:
    return _templates().get_template(template).render(result=result, wording=wording, **values)


def _section(plotter: Plotter, name: str, table: Listing | None) -> _Section:
    title, caption = _TITLES.get(name, table.title if table else name.capitalize()), _CAPTIONS.get(name, "")
    if name == "selection" and (made := wording.selection_of(plotter.result)) and made.among == "passed":
        caption = "The best of the models that pass. Its intervals allow for the choice."
    plots = list(CURVES) if name == "curves" else [name]
    if name == "boxes" and not plotter.several:
        plots = []  # alone, a box says less than the histogram
    charts, omitted = plotter.charts(*plots)
    return _Section(
        name,
        title,
        caption.format(level=wording.level(plotter.result)),
        [Markup(panel_svg(chart.draw())) for chart in charts],
        shown([chart.rank for chart in charts], _OPEN_PANELS),
        omitted,
        table,
    )


def _provenance(result: JobResult) -> list[tuple[str, str]]:
    made, events = result.provenance, result.events
    facts = {
        "Task": result.task,
        "Rows": f"{result.rows:,}",
        "Positive label": wording.label_name(result.positive_label),
        "Events": "" if events is None else f"{events:,} ({percent(events / result.rows)})",
        "Threshold": _per_model(result.threshold),
        **wording.fitted(result),
        "Resamples": f"{made.n_resamples:,}",
        "Resampled": made.scheme.replace("_", " ")
        + (f" of {made.block_length:,} rows" if made.block_length else ""),
        "Confidence level": wording.level(result),
        **{f"Signature of {metric}": signature for metric, signature in made.signatures.items()},
        "Seed": str(made.seed),
    }
    if counts := getattr(result, "resamples", None):
        facts["Resamples"] = f"{counts.used:,} used, {counts.skipped:,} skipped"
        facts["Rows left out per resample"] = percent(counts.out_of_bag_share)
    facts["Data SHA-256"] = made.data_sha256
    facts["Versions"] = ", ".join(f"{name} {version}" for name, version in made.versions.items())
    return [(name, value) for name, value in facts.items() if value]


def _per_model(value: float | Mapping[str, float] | None) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{stated(each)} for {model}" for model, each in value.items())
    return "" if value is None else stated(value)
