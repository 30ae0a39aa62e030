import csv
import io
import json
import pickle
import re

import numpy as np
import polars as pl
import pytest
from huggingface_hub.repocard_data import model_index_to_eval_results
from hypothesis import given
from hypothesis import strategies as st
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from rich.cells import cell_len

import booteval
from booteval.digits import with_interval
from booteval.report.exports import export, frame_bytes
from booteval.report.wording import printable

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((0.696, 0.6543, 0.7347), ("0.696", "0.654 to 0.735")),
        ((0.50001, 0.49903, 0.50099), ("0.5000", "0.4990 to 0.5010")),
        ((10.26, 8.501, 12.11), ("10.26", "8.50 to 12.11")),
        ((123456.7, 120000.2, 130000.9), ("123,457", "120,000 to 130,001")),
        ((1.5e-9, 1e-9, 2e-9), ("1.5e-09", "1e-09 to 2e-09")),
        ((-0.0001, -0.1, 0.1), ("0.000", "-0.100 to 0.100")),
        ((0.9, 0.8, None), ("0.900", "0.800 or more")),
        ((25665.2, None, 27001.0), ("25,665", "27,001 or less")),
        ((None, None, None), ("–", "–")),
    ],
)
def test_numbers_are_rounded_to_their_interval(numbers, expected):
    assert with_interval(*numbers) == expected


def test_every_form_shows_the_first_estimate(result):
    first = result.estimates[0]
    point, interval = with_interval(first.estimate, first.low, first.high)
    for text in (str(result), result._repr_html_(), result.report(), result.export("markdown")):
        assert all(part in text for part in (first.metric, point, interval))


def test_printed_columns_line_up_under_wide_characters(ten_models):
    table = str(ten_models).split("Differences\n")[1].split("\n\n")[0]
    assert len({cell_len(line) for line in table.splitlines()}) == 1


def renamed(result, name):
    estimate = result.estimates[0].model_copy(update={"model": name})
    return result.model_copy(update={"estimates": [estimate]})


def test_a_name_cannot_steer_the_terminal(one_model):
    assert "\x1b" not in str(renamed(one_model, "\x1b[2J"))


@given(
    st.lists(
        st.sampled_from([*"\\`*_[]()<>|$~#@&!:\n a1", "<b>", "&lt;", "http://x", "www."]), min_size=1
    ).map("".join)
)
def test_any_name_stays_one_cell_of_plain_text_in_markdown(one_model, name):
    tokens = MARKDOWN.parse(renamed(one_model, f"{name}x").export("markdown"))
    cells = [tokens[i + 1] for i, token in enumerate(tokens) if token.type == "td_open"]
    assert [child.type for child in cells[1].children] == ["text"]
    assert cells[1].children[0].content.replace("\u2060", "") == printable(f"{name}x").strip()


def test_markdown_neither_mentions_nor_typesets(one_model):
    markdown = renamed(one_model, "@someone $x$").export("markdown")
    assert "@someone" not in markdown
    assert r"\$x\$" in markdown


def test_csv_holds_every_estimate_and_difference_in_full(ten_models):
    rows = list(csv.DictReader(io.StringIO(ten_models.export("csv"))))
    expected = [each.estimate for each in ten_models.estimates] + [
        each.difference for each in ten_models.comparisons
    ]
    gaps = [each.versus_rest for each in ten_models.estimates if each.slice]
    widest = [float(row["estimate"]) for row in rows if row["kind"] == "gap"]
    assert widest == [each.estimate for each in ten_models.gaps]
    rows = rows[: -len(widest)]
    assert [float(row["estimate"]) for row in rows] == expected + [gap.difference for gap in gaps]
    assert (rows[-1]["kind"], float(rows[-1]["low"])) == ("versus_rest", gaps[-1].low)
    assert {"'=1+1", "a|b", "逻辑回归"} <= {row["model"] for row in rows}


def test_a_spreadsheet_runs_no_cell_of_a_download():
    frame = pl.DataFrame({"=name": ["=1+1", " @x", "-1", "-1+cmd", "\tx", None], "x": [-1.5] * 6})
    rows = list(csv.reader(io.StringIO(frame_bytes(frame, "csv").decode())))
    assert [row[0] for row in rows] == ["'=name", "'=1+1", "' @x", "-1", "'-1+cmd", "'\tx", ""]
    assert rows[1][1] == "-1.5"
    assert pl.read_parquet(frame_bytes(frame, "parquet")).equals(frame)


def test_flat_has_a_key_of_its_own_for_each_number(one_model, ten_models, undefined):
    flat = one_model.flat()
    assert flat["accuracy/low"] == one_model.estimates[0].low
    assert {"accuracy/region=north/high", "f1/label=0/estimate"} <= flat.keys()
    assert sum(key.endswith("/estimate") for key in flat) == len(one_model.estimates + one_model.gaps)
    assert flat["accuracy/gap=region/high"] == one_model.gaps[0].high
    flat = json.loads(ten_models.export("flat"))
    assert flat["m10/verdict"] == "pass"
    assert sum(key.endswith("/difference") and "vs_rest" not in key for key in flat) == len(
        ten_models.comparisons
    )
    assert "roc_auc/estimate" not in undefined.flat()


