"""A table that is read in passes gives the numbers that it gives in memory."""

import gc

import numpy as np
import polars as pl
import pytest
from lakes import MODELS, TIGHT, both, classifiers, in_place, write
from metric_cases import make, oracle, spec
from scipy import signal
from sklearn import metrics as sk

import booteval
from booteval.metrics.registry import REGISTRY

N = 30_000
RNG = np.random.default_rng(5)


def agree(large, small, width=0.12):
    assert (large.task, large.rows, large.labels, large.events) == (
        small.task,
        small.rows,
        small.labels,
        small.events,
    )
    for name, value in (("estimates", "estimate"), ("comparisons", "difference")):
        for ours, theirs in zip(getattr(large, name), getattr(small, name), strict=True):
            which = ours.model, ours.metric, ours.slice
            assert which == (theirs.model, theirs.metric, theirs.slice)
            assert getattr(ours, value) == pytest.approx(getattr(theirs, value), abs=1e-6), which
            assert ours.high - ours.low == pytest.approx(theirs.high - theirs.low, rel=width), which
    assert [e.n for e in large.estimates] == [e.n for e in small.estimates]


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel", "regression", "scores"])
def test_every_metric_that_merges_equals_an_independent_value(task, tmp_path):
    columns = make(task, rows=12_000)
    order = np.argsort(next(iter(columns.values())).reshape(12_000, -1)[:, 0], kind="stable")
    columns = {name: column[order] for name, column in columns.items()}  # so that no part is like the whole
    metrics = [
        m
        for m in REGISTRY.values()
        if task in m.reads.tasks
        and m.statistic.merges
        and m.family not in ("repeats", "forecasts", "suites")
        and m.name != "perplexity"
    ]
    weight = 1.0 + np.arange(12_000) % 3
    folder = write(tmp_path, columns | {"w": weight})
    for design, given in (({}, None), ({"weight": "w"}, weight)):
        result = in_place(folder, task=task, metrics=list(map(spec, metrics)), n_resamples=200, **design)
        for metric, found in zip(metrics, result.estimates, strict=True):
            assert found.estimate == pytest.approx(oracle(metric, columns, weight=given), abs=1e-7), (
                metric.name
            )
            assert found.low <= found.estimate <= found.high


def designs():
    shared = RNG.normal(size=N)
    few, many = RNG.integers(60, size=N), RNG.integers(12_000, size=N)
    weight = RNG.lognormal(size=N) * 1000 * (RNG.random(N) > 0.1)
    yield "rows", {}, 0, {"independent": True}
    yield "weights", {"w": weight}, 0, {"weight": "w"}
    yield "few clusters", {"c": [f"site {i}" for i in few]}, shared[few] / 2, {"cluster": "c"}
    yield "many clusters", {"c": many}, shared[many], {"cluster": "c"}
    yield "strata", {}, 0, {"strata": "y_true"}
    yield "clusters in strata", {"c": few, "s": few % 3}, shared[few] / 2, {"cluster": "c", "strata": "s"}
    yield "an id that repeats", {"user_id": many}, shared[many], {}


