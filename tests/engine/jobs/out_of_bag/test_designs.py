"""Clusters, strata, counts and blocks in resamples, folds and hold-out splits."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_score

from booteval import InputError, Limits, out_of_bag
from booteval.jobs.out_of_bag.splits import HOLDOUT_REPEATS, Splitter
from booteval.schema.request import Design

ONE_NN = {"type": "KNeighborsClassifier", "params": {"n_neighbors": 1}}


def splitter(columns, **design):
    return Splitter(Design(**design), pl.DataFrame(columns), None, Limits())


def all_splits(of, classes=None):
    return (
        of.resamples(range(20)),
        of.folds(3, range(3), classes),
        of.holdouts(0.25, range(HOLDOUT_REPEATS), classes),
    )


@given(
    st.lists(st.integers(0, 9), min_size=8, max_size=60).filter(lambda ids: len(set(ids)) > 2),
    st.integers(0, 99),
)
def test_no_row_of_a_held_out_cluster_is_trained_on(ids, seed):
    ids, of = np.array(ids), splitter({"id": ids}, cluster="id", seed=seed)
    for splits in (*all_splits(of), of.given([[0], [1, 1, 5]])):
        for train, test in zip(splits.train, splits.test, strict=True):
            assert set(ids[test]) == set(ids) - set(ids[train > 0])


@pytest.mark.parametrize("scheme", ["stationary", "circular", "moving"])
def test_scored_rows_keep_their_distance_in_time(rng, scheme):
    day = rng.permutation(np.arange(240) // 2)
    resamples, *forward = all_splits(
        splitter({"day": day}, block={"scheme": scheme, "length": 8, "order_by": "day"})
    )
    for train, test in zip(resamples.train, resamples.test, strict=True):
        assert (test == (np.abs(day[:, None] - day[train > 0]).min(axis=1) > 4)).all()
    for splits in forward:
        for train, test in zip(splits.train, splits.test, strict=True):
            assert day[test].min() - day[train > 0].max() == 5


def test_strata_and_classes_keep_their_shares():
    stratum = np.arange(72) % 6 == 0
    resamples, folds, holdouts = all_splits(splitter({"s": stratum}, strata="s"))
    assert (resamples.train @ stratum == 12).all()
    assert (folds.test.sum(axis=0) == 1).all()
    for splits in (folds, holdouts, *all_splits(splitter({"s": stratum}), stratum.astype(int))[1:]):
        assert (6 * splits.test[:, stratum].sum(axis=1) == splits.test.sum(axis=1)).all()


def test_a_resample_depends_on_its_number_alone():
    of = splitter({"x": np.arange(5000)})
    assert (of.resamples(range(20)).train[5:17] == of.resamples(range(5, 17)).train).all()


def test_near_identical_rows_of_a_patient_do_not_leak(rng):
    patient, found = np.arange(100) // 5, []
    for _ in range(8):
        x = rng.standard_normal((20, 3))[patient] + rng.normal(0, 0.01, (100, 3))
        fields = {"target": patient % 2, "estimator": ONE_NN, "metrics": "accuracy", "n_resamples": 20}
        found += out_of_bag(x, cluster=patient, cross_validation=4, **fields).estimates
    assert np.mean([e.estimate for e in found]) == pytest.approx(0.5, abs=0.1)
    assert np.mean([e.cross_validation.mean for e in found]) == pytest.approx(0.5, abs=0.1)
    assert out_of_bag(x, independent=True, **fields).estimates[0].estimate > 0.95


def test_neighbours_in_time_do_not_leak(rng):
    blocks = []
    for _ in range(6):
        series = lfilter([1], [1, -0.97], rng.standard_normal((500, 6)), axis=0)
        target = series[:, 0] > np.median(series[:, 0])
        fields = {"target": target, "estimator": ONE_NN, "metrics": "accuracy", "n_resamples": 25}
        blocks.append(out_of_bag(series[:, 1:], block={}, **fields).estimates[0].leave_one_out)
    assert np.mean(blocks) == pytest.approx(0.5, abs=0.08)
    assert out_of_bag(series[:, 1:], independent=True, **fields).estimates[0].leave_one_out > 0.7
    assert out_of_bag(series[:, 1:], **fields).estimates[0].leave_one_out < 0.62


def test_a_count_stands_for_that_many_rows(regression, rng):
    x, y = regression
    count = rng.integers(4, size=len(y))
    counted = out_of_bag(x, target=y, count=count, estimator=Ridge(), n_resamples=20)
    repeated = out_of_bag(
        np.repeat(x, count, axis=0),
        target=np.repeat(y, count),
        estimator=Ridge(),
        n_resamples=20,
        independent=True,
    )
    assert (counted.rows, counted.estimates) == (count.sum(), repeated.estimates)
    assert counted.per_row()["row"].to_list() == np.flatnonzero(count).tolist()


def test_leave_one_out_cross_validation_equals_scikit_learn(regression):
    x, y = regression
    fields = {"cross_validation": len(y), "holdout": 0.3, "metrics": "mse", "n_resamples": 2}
    (found,) = out_of_bag(x, target=y, estimator=Ridge(), **fields).estimates
    expected = -cross_val_score(Ridge(), x, y, cv=LeaveOneOut(), scoring="neg_mean_squared_error")
    assert sorted(found.cross_validation.scores) == pytest.approx(sorted(expected))
    assert len(set(found.holdout.scores)) == HOLDOUT_REPEATS
    assert found.holdout.mean == pytest.approx(expected.mean(), rel=0.15)


def test_a_fold_with_nothing_to_train_on_is_counted(regression):
    fields = {"block": {"length": 14}, "cross_validation": 12, "metrics": "mse", "n_resamples": 50}
    result = out_of_bag(regression[0], target=regression[1], estimator=Ridge(), **fields)
    assert [score is None for score in result.estimates[0].cross_validation.scores] == [True] + [False] * 11
    assert "fit_failures" in {w.code for w in result.warnings}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"cluster": [1] * 70}, "nothing can be left out"),
        ({"cluster": np.arange(70) % 3, "cross_validation": 4}, "too few for so many folds"),
        ({"resamples": [[0, 70], [1]]}, "from 0 to 69"),
        ({"resamples": [np.arange(70)] * 2}, "No resample leaves a row out"),
        ({"resamples": [[0], [1]], "count": [1] * 70}, "cannot go with count"),
        ({"count": [10**6] * 70}, "exceed the limit"),
    ],
)
def test_impossible_designs_are_refused(regression, fields, words):
    with pytest.raises(InputError, match=words):
        out_of_bag(regression[0], target=regression[1], estimator=Ridge(), **fields)
