"""Bundles give the estimates of the rows, and about their intervals."""

import copy

import numpy as np
import pytest
from metric_cases import make
from scipy import special
from sklearn import metrics as sk

import booteval
from booteval import evaluate
from booteval.metrics.registry import resolve
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import Scorer
from booteval.metrics.statistics.sweeps import in_order
from booteval.resampling.bundles import Bundles
from booteval.resampling.independent import Rows

N = 40_000
RNG = np.random.default_rng(3)
DESIGNS = {
    "rows": {},
    "weights": {"weight": RNG.uniform(0.2, 3, N)},
    "clusters": {"cluster": RNG.permutation(N) // 2},
    "strata": {"strata": np.arange(N) % 7 * (np.arange(N) > 30)},
    "slices": {"slices": {"s": RNG.integers(2, size=N)}},
}


def columns(task):
    found = make(task, rows=N)
    output = "y_pred" if task == "regression" else "y_score"
    return found | {output: found[output] * (1 + 1e-3 * RNG.random(found[output].shape))}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    ("task", "metrics"), [("binary", ["roc_auc", "brier"]), ("regression", ["r2", "median_absolute_error"])]
)
def test_estimates_are_exact_and_widths_about_the_rows(task, metrics, design):
    fields = columns(task) | DESIGNS[design] | {"metrics": metrics, "n_resamples": 2500}
    bundled, plain = evaluate(**fields), evaluate(**fields, bundles=False)
    most = 4400 if design == "strata" else 4200
    assert (4000 < bundled.provenance.bundles < most, plain.provenance.bundles) == (True, None)
    for ours, theirs in zip(bundled.estimates, plain.estimates, strict=True):
        assert (ours.estimate, ours.n) == (pytest.approx(theirs.estimate, abs=1e-11), theirs.n)
        assert ours.standard_error == pytest.approx(theirs.standard_error, rel=0.15)
        if ours.versus_rest:
            assert ours.versus_rest.difference == pytest.approx(theirs.versus_rest.difference, abs=1e-11)


def test_a_resample_of_bundles_has_the_value_of_its_rows():
    scheme, truth, score = Bundles.dealt(Rows(N), 0), RNG.random(N) < 0.2, RNG.random(N)
    counts = scheme.draw(RNG, 64)
    rows = np.repeat(np.arange(N), counts[scheme.unit_of_row, 5])
    sample = Sample({"y_true": truth.astype(np.int32), "y_score": score + 0.3 * truth, "value": score}, 2)
    auc, tail = Scorer(sample, [resolve("roc_auc"), resolve("quantile(q=0.99)")], scheme=scheme)(counts)[
        :, 0, 5
    ]
    assert auc == pytest.approx(sk.roc_auc_score(truth[rows], sample.score[rows]), abs=1e-4)
    assert tail == pytest.approx(np.quantile(score[rows], 0.99), abs=2e-4)


OF_SCORES = (
    "ks partial_auc lift recall_at_specificity specificity_at_recall precision_at_recall average_precision"
)


@pytest.mark.parametrize("digits", [2, 12])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "name", [*OF_SCORES.split(), "eer", "calibration_slope", "calibration_intercept", "spearman"]
)
def test_the_first_order_follows_the_exact_sweep_on_the_same_resamples(name, weighted, digits):
    rng = np.random.default_rng(0)
    truth, noise = rng.random(N) < 0.3, rng.normal(size=N)
    score = special.expit(noise + 1.5 * truth - 1.2).round(digits)
    given = {"y_true": truth.astype(np.int32), "y_score": score}
    given = (
        {"y_true": (noise + rng.normal(size=N)).round(digits - 2), "y_pred": score}
        if name == "spearman"
        else given
    )
    sample = Sample(given, 2, weight=rng.uniform(0.5, 1.5, N) if weighted else None)
    scheme, group = Bundles.dealt(Rows(N), 0), np.searchsorted([0.01, 0.4], rng.random(N)).astype(np.int32)
    counts, exactly = scheme.draw(rng, 64), copy.copy(scheme)
    exactly.bundled = False
    ours, exact = (
        Scorer(sample, [resolve(name)], group, scheme=s, with_rest=True) for s in (scheme, exactly)
    )
    np.testing.assert_allclose(ours.estimates, exact.estimates, atol=1e-10)
    np.testing.assert_array_equal(
        ours(counts)[0, 0], exact(counts)[0, 0]
    )  # too small a group for the first order
    error, spread = (ours(counts) - exact(counts)).std(axis=-1), exact(counts).std(axis=-1)
    # Where a value is read off at a threshold, the rows right at it count too, and are not followed one by one.
    if "_at_" in name or name in ("ks", "lift", "eer"):
        np.testing.assert_allclose(ours(counts).std(axis=-1), spread, rtol=0.25)
    else:
        assert (error / spread).max() < 0.1


