import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import booteval
from booteval.errors import InputError
from booteval.limits import Limits
from booteval.tables.columns import Column
from booteval.tables.frames import is_row_number
from booteval.tables.inline import from_python
from booteval.tables.summary import summarize

LIMITS = Limits()
COLUMNS = {
    "y": [1, 0, 1],
    "score": [0.5, 0.25, 1.0],
    "group": ["a", "NA", "007"],
    "flag": [True, False, True],
}
CONTAINERS = {
    "arrays": {name: np.array(values) for name, values in COLUMNS.items()},
    "narrow arrays": COLUMNS | {"y": np.array([1, 0, 1], np.uint8), "score": np.array([0.5, 0.25, 1], ">f8")},
    "numpy scalars": {name: list(np.array(values)) for name, values in COLUMNS.items()},
    "column vectors": {name: np.array(values)[:, None] for name, values in COLUMNS.items()},
    "rows": pl.DataFrame(COLUMNS).to_dicts(),
    "stray spaces": {
        " y ": [1, 0, 1],
        "score": (0.5, 0.25, 1),
        "group": [" a", "NA ", "007"],
        "flag": [True, False, True],
    },
    "pandas": pd.DataFrame(COLUMNS, index=[9, 3, 5]),
    "pandas' own types": pd.DataFrame(COLUMNS).convert_dtypes().astype({"group": "category"}),
    "pandas series": dict(pd.DataFrame(COLUMNS).items()),
    "polars": pl.DataFrame(COLUMNS).cast({"y": pl.Int8, "group": pl.Categorical}),
    "lazy polars": pl.LazyFrame(COLUMNS),
    "arrow": pa.table(COLUMNS),
    "structured array": pl.DataFrame(COLUMNS).to_numpy(structured=True),
}


def columns(data):
    return from_python(data, LIMITS).frame.to_dict(as_series=False)


@pytest.mark.parametrize("data", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_same_table_and_digest(data):
    assert columns(data) == COLUMNS
    assert from_python(data, LIMITS).sha256 == from_python(COLUMNS, LIMITS).sha256


def test_the_digest_sees_every_value_and_name():
    tables = [
        {"a": [1, 2]},
        {"a": [2, 1]},
        {"b": [1, 2]},
        {"a": ["1", "2"]},
        {"a": ["12", "3"]},
        {"a": ["1", "23"]},
    ]
    assert len({from_python(table, LIMITS).sha256 for table in tables}) == len(tables)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2.5, None], [1.0, 2.5, None]),
        ([True, 0, None], [1, 0, None]),
        ([1, "a", ""], ["1", "a", None]),
        ([10**20, 1, None], [str(10**20), "1", None]),
        ([10**40, 1, None], [str(10**40), "1", None]),
        ([2**53 + 1, 0.5, None], [str(2**53 + 1), "0.5", None]),
        (np.array([2**64 - 1, 0, 1], np.uint64), [str(2**64 - 1), "0", "1"]),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), [1, None, 3]),
        (pd.Series(["a", np.nan, pd.NA], dtype=object), ["a", None, None]),
        (pd.array([2**60 + 1, None, 1]), [2**60 + 1, None, 1]),
        ([decimal.Decimal("0.5"), decimal.Decimal(2), None], [0.5, 2.0, None]),
        (
            pd.to_datetime(["2024-01-02T03:00+01:00", None, None]),
            [datetime.datetime(2024, 1, 2, 2), None, None],
        ),
        (np.array(["2024-01-02", "NaT", "NaT"], "M8[D]"), [datetime.datetime(2024, 1, 2), None, None]),
        ([["a"], ["a", "b"], None], ['["a"]', '["a", "b"]', None]),
    ],
)
def test_no_value_is_lost(values, expected):
    column = columns({"row": [1, 2, 3], "x": values})["x"]
    assert [(value, type(value)) for value in column] == [(value, type(value)) for value in expected]


