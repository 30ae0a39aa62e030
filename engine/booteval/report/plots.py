"""The plots of a result. Each is a list of small charts, so that a page can reflow them.

To add a plot, write a function that yields its charts, and list it in `_PLOTS`. A curve only needs `CURVES`.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from booteval.comparison.group_words import where_in_words
from booteval.digits import stated
from booteval.errors import InputError, quote, quote_all
from booteval.report import wording
from booteval.report.charts import (
    Bound,
    Chart,
    Cross,
    CurveStyle,
    Row,
    TrendPoint,
    box,
    crosses_panel,
    curve_panel,
    error_bar,
    histogram,
    row_charts,
    trend_panel,
)
from booteval.report.drawing import MUTED, PALETTE, Panel, Text, arrange, to_svg
from booteval.report.listings import by_importance, comparable, estimators, fitted_estimates
from booteval.report.priority import ORDINARY, Priority, shown
from booteval.report.wording import (
    AnyEstimate,
    grouped,
    label_name,
    list_of,
    overall,
    slice_name,
    untabulated,
)
from booteval.schema.kinds import JobResult
from booteval.schema.predictions import Estimate
from booteval.schema.result import Comparison, Distribution, PlotFormat

MAX_PANELS = 60
CURVES = {
    "roc": CurveStyle("ROC", "False positive rate", "True positive rate"),
    "precision_recall": CurveStyle("Precision and recall", "Recall", "Precision", diagonal=False),
    "calibration": CurveStyle("Calibration", "Predicted probability", "Observed share"),
    "smooth_calibration": CurveStyle("Smooth calibration", "Predicted probability", "Observed share"),
    "decision": CurveStyle("Decision curve", "Threshold probability", "Net benefit", diagonal=False),
}

_OVERLAID_CURVES = 3
_PERIOD = re.compile(r"(19|20)\d\d(-Q\d|-\d\d(-\d\d)?)?")


class Plotter:
    """Gives a model the same colour in every plot of a result, and names it only where that says something."""

    def __init__(self, result: JobResult) -> None:
        names = wording.model_names(result)
        self.result, self.rank = result, Priority(result)
        self.color = {name: PALETTE[i % len(PALETTE)] for i, name in enumerate(names)}
        self.several = len(names) > 1

    def charts(self, *plots: str) -> tuple[list[Chart], int]:
        """The charts of some plots in the order to show them, and how many more are left out."""
        charts = [chart for name in plots if name in _PLOTS for chart in _PLOTS[name](self)]
        charts.sort(key=lambda chart: (chart.rank.tier, not chart.has_bounds))
        count = shown([chart.rank for chart in charts], MAX_PANELS)
        return charts[:count], len(charts) - count

    def bounds(self, metric: str, on: str = "estimate", sliced: bool = False) -> list[Bound]:
        """What the gate asks of a metric's `estimate`, `difference` or `gap`: on all rows, or in each slice."""
        conditions = [rule.condition for rule in wording.rules_of(self.result) if rule.metric == metric]
        bounds = [
            Bound(value, f"The gate asks for {words} {stated(value)}")
            for each in conditions
            if each and each.on == on and (each.every_slice or not sliced)
            for value, words in (
                (each.at_least, "over" if each.strict else "at least"),
                (each.at_most, "under" if each.strict else "at most"),
            )
            if value is not None
        ]
        return list(dict.fromkeys(bounds))

    def named(self, model: str, *parts: str) -> str:
        """A title."""
        return " · ".join(filter(None, [*parts, model * self.several]))

    def bar(self, label: str, each: AnyEstimate) -> Row:
        """An estimate and its interval."""
        color, limits = self.color[each.model], (each.low, each.high)
        return error_bar(label, color, each.estimate, limits, hollow=each.small_slice, rank=self.rank(each))


def plot_names(result: JobResult) -> list[str]:
    """The plots that a result has."""
    plotter = Plotter(result)
    return [name for name, plot in _PLOTS.items() if next(plot(plotter), None)]


def render_plot(result: JobResult, name: str, format: PlotFormat = "svg") -> bytes:
    """One plot, as the content of an image file."""
    charts, omitted = Plotter(result).charts(name)
    if not charts:
        detail = f"This result has no plot called {quote(name)}. It has {quote_all(plot_names(result))}."
        raise InputError("not_found", detail, status=404)
    panels = [chart.draw() for chart in charts]
    if omitted:
        note = f"{omitted:,} more charts are left out."
        panels.append(Panel(note, 20, [Text((0, 14), note, MUTED)]))
    if format == "svg":
        return to_svg(arrange(panels)).encode()
    if format == "png":
        from booteval.report.raster import to_png

        return to_png(arrange(panels))
    raise InputError("invalid_request", f"A plot's format is 'svg' or 'png', not {quote(format)}.")


def _spread(each: AnyEstimate) -> Distribution:
    return each.bootstrap if isinstance(each, Estimate) else each.out_of_bag


