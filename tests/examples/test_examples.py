import runpy

import polars as pl
import pytest
from polars.testing import assert_frame_equal


@pytest.fixture
def example(checkout):
    return lambda name: runpy.run_path(str(checkout / "examples" / f"{name}.py"), run_name="__main__")


def test_the_data_files_are_what_their_script_writes(example, checkout, pytestconfig):
    example("make_data")
    for name in ("predictions.csv", "training.csv", "patients.csv", "answers.csv"):
        assert_frame_equal(
            pl.read_csv(checkout / "examples" / name), pl.read_csv(pytestconfig.rootpath / "examples" / name)
        )


def test_clinical_shows_the_tree_overfitting(example, checkout):
    result = example("clinical")["result"]
    tree = next(each for each in result.estimates if (each.model, each.metric) == ("tree", "roc_auc"))
    assert tree.high < tree.apparent == 1
    assert "Feature importance" in (checkout / "clinical.html").read_text()


def test_language_model_shows_that_clusters_widen_the_interval(example):
    assert example("language_model")["ratio"] > 1.4


def test_forecast_resamples_blocks_and_tells_the_models_apart(example):
    result = example("forecast")["result"]
    assert result.provenance.block_length > 7
    assert result.comparisons[0].high < 0


def test_registry_gate_promotes_the_challenger(example, checkout):
    assert example("registry_gate")["aliases"] == {"champion": "v2"}
    assert "**Pass.**" in (checkout / "registry_gate.md").read_text()


def test_own_metrics_corrects_the_kind_judge(example):
    found = example("own_metrics")
    corrected, judge, _ = found["result"].estimates
    assert corrected.low < found["solved"].mean() < corrected.high < judge.estimate


def test_leaderboard_cannot_tell_the_two_leaders_apart(example):
    ranking = example("leaderboard")["result"].ranking
    assert [(each.rank_low, each.rank_high) for each in ranking[:2]] == [(1, 2), (1, 2)]


def test_speech_passes_the_better_recogniser(example):
    assert example("speech")["result"].verdict == "pass"


def test_agent_trials_tell_sometimes_from_always(example):
    _, sometimes, always = example("agent_trials")["result"].estimates
    assert always.high < sometimes.low


def test_search_reads_trecs_files(example):
    assert example("search")["result"].comparisons[0].low > 0


def test_harness_logs_are_sliced_by_task(example):
    result = example("harness_logs")["result"]
    assert (result.verdict, result.rows, len(result.comparisons)) == ("pass", 500, 3)


def test_external_validation_finds_the_risks_too_extreme(example, checkout):
    result = example("external_validation")["result"]
    assert next(each.high for each in result.estimates if each.metric == "calibration_slope") < 1
    page = (checkout / "external_validation.html").read_text()
    assert all(
        part in page for part in ("Decision curve", "Smooth calibration", 'id="thresholds"', 'id="gaps"')
    )


def test_stop_early_asks_few_of_the_questions(example):
    result = example("stop_early")["result"]
    assert (result.verdict, result.rows < 1500) == ("pass", True)
