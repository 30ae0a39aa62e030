"""What a gate says, which slice it names, and which model wins."""

import re

import numpy as np
import pytest

import booteval


def gate(rule, values, **fields):
    models = {name: {"value": value} for name, value in values.items()}
    return booteval.evaluate(models=models, metrics=["mean"], gate=[{"metric": "mean"} | rule], **fields).gate


NOISE = np.resize([-1.0, 1.0], 400)


def test_the_worst_failing_slice_is_named_and_the_rest_counted():
    region = np.repeat(["east", "north", "south", "west"], 100)
    value = NOISE + np.repeat([3, 9, 9, 1], 100)
    (outcome,) = gate({"at_least": 5, "every_slice": True}, {"m": value}, slices={"region": region})
    (rule,) = outcome.rules
    assert rule.slices == [{"region": "west"}, {"region": "east"}]
    assert (rule.slice, rule.estimate) == ({"region": "west"}, 1)
    assert rule.message.startswith("The mean of 'm' is not at least 5 where region is 'west': it is 1.000 (")
    assert rule.message.endswith("That is the worst of 2 slices that fail, out of 4.")


@pytest.mark.parametrize(
    ("rule", "winner"), [({"at_least": 2}, "c"), ({"at_most": 4}, "a"), ({"at_least": 9}, None)]
)
def test_the_winner_is_the_best_of_those_that_pass(rule, winner):
    outcomes = gate(rule, {"a": NOISE + 1, "b": NOISE + 3, "c": NOISE + 5})
    assert [each.model for each in outcomes if each.winner] == [winner] * bool(winner)


def test_large_numbers_are_written_out():
    (outcome,) = gate({"at_most": 1_000_000}, {"model": 25_665 + 9_000 * NOISE})
    expected = r"The mean is at most 1,000,000: it is 25,665 \(95% interval 2\d,\d{3} to 2\d,\d{3}\)\."
    assert re.fullmatch(expected, outcome.rules[0].message)


def test_a_limit_that_rounds_onto_its_bound_says_which_side_it_is_on():
    low = gate({"at_least": -9}, {"model": NOISE})[0].rules[0].low
    (outcome,) = gate({"at_least": 5}, {"model": NOISE + 5 - low - 1e-5})
    assert outcome.verdict == "inconclusive"
    assert "just under 5.000 to" in outcome.rules[0].message
