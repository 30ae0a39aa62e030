"""Crossed clusters, pairs of subjects, and clusters beside blocks."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from metric_cases import ROW_METRICS, make, spec
from sklearn.metrics import roc_auc_score

from booteval import Client, InputError, evaluate, out_of_bag, preferences

RNG = np.random.default_rng(0)
PROMPT, RATER = (each.ravel() for each in np.indices((60, 40)))


def scores():
    return RNG.normal(size=2400) + RNG.normal(size=60)[PROMPT] + RNG.normal(size=40)[RATER]


RATED = {"value": scores(), "other": scores(), "prompt": PROMPT, "rater": RATER}


def two_way_error(values):
    fit = sm.OLS(values, np.ones(len(values))).fit(
        cov_type="cluster", cov_kwds={"groups": np.c_[PROMPT, RATER]}
    )
    return fit.bse[0]


def test_crossed_clusters_have_statsmodels_two_way_error():
    models = {"a": {"value": "value"}, "b": {"value": "other"}}
    result = evaluate(RATED, models=models, cluster=["prompt", "rater"])
    assert result.provenance.scheme == "clusters × clusters"
    assert result.estimates[0].standard_error == pytest.approx(two_way_error(RATED["value"]), rel=0.03)
    difference = RATED["other"] - RATED["value"]
    assert result.comparisons[0].standard_error == pytest.approx(two_way_error(difference), rel=0.03)


def test_the_rows_own_noise_is_counted_once():
    errors = [
        evaluate(RATED | {"value": noise}, cluster=["prompt", "rater"], n_resamples=500)
        .estimates[0]
        .standard_error
        for noise in RNG.normal(size=(10, 2400))
    ]
    assert 1 < np.mean(errors) * np.sqrt(2400) < 1.2  # and not √2


def test_nested_clusters_count_as_the_outer_ones():
    data = RATED | {"site": PROMPT // 4}
    crossed, outer = (evaluate(data, cluster=c).estimates[0] for c in (["site", "prompt"], "site"))
    assert crossed.standard_error == pytest.approx(outer.standard_error, rel=0.1)


def test_a_list_in_the_list_is_a_combination():
    data = RATED | {"site": PROMPT // 4, "bed": PROMPT % 4}
    assert evaluate(data, cluster=[["site", "bed"]]).estimates == evaluate(data, cluster="prompt").estimates


def test_series_and_dates_both_count():
    fields = [{"cluster": "prompt"}, {"block": {"order_by": "rater"}}]
    by_series, by_date, both = (
        evaluate(RATED, **each).estimates[0] for each in (*fields, fields[0] | fields[1])
    )
    assert both.standard_error == pytest.approx(
        np.hypot(by_series.standard_error, by_date.standard_error), rel=0.05
    )


def verification(subjects, rows):
    enroll, probe = RNG.integers(subjects, size=(2, rows))
    probe = np.where(RNG.random(rows) < 0.2, enroll, probe)
    effect = RNG.normal(size=subjects)
    score = RNG.normal(size=rows) + 2 * (enroll == probe) + effect[enroll] + effect[probe]
    return {"y_true": enroll == probe, "y_score": score, "enroll": enroll, "probe": probe}


def test_pairs_have_the_error_of_leaving_out_each_subject():
    data, either = verification(30, 1500), {"either": ["enroll", "probe"]}
    kept = [(data["enroll"] != subject) & (data["probe"] != subject) for subject in range(30)]
    areas = [roc_auc_score(data["y_true"][rows], data["y_score"][rows]) for rows in kept]
    result = evaluate(data, cluster=either, metrics=["roc_auc"])
    assert result.provenance.scheme == "subjects"
    assert result.estimates[0].standard_error == pytest.approx(np.sqrt(29 * np.var(areas)), rel=0.03)
    named = data | {side: [f"s{subject}" for subject in data[side]] for side in ("enroll", "probe")}
    swapped = evaluate(named, cluster={"either": ["probe", "enroll"]}, metrics=["roc_auc"])
    assert swapped.estimates[0].standard_error == pytest.approx(result.estimates[0].standard_error)


def test_many_subjects_in_bundles_give_about_the_same_error():
    fields = {"cluster": {"either": ["enroll", "probe"]}, "metrics": ["roc_auc"], "n_resamples": 200}
    data = verification(600, 70_000)
    bundled, exact = (evaluate(data, bundles=bundles, **fields).estimates[0] for bundles in (True, False))
    assert bundled.estimate == pytest.approx(exact.estimate)
    assert bundled.standard_error == pytest.approx(exact.standard_error, rel=0.2)


@pytest.mark.parametrize("task", ROW_METRICS)
@pytest.mark.parametrize(
    "design",
    [
        {"cluster": ["a", "b"]},
        {"cluster": {"either": ["a", "b"]}},
        {"cluster": "a", "block": {"order_by": "b"}},
    ],
    ids=["crossed", "pairs", "panel"],
)
def test_every_metric_with_slices_and_curves(task, design):
    columns, groups = (
        make(task, 240),
        {"a": np.arange(240) % 15, "b": np.arange(240) // 15, "s": np.arange(240) % 7 < 3},
    )
    metrics = list(map(spec, ROW_METRICS[task]))
    fields = {"task": task, "metrics": metrics, "slices": ["s"], "n_resamples": 200}
    fields |= {"curves": ["roc"]} if task == "binary" else {}
    crossed, plain = (
        evaluate(groups, **columns, **fields, **each) for each in (design, {"independent": True})
    )
    assert [e.estimate for e in crossed.estimates] == pytest.approx([e.estimate for e in plain.estimates])
    for each in crossed.estimates:
        assert (
            (-np.inf if each.low is None else each.low)
            <= each.estimate
            <= (np.inf if each.high is None else each.high)
        )
    assert all(
        low <= y <= high for c in crossed.curves for low, y, high in zip(c.low, c.y, c.high, strict=True)
    )


def test_votes_crossed_by_prompt_and_rater():
    liking = RNG.normal(size=60)[PROMPT] + RNG.normal(size=40)[RATER] + RNG.normal(size=2400)
    votes = {"model_a": ["x"] * 2400, "model_b": ["y"] * 2400, "winner": np.where(liking > 0, "x", "y")}
    votes |= {"prompt": PROMPT, "rater": RATER}
    by_prompt, by_rater, both = (
        preferences(votes, cluster=cluster, n_resamples=2000).comparisons[0].standard_error
        for cluster in ("prompt", "rater", ["prompt", "rater"])
    )
    assert max(by_prompt, by_rater) < both < np.hypot(by_prompt, by_rater)


@pytest.mark.parametrize("clusters", [40, 400])
def test_groups_that_are_averaged_over_and_drawn_whole(clusters):
    task = np.repeat(np.arange(clusters), RNG.integers(1, 9, size=clusters))
    value = RNG.normal(size=clusters)[task] + RNG.normal(size=len(task))
    (found,) = evaluate(
        {"value": value, "task": task}, cluster="task", average_over="task", n_resamples=1000
    ).estimates
    means = np.bincount(task, value) / np.bincount(task)
    assert found.estimate == pytest.approx(means.mean())
    assert found.standard_error == pytest.approx(means.std(ddof=1) / np.sqrt(clusters), rel=0.07)


def test_a_group_without_a_value_is_left_out_of_the_average():
    data = make("binary", 200) | {"user": np.arange(200) // 40}
    data["y_true"][:80] = 0
    result = evaluate(data, metrics=["roc_auc"], average_over="user")
    areas = [
        roc_auc_score(data["y_true"][start:][:40], data["y_score"][start:][:40]) for start in (80, 120, 160)
    ]
    assert result.estimates[0].estimate == pytest.approx(np.mean(areas))
    assert any(w.code == "undefined_groups" and "2 groups of 'user'" in w.message for w in result.warnings)


def test_what_cannot_be_crossed_says_so():
    crossed, models = {"cluster": ["prompt", "rater"]}, {"a": {"value": "value"}, "b": {"value": "other"}}
    with pytest.raises(InputError, match="list in a list") as refused:
        out_of_bag(RATED, target="value", estimator={"type": "Ridge"}, **crossed)
    assert refused.value.code == "unsupported_combination"
    with pytest.raises(InputError, match="crossed"):
        evaluate(RATED, models=models, better="higher", select={"metric": "mean"}, **crossed)
    with pytest.raises(InputError, match="strata go with one set of clusters"):
        evaluate(RATED, strata="rater", **crossed)


def test_over_http(service):
    data, fields = pl.DataFrame(verification(30, 500)), {"metrics": ["roc_auc"], "n_resamples": 500}
    with Client(service.url) as client:
        for cluster in (["enroll", "probe"], {"either": ["enroll", "probe"]}):
            remote = client.evaluate(dataset=client.upload(data).id, cluster=cluster, **fields)
            assert remote.estimates == evaluate(data, cluster=cluster, **fields).estimates