def test_hugging_face_model_index(one_model):
    (entry,) = json.loads(one_model.export("huggingface", {"model": "mine", "dataset": "imdb"}))[
        "model-index"
    ]
    (results,) = entry["results"]
    accuracy = one_model.estimates[0]
    assert (entry["name"], results["dataset"]["type"]) == ("mine", "imdb")
    assert [metric["type"] for metric in results["metrics"]] == ["accuracy", "f1", "roc_auc"]
    assert results["metrics"][0]["value"] == accuracy.estimate
    assert results["metrics"][0]["args"] == {
        "low": accuracy.low,
        "high": accuracy.high,
        "confidence_level": 0.95,
    }


def test_sagemaker_model_quality(one_model, out_of_bag):
    metrics = json.loads(one_model.export("sagemaker"))["binary_classification_metrics"]
    accuracy = one_model.estimates[0]
    assert list(metrics) == ["accuracy", "f1", "auc"]
    assert metrics["accuracy"] == {"value": accuracy.estimate, "standard_deviation": accuracy.standard_error}
    assert "Ridge/rmse" in json.loads(out_of_bag.export("sagemaker"))["regression_metrics"]


def test_an_unknown_export_lists_the_known(one_model):
    with pytest.raises(booteval.InputError, match="'markdown'"):
        export(one_model, "pdf")


def test_data_frames_have_a_row_per_item(result):
    assert result.to_polars()["estimate"].to_list() == [each.estimate for each in result.estimates]
    assert not any(dtype.is_nested() for dtype in result.to_polars().dtypes)
    assert len(result.to_pandas("comparisons")) == len(result.comparisons)


def test_a_pickled_result_is_equal_but_leaves_its_downloads_behind(one_model):
    copy = pickle.loads(pickle.dumps(one_model))
    assert copy == one_model
    assert one_model.replicates().height >= 500
    with pytest.raises(booteval.InputError, match="pickled"):
        copy.replicates()


@pytest.mark.parametrize(
    ("metadata", "expected"), [({}, "c"), ({"model": "a"}, "a"), ({"model": "mine"}, "c")]
)
def test_the_hubs_library_credits_a_model_with_its_own_score(challengers, metadata, expected):
    name, found = model_index_to_eval_results(
        json.loads(challengers.export("huggingface", metadata))["model-index"]
    )
    own = [each.estimate for each in challengers.estimates if each.model == expected]
    assert (name, [each.metric_value for each in found]) == (expected, own)


def test_junit_has_a_case_per_rule_and_only_a_pass_passes(challengers, one_model, ten_models):
    for result in (challengers, one_model, ten_models):
        cases = [case for suite in JUnitXml.fromstring(result.export("junit").encode()) for case in suite]
        expected = [(each.model, rule.verdict == "pass") for each in result.gate for rule in each.rules]
        assert [(case.classname, case.is_passed) for case in cases] == expected


def test_a_slices_gap_is_in_every_form(fifty_slices):
    worst = next(each for each in fifty_slices.estimates if each.slice == {"site": "s47"}).versus_rest
    point, interval = with_interval(worst.difference, worst.low, worst.high, signed=True)
    for form in ("markdown", "junit"):
        assert f"{point} ({interval})" in fifty_slices.export(form)
    for text in (str(fifty_slices), fifty_slices.report(), fifty_slices._repr_html_()):
        assert f"{point} ({interval})" in re.sub("</?span>", "", text)
    for form in ("csv", "flat", "huggingface", "sagemaker"):
        assert repr(worst.low) in fifty_slices.export(form)
    assert worst.high in fifty_slices.to_polars()["versus_rest_high"]


def test_markdown_fits_a_comment_and_keeps_what_decides():
    site = np.arange(8000) % 200
    values = np.random.default_rng(0).normal(size=(6, 8000))
    values[5, site == 187] -= 3
    result = booteval.evaluate(
        {"site": [f"{'a_long_name ' * 8}{i}" for i in site]},
        models={f"m{i}": {"value": value} for i, value in enumerate(values)},
        metrics=["mean"],
        slices=["site"],
        gate=[{"metric": "mean", "at_least": -1.5, "every_slice": True}],
        n_resamples=100,
    )
    markdown = result.export("markdown")
    assert 60_000 < len(markdown) <= 65_536
    first_row = markdown.split("### Slices")[1].splitlines()[4]
    assert ("m5" in first_row, " 187 |" in first_row, "more rows." in markdown) == (True, True, True)


def test_the_printout_says_what_was_fitted_on_what(out_of_bag, awkward):
    assert f"Features: {', '.join(awkward)}" in str(out_of_bag)
    assert "Estimator of Ridge: Ridge()" in str(out_of_bag)


@pytest.mark.parametrize(
    ("threshold", "words"), [(0.35, "0.35"), ({"a": 0.2, "b": 0.5}, "0.2 for a, 0.5 for b")]
)
def test_the_report_gives_a_results_threshold(undefined, threshold, words):
    assert (
        f"<dt>Threshold</dt><dd>{words}</dd>"
        in undefined.model_copy(update={"threshold": threshold}).report()
    )
