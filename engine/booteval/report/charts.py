"""The kinds of panel: rows on a shared axis, curves, trends, and one metric against another."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, groupby, product
from typing import NamedTuple

from booteval.digits import Bounds, figures, number
from booteval.report.drawing import (
    AMBER,
    GRID,
    INK,
    MUTED,
    RED,
    WIDTH,
    Area,
    Dot,
    HoverArea,
    Line,
    Panel,
    Point,
    Shape,
    Text,
    text_width,
    wrap,
)
from booteval.report.priority import ORDINARY, Rank
from booteval.schema.base import Verdict
from booteval.schema.breakdown import Curve
from booteval.schema.result import Distribution

_PAGE_HEIGHT = 640
"""Of the rows of one panel, so that it prints on one page."""
_LINE_HEIGHT = 15
_INSET = 8
_TRACK = "#f1f3f7"
_TONES = {"fail": RED, "inconclusive": AMBER}

Scale = Callable[[float], float]


@dataclass(frozen=True)
class Row:
    """A label and figures, and under them a mark `height` pixels tall that `draw` centres on a y."""

    label: str
    figures: str
    extent: Sequence[float | None]
    draw: Callable[[Scale, float], Iterable[Shape]]
    height: float = 14
    rank: Rank = ORDINARY
    reference: float | None = None
    """Takes the place of the chart's own reference line in this row."""

    @cached_property
    def lines(self) -> list[str]:
        """The label, which leaves the end of its last line to the figures."""
        lines = wrap(self.label, WIDTH, 12)
        return lines + [""] * (text_width(lines[-1] + self.figures, 12) + 8 > WIDTH)


@dataclass(frozen=True)
class Chart:
    """A panel that is drawn only if it is shown."""

    draw: Callable[[], Panel]
    rank: Rank = ORDINARY
    has_bounds: bool = False


@dataclass(frozen=True)
class CurveStyle:
    """What a kind of curve is called, what its axes are, and whether the diagonal means something."""

    title: str
    x: str
    y: str
    diagonal: bool = True


class TrendPoint(NamedTuple):
    """An estimate and its interval, at one of the steps of a trend."""

    step: int
    value: float | None
    low: float | None
    high: float | None
    verdict: Verdict | None = None
    joined: bool = True
    """Whether the line passes through it."""
    tooltip: str = ""
    address: str | None = None


class Cross(NamedTuple):
    """A model on two axes. Each has an estimate and its limits."""

    label: str
    color: str
    x: tuple[float | None, float | None, float | None]
    y: tuple[float | None, float | None, float | None]
    is_marked: bool


class Bound(NamedTuple):
    """A value that a rule of the gate sets, and the rule in words."""

    value: float
    words: str


@dataclass(frozen=True)
class _Axes:
    """A rectangle of a panel, and the ranges of x and y that fill it."""

    left: float
    top: float
    width: float
    height: float
    xs: tuple[float, float]
    ys: tuple[float, float]

    def at(self, x: float, y: float) -> Point:
        """Where two values are drawn. Those beyond a range lie on its edge."""
        across, up = (min(max((v - a) / (b - a), 0), 1) for v, (a, b) in ((x, self.xs), (y, self.ys)))
        return self.left + self.width * across, self.top + self.height * (1 - up)

    def levels(self) -> Iterator[Shape]:
        """A line across at each round value of y, with its name."""
        for tick, name in _ticks(*self.ys):
            yield Line([self.at(x, tick) for x in self.xs], GRID)
            yield Text((self.left - 7, self.at(0, tick)[1] + 4), name, MUTED, 11, "end")

    def grid(self, x_name: str, y_name: str) -> Iterator[Shape]:
        """Both axes, with their names."""
        bottom = self.top + self.height
        yield Text((0, self.top - 12), y_name, MUTED, 11)
        yield Text((self.left + self.width, bottom + 32), x_name, MUTED, 11, "end")
        for tick, name in _ticks(*self.xs):
            yield Line([self.at(tick, y) for y in self.ys], GRID)
            yield Text((self.at(tick, 0)[0], bottom + 16), name, MUTED, 11, "middle")
        yield from self.levels()


