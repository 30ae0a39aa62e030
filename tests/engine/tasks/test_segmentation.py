import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import booteval

CASES = Path(__file__).parents[1] / "tables/readers/cases"
RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 3, (30, 400))
PREDICTED = {
    name: np.where(RNG.random(TRUE.shape) < RNG.random((30, 1)) * rate, 0, TRUE)
    for name, rate in [("old", 0.9), ("new", 0.3)]
}


def confusion(model):
    pixels = pl.DataFrame(
        {"image": np.arange(TRUE.size) // 400, "y_true": TRUE.ravel(), "y_pred": PREDICTED[model].ravel()}
    )
    return pixels.group_by(pl.all(), maintain_order=True).len("pixels")


def by_class(model):
    true, predicted = (labels[..., None] == np.arange(3) for labels in (TRUE, PREDICTED[model]))
    return {
        "tp": (true & predicted).sum(1),
        "fp": (~true & predicted).sum(1),
        "fn": (true & ~predicted).sum(1),
    }


def right(model, **fields):
    scores = sk.jaccard_score, sk.f1_score
    return [
        score(TRUE.ravel(), PREDICTED[model].ravel(), **{"average": "macro"} | fields) for score in scores
    ]


def values(*data, **fields):
    return [each.estimate for each in booteval.evaluate(*data, n_resamples=200, **fields).estimates]


def test_every_form_of_counts_gives_scikit_learns_values_with_the_image_as_the_unit():
    counts = {name: each.ravel() for name, each in by_class("old").items()}
    long = {"file_name": np.repeat(range(30), 3), "class": np.tile(range(3), 30)}
    overlaps = {"intersection": counts["tp"], "union": sum(counts.values())}
    results = [
        booteval.evaluate(data, metrics=["mean_iou", "dice"], n_resamples=500, **fields)
        for data, fields in [
            (confusion("old"), {}),
            (confusion("old").rename({"pixels": "n"}), {"count": "n", "cluster": "image"}),
            (by_class("old"), {}),
            (long | counts, {}),
            (long | overlaps, {}),
        ]
    ]
    for result in results:
        assert (result.rows, [each.estimate for each in result.estimates]) == (
            30,
            pytest.approx(right("old")),
        )
        assert result.estimates[0].low == pytest.approx(results[0].estimates[0].low)
    assert results[0].estimates[0].high - results[0].estimates[0].low > 0.1


def test_models_pair_by_image_though_their_rows_differ():
    long = pl.concat(
        confusion(name).with_columns(model=pl.lit(name), half=pl.col("image") % 2) for name in PREDICTED
    )
    gate = [{"metric": "mean_iou", "versus_baseline": "better"}]
    result = booteval.evaluate(
        long, model_column="model", baseline="old", gate=gate, slices="half", per_class=True
    )
    assert result.verdict == "pass"
    found = [
        e.estimate for e in result.estimates if (e.model, e.metric, e.slice) == ("new", "mean_iou", None)
    ]
    assert found == pytest.approx([right("new")[0], *right("new", average=None)[0]])
    models = {
        "old": {"dataset": confusion("old")},
        "new": {"dataset": confusion("new").filter(pl.col("image") > 0)},
    }
    with pytest.raises(booteval.InputError, match="no prediction"):
        values(models=models, metrics="mean_iou")


def test_void_pixels_and_the_background():
    void = pl.concat([confusion("old"), confusion("old")[:5].with_columns(y_true=pl.lit(255, pl.Int64))])
    assert values(void, metrics=["mean_iou", "dice"], labels=[0, 1, 2]) == pytest.approx(right("old"))
    binary = confusion("old").with_columns(pl.col("y_true", "y_pred").clip(0, 1))
    expected = sk.f1_score(TRUE.ravel() > 0, PREDICTED["old"].ravel() > 0)
    assert values(binary, metrics="dice") == pytest.approx([expected])
    assert booteval.evaluate(y_true=[0, 1], y_pred=[1, 1], metrics="dice").estimates[0].metric == "f1"


def test_counted_pixels_are_never_taken_as_independent_unasked():
    result = booteval.evaluate(confusion("old"), count="pixels", metrics="jaccard_macro", n_resamples=200)
    assert result.provenance.scheme == "clusters"
    with pytest.raises(booteval.InputError, match="not independent"):
        values(confusion("old").drop("image"), metrics="mean_iou")
    with pytest.raises(booteval.InputError, match="column of classes"):
        values(
            {"image": [1, 1], "organ": ["a", "b"], "tp": [1, 2], "fp": [0, 1], "fn": [1, 1]}, metrics="dice"
        )


def test_an_invented_lesion_counts_against_a_model():
    models = {name: {"dataset": CASES / f"nnunet-{name}.json"} for name in ("old", "new")}
    result = booteval.evaluate(
        models=models, baseline="old", gate=[{"metric": "dice", "versus_baseline": "better"}]
    )
    logs = [json.loads(model["dataset"].read_text()) for model in models.values()]
    assert [e.estimate for e in result.estimates] == pytest.approx(
        [log["foreground_mean"]["Dice"] for log in logs]
    )
    assert (result.verdict, result.ranking[0].model) == ("fail", "old")
    medians = [
        np.nanmedian([case["metrics"]["1"]["Dice"] for case in log["metric_per_case"]]) for log in logs
    ]
    assert values(models=models, metrics="median") == pytest.approx(medians)


def test_distances_that_are_infinite_where_the_other_model_is_rightly_empty():
    old = np.array([*[np.nan] * 8, *RNG.gamma(2, size=40)])
    scores = {
        "old": old,
        "new": np.where(np.isnan(old), np.inf, old + 0.5),
        "broken": np.where(old > 1, np.inf, old),
    }
    models = {name: {"value": values} for name, values in scores.items()}
    result = booteval.evaluate(
        models=models, task="per_case", metrics="median", better="lower", slices={"half": np.arange(48) % 2}
    )
    medians = [each.estimate for each in result.estimates if not each.slice]
    assert medians == pytest.approx([np.nanmedian(old), np.median(scores["new"]), None])
    assert 0 < result.comparisons[0].low < result.comparisons[0].high < 10


def test_nnunets_structures_weigh_alike(tmp_path):
    dice = np.where(RNG.random((20, 2)) < [0, 0.5], np.nan, RNG.random((20, 2)))
    cases = [
        {"reference": f"/r/{n}.nii", "0": {"Dice": 1}, "1": {"Dice": a}, "2": {"Dice": b}}
        for n, (a, b) in enumerate(dice)
    ]
    (tmp_path / "summary.json").write_text(json.dumps({"results": {"all": cases}}))
    each = np.nanmean(dice, axis=0)
    assert values(tmp_path / "summary.json") == pytest.approx([each.mean(), *each])


@pytest.mark.parametrize("infinite", [2, 14])
def test_an_infinite_distance_works_with_medians(tmp_path, infinite):
    distances = np.array([*[np.inf] * infinite, np.nan, *RNG.gamma(2, size=33 - infinite)])
    (tmp_path / "raw.csv").write_text(
        "filename,class0,mean\n" + "".join(f"c{n},{d},{d}\n" for n, d in enumerate(distances))
    )
    result = booteval.evaluate(
        tmp_path / "raw.csv", metrics="median", gate=[{"metric": "median", "at_most": 100}]
    )
    (median,) = result.estimates
    assert median.estimate == pytest.approx(np.nanmedian(distances))
    assert (median.high is None, result.verdict) == (
        (False, "pass") if infinite == 2 else (True, "inconclusive")
    )
    with pytest.raises(booteval.InputError, match="median"):
        values(tmp_path / "raw.csv")


def test_dice_may_be_asked_of_a_single_summary_of_nnunet():
    named, usual = (booteval.evaluate(CASES / "nnunet-old.json", metrics=m).estimates for m in ("dice", None))
    assert named == usual
