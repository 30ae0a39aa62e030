"""The report: one HTML page that loads nothing and runs no script."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from booteval.report import wording
from booteval.report.drawing import WIDTH, Picture, to_svg
from booteval.report.listings import Listing, listings
from booteval.report.plots import MAX_PANELS, panels
from booteval.schema.kinds import JobResult
from booteval.schema.out_of_bag import OutOfBagResult

# A section's name is that of its plot and of its table.
_SECTIONS = {
    "estimates": ("Estimates", "The dot is the estimate, and the bar its {level} interval."),
    "slices": (
        "Slices",
        "The upright line is the estimate on all rows. A hollow dot marks a slice too small to judge.",
    ),
    "classes": ("Classes", "Each class against the rest."),
    "differences": (
        "Differences",
        "Each model minus its baseline, on the same resamples. The thick bar is the {level} interval, and "
        "the thin one allows for the number of comparisons. A hollow dot could be chance. Judge a difference "
        "here: two models' own intervals can overlap although one is clearly better.",
    ),
    "out_of_bag": (
        "Out-of-bag estimates",
        "The .632+ value is the one to quote. The apparent score is measured on the training rows, so it "
        "flatters the model; the further it lies from the others, the more the model overfits.",
    ),
    "runs": (
        "Training runs",
        "How much of the uncertainty comes from training again, and not from the rows.",
    ),
    "histograms": (
        "Bootstrap distributions",
        "{resampled} The solid line is the mean, and the dashed lines hold the middle {level}. "
        "These limits can differ from the intervals above, which are the ones to quote.",
    ),
    "boxes": (
        "Box plots",
        "The box holds the middle half of the resamples, and the whiskers the middle {level}.",
    ),
    "features": (
        "Feature importance",
        "Over the resamples. The box holds the middle half, and the whiskers the middle {level}.",
    ),
    "curves": ("Curves", "The band is a {level} interval at each point, not for the curve as a whole."),
}
_RESAMPLED = {
    "predictions": "The score on each resample of the rows.",
    "out_of_bag": "The score of each resample's model on the rows that it was not fitted on.",
}
_OPEN_PANELS = 9
_CURVES = ("roc", "precision_recall", "calibration")


@dataclass(frozen=True)
class _Section:
    name: str
    title: str
    caption: str
    images: list[Markup]
    cut_short: bool
    table: Listing | None


def render_report(result: JobResult, metadata: Mapping[str, str] | None = None) -> str:
    """The page. The job's `metadata` is listed, and its `title` heads the page."""
    metadata = metadata or {}
    tables = listings(result)
    sections = (_section(result, name, tables.get(name)) for name in _SECTIONS)
    return _render(
        "report.html",
        result,
        title=metadata.get("title", "Evaluation report"),
        gate=tables.get("gate"),
        sections=[section for section in sections if section.images or section.table],
        facts=[*_provenance(result), *((key, value) for key, value in metadata.items() if key != "title")],
        open_panels=_OPEN_PANELS,
        max_panels=MAX_PANELS,
    )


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


def _section(result: JobResult, name: str, table: Listing | None) -> _Section:
    title, caption = _SECTIONS[name]
    plots = [panels(result, plot) for plot in (_CURVES if name == "curves" else [name])]
    if name == "boxes" and len(wording.model_names(result)) == 1:
        plots = []  # alone, a box says less than the histogram
    pictures = (Picture(WIDTH, panel.height, [((0, 0), panel)]) for plot in plots for panel in plot)
    return _Section(
        name,
        title,
        caption.format(level=wording.level(result), resampled=_RESAMPLED[result.kind]),
        [Markup(to_svg(picture)) for picture in pictures],
        any(len(plot) == MAX_PANELS for plot in plots),
        table,
    )


def _provenance(result: JobResult) -> list[tuple[str, str]]:
    made = result.provenance
    facts = {
        "Task": result.task,
        "Rows": f"{result.rows:,}",
        "Positive label": wording.label_name(result.positive_label),
        "Resamples": f"{made.n_resamples:,}",
        "Resampled": made.scheme.replace("_", " ")
        + (f" of {made.block_length:,} rows" if made.block_length else ""),
        "Confidence level": wording.level(result),
        "Seed": str(made.seed),
    }
    if isinstance(result, OutOfBagResult):
        facts["Resamples"] = f"{result.resamples.used:,} used, {result.resamples.skipped:,} skipped"
        facts["Rows left out per resample"] = wording.percent(result.resamples.out_of_bag_share)
        facts["Features"] = ", ".join(result.feature_columns)
    facts["Data SHA-256"] = made.data_sha256
    facts["Versions"] = ", ".join(f"{name} {version}" for name, version in made.versions.items())
    return [(name, value) for name, value in facts.items() if value]