def error_bar(
    label: str,
    color: str,
    value: float | None,
    interval: Bounds | None = None,
    *,
    outer: Bounds | None = None,
    signed: bool = False,
    hollow: bool = False,
    rank: Rank = ORDINARY,
) -> Row:
    """A point, a thick bar for its interval and a thin one for an `outer` one. An open end is an arrow."""

    def draw(x: Scale, y: float) -> Iterable[Shape]:
        if value is None:
            return
        for bounds, width in ((outer, 1), (interval, 3)):
            if bounds is None:
                continue
            ends = []
            for limit, edge, inward in zip(bounds, (2, WIDTH - 2), (6, -6), strict=True):
                ends.append((edge if limit is None else x(limit), y))
                if limit is None:
                    yield Line([(edge + inward, y - 4), (edge, y), (edge + inward, y + 4)], color, 1.5)
            yield Line(ends, color, width)
        yield Dot((x(value), y), color, hollow=hollow)

    low, high = interval or (None, None)
    return Row(label, figures(value, low, high, signed), [value, low, high, *(outer or ())], draw, rank=rank)


def histogram(label: str, color: str, spread: Distribution, height: float) -> Row:
    """The resampled values, with a solid line at their mean and dashed ones at the percentile limits."""
    bins = spread.histogram
    assert bins is not None

    def draw(x: Scale, y: float) -> Iterable[Shape]:
        base, full = y + height / 2, height - 3
        left, width = x(bins.start), max(x(bins.stop) - x(bins.start), 3)
        yield Area(
            [(left + across * width, base - up * full) for across, up in _outline(bins.counts)], color, 0.5
        )
        for value, dashed in ((spread.low, True), (spread.high, True), (spread.mean, False)):
            if value is not None:
                yield Line([(x(value), base), (x(value), base - full)], INK, 1.2, dashed)

    return Row(label, figures(spread.mean, spread.low, spread.high), [bins.start, bins.stop], draw, height)


def _outline(counts: Sequence[int]) -> list[Point]:
    """Of a histogram that fills the unit square."""
    most = max(*counts, 1)
    tops = [((i + side) / len(counts), n / most) for i, n in enumerate(counts) for side in (0, 1)]
    return [(0, 0), *tops, (1, 0)]


def box(label: str, color: str, spread: Distribution) -> Row:
    """The quartiles of the resampled values, with whiskers to the percentile limits."""
    assert spread.quartiles is not None
    first, median, third = spread.quartiles

    def draw(x: Scale, y: float) -> Iterable[Shape]:
        corners = [(x(first), y - 6), (x(third), y - 6), (x(third), y + 6), (x(first), y + 6)]
        yield Area(corners, color, 0.25)
        yield Line([*corners, corners[0]], color, 1.2)
        yield Line([(x(median), y - 5.5), (x(median), y + 5.5)], color, 2.4)
        for end, edge in ((spread.low, first), (spread.high, third)):
            if end is not None:
                yield Line([(x(edge), y), (x(end), y), (x(end), y - 3), (x(end), y + 3)], color, 1.2)

    return Row(
        label, figures(median, spread.low, spread.high), [spread.low, first, third, spread.high], draw, 20
    )


def row_charts(
    title: str,
    rows: Sequence[Row],
    reference: float | None = None,
    axis: Iterable[float | None] = (),
    bounds: Sequence[Bound] = (),
) -> Iterator[Chart]:
    """Rows over one axis, in order of rank and a printed page's worth at a time.

    A line marks `reference`, and a dashed one each of the `bounds`. Charts with the same `axis` values share a scale.
    """
    marked = [reference, *(row.reference for row in rows), *(bound.value for bound in bounds)]
    values = [v for v in chain(marked, axis, *(row.extent for row in rows)) if v is not None]
    pages: list[list[Row]] = []
    used = math.inf
    for row in sorted(rows, key=lambda row: row.rank):
        height = _LINE_HEIGHT * len(row.lines) + row.height + 8
        if used + height > _PAGE_HEIGHT:
            pages.append([])
            used = 0
        pages[-1].append(row)
        used += height
    for index, page in enumerate(pages, 1):
        name = title + f" ({index} of {len(pages)})" * (len(pages) > 1)
        yield Chart(partial(_rows_panel, name, page, reference, bounds, values), page[0].rank, bool(bounds))


