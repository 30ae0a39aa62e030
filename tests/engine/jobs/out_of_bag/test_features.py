"""Real tables, and the importance of their columns."""

import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVR

from booteval import InputError, out_of_bag

RIDGE = {"type": "Ridge"}


@pytest.fixture
def table(rng):
    city = rng.choice(["Oslo", "NA", "Lima", "Pune"], 60, p=[0.45, 0.3, 0.2, 0.05])
    age = rng.normal(50, 10, 60)
    target = age / 5 + 3 * (city == "Oslo") + rng.standard_normal(60)
    age[::7] = np.nan
    return pd.DataFrame({"age": age, "city": city, "noise": rng.standard_normal(60) / 1000, "target": target})


def loop(estimator, table, resamples):
    x, y = table.drop(columns="target"), table["target"]
    return [
        np.mean((clone(estimator).fit(x.iloc[rows], y.iloc[rows]).predict(x) - y) ** 2) for rows in resamples
    ]


def by_hand(model, strategy="mean"):
    steps = (
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["city"]),
        (SimpleImputer(strategy=strategy), ["age", "noise"]),
    )
    return make_pipeline(make_column_transformer(*steps), model)


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        ({"type": "SVR"}, by_hand(SVR())),
        ([{"type": "StandardScaler"}, RIDGE], make_pipeline(by_hand(StandardScaler()), Ridge())),
        (
            [{"type": "SimpleImputer", "params": {"strategy": "median"}}, {"type": "OneHotEncoder"}, RIDGE],
            by_hand(Ridge(), "median"),
        ),
        (by_hand(KNeighborsRegressor()), by_hand(KNeighborsRegressor())),
    ],
)
def test_text_and_gaps_are_handled_inside_each_fit(table, draw, estimator, expected):
    resamples = [*draw(60, 2), np.flatnonzero(table["city"] != "Pune")]
    result = out_of_bag(table, estimator=estimator, resamples=resamples, metrics="mse")
    assert result.replicates()["all_rows"].to_list() == pytest.approx(
        loop(expected, table, resamples), rel=1e-4
    )


def test_a_file_as_saved_equals_the_clean_table(table, tmp_path):
    saved = table.rename(columns={"target": " Target "})
    saved.loc[60] = [40, "Oslo", 0, np.nan]
    saved.to_csv(tmp_path / "saved.csv", na_rep="NA")
    clean, found = (
        out_of_bag(data, estimator=RIDGE, n_resamples=5) for data in (table, tmp_path / "saved.csv")
    )
    assert found.feature_columns == ["age", "city", "noise"]
    assert found.estimates[0].estimate == pytest.approx(clean.estimates[0].estimate)
    assert {"row_number_ignored", "missing_truth"} <= {w.code for w in found.warnings}


@pytest.mark.parametrize("header", [None, "Id", "patient_no"])
def test_a_row_number_does_not_give_away_sorted_classes(rng, tmp_path, header):
    pd.DataFrame({"x": rng.standard_normal(100), "target": [0] * 50 + [1] * 50}).to_csv(
        tmp_path / "sorted.csv", index_label=header
    )
    result = out_of_bag(tmp_path / "sorted.csv", estimator={"type": "DecisionTreeClassifier"}, n_resamples=20)
    assert result.estimates[0].leave_one_out < 0.65


def test_a_stray_word_among_numbers_is_named(table):
    ages = [f"{age:.1f}" for age in table["age"]]
    ages[4] = "unknown"
    with pytest.raises(InputError, match="'age', row 5: 'unknown' is not a number"):
        out_of_bag(table.assign(age=ages), estimator=RIDGE)


def test_categories_that_differ_in_letter_case_are_one(table):
    typed = table.assign(
        city=[city.upper() if row % 5 == 0 else city for row, city in enumerate(table["city"])]
    )
    clean, found = (out_of_bag(data, estimator=RIDGE, n_resamples=5) for data in (table, typed))
    assert found.estimates == clean.estimates
    assert "merged_categories" in {w.code for w in found.warnings}


@pytest.mark.parametrize("spell", [lambda day: day, str, lambda day: day.strftime("%d.%m.%Y")])
def test_dates_are_numbers(rng, spell):
    days = rng.integers(1000, size=40)
    dates = [spell(datetime.date(2020, 1, 1) + datetime.timedelta(int(day))) for day in days]
    result = out_of_bag({"day": dates, "target": days + rng.normal(0, 30, 40)}, estimator=RIDGE, metrics="r2")
    assert result.estimates[0].estimate > 0.95


def test_suspicious_features_are_named(binary, rng):
    x, y = binary
    data = {
        "x": x,
        "patient_id": rng.permutation(80) * 37,
        "name": [f"p{i}" for i in range(80)],
        "outcome": np.array(["no", "yes"])[y],
    }
    result = out_of_bag(data, target=y, estimator={"type": "GaussianNB"}, n_resamples=2)
    named = [(w.code, w.message.split("'")[1]) for w in result.warnings if w.code.endswith("_feature")]
    assert named == [
        ("id_like_feature", "name"),
        ("target_like_feature", "outcome"),
    ]


def test_a_wide_text_column_is_pooled(rng):
    data = {"shop": [f"s{i % 150}" for i in range(450)], "target": rng.standard_normal(450)}
    assert "pooled_categories" in {w.code for w in out_of_bag(data, estimator=RIDGE, n_resamples=2).warnings}


