import io
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

from booteval.errors import InputError
from booteval.report import raster
from booteval.report.charts import error_bar, row_charts
from booteval.report.drawing import WIDTH, Dot, Line, Panel, Text, arrange, to_svg, wrap

SVG = "{http://www.w3.org/2000/svg}"


def rows_panel(title, rows):
    return next(row_charts(title, rows)).draw()


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_a_result_has_the_plots_of_what_it_holds(one_model, ten_models, out_of_bag):
    always = {"estimates", "histograms", "boxes"}
    curves = {"roc", "precision_recall", "calibration"}
    assert set(one_model.plot_names()) == always | curves | {"classes", "slices"}
    assert set(ten_models.plot_names()) == always | {"roc", "slices", "differences", "leaderboard"}
    assert set(out_of_bag.plot_names()) == always | {"differences", "features", "out_of_bag"}


def test_an_absent_plot_is_a_404_that_lists_the_others(one_model):
    with pytest.raises(InputError, match="'histograms'") as caught:
        one_model.plot("differences")
    assert caught.value.status == 404


def test_every_plot_is_sound_svg(result):
    for name in result.plot_names():
        svg = result.plot(name)
        assert texts(svg)
        assert not re.search(rb"\b(nan|inf|None)\b", svg)


def test_an_error_bar_lies_where_the_axis_says(one_model):
    panel = ElementTree.fromstring(one_model.plot("estimates")).find(f"{SVG}g")
    ticks = [text for text in panel.iter(f"{SVG}text") if text.get("text-anchor") == "middle"][1:-1]
    axis = np.polynomial.Polynomial.fit([float(t.get("x")) for t in ticks], [float(t.text) for t in ticks], 1)
    bar = next(line for line in panel.iter(f"{SVG}polyline") if line.get("stroke-width") == "3")
    low, high = (float(point.split(",")[0]) for point in bar.get("points").split())
    drawn = axis(np.array([low, float(panel.find(f"{SVG}circle").get("cx")), high]))
    accuracy = one_model.estimates[0]
    assert drawn == pytest.approx([accuracy.low, accuracy.estimate, accuracy.high], abs=1e-4)


def test_names_stay_text(ten_models, out_of_bag, awkward):
    assert set(awkward[1:]) <= set(texts(ten_models.plot("estimates")))
    assert set(awkward[1:]) <= set(texts(out_of_bag.plot("features")))
    assert b"<script" not in ten_models.plot("slices")


@given(
    st.text(st.characters(exclude_categories=())), st.lists(st.floats(-1e200, 1e200), min_size=3, max_size=3)
)
def test_any_label_and_numbers_fit_the_panel(label, numbers):
    low, value, high = sorted(numbers)
    panel = rows_panel(label, [error_bar(label, "#000", value, (low, high))])
    assert len(texts(to_svg(arrange([panel])).encode())) >= 3
    assert all(0 <= shape.at[0] <= WIDTH for shape in panel.shapes if isinstance(shape, Dot | Text))


def test_a_long_list_goes_on_in_further_panels():
    panels = [
        chart.draw() for chart in row_charts("many", [error_bar(f"row {i}", "#000", i) for i in range(50)])
    ]
    assert [panel.title for panel in panels] == [f"many ({i} of 3)" for i in (1, 2, 3)]
    assert {f"row {i}" for i in range(50)} <= set(texts(to_svg(arrange(panels))))


def test_an_open_limit_runs_to_the_edge():
    panel = rows_panel("", [error_bar("", "#000", 5, (4, None))])
    (bar,) = (shape for shape in panel.shapes if isinstance(shape, Line) and shape.width == 3)
    assert bar.points[1][0] > WIDTH - 3
    assert "5.000 (4.000 or more)" in texts(to_svg(arrange([panel])))


@given(st.text("aW -逻", max_size=300))
def test_wrapping_loses_nothing(name):
    assert "".join(wrap(name, 100, 12)) == name


def test_even_huge_labels_differ():
    assert wrap("a" * 999 + "1" + "a" * 999, WIDTH, 12) != wrap("a" * 999 + "2" + "a" * 999, WIDTH, 12)


def pixels(*shapes):
    return imread(io.BytesIO(raster.to_png(arrange([Panel("", 100, list(shapes))]))))[..., :3]


def test_png_puts_a_shape_where_svg_does():
    red = (pixels(Dot((50, 20), "#ff0000")) == [1, 0, 0]).all(axis=2)
    ((corner, _),) = arrange([Panel("", 100)]).placed
    assert np.argwhere(red).mean(axis=0) == pytest.approx([2 * (corner[1] + 20), 2 * (corner[0] + 50)], abs=1)


def test_png_draws_dollar_signs_as_they_are():
    def inked_width(text):
        return np.ptp(np.flatnonzero((pixels(Text((0, 50), text)) < 1).any(axis=(0, 2))))

    assert inked_width("$x$") > 2.5 * inked_width("x")
    assert inked_width(r"$\nonsense{$") > 0


def test_png_finds_a_font_for_chinese():
    if len(raster._families()) == 1:
        pytest.skip("no font with Chinese characters is installed")
    assert not np.array_equal(pixels(Text((0, 50), "逻")), pixels(Text((0, 50), "辑")))


def test_threads_draw_the_same_bytes(one_model):
    calls = [
        lambda: one_model.plot("roc", "png"),
        lambda: one_model.plot("estimates", "png"),
        one_model.report,
    ]
    expected = [call() for call in calls]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda call: call(), calls * 4)) == expected * 4