def _heading(title: str) -> tuple[list[Shape], float]:
    """The title's lines, and where the panel goes on."""
    lines = wrap(title, WIDTH / 1.12, 14)
    shapes: list[Shape] = [Text((0, 14 + 18 * i), line, size=14, bold=True) for i, line in enumerate(lines)]
    return shapes, 8 + 18 * len(lines)


def _rows_panel(
    title: str, rows: Sequence[Row], reference: float | None, bounds: Sequence[Bound], values: Sequence[float]
) -> Panel:
    low, high = _domain(values)

    def x(value: float) -> float:
        return _INSET + (value - low) / (high - low) * (WIDTH - 2 * _INSET)

    ticks = _ticks(low, high) if values else []
    shapes, top = _heading(title)
    for row in rows:
        shapes += [Text((0, top + 12 + _LINE_HEIGHT * i), line) for i, line in enumerate(row.lines) if line]
        top += _LINE_HEIGHT * len(row.lines) + 2
        shapes.append(Text((WIDTH, top - 5), row.figures, MUTED, anchor="end"))
        middle, bottom = top + row.height / 2, top + row.height
        shapes.append(Area([(0, top), (WIDTH, top), (WIDTH, bottom), (0, bottom)], _TRACK, 1))
        shapes += [Line([(x(tick), top), (x(tick), bottom)], "#ffffff", 1.5) for tick, _ in ticks]
        if (line := reference if row.reference is None else row.reference) is not None:
            shapes.append(Line([(x(line), top), (x(line), bottom)], MUTED, 1.2))
        shapes += [
            Line([(x(b.value), top - 1), (x(b.value), bottom + 2)], INK, 2, dashed=True) for b in bounds
        ]
        shapes += row.draw(x, middle)
        top = bottom + 6
    top -= 8
    for tick, name in ticks:
        half = text_width(name, 11) / 2
        shapes.append(Line([(x(tick), top + 2), (x(tick), top + 6)], "#b9c0cb"))
        shapes.append(Text((min(max(x(tick), half), WIDTH - half), top + 19), name, MUTED, 11, "middle"))
    top += 24
    for words in dict.fromkeys(bound.words for bound in bounds):
        shapes += [
            Line([(2, top + 3), (2, top + 14)], INK, 2, dashed=True),
            Text((10, top + 12), words, INK, 11),
        ]
        top += _LINE_HEIGHT + 1
    return Panel(title, top, shapes)


def curve_panel(title: str, style: CurveStyle, curves: Sequence[tuple[str, str, Curve]]) -> Panel:
    """Curves of one kind, each with its label, colour and band."""
    shapes, top = _heading(title)
    right, floor, ceiling = _window([curve for *_, curve in curves])
    axes = _Axes(44, top + 22, WIDTH - 58, 250, (0, right), (floor, ceiling))

    def visible(xs: Sequence[float], ys: Sequence[float | None] | None) -> list[list[Point]]:
        """A line ends where it leaves through the bottom, or to the right."""
        kept = [
            y if y is not None and y >= floor and x <= right else None
            for x, y in zip(xs, ys or (), strict=False)
        ]
        return [[axes.at(*point) for point in stretch] for stretch in _stretches(xs, kept)]

    shapes += axes.grid(style.x, style.y)
    if style.diagonal:
        shapes.append(Line([axes.at(0, 0), axes.at(right, right)], MUTED, dashed=True))
    for _, color, curve in curves:
        bands = zip(_stretches(curve.x, curve.low), _stretches(curve.x, curve.high), strict=False)
        shapes += [Area([axes.at(*point) for point in low + high[::-1]], color, 0.16) for low, high in bands]
    for _, color, curve in curves:
        shapes += [Line(points, color, 1, dashed=True) for points in visible(curve.x, curve.apparent)]
        if bins := curve.histogram:
            bars = [axes.at(x * bins.stop, y * ceiling / 7) for x, y in _outline(bins.counts)]
            shapes.append(Area(bars, color, 0.35))
        for points in visible(curve.x, curve.y):
            shapes.append(Line(points, color, 2))
            if len(points) <= 20:
                shapes += [Dot(point, color, 2) for point in points]
    labels, first = list(curves), curves[0][2]
    for name, color, ys in (("Treat all", "#9aa3b0", first.treat_all), ("Treat none", INK, first.treat_none)):
        if ys:
            shapes += [Line(points, color, 1.2) for points in visible(first.x, ys)]
            labels.append((name, color, first))
    bottom = _legend(shapes, labels, axes.top + axes.height + 38)
    notes = {"Bars: the rows at each risk": first.histogram, "Dashed: on the training rows": first.apparent}
    for note in filter(notes.get, notes):
        shapes.append(Text((34, bottom + 12), note, MUTED, 11))
        bottom += _LINE_HEIGHT
    return Panel(title, bottom + 3, shapes)