def _estimates(p: Plotter) -> Iterator[Chart]:
    for metric, group in grouped(untabulated(p.result), lambda each: each.metric):
        yield from row_charts(metric, [p.bar(each.model, each) for each in group], bounds=p.bounds(metric))


def _leaderboard(p: Plotter) -> Iterator[Chart]:
    places = wording.places(p.result)
    ranked = [each for each in overall(p.result) if (each.model, each.metric) in places]
    for metric, group in grouped(ranked, lambda each: each.metric) if len(p.color) > 2 else ():
        bars = [replace(p.bar(f"{places[e.model, e.metric]} · {e.model}", e), rank=ORDINARY) for e in group]
        yield from row_charts(metric, bars, bounds=p.bounds(metric))


def _classes(p: Plotter) -> Iterator[Chart]:
    for (metric, model), group in grouped(
        wording.per_class(p.result), lambda each: (each.metric, each.model)
    ):
        yield from row_charts(p.named(model, metric), [p.bar(label_name(e.label), e) for e in group])


def _slices(p: Plotter) -> Iterator[Chart]:
    whole = {(each.metric, each.model): each.estimate for each in overall(p.result)}
    dated = {id(each) for _, group in _dated(p) for each in group if not p.rank(each).essential}
    sliced = [e for e in p.result.estimates if e.slice and e.label is None and id(e) not in dated]
    axes = {}
    for metric, group in grouped(sliced, lambda each: each.metric):
        values = [v for each in group for v in (each.estimate, each.low, each.high) if v is not None]
        axes[metric] = min(values, default=None), max(values, default=None)
    together = len(p.color) <= len(PALETTE)  # more could not be told apart by colour
    for (model, metric), group in grouped(sliced, lambda each: ("" if together else each.model, each.metric)):
        rows = []
        for name, models in grouped(group, lambda each: slice_name(each.slice)):
            rank = min(map(p.rank, models))
            for each in models:
                bar = p.bar(p.named(each.model * together, name), each)
                rows.append(replace(bar, rank=rank, reference=whole.get((metric, each.model))))
        yield from row_charts(p.named(model, metric), rows, None, axes[metric], p.bounds(metric, sliced=True))


def _period(each: AnyEstimate) -> str:
    return "".join((each.slice or {}).values())


def _dated(p: Plotter) -> Iterator[tuple[str, list[AnyEstimate]]]:
    """By metric and column, the estimates on slices that are periods of time."""
    sliced = (each for each in p.result.estimates if len(each.slice or ()) == 1 and each.label is None)
    for (metric, column), group in grouped(sliced, lambda each: (each.metric, next(iter(each.slice or ())))):
        dated = [each for each in group if _PERIOD.fullmatch(_period(each))]
        if len(set(map(_period, dated))) > 1 and len(group) - len(dated) <= len(p.color):
            yield f"{metric} by {column}", dated


def _trend(p: Plotter) -> Iterator[Chart]:
    for title, group in _dated(p):
        steps, lines = sorted({_period(each) for each in group}), []
        for model, dated in grouped(group, lambda each: each.model):
            points = [TrendPoint(steps.index(_period(e)), e.estimate, e.low, e.high) for e in dated]
            lines.append((p.named(model), p.color[model], points))
        yield Chart(partial(trend_panel, title, steps, lines), min(map(p.rank, group)))


def _versus(each: Comparison) -> str:
    return f"{each.model} − {each.baseline}"


def _differences(p: Plotter) -> Iterator[Chart]:
    def bar(label: str, each: Comparison) -> Row:
        outer = each.simultaneous_low, each.simultaneous_high
        return error_bar(
            label,
            p.color[each.model],
            each.difference,
            (each.low, each.high),
            outer=None if outer == (None, None) else outer,
            signed=True,
            hollow=not wording.is_clear(each, p.result),
            rank=p.rank(each),
        )

    whole = [each for each in p.result.comparisons if not each.slice]
    one_baseline = len({each.baseline for each in whole}) == 1
    for metric, group in grouped(whole, lambda each: each.metric):
        title = f"{metric} · against {group[0].baseline}" if one_baseline else metric
        rows = [bar(each.model if one_baseline else _versus(each), each) for each in group]
        yield from row_charts(title, rows, 0, bounds=p.bounds(metric, "difference"))
    sliced = [each for each in p.result.comparisons if each.slice]
    for title, group in grouped(sliced, lambda each: f"{each.metric} · {_versus(each)}"):
        bounds = p.bounds(group[0].metric, "difference", sliced=True)
        yield from row_charts(title, [bar(slice_name(each.slice), each) for each in group], 0, bounds=bounds)


def _findings(p: Plotter) -> Iterator[Chart]:
    for (metric, model), group in grouped(list_of(p.result, "findings"), lambda e: (e.metric, e.model)):
        rows = [
            error_bar(where_in_words(e.where), p.color[model], e.difference, (e.low, e.high), signed=True)
            for e in group
        ]
        yield from row_charts(f"{p.named(model, metric)} − {group[0].baseline or 'the other rows'}", rows, 0)


