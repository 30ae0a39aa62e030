"""The report in Chromium. Each test leaves its screenshots in its temporary folder."""

import re
from datetime import date

import numpy as np
import pytest
from pypdf import PdfReader

import booteval
from browser import check_wide_and_narrow, chromium, tab

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    with tab(browser) as visit:

        def show(result):
            result.report(tmp_path / "report.html")
            return visit((tmp_path / "report.html").as_uri())

        yield show


def labels(page, section):
    return page.locator(f"#{section} svg:visible text").all_text_contents()


def test_a_saved_report_stands_alone_and_fits(result, show, tmp_path):
    page = show(result)
    check_wide_and_narrow(page, tmp_path / "report")
    assert page.locator("script").count() == 0
    assert page.locator("#estimates svg").count() == len({each.metric for each in result.estimates})
    assert page.locator("#warnings .notice").count() == len(result.warnings)
    assert result.provenance.data_sha256 in page.inner_text("#provenance")
    assert str(date.today().year) in page.inner_text(".eyebrow")


def test_the_slices_that_decide_come_first_and_none_is_cut(fifty_slices, show):
    page = show(fifty_slices)
    assert re.search(
        "where site is 's47'.* worst of 2 slices that fail, out of 50", page.inner_text("header")
    )
    drawn = [text for text in labels(page, "slices") if text.startswith("site=")]
    assert (drawn[:2], len(drawn)) == (["site=s47", "site=s03"], 50)
    assert "site=s47" in page.locator("#slices tbody tr").first.text_content()
    assert "5,000 (50%)" in page.inner_text("#provenance")


def test_what_stands_out_is_not_folded_though_no_gate_names_it(show):
    site, values = np.arange(1000) % 50, np.resize(np.repeat([-1.0, 1.0], 50), (12, 1000))
    values[11, site == 46] -= 9
    models = {f"m{i}": {"value": value} for i, value in enumerate(values)}
    page = show(booteval.evaluate(models=models, slices={"site": site}, metrics=["mean"], n_resamples=100))
    assert labels(page, "slices")[:2] == ["mean · m11 (1 of 3)", "site=46"]
    assert page.locator("#slices svg:visible").count() < page.locator("#slices svg").count()


def test_everything_prints(ten_models, show, tmp_path):
    page = show(ten_models)
    assert page.locator("svg:visible").count() < page.locator("svg").count()
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})
    for name in ("svg", "table"):
        assert page.locator(f"{name}:visible").count() == page.locator(name).count() > 2
    assert page.evaluate(
        "[...document.querySelectorAll('table')].every(t => t.getBoundingClientRect().right <= 700)"
    )
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    printed = "".join(
        "".join(each.extract_text().split()) for each in PdfReader(tmp_path / "report.pdf").pages
    )
    figures = page.locator("td.number, svg text[text-anchor=end]").all_text_contents()
    assert [each for each in figures if "".join(each.split()) not in printed] == []


def test_names_that_differ_in_one_place_can_be_told_apart(show, tmp_path):
    names = [f"{'an-organisation/a-model-' * 3}{mark}{'-INSTRUCT-WWMM' * 4}" for mark in ("7b", "8b")]
    noise = np.resize([-1.0, 1.0], 200)
    page = show(
        booteval.evaluate(
            models={name: {"value": noise + i} for i, name in enumerate(names)},
            slices={"prompt": np.repeat(names, 100)},
            metrics=["mean"],
            gate=[{"metric": "mean", "at_least": 0.5, "every_slice": True}],
        )
    )
    check_wide_and_narrow(page, tmp_path / "names")
    for name in names:
        assert any(name in rule for rule in page.locator(".rule").all_inner_texts())
        assert name in "".join(labels(page, "estimates"))
        assert f"prompt={name}" in "".join(labels(page, "slices"))


def test_each_model_has_a_verdict_and_the_winner_is_named(challengers, show):
    page = show(challengers)
    assert (
        page.inner_text("h1") == "1 of 3 pass c wins: it is the only one of 3 models that passes every rule."
    )
    assert page.locator(".verdict h2").all_inner_texts() == ["Pass c", "Inconclusive b", "Fail d"]
    rules = page.locator(".rule").all_inner_texts()
    assert rules[1].startswith("'c' is better than 'a' on accuracy: the difference is +0.090 (")
    assert re.search(r"it is 0\.810 \(9\d\.?\d*% interval 0\.\d{3} to 0\.\d{3}\)", rules[2])
    assert any(re.fullmatch(r"0\.810 \(0\.\d{3} to 0\.\d{3}\)", text) for text in labels(page, "estimates"))
    assert "wider than the 95% intervals" in page.inner_text("header")


