"""Formulas over sums and means of columns."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import booteval
from booteval import InputError, evaluate

RNG = np.random.default_rng(0)
A, B, W = RNG.gamma(2, size=200), 1 + RNG.poisson(5, 200), RNG.uniform(0.5, 2, 200)
DATA = {"a": A, "b": B, "w": W, "g": np.arange(200) % 2, "word": np.where(A > 2, "Spam", "ham")}


def own(formula, **more):
    return {"name": "own", "formula": formula, **more}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sum(a) / sum(b)", A.sum() / B.sum()),
        ("exp(-sum(log(a)) / sum(b))", np.exp(-np.log(A).sum() / B.sum())),
        ("mean(1 <= a <= b and not b == 3)", np.mean((A >= 1) & (A <= B) & (B != 3))),
        ("sqrt(mean(a ** 2) - mean(a) ** 2)", A.std()),
        (
            "max(mean(where(a > b or g, abs(a - b), min(a, 1))), 0)",
            np.where((A > B) | DATA["g"], abs(A - B), A.clip(0, 1)).mean(),
        ),
        ("sum(a * (word == 'spam'))", A[A > 2].sum()),
    ],
)
def test_a_formula_equals_numpys_value(formula, expected):
    (found,) = evaluate(DATA, metrics=[own(formula)], n_resamples=200).estimates
    assert found.estimate == pytest.approx(expected)
    assert found.low < found.estimate < found.high


def test_its_resamples_are_scipys():
    (found,) = evaluate(DATA, metrics=[own("sum(a) / sum(b)")], method="bca").estimates
    expected = stats.bootstrap((A, B), lambda a, b, axis: a.sum(axis) / b.sum(axis), paired=True, rng=0)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval, rel=0.01)


@pytest.mark.parametrize(
    "design", [{}, {"weight": "w"}, {"cluster": np.arange(200) // 4}, {"block": {}}, {"count": "b"}]
)
def test_it_agrees_with_the_catalogue_under_every_design(design):
    formulas = [
        own("mean(abs(y_pred - y_true))", range=[0, None]),
        {"name": "hit", "formula": "mean(y_true > 2)"},
    ]
    mae, mine, _ = evaluate(DATA, y_true="a", y_pred="b", metrics=["mae", *formulas], **design).estimates
    assert (mine.estimate, mine.low, mine.high) == pytest.approx((mae.estimate, mae.low, mae.high))


def test_models_rename_columns_and_are_gated_on_a_service(service):
    fields = {
        "models": {"old": {"columns": {"x": "a"}}, "new": {"columns": {"x": "half"}}},
        "metrics": [own("sum(x) / sum(b)", better="lower")],
        "baseline": "old",
        "slices": ["g"],
        "gate": [{"metric": "own", "versus_baseline": "better", "every_slice": True}],
    }
    local = evaluate(DATA | {"half": A / 2}, **fields)
    with booteval.Client(service.url) as client:
        remote = client.evaluate(dataset=client.upload(DATA | {"half": A / 2}).id, **fields)
    assert (local.verdict, local.comparisons[0].difference) == ("pass", pytest.approx(-A.sum() / B.sum() / 2))
    assert remote.estimates == local.estimates


def test_labels_keep_their_own_values():
    fields = {"y_true": [1, 2, 5, 5] * 9, "y_pred": [1, 5, 5, 2] * 9}
    result = evaluate(**fields, metrics=["accuracy", own("mean(abs(y_true - y_pred))")])
    assert [e.estimate for e in result.estimates] == [0.5, 1.5]


def test_out_of_bag_it_reads_the_fits_outputs():
    metrics = ["mse", own("mean((y_true - y_pred) ** 2)", better="lower", range=[0, None])]
    mse, mine = booteval.out_of_bag(
        A[:, None], target=W, estimator={"type": "Ridge"}, metrics=metrics, n_resamples=20
    ).estimates
    assert (mine.estimate, mine.high) == pytest.approx((mse.estimate, mse.high))


@pytest.mark.parametrize(
    ("formula", "says"),
    [
        ("sum(a) / b", "inside sum.*character 10"),
        ("sum(a) /", "no formula"),
        ("meen(a)", "Did you mean 'mean'"),
        ("mean(a ^ 2)", r"\*\* for a power"),
        ("sum(a - mean(a))", "inside one another: see character 9"),
        ("mean(a.real)", "only columns"),
        ("mean(open('x'))", "no function 'open'"),
        ("mean(min(a))", "takes 2 values"),
        ("mean(" + "-" * 30 + "a)", "nests"),
        ("+".join(["(sum(a)+sum(a)+sum(a))"] * 6), "at most 16"),
        ("1 + 2", "needs a column"),
        ("mean(c)", "no column 'c'"),
        ("mean(word)", "not a number"),
    ],
)
def test_a_mistake_is_pointed_at(formula, says):
    with pytest.raises(InputError, match=says):
        evaluate(DATA, metrics=[own(formula)])


@given(
    st.lists(
        st.sampled_from([*"ab()+-*/,<0", "sum(", "mean(", "log(", "**", " and ", "==", "9e99"]), max_size=9
    )
)
def test_any_text_gives_a_result_or_an_input_error(parts):
    try:
        assert len(evaluate(DATA, metrics=[own(f"mean(a{''.join(parts)})")], n_resamples=20).estimates) == 1
    except InputError as error:
        assert error.pointer.startswith("/metrics")  # noqa: PT017


def test_word_error_rates_of_earnings_calls(reference_dir):
    models = {name: {"columns": {"errors": f"errors_{name}"}} for name in "ab"}
    wer = {"name": "wer", "formula": "sum(errors) / sum(words)", "better": "lower", "range": [0, None]}
    first, second = evaluate(
        pl.read_csv(reference_dir / "earnings_calls.csv"), models=models, metrics=[wer]
    ).estimates
    assert (first.estimate, second.estimate) == pytest.approx((0.190383, 0.182995), abs=1e-6)
    assert (first.low, first.high) == pytest.approx((0.171, 0.214), abs=0.015)  # with an unseen row
