"""The shapes that plots are made of, and their SVG.

Writing SVG directly takes a fraction of a millisecond per panel and shares no state between threads.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from html import escape
from typing import Literal

from rich.cells import cell_len

from booteval.report.wording import printable

WIDTH = 350
INK, MUTED, GRID = "#1c2430", "#5d6878", "#e6e9ee"
RED, AMBER = "#b4232f", "#b97a00"
PALETTE = (
    "#2563c9", "#d9631a", "#148a6a", "#9347b8", "#c93660",
    "#1591b3", "#8a6a12", "#5a5fd6", "#5c8a16", "#64707f",
)  # fmt: skip

_GAP = 28
_LONGEST = 800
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
    """One line on its baseline."""

    at: Point
    text: str
    color: str = INK
    size: float = 12
    anchor: Literal["start", "middle", "end"] = "start"
    bold: bool = False


@dataclass(frozen=True, slots=True)
class HoverArea:
    """An unseen rectangle, from corner to corner, that has a tooltip and may lead somewhere. A PNG lacks it."""

    corners: tuple[Point, Point]
    tooltip: str
    address: str | None


Shape = Line | Area | Dot | Text | HoverArea


@dataclass
class Panel:
    """One small chart, `WIDTH` pixels wide, with y running down."""

    title: str
    height: float
    shapes: list[Shape] = field(default_factory=list)


@dataclass(frozen=True)
class Picture:
    """Panels, each at its top left corner."""

    width: float
    height: float
    placed: list[tuple[Point, Panel]]


def text_width(text: str, size: float) -> float:
    """About how wide a text is in a wide sans-serif font."""
    return size * sum(map(_advance, text))


@cache
def _advance(character: str) -> float:
    for characters, width in (
        (" .,:;'|!ijl", 0.33),
        ("()[]-/frt", 0.42),
        ("mwMW@%", 1.0),
        ("=+<>#−~^", 0.84),
    ):
        if character in characters:
            return width
    if not character.isascii():
        return max(0.72, 0.52 * cell_len(character)) if cell_len(character) else 0
    return 0.76 if character.isupper() else 0.63


def wrap(text: str, room: float, size: float) -> list[str]:
    """Lines at most `room` wide. A name is shown whole, since two may differ in any one place.

    Only a text far longer than any name loses its middle, and gains a checksum of the whole.
    """
    text = printable(text)
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 2 :]} #{zlib.crc32(text.encode()):08x}"
    lines, start, gap, used = [], 0, 0, 0.0
    for index, character in enumerate(text):
        used += size * _advance(character)
        if used > room and index > start:
            stop = gap if gap - start > (index - start) / 2 else index
            lines.append(text[start:stop])
            start, used = stop, text_width(text[stop : index + 1], size)
        if character in " -_/,=":
            gap = index + 1
    return [*lines, text[start:]]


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
    role = "group" if "<a " in groups else "img"  # a screen reader skips the links of an image
    size = f'width="{picture.width:g}" height="{picture.height:g}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {picture.width:g} {picture.height:g}" '
        f'role="{role}" aria-label="{title}" font-family="{_FONTS}" stroke-linecap="round" '
        f'stroke-linejoin="round"><rect {size} fill="#fff"/>{groups}</svg>'
    )


def panel_svg(panel: Panel) -> str:
    """One panel without a margin, for a page."""
    return to_svg(Picture(WIDTH, panel.height, [((0, 0), panel)]))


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
            style = f'fill="{color}" font-size="{size}" text-anchor="{anchor}"' + ' font-weight="600"' * bold
            return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>'
        case HoverArea(((left, top), (right, bottom)), tooltip, address):
            box = f'x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{bottom - top:.1f}"'
            target = f'<rect {box} fill-opacity="0"><title>{escape(printable(tooltip))}</title></rect>'
            return f'<a href="{escape(address)}">{target}</a>' if address else target


def _path(points: Sequence[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
