"""The shapes that plots are made of, and their SVG.

Writing SVG directly takes a fraction of a millisecond per panel and shares no state between threads.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Literal

from rich.cells import cell_len, set_cell_size

from booteval.report.wording import printable

WIDTH = 350
INK, MUTED, GRID = "#1c2430", "#5d6878", "#e6e9ee"

_GAP = 28
_FONTS = "system-ui,'Segoe UI',Helvetica,Arial,sans-serif"

Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Line:
    """Through the points, with round ends."""

    points: Sequence[Point]
    color: str
    width: float = 1
    dashed: bool = False


@dataclass(frozen=True, slots=True)
class Area:
    """A filled polygon."""

    points: Sequence[Point]
    color: str
    opacity: float


@dataclass(frozen=True, slots=True)
class Dot:
    """A marker around its centre."""

    at: Point
    color: str
    radius: float = 4
    hollow: bool = False


@dataclass(frozen=True, slots=True)
class Text:
    """One line on its baseline, cut short beyond about `room` pixels."""

    at: Point
    text: str
    color: str = INK
    size: float = 12
    anchor: Literal["start", "middle", "end"] = "start"
    bold: bool = False
    room: float = WIDTH

    @property
    def shown(self) -> str:
        """What fits. Long names often differ only at their end, so the middle goes."""
        text, cells = printable(self.text), max(int(self.room / text_width("0", self.size)), 6)
        if cell_len(text) <= cells:
            return text
        start, end = set_cell_size(text, cells // 2), set_cell_size(text[::-1], (cells - 1) // 2)[::-1]
        return f"{start.rstrip()}…{end.lstrip()}"


Shape = Line | Area | Dot | Text


@dataclass
class Panel:
    """One small chart, `WIDTH` pixels wide, with y running down."""

    title: str
    height: float = 0
    shapes: list[Shape] = field(default_factory=list)


@dataclass(frozen=True)
class Picture:
    """Panels, each at its top left corner."""

    width: float
    height: float
    placed: list[tuple[Point, Panel]]


def text_width(text: str, size: float) -> float:
    """About how wide a text is in a wide sans-serif font."""
    return 0.58 * size * cell_len(text)


def arrange(panels: Sequence[Panel]) -> Picture:
    """Rows of up to three panels, with a margin."""
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    placed: list[tuple[Point, Panel]] = []
    top = _GAP / 2
    for start in range(0, len(panels), columns):
        row = panels[start : start + columns]
        placed += [((_GAP / 2 + i * (WIDTH + _GAP), top), panel) for i, panel in enumerate(row)]
        top += max(panel.height for panel in row) + _GAP
    return Picture(columns * (WIDTH + _GAP), top - _GAP / 2, placed)


def to_svg(picture: Picture) -> str:
    """An SVG document, which can also stand inside a page."""
    groups = "".join(
        f'<g transform="translate({x:g} {y:g})">{"".join(map(_element, panel.shapes))}</g>'
        for (x, y), panel in picture.placed
    )
    title = escape(printable("; ".join(panel.title for _, panel in picture.placed)))
    size = f'width="{picture.width:g}" height="{picture.height:g}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {picture.width:g} {picture.height:g}" '
        f'role="img" aria-label="{title}" font-family="{_FONTS}" stroke-linecap="round" '
        f'stroke-linejoin="round"><rect {size} fill="#fff"/>{groups}</svg>'
    )


def _element(shape: Shape) -> str:
    match shape:
        case Line(points, color, width, dashed):
            stroke = f'stroke="{color}" stroke-width="{width}"' + ' stroke-dasharray="3 4"' * dashed
            return f'<polyline points="{_path(points)}" fill="none" {stroke}/>'
        case Area(points, color, opacity):
            return f'<polygon points="{_path(points)}" fill="{color}" fill-opacity="{opacity}"/>'
        case Dot((x, y), color, radius, hollow):
            paint = f'fill="{"#fff" if hollow else color}" stroke="{color}" stroke-width="1.5"'
            return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" {paint}/>'
        case Text((x, y), text, color, size, anchor, bold):
            shown, whole = shape.shown, printable(text)
            tooltip = "" if shown == whole else f"<title>{escape(whole)}</title>"
            style = f'fill="{color}" font-size="{size}" text-anchor="{anchor}"' + ' font-weight="600"' * bold
            return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(shown)}{tooltip}</text>'


def _path(points: Sequence[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
