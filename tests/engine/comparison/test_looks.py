import numpy as np
import pytest
from scipy import stats

from booteval import InputError, evaluate
from booteval.comparison.looks import Looks

RNG = np.random.default_rng(0)
SCORES = RNG.random(4000)
GATE = [{"metric": "mean", "at_least": 0.53}]


def judged(rows, gate=GATE, **fields):
    return evaluate(value=SCORES[:rows], range=[0, 1], better="higher", gate=gate, n_resamples=500, **fields)


@pytest.mark.parametrize(("planned", "least"), [(2000, 0.018), ("open", 0.005)])
def test_a_random_walk_that_is_watched_crosses_as_seldom_as_one_look_does(planned, least):
    seen = np.arange(20, 2001, 20)
    walks = np.random.default_rng(1).normal(size=(40_000, 100)).cumsum(axis=1) / np.sqrt(seen / 20)
    bounds = stats.norm.isf([Looks(int(rows), planned).level(0.05) / 2 for rows in seen])
    assert least < (walks > bounds).any(axis=1).mean() < 0.027


def test_a_look_has_the_interval_of_its_own_level():
    z = stats.norm.isf(0.01) * 2**0.25
    (plain,) = judged(500, confidence_level=1 - 2 * stats.norm.sf(z)).estimates
    (rule,) = judged(500, planned_rows=1000).gate[0].rules
    assert (rule.low, rule.high, rule.confidence_level) == pytest.approx((plain.low, plain.high, 0.95))


@pytest.mark.parametrize(
    ("planned", "go_on", "words"),
    [
        (None, None, "To go on"),
        (400, True, "Go on: 200 of the 400"),
        ("open", True, "Go on"),
        (200, False, "Stop here"),
        (150, False, "Stop here"),
    ],
)
def test_the_result_says_whether_to_go_on(planned, go_on, words):
    result = judged(200, planned_rows=planned)
    assert (result.verdict, result.go_on) == ("inconclusive", go_on)
    assert words in result.gate[0].rules[0].message


def test_a_verdict_ends_the_run():
    result = judged(200, [{"metric": "mean", "at_least": 0.2}], planned_rows=400)
    assert (result.verdict, result.go_on) == ("pass", False)


def test_a_plan_counts_stated_clusters():
    result = judged(200, cluster=np.arange(200) // 5, planned_rows=100)
    assert "40 of the 100 planned clusters" in result.gate[0].rules[0].message


def test_a_plan_needs_a_gate():
    with pytest.raises(InputError, match="planned_rows is for a gate"):
        judged(200, [], planned_rows=400)


@pytest.mark.parametrize(("shift", "leaning"), [(-0.02, "pass"), (0.02, "fail")])
def test_the_advised_plan_settles_the_rule_as_it_leans(shift, leaning):
    fields = {"range": [0, 1], "gate": [{"metric": "mean", "at_least": SCORES[:200].mean() + shift}]}
    (rule,) = evaluate(value=SCORES[:200], **fields).gate[0].rules
    assert rule.leaning == leaning
    assert f"up to {rule.planned_rows:,} in all" in rule.message
    more = np.resize(SCORES[:200], rule.planned_rows)
    assert evaluate(value=more, planned_rows=rule.planned_rows, **fields).verdict == leaning


def test_an_alarm_fails_only_on_a_clear_breach():
    def alarm(bound):
        return judged(200, [{"metric": "mean", "at_least": bound, "alarm": True}]).gate[0].rules[0]

    safe, unsure, breached = alarm(0.2), alarm(0.54), alarm(0.7)
    assert [rule.verdict for rule in (safe, unsure, breached)] == ["pass", "pass", "fail"]
    assert (safe.hidden_breach, unsure.hidden_breach) == (0, pytest.approx(0.54 - unsure.low))
    assert "could be hidden" in unsure.message


def test_an_alarm_on_slices_names_the_one_that_could_hide_most():
    gate = [{"metric": "mean", "at_least": 0.5, "alarm": True, "every_slice": True}]
    result = judged(
        400, gate, slices={"part": np.where(np.arange(400) < 15, "few", "many")}, planned_rows=800
    )
    assert (result.verdict, result.go_on, result.gate[0].rules[0].slice) == ("pass", True, {"part": "few"})


def test_an_alarm_that_stays_silent_claims_no_proof():
    def summary(bound):
        return str(judged(100, [{"metric": "mean", "at_least": bound, "alarm": True}])).split("Verdict:")[-1]

    assert "pass. No rule is shown to be broken" in summary(0.55)
    assert "pass. The data shows that every rule is met" in summary(0.2)