@pytest.mark.parametrize(("columns", "shared", "design"), [pytest.param(*d[1:], id=d[0]) for d in designs()])
def test_two_classifiers_in_slices(columns, shared, design, tmp_path):
    region = np.array(["north", "south", "east", "tiny"])[np.minimum(np.arange(N) * 3.05 // N, 3).astype(int)]
    folder = write(tmp_path, classifiers(N, shared=shared) | columns | {"region": region})
    metrics = ["accuracy", "f1", "log_loss", "roc_auc", "average_precision"]
    large, small = both(folder, models=MODELS, metrics=metrics, slices=["region"], n_resamples=2000, **design)
    agree(large, small, 0.2)
    assert large.provenance.scheme == small.provenance.scheme
    assert [w.code for w in large.warnings] == [w.code for w in small.warnings]
    for ours, theirs in zip(large.comparisons, small.comparisons, strict=True):
        assert ours.mcnemar == theirs.mcnemar
    for ours, theirs in zip(large.estimates, small.estimates, strict=True):
        if ours.slice:
            assert ours.versus_rest.difference == pytest.approx(theirs.versus_rest.difference, abs=1e-4)
            assert ours.versus_rest.low == pytest.approx(
                theirs.versus_rest.low, abs=(ours.high - ours.low) / 5
            )


def test_quantiles_and_heavy_tails(tmp_path):
    truth, group = RNG.normal(1e6, 2, N), RNG.integers(3, size=N)
    errors = RNG.lognormal(0, 1.5, N) * (1 + 9 * group)
    errors[123] = 1e5
    folder = write(tmp_path, {"y_true": truth, "y_pred": truth + errors, "g": group})
    large, small = both(
        folder, metrics=["median_absolute_error", "mae", "pearson"], slices=["g"], n_resamples=2000
    )
    agree(large, small, 0.25)
    assert large.estimates[0].estimate == np.median(np.abs(truth + errors - truth))
    assert (large.estimates[0].low, large.estimates[0].high) == (
        small.estimates[0].low,
        small.estimates[0].high,
    )


@pytest.mark.parametrize("stated", [{}, {"block": {}}, {"block": {"order_by": "day", "length": 20}}])
def test_a_time_series_is_resampled_in_blocks(stated, tmp_path):
    errors = signal.lfilter([1], [1, -0.9], np.random.default_rng(2).normal(size=N))
    day = pl.Series(np.arange(N) // 10).cast(pl.Date).cast(pl.String)
    frame = pl.DataFrame({"y_true": RNG.normal(size=N), "day": day}).with_columns(y_pred=pl.first() + errors)
    frame = frame.sample(fraction=1, shuffle=True, seed=0) if stated.get("block") else frame
    large, small = both(write(tmp_path, frame), metrics=["mean_error", "mse"], n_resamples=2000, **stated)
    agree(large, small, 0.25)
    assert (large.provenance.scheme, large.provenance.assumed) == (
        "stationary_blocks",
        small.provenance.assumed,
    )


def test_scores_that_crowd_together_or_tie_keep_their_auc(tmp_path):
    columns = classifiers(200_000, prevalence=0.01)
    columns |= {"a": 1 - (1 - columns["a"]) ** 4 * 1e-6, "b": columns["b"].round(3)}
    result = in_place(
        write(tmp_path, columns, group_rows=50_000), models=MODELS, metrics=["roc_auc", "average_precision"]
    )
    exact = [
        f(columns["y_true"], columns[m]) for m in "ab" for f in (sk.roc_auc_score, sk.average_precision_score)
    ]
    for found, expected in zip(result.estimates, exact, strict=True):
        assert abs(found.estimate - expected) < min(1e-6, found.standard_error / 100)


def test_rounded_scores_keep_their_ties_under_weights(tmp_path):
    columns = classifiers(100_000) | {"w": RNG.lognormal(size=100_000)}
    columns["a"] = columns["a"].round(3)
    (found,) = in_place(
        write(tmp_path, columns), y_score="a", weight="w", metrics=["average_precision"]
    ).estimates
    exact = sk.average_precision_score(columns["y_true"], columns["a"], sample_weight=columns["w"])
    assert found.estimate == pytest.approx(exact, abs=1e-6)


def test_a_total_keeps_the_number_of_rows_in_each_resample(tmp_path):
    cost = RNG.normal(100, 1, N)
    (total,) = in_place(
        write(tmp_path, {"cost": cost}), metrics=[{"name": "t", "formula": "sum(cost)"}]
    ).estimates
    assert total.estimate == pytest.approx(cost.sum())
    assert total.standard_error == pytest.approx(cost.std() * N**0.5, rel=0.08)
    with pytest.raises(booteval.InputError, match="t is a total over many clusters"):
        in_place(tmp_path, metrics=[{"name": "t", "formula": "sum(cost)"}], cluster="cost")


def test_a_class_and_a_slice_that_only_the_last_row_holds(tmp_path):
    truth, region = RNG.choice(["cat", "dog"], N), RNG.choice(["a", "b"], N)
    predicted = np.where(RNG.random(N) < 0.8, truth, "cat")
    truth[-1], region[-1] = "ant", "c"
    folder = write(tmp_path, {"y_true": truth, "y_pred": predicted, "region": region})
    large, small = both(folder, metrics=["accuracy"], slices=["region"])
    agree(large, small)
    assert large.labels == ["ant", "cat", "dog"]
    assert [w.code for w in large.warnings] == [w.code for w in small.warnings]


def test_gaps_are_refused_by_row_or_counted(tmp_path):
    frame = pl.DataFrame(classifiers(N)).with_row_index("i")
    frame = frame.with_columns(
        pl.when(pl.col("i") % 7 > 0).then("y_true").alias("y_true"),
        pl.when(pl.col("i") != 20_000).then("b").alias("b"),
    )
    fields = {"models": MODELS, "metrics": ["brier"], "gate": [{"metric": "brier", "at_most": 0.9}]}
    with pytest.raises(booteval.InputError, match="Column 'b', row 20001"):
        in_place(write(tmp_path, frame), **fields)
    large, small = both(tmp_path, missing="drop", **fields)
    agree(large, small)
    assert sorted(map(str, large.warnings)) == sorted(map(str, small.warnings))
    assert [outcome.verdict for outcome in large.gate] == [outcome.verdict for outcome in small.gate]


def test_where_keeps_rows_and_skips_partitions(tmp_path):
    frame = pl.DataFrame(
        classifiers(N) | {"split": RNG.choice(["test", "dev"], N), "kind": RNG.choice(["X", "y"], N)}
    )
    frame.write_parquet(tmp_path, partition_by="split")
    fields = {"y_score": "a", "metrics": ["roc_auc"], "where": {"split": "test", "kind": "x"}}
    expected = booteval.evaluate(frame, **fields)
    next((tmp_path / "split=dev").iterdir()).write_bytes(b"PAR1 damaged")
    agree(in_place(tmp_path, **fields), expected)
    with pytest.raises(booteval.InputError, match=r"No row has 'z' in column 'kind'. It holds 'X', 'y'"):
        in_place(tmp_path, **fields | {"where": {"split": "test", "kind": "z"}})


def test_slices_by_bins_and_by_month(tmp_path):
    when = pl.Series(RNG.integers(90 * 86_400, size=N) * 10**6).cast(pl.Datetime)
    folder = write(tmp_path, classifiers(N) | {"when": when, "age": RNG.random(N) * 90})
    slices = [{"column": "when", "every": "month"}, {"column": "age", "bins": [0.1, 60]}]
    agree(*both(folder, y_score="a", metrics=["accuracy", "roc_auc"], slices=slices), 0.25)


def test_operating_points_of_two_models_in_slices(tmp_path):
    folder = write(tmp_path, classifiers(N) | {"s": np.arange(N) % 2})
    metrics = ["partial_auc", "lift", "recall_at_specificity", "specificity_at_recall", "precision_at_recall"]
    large, small = both(folder, models=MODELS, metrics=metrics, slices=["s"], n_resamples=1000)
    for ours, theirs in zip(large.estimates, small.estimates, strict=True):
        assert ours.estimate == pytest.approx(theirs.estimate, abs=1e-9)
        assert ours.bootstrap.std == pytest.approx(theirs.bootstrap.std, rel=0.2)


@pytest.mark.parametrize("metrics", [["accuracy", "roc_auc"], ["log_loss", "f1"]])
def test_a_mean_over_groups(metrics, tmp_path):
    task = np.repeat(list("abcd"), np.array([90, 6, 3, 1]) * N // 100)
    folder = write(tmp_path, classifiers(N) | {"task": task, "s": np.arange(N) % 2})
    fields = {"models": MODELS, "metrics": metrics, "slices": ["s"], "independent": True, "n_resamples": 1500}
    agree(*both(folder, average_over="task", **fields), width=0.2)


def test_curves_and_training_runs(tmp_path):
    fields = {
        "runs": [{"y_score": "a"}, {"y_score": "b"}],
        "metrics": ["roc_auc"],
        "curves": ["roc", "calibration", "decision"],
    }
    large, small = both(write(tmp_path, classifiers(N)), **fields)
    agree(large, small)
    for ours, theirs in zip(large.curves, small.curves, strict=True):
        assert ours.y == pytest.approx(theirs.y, abs=0.005)


def test_texts(tmp_path):
    words = np.array(["red", "green", "blue", "small", "large"])[RNG.integers(5, size=(6000, 7))]
    folder = write(
        tmp_path, {"y_true": list(map(" ".join, words[:, :6])), "y_pred": list(map(" ".join, words[:, 1:]))}
    )
    agree(*both(folder, metrics=["wer", "bleu"]))


@pytest.mark.parametrize(
    ("fields", "what"),
    [
        ({"metrics": ["c_index"], "event": "y_true"}, "event"),
        ({"metrics": [booteval.metric(lambda y, p: 1.0, name="own")]}, "own"),
        ({"bundles": False}, "Drawing single rows"),
        ({"count": "b"}, "count"),
    ],
)
def test_what_needs_every_row_says_so(fields, what, tmp_path):
    with pytest.raises(
        booteval.InputError, match=f"^{what} needs the whole table in memory, but 3,000 rows exceed"
    ):
        booteval.evaluate(write(tmp_path, classifiers(3000)), y_score="a", limits=TIGHT, **fields)


def test_progress_rises_to_the_rows(tmp_path):
    seen = []
    in_place(
        write(tmp_path, {"value": RNG.random(N)}),
        metrics=["median"],
        progress=lambda *told: seen.append(told),
    )
    assert seen == sorted(seen)
    assert seen[-1] == (N, N)
    assert len(set(seen)) > 10


def test_no_batch_waits_for_the_garbage_collector(tmp_path):
    """The command line all but turns that off."""
    folder = write(tmp_path, classifiers(N))
    gc.collect()
    gc.disable()
    try:
        before = sum(type(each) is pl.DataFrame for each in gc.get_objects())
        in_place(folder, models=MODELS, metrics=["accuracy", "log_loss", "roc_auc"])
        assert sum(type(each) is pl.DataFrame for each in gc.get_objects()) - before < 8  # the chunks
    finally:
        gc.enable()


def test_very_unequal_clusters_get_the_same_room_whatever_the_seed(tmp_path):
    rng = np.random.default_rng(8)
    cluster = np.repeat(np.arange(20_000), np.minimum(rng.pareto(1.5, 20_000) + 1, 500).astype(int))
    folder = write(
        tmp_path, classifiers(len(cluster), shared=rng.normal(size=20_000)[cluster]) | {"c": cluster}
    )
    fields = {"y_score": "a", "cluster": "c", "metrics": ["log_loss"], "n_resamples": 2000}
    small = booteval.evaluate(folder, bundles=False, **fields)
    for seed in range(4):
        agree(in_place(folder, seed=seed, **fields), small)


def test_one_id_that_holds_all_the_repeats_is_found(tmp_path):
    user = RNG.permutation(np.arange(N).clip(500))
    large, small = both(write(tmp_path, {"value": RNG.normal(size=N) + (user == 500), "user_id": user}))
    assert large.provenance.scheme == small.provenance.scheme == "clusters"


def test_a_small_slice_of_many_clusters(tmp_path):
    rng = np.random.default_rng(1)
    user = rng.integers(12_000, size=N)
    columns = {"value": rng.normal(size=12_000)[user] + rng.normal(size=N), "user": user, "few": user < 60}
    agree(*both(write(tmp_path, columns), cluster="user", slices=["few"]))


def test_drift_between_the_first_files_is_found(tmp_path):
    value = RNG.normal(size=N) + (np.arange(N) < N // 10)
    large, small = both(write(tmp_path, {"value": value}, files=10))
    assert large.provenance.scheme == small.provenance.scheme == "stationary_blocks"


def test_two_models_that_rank_alike_do_not_differ(tmp_path):
    columns = classifiers(N)
    folder = write(tmp_path, columns | {"b": columns["a"] ** 2})
    for found in in_place(folder, models=MODELS, metrics=["roc_auc", "average_precision"]).comparisons:
        assert found.low < 0 < found.high


@pytest.mark.parametrize("odd", [0, 2])
@pytest.mark.parametrize("change", ["letter case", "no scores", "empty lists", "a README"])
def test_files_may_differ_in_harmless_ways(change, odd, tmp_path):
    truth, scores = RNG.integers(3, size=9000), RNG.dirichlet(np.ones(3), 9000)
    write(tmp_path, {"y_true": truth, "y_score": scores.tolist()})
    frame, kept = pl.read_parquet(file := tmp_path / f"part-{odd}.parquet"), np.ones(9000, bool)
    if change == "letter case":
        frame = frame.rename({"y_true": "Y_True", "y_score": "Y Score"})
    elif change == "no scores":
        frame, kept = frame.with_columns(y_score=None), np.arange(9000) // 3000 != odd
    elif change == "empty lists":
        frame = frame.with_columns(pl.when(pl.int_range(3000) > 0).then("y_score").otherwise([]))
        kept[3000 * odd] = False
    else:
        (tmp_path / "README.txt").write_text("Scores of March.\nAsk before you delete them.\n")
    frame.write_parquet(file)
    for result in both(tmp_path, metrics=["log_loss"], missing="drop", n_resamples=200):
        assert result.estimates[0].estimate == pytest.approx(sk.log_loss(truth[kept], scores[kept]))


def test_errors_name_the_file_at_fault(tmp_path):
    write(tmp_path, {"value": RNG.normal(size=9000), "user": [*range(8999), None]})
    with pytest.raises(booteval.InputError, match=r"row 3000 of .*part-2"):
        in_place(tmp_path, cluster="user")
    (tmp_path / "manifest.json").write_text('{"files": 3}')
    with pytest.raises(booteval.InputError, match=r"manifest\.json' is not"):
        in_place(tmp_path)


def test_a_slice_without_negatives_has_perfect_precision(tmp_path):
    columns = classifiers(N)
    folder = write(tmp_path, columns | {"sure": columns["y_true"] & (np.arange(N) < 20)})
    result = in_place(folder, y_score="a", metrics=["average_precision"], slices=["sure"])
    assert [each.estimate for each in result.estimates if each.n < 20] == [1]


def test_a_partition_of_empty_values_does_not_keep_where_from_skipping(tmp_path):
    for name in ("a", "b", "__HIVE_DEFAULT_PARTITION__"):
        write(tmp_path / f"p={name}", classifiers(1500), files=1)
    (tmp_path / "p=b" / "part-0.parquet").write_bytes(b"PAR1 damaged")
    result = booteval.evaluate(tmp_path.as_uri(), y_score="a", where={"p": "a"}, metrics=["ks"], limits=TIGHT)
    assert result.rows == 1500


@pytest.mark.parametrize("day", [1, 3])
def test_where_goes_by_a_files_own_column_where_its_folder_differs(day, tmp_path):
    for folder in (1, 9):
        write(tmp_path / f"day={folder}", {"value": RNG.normal(size=6000), "day": 1 + np.arange(6000) % 3})
    assert [result.rows for result in both(tmp_path, where={"day": day})] == [4000, 4000]


def test_a_part_that_is_a_dead_link_is_not_left_out(tmp_path):
    write(tmp_path, {"value": RNG.normal(size=100)})
    (tmp_path / "part-9.parquet").symlink_to(tmp_path / "gone")
    for source in (tmp_path, tmp_path.as_uri()):
        with pytest.raises(booteval.InputError, match=r"part-9\.parquet' is a link to nothing"):
            booteval.evaluate(source)


def test_one_versus_one_in_slices_of_which_one_lacks_a_class(tmp_path):
    columns = make("multiclass", rows=N)
    truth = np.unique(columns["y_true"], return_inverse=True)[1]
    group = np.minimum(np.arange(N) % 3, 1 + (truth > 0))
    folder = write(tmp_path, columns | {"g": group})
    agree(*both(folder, metrics=["roc_auc_ovo", "roc_auc_ovo_weighted"], slices=["g"], n_resamples=2000), 0.2)


def test_too_many_pairs_of_classes_are_refused_before_their_histograms_are_made(tmp_path, monkeypatch):
    monkeypatch.setattr("booteval.jobs.large.scan.JobTotals", None)
    scores = np.random.default_rng(0).dirichlet(np.ones(150), 12_000)
    folder = write(tmp_path, {"y_true": np.arange(12_000) % 150, "y_score": scores})
    with pytest.raises(booteval.InputError, match="fewer metrics, models, classes"):
        in_place(folder, metrics=["roc_auc_ovo"])
