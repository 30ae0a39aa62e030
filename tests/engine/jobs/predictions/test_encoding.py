"""An encoding that was learned on a table gives any few of its rows the numbers that they have in it."""

import numpy as np
import polars as pl
import pytest

from booteval import InputError, Limits
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.encoding import Encoding
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.table import INLINE, Table

RNG, N = np.random.default_rng(0), 60
CLASS, SCORE = np.arange(N) % 3, RNG.random(N)
SHARES = RNG.dirichlet(np.ones(3), N)
PETS = np.array(["cat", "dog", "eel"])
CASES = {
    "classes, slices and weights": (
        {"y_true": PETS[CLASS], "y_pred": RNG.choice(PETS, N), "size": CLASS / 2, "w": 1 + SCORE},
        {"slices": ["size"], "weight": "w", "strata": "y_true", "average_over": "y_pred"},
    ),
    "a mark that is missing": ({"y_true": ["1", "0", "-"] * 20, "y_score": SCORE}, {}),
    "a mark that is a class": (
        {"y_true": ["a", "b", "NA"] * 20, "y_pred": ["a"] * N},
        {"labels": ["a", "b", "NA"]},
    ),
    "the confidence in the predicted class": (
        {"y_true": CLASS % 2, "y_pred": SCORE > 0.5, "y_score": np.maximum(SCORE, 1 - SCORE)},
        {},
    ),
    "scores in another order": (
        {"y_true": PETS[CLASS], "y_pred": PETS[::-1][SHARES.argmax(axis=1)]}
        | {f"y_score.{k}": SHARES[:, k] for k in range(3)},
        {},
    ),
    "days before months": (
        {"value": SCORE, "day": ["01/02/2024", "02/01/2024", "25/01/2024"] * 20},
        {"slices": [{"column": "day", "every": "month"}]},
    ),
    "several labels": (
        {"y_true": ["['a', 'b']", "['b']", "['c']"] * 20, "y_pred": ["['a']", "['b', 'c']", "[]"] * 20},
        {},
    ),
    "joined labels": ({"y_true": ["a|b", "b", "c|a"] * 20, "y_pred": ["a", "b|c", "c"] * 20}, {}),
    "tokens": (
        {"y_true": ["['a', 'b']", "['b']", "[]"] * 20, "y_pred": ["['a', 'c']", "['b']", "[]"] * 20},
        {"metrics": ["wer"]},
    ),
    "texts": (
        {
            "y_true": ["我们今天去学校", "我们去公园", "go home"] * 20,
            "y_pred": ["我们今天去", "我们", "go on"] * 20,
        },
        {"metrics": ["wer"]},
    ),
}


def arranged(frame, fields):
    return Arrangement(PredictionsRequest(**fields), {INLINE: Table(frame, "")}, Limits())


@pytest.mark.parametrize("case", CASES)
def test_a_stored_encoding_codes_single_rows_as_it_does_the_table(case):
    frame, fields = pl.DataFrame(CASES[case][0]), CASES[case][1]
    encoding, whole = Encoding.learn(table := arranged(frame, fields))
    stored = Encoding.model_validate_json(encoding.model_dump_json())
    kept = list(range(N) if whole.sampling.kept is None else whole.sampling.kept)
    for row in range(6):
        batch = stored.encode(arranged(frame[row], fields), table.roles.metrics)
        assert len(batch.samples) == (row in kept)
        for sample in batch.samples:
            expected = whole.samples[0].take([place := kept.index(row)])
            np.testing.assert_equal(dict(sample.columns), dict(expected.columns))
            assert sample.weight == pytest.approx(expected.weight)
            assert [s.group[0] for s in batch.slicings] == [s.group[place] for s in whole.slicings]
            assert "strata" not in fields or batch.sampling.stratum[0] == whole.sampling.stratum[place]


@pytest.mark.parametrize(("column", "code"), [("y_true", "unknown_label"), ("site", "unequal_parts")])
def test_what_was_not_learned_is_refused(column, code):
    frame = pl.DataFrame({"y_true": PETS[CLASS], "y_pred": PETS[CLASS], "site": PETS[CLASS]})
    encoding, _ = Encoding.learn(arranged(frame, {"slices": ["site"]}))
    with pytest.raises(InputError, match="fox") as caught:
        encoding.encode(arranged(frame.with_columns(pl.lit("fox").alias(column)), {"slices": ["site"]}), [])
    assert caught.value.code == code