def _window(curves: Sequence[Curve]) -> tuple[float, float, float]:
    """The largest x, and the range of y. Rare outcomes would fill only a corner of the unit square."""
    if curves[0].treat_all:
        ceiling = 1.15 * max(
            0.001, *(y for c in curves for y in (*c.y, *(c.treat_all or ())) if y is not None)
        )
        useful = [x for c in curves for x, y in zip(c.x, c.y, strict=True) if y and y > ceiling / 100]
        return min(1.25 * max([0.01, *useful]), 1), -ceiling / 5, ceiling
    if curves[0].histogram:
        end = min(1.05 * max([0.001, *(v for c in curves for v in (*c.x, *c.y) if v is not None)]), 1)
        return end, 0, end
    return 1, 0, 1


def trend_panel(
    title: str,
    steps: Sequence[str],
    lines: Sequence[tuple[str, str, Sequence[TrendPoint]]],
    bounds: Sequence[Bound] = (),
) -> Panel:
    """Estimates and intervals over named steps, such as versions or weeks. A line has a label and a colour."""
    shapes, top = _heading(title)
    values = [v for *_, points in lines for point in points for v in point[1:4] if v is not None]
    low, high = _domain([*values, *(bound.value for bound in bounds)])
    left = max((text_width(name, 11) for _, name in _ticks(low, high)), default=0) + 8
    axes = _Axes(left, top + 6, WIDTH - left, 170, (-0.5, len(steps) - 0.5), (low, high))
    at, pitch, bottom = axes.at, axes.width / len(steps), axes.top + axes.height
    shapes += axes.levels()
    shapes += [Line([at(x, bound.value) for x in axes.xs], RED, 1.2, dashed=True) for bound in bounds]
    links: list[Shape] = []
    for place, (_, color, points) in enumerate(lines):
        shift = (place - (len(lines) - 1) / 2) * min(0.6 / len(lines), 8 / pitch)
        known = [(point, point.value) for point in points if point.value is not None]
        if path := [at(point.step + shift, value) for point, value in known if point.joined]:
            shapes.append(Line(path, color, 0.8))
        # Points of one line that share a step stand side by side, with the one on the line at the step itself.
        aside: Counter[int] = Counter()
        for point, value in known:
            aside[point.step] += not point.joined and sum(other.step == point.step for other, _ in known) > 1
            x = (
                point.step
                + shift
                + (0 if point.joined else min(aside[point.step] * min(0.2, 8 / pitch), 0.45))
            )
            tone = _TONES.get(point.verdict or "", color)
            lower, upper = (at(x, end) for end in _closed((point.low, point.high), axes.ys))
            shapes.append(Line([lower, upper], tone, min(2.5, pitch / 3), None in (point.low, point.high)))
            (across, down), radius = at(x, value), min(3, pitch / 3)
            if point.verdict == "fail":  # a cross, which stands out without its colour too
                shapes += [
                    Line([(across - 4.5, down - d), (across + 4.5, down + d)], RED, 2.4) for d in (4.5, -4.5)
                ]
            else:
                shapes.append(Dot((across, down), tone, radius, hollow=point.verdict == "inconclusive"))
            if point.tooltip:
                half = min(pitch / 2, 12) / (len(lines) if len(lines) > 1 or aside[point.step] else 1)
                corners = (across - half, min(upper[1], down - 12)), (across + half, max(lower[1], down + 12))
                links.append(HoverArea(corners, point.tooltip, point.address))
    free: float = WIDTH + 8
    for step in reversed(range(len(steps))):  # the latest is always named, and the others where they fit
        name = steps[step] if len(steps[step]) <= 14 else f"…{steps[step][-13:]}"
        half = text_width(name, 11) / 2
        middle = min(max(at(step, low)[0], half), WIDTH - half)
        if middle + half + 8 <= free:
            shapes.append(Text((middle, bottom + 20), name, MUTED, 11, "middle"))
            free = middle - half
    return Panel(title, _legend(shapes, lines, bottom + 28), shapes + links)