@pytest.mark.parametrize(
    ("estimator", "own"),
    [
        (RIDGE, "coefficient"),
        (
            [{"type": "SimpleImputer"}, {"type": "OneHotEncoder"}, {"type": "StandardScaler"}, RIDGE],
            "coefficient",
        ),
        ({"type": "DecisionTreeRegressor"}, "importance"),
        (
            make_pipeline(
                make_column_transformer((OrdinalEncoder(), ["city"]), remainder=SimpleImputer()), Ridge()
            ),
            "coefficient",
        ),
        ([{"type": "PCA"}, RIDGE], None),
    ],
)
def test_importance_is_per_original_column(table, estimator, own):
    result = out_of_bag(table, estimator=estimator, feature_importance=True, top_k=2, n_resamples=15)
    assert {feature.kind for feature in result.features} == {"permutation", own} - {None}
    for kind in {feature.kind for feature in result.features}:
        found = {feature.feature: feature for feature in result.features if feature.kind == kind}
        assert list(found)[-1] == "noise"
        assert sum(feature.top_k_share for feature in found.values()) == pytest.approx(2)
        assert 1 <= found["age"].rank_low <= found["age"].rank_median <= found["age"].rank_high <= 3
        assert found["age"].importance.mean > 0


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("intercept", [True, False], ids=["batched", "one by one"])
def test_coefficients_are_the_models_own(binary, draw, positive, intercept):
    x, y = binary
    model, resamples = (
        make_pipeline(StandardScaler(), LogisticRegression(fit_intercept=intercept)),
        draw(80, 4),
    )
    result = out_of_bag(
        x * 7,
        target=y,
        estimator=model,
        resamples=resamples,
        feature_importance=True,
        positive_label=positive,
    )
    found = {f.feature: f.importance.mean for f in result.features if f.kind == "coefficient"}
    expected = np.mean(
        [clone(model).fit(x[rows], y[rows] == positive)[-1].coef_[0] for rows in resamples], axis=0
    )
    assert [found[name] for name in result.feature_columns] == pytest.approx(expected, abs=0.005)


def test_permutation_importance_matches_theory(rng):
    """Permuting x with coefficient b raises a linear model's MSE by 2 b² var(x)."""
    x = rng.standard_normal((1000, 2))
    y = x @ [2, 1] + rng.normal(0, 0.1, 1000)
    result = out_of_bag(x, target=y, estimator=RIDGE, metrics="mse", feature_importance=True, n_resamples=50)
    found = [f.importance.mean for f in result.features if f.kind == "permutation"]
    assert found == pytest.approx(2 * np.array([4, 1]) * x.var(axis=0), rel=0.05)


@pytest.mark.parametrize("spelling", ["${:,.2f}", "{:.2f} kg", "{:.2f}%", "{:.2f}cm"])
def test_a_shared_unit_is_dropped(table, spelling):
    table["age"] = (table["age"] * 20).round(2)
    spelled = table.assign(age=[None if np.isnan(age) else spelling.format(age) for age in table["age"]])
    clean, found = (out_of_bag(t, estimator=RIDGE, n_resamples=10).estimates for t in (table, spelled))
    assert found == clean


def test_the_scored_class_is_named_where_none_is_positive(binary):
    x, y = binary
    fields = {"estimator": LogisticRegression(), "n_resamples": 10, "feature_importance": True}
    result = out_of_bag(x, target=np.where(y, "sick", "well"), metrics=["roc_auc"], **fields)
    assert "'well'" in next(w.message for w in result.warnings if w.code == "positive_assumed")
    assert result.per_row().drop_nulls().filter(prediction="sick")["score_well"].mean() < 0.5


def test_folds_without_a_value_are_counted(binary):
    x, y = binary
    fields = {"estimator": LogisticRegression(), "n_resamples": 10, "metrics": ["roc_auc"]}
    result = out_of_bag(x[:20], target=y[:20], cross_validation=20, **fields)
    assert "20 of 20 folds" in next(w.message for w in result.warnings if w.code == "undefined_splits")


@pytest.mark.parametrize(
    ("estimator", "classes", "metric"),
    [
        ({"type": "LogisticRegression"}, 2, "accuracy"),
        ({"type": "LogisticRegression"}, 3, "log_loss"),
        ({"type": "LinearRegression"}, 0, "rmse"),
        ({"type": "RidgeClassifier"}, 2, "accuracy"),
        ({"type": "DecisionTreeClassifier", "params": {"max_depth": 4}}, 2, "roc_auc"),
    ],
)
def test_a_text_column_of_noise_has_no_importance(estimator, classes, metric):
    rng, rows = np.random.default_rng(5), 1000
    real, kind = rng.normal(size=rows), rng.integers(0, 4, rows)
    y = 0.6 * real + 0.7 * (kind - 1.5) + rng.logistic(size=rows)
    table = {
        "real": real,
        "kind": [f"k{k}" for k in kind],
        "noise": [f"n{n}" for n in rng.integers(0, 20, rows)],
    }
    target = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    fields = {"estimator": estimator, "metrics": [metric], "feature_importance": True, "top_k": 1}
    result = out_of_bag(table, target=target, n_resamples=40, **fields)
    stated = {each.feature: each for each in result.features if each.kind != "permutation"}
    noise, strongest = ((stated[name].standardized or stated[name].importance) for name in ("noise", "kind"))
    assert noise.low < 0 < noise.high
    assert abs(noise.mean) < strongest.mean / 3
    assert stated["noise"].top_k_share < 0.2