@pytest.mark.parametrize("design", [{}, {"cluster": np.arange(N) // 200}], ids=["rows", "clusters"])
@pytest.mark.parametrize("metric", ["average_precision", "median_absolute_error"])
def test_many_small_slices_and_their_rests_keep_the_widths_of_the_exact_sweep(metric, design):
    signal, noise = np.random.default_rng(0).normal(size=(2, N))
    given = {"y_true": signal, "y_pred": signal + noise}
    if metric == "average_precision":
        given = {"y_true": signal > 0, "y_score": signal + noise}
    given |= design | {"slices": {"s": np.arange(N) % 12}, "metrics": [metric], "n_resamples": 1500}
    quick, exact = (evaluate(**given, bundles=bundles) for bundles in (True, False))
    assert bool(quick.provenance.bundles) == (not design)
    for ours, theirs in zip(quick.estimates[1:], exact.estimates[1:], strict=True):
        assert ours.versus_rest.difference == pytest.approx(theirs.versus_rest.difference, abs=1e-12)
        for a, b in ((ours, theirs), (ours.versus_rest, theirs.versus_rest)):
            assert a.high - a.low == pytest.approx(b.high - b.low, rel=0.12)


def test_a_time_series_is_cut_into_runs():
    made = evaluate(**columns("regression"), block={"length": 95}, n_resamples=200).provenance
    assert (made.bundles, made.block_length) == (4000, 100)


def test_a_metric_without_such_a_form_draws_rows():
    assert not evaluate(
        **columns("binary"), metrics=["roc_auc", booteval.metric(np.dot, needs="y_score")], n_resamples=64
    ).provenance.bundles


def test_the_order_of_many_values_is_exact_where_they_crowd_or_tie():
    values = np.concatenate(
        [RNG.normal(size=300_000), 1 - RNG.random(300_000) * 1e-12, np.zeros(99), -np.zeros(9)]
    )
    order, ordered = in_order(values := RNG.permutation(values))
    assert (ordered == np.sort(values)).all()
    assert (ordered == values[order]).all()
    assert len(np.unique(order)) == len(values)


@pytest.mark.parametrize("positives", [0.3, 0.002])
def test_average_precision_stays_exact_and_keeps_its_width(positives):
    truth = RNG.random(40_000) < positives
    fields = {
        "y_true": truth,
        "y_score": RNG.normal(size=40_000) + 2 * truth,
        "slices": {"half": np.arange(40_000) % 2},
    }
    bundled, plain = (
        booteval.evaluate(**fields, metrics=["average_precision"], n_resamples=2000, bundles=b)
        for b in (True, False)
    )
    assert bundled.provenance.bundles
    for ours, theirs in zip(bundled.estimates, plain.estimates, strict=True):
        assert ours.estimate == pytest.approx(theirs.estimate, abs=1e-12)
        assert ours.high - ours.low == pytest.approx(theirs.high - theirs.low, rel=0.1)


@pytest.mark.parametrize("design", [{}, {"cluster": np.arange(40_000) // 2}, {"block": {"length": 1}}])
def test_bundles_of_unequal_sizes_add_nothing_to_a_total(design):
    cost, total = RNG.normal(100, 1, 40_000), {"name": "total", "formula": "sum(cost)"}
    (found,) = booteval.evaluate({"cost": cost}, metrics=[total], n_resamples=1000, **design).estimates
    assert found.standard_error == pytest.approx(200, rel=0.2)


@pytest.mark.parametrize(("classes", "bundled"), [(5, False), (40, True)])
def test_labels_are_bundled_only_where_their_kinds_are_many(classes, bundled):
    truth, guess = RNG.integers(classes, size=(2, N))
    guess = np.where(RNG.random(N) < 0.5, truth, guess)
    fields = {"y_true": truth, "y_pred": guess, "metrics": ["f1_macro"], "n_resamples": 4000}
    result, plain = evaluate(**fields), evaluate(**fields, bundles=False).estimates[0]
    assert bool(result.provenance.bundles) == bundled
    assert result.estimates[0].estimate == pytest.approx(sk.f1_score(truth, guess, average="macro"))
    assert result.estimates[0].standard_error == pytest.approx(plain.standard_error, rel=0.06)


@pytest.mark.parametrize("strata", [2, 50, 400])
def test_strata_that_differ_widely_keep_their_sizes(strata):
    stratum = RNG.integers(strata, size=N)
    result = evaluate(value=100.0 * stratum + RNG.normal(size=N), strata=stratum, n_resamples=2000)
    assert result.provenance.bundles
    assert result.estimates[0].bootstrap.std == pytest.approx(N**-0.5, rel=0.1)


def test_a_rare_stratum_gets_enough_bundles():
    scheme = Bundles.dealt(Rows(10**6, (np.arange(10**6) < 900).astype(np.int32)), 0)
    assert len(np.unique(scheme.unit_of_row[:900])) == 900


def test_a_block_that_is_too_long_is_measured_in_rows():
    with pytest.raises(booteval.InputError, match="is 30000, more than half of the 40000 points"):
        evaluate(**columns("regression"), block={"length": 30_000})


def test_some_large_clusters_among_many_single_rows_are_no_heavy_tail():
    rng, cluster = (
        np.random.default_rng(0),
        np.concatenate([np.arange(10_000) // 50, 200 + np.arange(90_000)]),
    )
    value = rng.normal(size=100_000) + np.pad(2 * rng.normal(size=200), (0, 90_000))[cluster]
    found = evaluate(value=value, cluster=cluster, n_resamples=1000).estimates[0]
    sandwich = 3.92 * np.linalg.norm(np.bincount(cluster, value - value.mean())) / len(value)
    assert 0.95 < (found.high - found.low) / sandwich < 1.5