def test_large_numbers_are_written_as_people_write_them(show):
    errors = 25_665 * np.resize([0.2, -1.4], 400)
    rule = {"metric": "rmse", "at_most": 30_000}
    page = show(
        booteval.evaluate(
            y_true=np.arange(400.0), y_pred=np.arange(400) + errors, metrics=["rmse"], gate=[rule]
        )
    )
    assert "is at most 30,000: it is 25,665" in page.inner_text("header")
    assert not re.search(r"\de\+\d", page.inner_text("main"))


def test_coefficients_share_a_scale_and_one_figure(show, tmp_path):
    income, share, noise = np.random.default_rng(0).normal(size=(3, 300))
    page = show(
        booteval.out_of_bag(
            {"income": 50_000 * income, "share": share},
            target=3 * income - share + noise / 10,
            estimator={"type": "LinearRegression"},
            feature_importance=True,
            n_resamples=50,
        )
    )
    page.click("#features summary")
    page.locator("#features").screenshot(path=tmp_path / "features.png")
    chart = (
        page.locator("#features svg", has_text="one standard deviation").locator("text").all_text_contents()
    )
    for name, effect in (("income", 3 * income.std()), ("share", -share.std())):
        figure = chart[chart.index(name) + 1].split()[0]
        assert float(figure) == pytest.approx(effect, rel=0.03)
        assert figure in page.locator("#features tr", has_text=name).first.inner_text()
    assert "LinearRegression()" in page.inner_text("#provenance")


def test_what_the_gate_rests_on_comes_first_with_its_bound_and_a_slices_models_stand_together(
    show, pytestconfig
):
    result = booteval.evaluate(
        pytestconfig.rootpath / "examples" / "predictions.csv",
        models={"new": {"y_score": "y_score"}, "old": {"y_score": "champion"}},
        baseline="old",
        metrics=["accuracy", "f1"],
        slices=["region"],
        gate=[
            {"metric": "f1", "versus_baseline": "not_worse", "margin": 0.02},
            {"metric": "f1", "gap_at_most": 0.3},
            {"metric": "f1", "at_least": 0.5, "every_slice": True},
        ],
        n_resamples=200,
    )
    page = show(result)
    sections = page.locator("section").evaluate_all("all => all.map(each => each.id)")
    assert sections[:4] == ["differences", "gaps", "estimates", "slices"]
    for section, words in zip(
        sections, ("at least -0.02", "at most 0.3", "at least 0.5", "at least 0.5"), strict=False
    ):
        assert f"The gate asks for {words}" in page.locator(f"#{section} svg").first.text_content()
    chart = page.locator("#estimates svg").first
    bound = float(chart.locator("polyline[stroke-dasharray]").first.get_attribute("points").split(",")[0])
    assert bound == pytest.approx(
        float(chart.locator("text", has_text=re.compile(r"^0\.50?$")).get_attribute("x"))
    )
    rows = [text.split(" · ") for text in labels(page, "slices") if text.startswith("region=")][:8]
    assert [model for _, model in rows] == ["new", "old"] * 4
    assert [name for name, _ in rows[::2]] == [name for name, _ in rows[1::2]]


def test_thresholds_fit_the_screen_and_print_keeps_words_whole(show, ten_models, pytestconfig):
    file = pytestconfig.rootpath / "examples" / "predictions.csv"
    page = show(booteval.evaluate(file, y_score="champion", thresholds=[0.1, 0.2], n_resamples=200))
    assert page.inner_text("h1").startswith("roc_auc is")
    page.set_viewport_size({"width": 1280, "height": 800})
    assert page.locator("#thresholds .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    page = show(ten_models)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})
    lines = """cell => {
      const range = document.createRange();
      range.selectNodeContents(cell);
      return range.getClientRects().length;
    }"""
    assert page.locator("#differences th", has_text="Baseline").evaluate(lines) == 1


def test_votes_explain_their_scale_and_survival_gives_its_events(show):
    votes = {"model_a": ["a", "b"] * 20, "model_b": ["b", "a"] * 20, "winner": ["a", "a", "b", "a"] * 10}
    assert "100 points wins 64%" in show(booteval.preferences(votes, n_resamples=64)).inner_text("header")
    times = {"y_true": np.arange(1.0, 61), "event": np.arange(60) % 3 == 0, "y_score": -np.arange(60.0) % 7}
    page = show(booteval.evaluate(times, event="event", n_resamples=64))
    assert "60 rows, with 20 events" in page.inner_text("header")
    assert "20 (33%)" in page.inner_text("#provenance")