def _trade_offs(p: Plotter) -> Iterator[Chart]:
    estimates = {(e.model, e.metric): (e.estimate, e.low, e.high) for e in overall(p.result)}
    names = {outcome.model: f"{outcome.model} ({outcome.verdict})" for outcome in p.result.gate}
    for each in list_of(p.result, "trade_offs"):
        crosses = []
        for model, color in p.color.items():
            x, y = estimates[model, each.cost], estimates[model, each.quality]
            crosses.append(Cross(names.get(model, model), color, x, y, model in each.unbeaten))
        yield Chart(partial(crosses_panel, each.cost, each.quality, crosses))


def _gaps(p: Plotter) -> Iterator[Chart]:
    for metric, group in grouped(p.result.gaps, lambda each: each.metric):
        bounds = p.bounds(metric, "gap")
        rows = [
            error_bar(p.named(e.model, ", ".join(e.columns)), p.color[e.model], e.estimate, (e.low, e.high))
            for e in group
        ]
        yield from row_charts(f"Gap in {metric}", rows, 0, bounds=bounds) if bounds else ()


def _looks(p: Plotter) -> Iterator[Chart]:
    rules = {outcome.model: outcome.rules for outcome in p.result.gate}
    for (model, place), looks in grouped(list_of(p.result, "looks"), lambda each: (each.model, each.rule)):
        rule = rules[model][place]
        on = rule.condition.on if rule.condition else "estimate"
        title = p.named(model, rule.metric if on == "estimate" else f"{on.capitalize()} in {rule.metric}")
        points = [TrendPoint(step, each.estimate, each.low, each.high) for step, each in enumerate(looks)]
        points[-1] = points[-1]._replace(verdict=rule.verdict)
        steps, line = [f"{each.rows:,}" for each in looks], ("", p.color[model], points)
        yield Chart(partial(trend_panel, title, steps, [line], p.bounds(rule.metric, on)))


def _histograms(p: Plotter) -> Iterator[Chart]:
    single = [(each.metric, each.model, each.model, _spread(each)) for each in untabulated(p.result)]
    paired = [
        (f"Difference in {each.metric}", _versus(each), each.model, each.bootstrap)
        for each in p.result.comparisons
        if each.bootstrap and not each.slice
    ]
    drawable = (item for item in single + paired if item[3].histogram)
    for title, group in grouped(drawable, lambda item: item[0]):
        height = max(110 // len(group), 32)
        rows = [histogram(label, p.color[model], spread, height) for _, label, model, spread in group]
        yield from row_charts(title, rows)


def _boxes(p: Plotter) -> Iterator[Chart]:
    drawable = [each for each in untabulated(p.result) if _spread(each).quartiles]
    for metric, group in grouped(drawable, lambda each: each.metric):
        yield from row_charts(metric, [box(each.model, p.color[each.model], _spread(each)) for each in group])


def _curves(name: str, p: Plotter) -> Iterator[Chart]:
    style, curves = CURVES[name], [each for each in list_of(p.result, "curves") if each.name == name]
    for label, group in grouped(curves, lambda each: label_name(each.label)):
        title = " · ".join(filter(None, [style.title, label]))
        if len(group) <= _OVERLAID_CURVES:
            lines = [(p.named(each.model), p.color[each.model], each) for each in group]
            yield Chart(partial(curve_panel, title, style, lines))
        else:
            for each in group:
                lines = [("", p.color[each.model], each)]
                yield Chart(partial(curve_panel, p.named(each.model, title), style, lines))


def _out_of_bag(p: Plotter) -> Iterator[Chart]:
    for _, group in grouped(fitted_estimates(p.result), lambda each: each.metric):
        axis = [value for each in group for value in (each.low, each.high, *estimators(each).values())]
        for each in group:
            first, *others = estimators(each).items()
            rows = [p.bar(first[0], each)]
            rows += [error_bar(name, MUTED, value, hollow=name == "Apparent") for name, value in others]
            yield from row_charts(
                p.named(each.model, each.metric), rows, each.estimate, axis, p.bounds(each.metric)
            )


def _features(p: Plotter) -> Iterator[Chart]:
    features = [(each, *comparable(each)) for each in by_importance(list_of(p.result, "features"))]
    for (model, measure), group in grouped(features, lambda item: (item[0].model, item[1])):
        rows = [error_bar(each.feature, p.color[model], s.mean, (s.low, s.high)) for each, _, s in group]
        yield from row_charts(p.named(model, measure), rows, 0)


_PLOTS: dict[str, Callable[[Plotter], Iterator[Chart]]] = {
    "estimates": _estimates,
    "looks": _looks,
    "leaderboard": _leaderboard,
    "classes": _classes,
    "trend": _trend,
    "slices": _slices,
    "differences": _differences,
    "findings": _findings,
    "trade_offs": _trade_offs,
    "gaps": _gaps,
    "histograms": _histograms,
    "boxes": _boxes,
    "features": _features,
    **{name: partial(_curves, name) for name in CURVES},
    "out_of_bag": _out_of_bag,
}