@pytest.mark.parametrize(
    ("values", "parts"),
    [
        (np.array([[0.25, 0.75], [1, 0]]), "01"),
        ([np.array([0.25, 0.75]), [1, 0]], "01"),
        (pl.Series([[0.25, 0.75], [1.0, 0.0]], dtype=pl.Array(pl.Float32, 2)), "01"),
        ([{"a": 0.25, "b": 0.75}, {"b": 0, "a": 1}], "ab"),
        (pd.DataFrame({"a": [0.25, 1], "b": [0.75, 0]}), "ab"),
    ],
)
def test_vectors_become_a_column_per_part(values, parts):
    assert columns({"p": values}) == {f"p.{parts[0]}": [0.25, 1], f"p.{parts[1]}": [0.75, 0]}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"a": [1, 2], "b": [1]}, "'b' has 1 values, but 'a' has 2"),
        ({"a": 1}, "'a' must be a list"),
        ({"a": "text"}, "'a' must be a list"),
        ({"a": {"0": 1}}, "'a' must be a list"),
        ({"a": [1], "a ": [2]}, "both called 'a'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "both called 'a'"),
        ({"a": ["\ud800"]}, "not valid Unicode"),
        ([{"a": 1}, 2], "Row 2"),
        (np.eye(2), "named columns"),
        ({}, "no rows"),
        ({"a": [None]}, "no rows"),
    ],
)
def test_refusals_name_the_cause(data, words):
    with pytest.raises(InputError, match=words) as caught:
        from_python(data, LIMITS)
    assert caught.value.pointer == "/data"


def test_the_summary_counts_empty_cells_and_nan():
    data = {
        "i": [1, None],
        "x": [np.nan, 1.5],
        "b": [True, True],
        "t": ["a", " "],
        "d": [datetime.date.min, None],
    }
    summary = summarize(from_python(data, LIMITS))
    assert summary.rows == 2
    found = [(column.type, column.missing) for column in summary.columns]
    assert found == [("integer", 1), ("number", 1), ("boolean", 0), ("text", 1), ("date", 1)]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("Unnamed: 0", [4, 2], True),
        ("__index_level_0__", ["a", "b"], True),
        ("index", [4, 2], True),
        ("index", [1.5, 2.5], False),
        ("X", [1, 2], True),
        ("X", [4, 2], False),
        ("age", [1, 2], False),
    ],
)
def test_row_numbers_are_recognised(name, values, expected):
    assert is_row_number(pl.Series(name, values)) is expected


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=6,
)


@given(st.lists(ANY_JSON, min_size=1, max_size=4))
def test_an_odd_column_never_costs_the_others(cells):
    rows = list(range(len(cells)))
    assert columns({"row": rows, "odd": cells})["row"] == rows


@pytest.mark.parametrize("late", ["b", "new", " b ", "", None])
@pytest.mark.parametrize("rows", [5, 2000])
def test_repeated_texts_read_alike_from_every_container(rows, late):
    cells = [*(["b", "é"] * rows), late]
    wanted = [(cell or "").strip() or None for cell in cells]
    holders = [cells, pl.Series(cells), *(pd.Series(cells, dtype=kind) for kind in ("string", "category"))]
    holders += [] if late is None else [np.array(cells), np.array(cells * 2).reshape(2, -1).T[:, 0]]
    tables = [from_python({"text": holder, "row": range(len(cells))}, LIMITS) for holder in holders]
    assert all(table.frame["text"].to_list() == wanted for table in tables)
    assert len({table.sha256 for table in tables}) == 1
    codes, known = Column(tables[0].frame["text"], "").codes()
    assert [[*known, None][code] for code in codes] == wanted


@pytest.mark.parametrize(
    "words",
    [
        ["fraud", "legitimate"],
        ["ab-cd-ef", "ab-cd-eg", "ab-ce-ef", "ac-cd-ef", "é"],  # no one place tells them apart
        ["yes", "no ", "NA"],
        ["['a']", "['a', 'b']"],
        ["1.5", "2.5"],
        ["ｎｏ", "no", "yes"],
    ],
)
@pytest.mark.parametrize("late", [None, "other"])
def test_coded_labels_give_what_lists_of_text_give(monkeypatch, words, late):
    monkeypatch.setattr("booteval.tables.texts._CODED_FROM", 0)
    rng = np.random.default_rng(0)
    lists = {name: rng.choice(words, 700).tolist() for name in ("y_true", "y_pred")}
    lists["y_pred"][-1] = late or words[0]

    def outcome(container, **fields):
        try:
            data = {name: container(column) for name, column in lists.items()}
            return booteval.evaluate(data, n_resamples=64, **fields).model_dump()
        except InputError as error:
            return error.detail

    for fields in ({}, {"where": {"y_true": words[0]}, "slices": ["y_pred"]}):
        assert outcome(np.array, **fields) == outcome(pl.Series, **fields) == outcome(list, **fields)
