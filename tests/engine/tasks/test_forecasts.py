import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_pinball_loss

import booteval


def panel(series=12, cutoffs=(20, 23, 26), horizon=4):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(series, 30)).cumsum(axis=1) * rng.lognormal(size=(series, 1))
    history = pl.DataFrame(
        {"unique_id": np.repeat(range(series), 30), "ds": np.tile(range(30), series), "y": y.ravel()}
    )
    rows = [
        (s, c + h, c - 1, y[s, c + h], y[s, c - 1])
        for s in range(series)
        for c in cutoffs
        for h in range(horizon)
    ]
    frame = pl.DataFrame(rows, ["unique_id", "ds", "cutoff", "y", "Naive"], orient="row")
    return (
        frame.with_columns(**{"Naive-lo-90": pl.col("Naive") - 2, "Naive-hi-90": pl.col("Naive") + 1}),
        history,
        y,
    )


def scaled(frame, y, season):
    """MASE and RMSSE, forecast by forecast."""
    each = []
    for (series, cutoff), part in frame.group_by("unique_id", "cutoff"):
        past, errors = y[series, : cutoff + 1], (part["y"] - part["Naive"]).to_numpy()
        if (steps := past[season:] - past[:-season]).any():
            each.append(
                [abs(errors).mean() / abs(steps).mean(), np.sqrt((errors**2).mean() / (steps**2).mean())]
            )
    return np.mean(each, axis=0)


def values(*data, **fields):
    return [each.estimate for each in booteval.evaluate(*data, n_resamples=64, **fields).estimates]


def test_statsforecasts_frame_has_the_values_of_utilsforecast(reference_dir):
    result = booteval.evaluate(
        reference_dir / "macro_forecasts.csv",
        history=reference_dir / "macro_series.csv",
        season=4,
        n_resamples=200,
    )
    found = {(each.model, each.metric): each.estimate for each in result.estimates}
    metrics = "mase", "rmsse", "interval_coverage(level=80)"
    assert [found[model, metric] for metric in metrics for model in ("Naive", "RWD")] == pytest.approx(
        [1.430743, 0.969991, 1.342435, 0.894173, 0.493490, 0.633073], abs=6e-7
    )
    assert len({model for model, _ in found}) == 3
    assert result.provenance.scheme == "clusters × stationary_blocks"


def test_scaled_errors_overall_and_at_each_horizon():
    frame, history, y = panel()
    shuffled = {"history": history.sample(fraction=1, shuffle=True, seed=0), "season": 3}
    result = booteval.evaluate(
        frame.reverse(), metrics=["mase", "rmsse"], slices="horizon", n_resamples=64, **shuffled
    )
    for horizon in (None, 1, 4):
        rows = frame.filter(pl.col("ds") - pl.col("cutoff") == horizon) if horizon else frame
        found = [
            each.estimate
            for each in result.estimates
            if each.slice == (horizon and {"horizon": str(horizon)})
        ]
        assert found == pytest.approx(scaled(rows, y, 3))


def test_without_cutoffs_the_past_ends_before_the_first_forecast_however_dates_are_spelled():
    frame, history, y = panel(cutoffs=[20])
    dates = pl.date(2020, 1, 1) + pl.duration(days="ds")
    forecasts, past = (
        frame.drop("cutoff").with_columns(ds=dates),
        history.with_columns(ds=dates.dt.strftime("%d %B %Y")),
    )
    assert values(forecasts, history=past, metrics=["mase", "rmsse"]) == pytest.approx(scaled(frame, y, 1))


def test_a_series_that_never_changed_is_left_out_of_scaled_errors():
    frame, history, y = panel()
    y[0], history = 0, history.with_columns(y=pl.col("y") * (pl.col("unique_id") > 0))
    result = booteval.evaluate(frame, history=history, metrics=["mase", "rmsse"], n_resamples=64)
    assert [each.estimate for each in result.estimates] == pytest.approx(scaled(frame, y, 1))
    assert "unusable_rows" in [each.code for each in result.warnings]


def test_scores_of_quantiles():
    frame = panel()[0]
    y, low, high = (frame[name].to_numpy() for name in ("y", "Naive-lo-90", "Naive-hi-90"))
    pinball = mean_pinball_loss(y, low, alpha=0.05) + mean_pinball_loss(y, high, alpha=0.95)
    expected = [pinball, pinball / abs(y).mean(), ((low <= y) & (y <= high)).mean(), pinball * 20]
    metrics = ["crps", "wql", "interval_coverage(90)", "interval_score(0.9)"]
    assert values(frame, metrics=metrics) == pytest.approx(expected)
    table = {"y_true": y, "y_pred": y, "a": low, "b": high}
    assert values(table, metrics=metrics, columns={"lo-90": "a", "hi-90": "b"}) == pytest.approx(expected)


def test_what_is_lacking_is_named():
    frame, history, _ = panel()
    for fields, words in [
        ({"metrics": "mase"}, "needs history"),
        ({"metrics": "interval_coverage(80)"}, "'Naive-lo-80'"),
        ({"history": history.filter(pl.col("unique_id") > 0)}, "no past"),
        ({"history": pl.concat([history, history[:1]])}, "twice"),
        ({"season": 4}, "history"),
    ]:
        with pytest.raises(booteval.InputError, match=words):
            values(frame, **fields)
    with pytest.raises(booteval.InputError, match="'failed' is not a number"):
        values(
            frame.rename({"unique_id": "Unique ID"}).with_columns(Other=pl.Series(["failed", *["1"] * 143]))
        )


@pytest.mark.slow
def test_a_file_for_each_model_here_and_on_a_service(service, tmp_path):
    frame, history, y = panel()
    history.write_csv(tmp_path / "history.csv")
    frame.write_csv(tmp_path / "old.csv")
    models = {
        "old": {"dataset": tmp_path / "old.csv"},
        "new": {"dataset": frame.reverse().with_columns(Naive="y")},
    }
    fields = {"models": models, "history": tmp_path / "history.csv", "metrics": ["mase"], "n_resamples": 200}
    with booteval.Client(service.url) as client:
        here, there = (runner.evaluate(**fields).estimates for runner in (booteval, client))
    assert here == there
    assert [each.estimate for each in here] == pytest.approx([scaled(frame, y, 1)[0], 0])


def test_a_column_of_runs_is_no_model():
    frame = pl.concat(panel()[0].with_columns(seed=seed, Naive=pl.col("Naive") + seed) for seed in (0, 1))
    result = booteval.evaluate(frame, run_column="seed", metrics="mae", n_resamples=100)
    (estimate,) = result.estimates
    assert estimate.estimate == pytest.approx((frame["y"] - frame["Naive"]).abs().mean())


def test_missing_intervals_and_a_short_period_come_with_a_remedy():
    frame = panel(cutoffs=[20])[0].with_columns(Other=pl.col("Naive") + 1)
    fields = {"metrics": "interval_coverage(90)", "n_resamples": 100}
    with pytest.raises(booteval.InputError, match=r"of 'Other'.*--y-pred"):
        booteval.evaluate(frame, **fields)
    result = booteval.evaluate(frame, y_pred="Naive", **fields)
    assert any("longer period" in each.message for each in result.warnings)