def crosses_panel(x_name: str, y_name: str, crosses: Sequence[Cross]) -> Panel:
    """Two intervals for each model. The marked ones are filled, and joined."""
    shapes, top = _heading(title := f"{y_name} against {x_name}")
    xs, ys = (_domain([v for c in crosses for v in getattr(c, axis) if v is not None]) for axis in "xy")
    left = max(text_width(name, 11) for _, name in _ticks(*ys)) + 10
    axes = _Axes(left, top + 22, WIDTH - left - 14, 240, xs, ys)
    shapes += axes.grid(x_name, y_name)
    known = [(c, c.x[0], c.y[0]) for c in crosses if c.x[0] is not None and c.y[0] is not None]
    if front := sorted(axes.at(x, y) for cross, x, y in known if cross.is_marked):
        shapes.append(Line(front, MUTED, 1, dashed=True))
    for cross, x, y in known:
        shapes.append(Line([axes.at(end, y) for end in _closed(cross.x[1:], xs)], cross.color, 2))
        shapes.append(Line([axes.at(x, end) for end in _closed(cross.y[1:], ys)], cross.color, 2))
        shapes.append(Dot(axes.at(x, y), cross.color, 4.5, hollow=not cross.is_marked))
    labels = [(c.label + " · unbeaten" * c.is_marked, c.color, c) for c in crosses]
    return Panel(title, _legend(shapes, labels, axes.top + axes.height + 38), shapes)


def _closed(limits: Bounds, domain: tuple[float, float]) -> list[float]:
    """An open end runs to the edge."""
    return [edge if limit is None else limit for limit, edge in zip(limits, domain, strict=True)]


def _legend(shapes: list[Shape], entries: Iterable[tuple[str, str, object]], top: float) -> float:
    """Add each label beside its colour. Gives where the panel goes on."""
    for label, color, _ in entries:
        if label:
            shapes.append(Line([(34, top + 8), (50, top + 8)], color, 3))
            for line in wrap(label, WIDTH - 68, 12):
                shapes.append(Text((58, top + 12), line))
                top += _LINE_HEIGHT
            top += 3
    return top


def _stretches(xs: Sequence[float], ys: Sequence[float | None]) -> list[list[Point]]:
    """A curve breaks where it is undefined."""
    runs = groupby(zip(xs, ys, strict=False), key=lambda point: point[1] is None)
    return [[(x, y or 0.0) for x, y in run] for undefined, run in runs if not undefined]


def _domain(values: Sequence[float]) -> tuple[float, float]:
    """The values' range and a margin, which crosses neither 0 nor 1 unless a value does."""
    low, high = max(min(values, default=0), -1e300), min(max(values, default=1), 1e300)
    spread = high - low
    margin = spread / 12 if spread > max(1e-9 * abs(high), 1e-300) else max(abs(high) / 20, 0.05)
    return max(low - margin, 0 if low >= 0 else -math.inf), min(high + margin, 1 if high <= 1 else math.inf)


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    """Round values and their names; fewer when the names are long."""
    ticks: list[tuple[float, str]] = []
    power = math.floor(math.log10((high - low) / 6))
    for exponent, factor in product((power, power + 1), (1, 2, 5)):
        step = factor * 10.0**exponent
        values = [i * step for i in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
        ticks = [
            (v, f"{v:,.{max(-exponent, 0)}f}" if -7 < exponent < 13 else number(v, step)) for v in values
        ]
        if len(ticks) <= 7 and sum(text_width(name, 11) + 22 for _, name in ticks) <= WIDTH:
            break
    return ticks
