import numpy as np
import pytest
from scipy import stats

import booteval

SCORES = np.random.default_rng(0).lognormal(size=(2, 3, 41)).round(1) + 0.1  # models, runs, tasks


def values(*data, **fields):
    return {
        (e.model, e.metric): e.estimate for e in booteval.evaluate(*data, n_resamples=200, **fields).estimates
    }


def test_skill_and_wins_are_fevs(reference_dir):
    fields = {"model_column": "model_name", "id": "task_name", "value": "SQL", "better": "lower"}
    skill = values(
        reference_dir / "fev_bench.csv", baseline="Seasonal Naive", metrics="skill_score", **fields
    )
    wins = values(reference_dir / "fev_bench.csv", baseline="TiRex", metrics="win_rate", **fields)
    assert (skill["Chronos-2", "skill_score"], wins["Chronos-2", "win_rate"]) == pytest.approx(
        (0.472806, 0.72), abs=6e-7
    )


@pytest.mark.parametrize(
    "design", [{"id": ["game", "seed"], "strata": "game"}, {"id": "game", "run_column": "seed"}]
)
def test_the_interquartile_mean_is_rliables(reference_dir, design):
    fields = {"model_column": "Agent", "value": "score", **design}
    found = values(reference_dir / "atari_runs.csv", metrics="iqm", **fields)
    assert (found["IQN", "iqm"], found["DQN", "iqm"]) == pytest.approx((0.714359, 0.092208), abs=6e-7)


def test_runs_are_pooled_and_each_meets_each_of_the_baselines():
    models = {
        name: {"runs": [{"value": run} for run in runs]} for name, runs in zip("ab", SCORES, strict=True)
    }
    found = values(
        models=models, baseline="a", better="higher", metrics=["iqm", "win_rate", "geometric_mean"]
    )
    assert found["b", "iqm"] == pytest.approx(stats.trim_mean(SCORES[1], 0.25, axis=None))
    assert found["b", "win_rate"] == pytest.approx(
        stats.mannwhitneyu(SCORES[1], SCORES[0]).statistic.mean() / 9
    )
    assert found["b", "geometric_mean"] == pytest.approx(stats.gmean(SCORES[1], axis=1).mean())


def test_a_win_rate_is_better_when_higher_whichever_way_the_scores_are():
    models = {"a": {"value": SCORES[0, 0]}, "b": {"value": SCORES[1, 0] / 9}}
    gate = [{"metric": name, "versus_baseline": "better"} for name in ("win_rate", "skill_score")]
    assert booteval.evaluate(models=models, baseline="a", better="lower", gate=gate).verdict == "pass"
    for fields, words in [
        ({"models": models, "metrics": "win_rate"}, "better"),
        ({"value": [0, 1], "metrics": "geometric_mean"}, "above 0"),
    ]:
        with pytest.raises(booteval.InputError, match=words):
            values(**fields)


@pytest.mark.parametrize(("metric", "value"), [("geometric_mean", np.exp), ("perplexity", np.negative)])
def test_a_mean_of_logarithms_has_about_students_limits(metric, value):
    logs = np.random.default_rng(1).uniform(0, 1, 400) - (metric == "geometric_mean")
    (found,) = booteval.evaluate(value=value(logs), metrics=metric).estimates
    assert np.log([found.low, found.high]) == pytest.approx(
        stats.ttest_1samp(logs, 0).confidence_interval(), abs=0.004
    )


@pytest.mark.parametrize(("metric", "own"), [("skill_score", 0), ("win_rate", 0.5)])
@pytest.mark.parametrize("order", ["ab", "ba"])
def test_the_baselines_own_value_is_exact(metric, own, order):
    scores = {"a": SCORES[0, 0], "b": SCORES[1, 0]}
    models = {name: {"value": scores[name]} for name in order}
    result = booteval.evaluate(
        models=models, baseline="a", better="lower", metrics=metric, compare="all_pairs"
    )
    found, (difference,) = {each.model: each for each in result.estimates}, result.comparisons
    assert (found["a"].low, found["a"].high) == (own, own)
    side = 1 if difference.model == "b" else -1
    assert sorted([side * difference.low, side * difference.high]) == pytest.approx(
        [found["b"].low - own, found["b"].high - own]
    )
    assert "no_variation" not in [warning.code for warning in result.warnings]
