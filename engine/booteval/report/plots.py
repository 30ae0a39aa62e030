"""The plots of a result. Each is a list of small panels, so that a page can reflow them."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from booteval.errors import InputError, quote, quote_all
from booteval.report import wording
from booteval.report.charts import Row, box, curve_panel, error_bar, histogram, rows_panel
from booteval.report.drawing import MUTED, Panel, arrange, to_svg
from booteval.report.listings import by_importance, estimators
from booteval.report.wording import AnyEstimate, grouped, label_name, overall, slice_name
from booteval.schema.kinds import JobResult
from booteval.schema.out_of_bag import OutOfBagResult
from booteval.schema.predictions import CurveName, Estimate, PredictionsResult
from booteval.schema.result import Comparison, Distribution, PlotFormat

MAX_PANELS = 30

_PALETTE = (
    "#2563c9", "#d9631a", "#148a6a", "#9347b8", "#c93660",
    "#1591b3", "#8a6a12", "#5a5fd6", "#5c8a16", "#64707f",
)  # fmt: skip
_OVERLAID_CURVES = 3
_CURVE_TITLES = {"roc": "ROC", "precision_recall": "Precision and recall", "calibration": "Calibration"}


def plot_names(result: JobResult) -> list[str]:
    """The plots that a result has."""
    return [name for name, plot in _PLOTS.items() if next(plot(result), None)]


def panels(result: JobResult, name: str) -> list[Panel]:
    """The first `MAX_PANELS` panels of a plot; none if the result lacks what it shows."""
    return list(islice(_PLOTS[name](result), MAX_PANELS)) if name in _PLOTS else []


def render_plot(result: JobResult, name: str, format: PlotFormat = "svg") -> bytes:
    """One plot, as the content of an image file."""
    if not (parts := panels(result, name)):
        detail = f"This result has no plot called {quote(name)}. It has {quote_all(plot_names(result))}."
        raise InputError("not_found", detail, status=404)
    if format == "svg":
        return to_svg(arrange(parts)).encode()
    if format == "png":
        from booteval.report.raster import to_png

        return to_png(arrange(parts))
    raise InputError("invalid_request", f"A plot's format is 'svg' or 'png', not {quote(format)}.")


class _Models:
    """Gives a model the same colour in every plot, and names it only where that says something."""

    def __init__(self, result: JobResult) -> None:
        names = wording.model_names(result)
        self.color = {name: _PALETTE[i % len(_PALETTE)] for i, name in enumerate(names)}
        self.several = len(names) > 1

    def named(self, model: str, *parts: str) -> str:
        return " · ".join(filter(None, [*parts, model * self.several]))

    def bar(self, label: str, each: AnyEstimate) -> Row:
        small = isinstance(each, Estimate) and each.small_slice
        return error_bar(label, self.color[each.model], each.estimate, (each.low, each.high), hollow=small)


def _spread(each: AnyEstimate) -> Distribution:
    return each.bootstrap if isinstance(each, Estimate) else each.out_of_bag


def _estimates(result: JobResult) -> Iterator[Panel]:
    models = _Models(result)
    for metric, group in grouped(overall(result), lambda each: each.metric):
        yield rows_panel(metric, [models.bar(each.model, each) for each in group])


def _classes(result: JobResult) -> Iterator[Panel]:
    models = _Models(result)
    per_class = [each for each in result.estimates if each.label is not None and not wording.slice_of(each)]
    for (metric, model), group in grouped(per_class, lambda each: (each.metric, each.model)):
        yield rows_panel(models.named(model, metric), [models.bar(label_name(e.label), e) for e in group])


def _slices(result: JobResult) -> Iterator[Panel]:
    models = _Models(result)
    whole = {(each.metric, each.model): each.estimate for each in overall(result)}
    sliced = [
        each for each in result.estimates if isinstance(each, Estimate) and each.slice and each.label is None
    ]
    axes = {
        metric: [value for each in group for value in (each.estimate, each.low, each.high)]
        for metric, group in grouped(sliced, lambda each: each.metric)
    }
    for model, of_model in grouped(sliced, lambda each: each.model):
        for metric, group in grouped(of_model, lambda each: each.metric):
            rows = [models.bar(slice_name(each.slice), each) for each in group]
            yield rows_panel(models.named(model, metric), rows, whole.get((metric, model)), axes[metric])


def _versus(each: Comparison) -> str:
    return f"{each.model} − {each.baseline}"


def _differences(result: JobResult) -> Iterator[Panel]:
    models = _Models(result)

    def bar(label: str, each: Comparison) -> Row:
        return error_bar(
            label,
            models.color[each.model],
            each.difference,
            (each.low, each.high),
            outer=(each.simultaneous_low, each.simultaneous_high),
            signed=True,
            hollow=not wording.is_clear(each, result),
        )

    whole = [each for each in result.comparisons if not each.slice]
    one_baseline = len({each.baseline for each in whole}) == 1
    for metric, group in grouped(whole, lambda each: each.metric):
        title = f"{metric} · against {group[0].baseline}" if one_baseline else metric
        yield rows_panel(
            title, [bar(each.model if one_baseline else _versus(each), each) for each in group], 0
        )
    sliced = [each for each in result.comparisons if each.slice]
    for title, group in grouped(sliced, lambda each: f"{each.metric} · {_versus(each)}"):
        yield rows_panel(title, [bar(slice_name(each.slice), each) for each in group], 0)


def _histograms(result: JobResult) -> Iterator[Panel]:
    models = _Models(result)
    own = [(each.metric, each.model, each.model, _spread(each)) for each in overall(result)]
    paired = [
        (f"Difference in {each.metric}", _versus(each), each.model, each.bootstrap)
        for each in result.comparisons
        if each.bootstrap and not each.slice
    ]
    for title, group in grouped((item for item in own + paired if item[3].histogram), lambda item: item[0]):
        height = max(110 // len(group), 32)
        rows = [histogram(label, models.color[model], spread, height) for _, label, model, spread in group]
        yield rows_panel(title, rows)


def _boxes(result: JobResult) -> Iterator[Panel]:
    models = _Models(result)
    drawable = [each for each in overall(result) if _spread(each).quartiles]
    for metric, group in grouped(drawable, lambda each: each.metric):
        yield rows_panel(metric, [box(each.model, models.color[each.model], _spread(each)) for each in group])


def _curves(name: CurveName, result: JobResult) -> Iterator[Panel]:
    models = _Models(result)
    curves = (
        [each for each in result.curves if each.name == name] if isinstance(result, PredictionsResult) else []
    )
    for label, group in grouped(curves, lambda each: label_name(each.label)):
        title = " · ".join(filter(None, [_CURVE_TITLES[name], label]))
        if len(group) <= _OVERLAID_CURVES:
            yield curve_panel(
                title, [(models.named(each.model), models.color[each.model], each) for each in group]
            )
        else:
            for each in group:
                yield curve_panel(models.named(each.model, title), [("", models.color[each.model], each)])


def _out_of_bag(result: JobResult) -> Iterator[Panel]:
    models = _Models(result)
    whole = (
        [each for each in result.estimates if each.label is None]
        if isinstance(result, OutOfBagResult)
        else []
    )
    for _, group in grouped(whole, lambda each: each.metric):
        axis = [value for each in group for value in (each.low, each.high, *estimators(each).values())]
        for each in group:
            first, *others = estimators(each).items()
            rows = [models.bar(first[0], each)]
            rows += [error_bar(name, MUTED, value, hollow=name == "Apparent") for name, value in others]
            yield rows_panel(models.named(each.model, each.metric), rows, each.estimate, axis)


def _features(result: JobResult) -> Iterator[Panel]:
    models = _Models(result)
    features = by_importance(result.features) if isinstance(result, OutOfBagResult) else []
    drawable = [each for each in features if each.importance.quartiles]
    for (model, kind, metric), group in grouped(drawable, lambda each: (each.model, each.kind, each.metric)):
        rows = [box(each.feature, models.color[model], each.importance) for each in group]
        yield rows_panel(models.named(model, kind, metric or ""), rows, 0)


_PLOTS: dict[str, Callable[[JobResult], Iterator[Panel]]] = {
    "estimates": _estimates,
    "classes": _classes,
    "slices": _slices,
    "differences": _differences,
    "histograms": _histograms,
    "boxes": _boxes,
    "features": _features,
    "roc": partial(_curves, "roc"),
    "precision_recall": partial(_curves, "precision_recall"),
    "calibration": partial(_curves, "calibration"),
    "out_of_bag": _out_of_bag,
}
