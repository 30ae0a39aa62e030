import pytest

import booteval

TRIALS = {"id": [1, 1, 1, 2, 2, 2], "trial": [1, 2, 3] * 2, "value": [1, 0, 0, 1, 1, 0]}


def scores(data=None, **fields):
    return [each.estimate for each in booteval.evaluate(data, n_resamples=64, **fields).estimates]


def test_airline_trials_have_inspects_values(reference_dir):
    metrics = ["mean", "pass@2", "pass_at(4)", "pass_all(2)", {"name": "pass_all", "k": 4}]
    found = booteval.evaluate(
        reference_dir / "airline_trials.csv", value="reward", id="task_id", metrics=metrics
    )
    assert [e.estimate for e in found.estimates] == pytest.approx(
        [0.42, 0.56667, 0.72, 0.27333, 0.2], abs=6e-6
    )
    assert found.estimates[0].standard_error == pytest.approx(0.05222, rel=0.02)


def test_models_keep_their_own_numbers_of_trials():
    other = {"id": [2, 1, 2, 1, 2, 2], "value": [1, 0, 0, 0, 0, 0]}
    models = {"a": {"dataset": TRIALS}, "b": {"dataset": other}}
    assert scores(models=models, id="id", metrics="pass@2") == pytest.approx(
        [(2 / 3 + 1) / 2, (0 + 1 / 2) / 2]
    )


def test_a_count_stands_for_trials():
    counted = {"id": [1, 1, 2, 2], "value": [1, 0, 1, 0], "n": [1, 2, 2, 1]}
    assert scores(counted, id="id", count="n", metrics="pass@2") == scores(TRIALS, id="id", metrics="pass@2")


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"metrics": "pass@4"}, "too_few_trials"),
        ({"value": "trial"}, "out_of_range"),
        ({"slices": ["trial"]}, "split_item"),
        ({"cluster": "trial"}, "split_item"),
        ({"independent": True}, "invalid_request"),
    ],
)
def test_what_would_give_a_wrong_score_is_refused(fields, code):
    with pytest.raises(booteval.InputError) as error:
        scores(TRIALS, **{"id": "id", "metrics": "pass@2"} | fields)
    assert error.value.code == code


def test_a_column_called_id_names_the_items():
    trials = {"ID": [1, 1, 2, 2, 3, 3], "value": [0, 1, 1, 1, 0, 0]}
    assert scores(trials, metrics="pass@2") == pytest.approx([2 / 3])
    with pytest.raises(booteval.InputError, match="needs id") as error:
        scores({"value": trials["value"]}, metrics="pass@2")
    assert error.value.code == "id_required"
