"""A picture as PNG, through Matplotlib."""

import io
import math
import threading
from functools import cache

from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.image import imsave
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Polygon
from matplotlib.text import Text as Label
from matplotlib.transforms import Affine2D

from booteval.report.drawing import Area, Dot, HoverArea, Line, Picture, Text

_MAX_PIXELS = 16e6
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}
_FALLBACK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "PingFang SC",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "WenQuanYi Zen Hei",
)
_lock = threading.Lock()  # Matplotlib's font caches are shared


def to_png(picture: Picture) -> bytes:
    """At twice the size of the SVG, or less for a very large picture."""
    zoom = min(2, math.sqrt(_MAX_PIXELS / (picture.width * picture.height)))
    width, height, dpi = math.ceil(picture.width * zoom), math.ceil(picture.height * zoom), 72 * zoom
    with _lock:
        figure = Figure((width / dpi, height / dpi), dpi, facecolor="white")
        renderer = RendererAgg(width, height, dpi)  # type: ignore[no-untyped-call]
        figure.patch.draw(renderer)
        for corner, panel in picture.placed:
            transform = Affine2D().translate(*corner).scale(zoom, -zoom).translate(0, height)
            for artist in (_artist(shape) for shape in panel.shapes if not isinstance(shape, HoverArea)):
                artist.set_figure(figure)
                artist.set_transform(transform)
                artist.draw(renderer)
    file = io.BytesIO()
    imsave(file, renderer.buffer_rgba(), format="png", origin="upper", dpi=96 * zoom)  # type: ignore[no-untyped-call]
    return file.getvalue()


@cache
def _families() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]


def _artist(shape: Line | Area | Dot | Text) -> Artist:
    match shape:
        case Line(points, color, width, dashed):
            xs, ys = zip(*points, strict=True)
            return Line2D(
                xs, ys, color=color, lw=width, ls=(0, (3, 4)) if dashed else "-", solid_capstyle="round"
            )
        case Area(points, color, opacity):
            return Polygon(points, facecolor=color, alpha=opacity, lw=0)
        case Dot(at, color, radius, hollow):
            return Circle(at, radius, facecolor="white" if hollow else color, edgecolor=color, lw=1.5)
        case Text(at, shown, color, size, anchor, bold):
            return Label(
                *at,
                shown,
                color=color,
                size=0.92 * size,  # DejaVu Sans is wider than a browser's own font
                family=_families()[:1] if shown.isascii() else _families(),
                weight="bold" if bold else "normal",
                ha=_ALIGNMENTS[anchor],
                parse_math=False,
                usetex=False,
            )
