"""The allow-list: every class that JSON can name, the parameters it may set, and their bounds."""

import importlib
import importlib.util
import inspect
import math
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from booteval.jobs.out_of_bag.estimators.releases import PORTABLE_DEFAULTS
from booteval.schema.out_of_bag import EstimatorInfo, ParameterInfo

MAXIMA = {
    "n_estimators": 5_000,
    "max_iter": 100_000,
    "max_fun": 100_000,
    "hidden_layer_sizes": 2_048,
    "degree": 5,
    "n_knots": 100,
    "n_bins": 1_000,
    "max_bin": 1_024,
    "max_categories": 1_000,
    "max_leaf_nodes": 65_536,
    "max_leaves": 65_536,
    "num_leaves": 65_536,
    "max_samples": 10_000_000,
    "n_quantiles": 10_000,
    "n_components": 10_000,
    "cv": 20,
    "thresholds": 1_000,
}
"""The largest value of a parameter, or of each value in its list. All of these are at least 0."""

LIST_LENGTHS = {
    "hidden_layer_sizes": 8,
    "alphas": 200,
    "Cs": 200,
    "l1_ratio": 20,
    "l1_ratios": 20,
    "priors": 1_000,
    "class_prior": 1_000,
    "feature_range": 2,
    "quantile_range": 2,
}
"""The parameters that may be a list of numbers, and how long."""

CHOICES = {
    "metric": ("minkowski", "euclidean", "manhattan", "chebyshev", "cosine", "hamming", "canberra"),
    "kernel": ("linear", "poly", "rbf", "sigmoid"),
    "score_func": ("f_classif", "f_regression", "chi2"),
    "scoring": (
        "accuracy",
        "balanced_accuracy",
        "roc_auc",
        "neg_log_loss",
        "neg_brier_score",
        "f1",
        "f1_macro",
        "matthews_corrcoef",
        "r2",
        "neg_mean_squared_error",
        "neg_root_mean_squared_error",
        "neg_mean_absolute_error",
    ),
    "boosting_type": ("gbdt", "dart"),
    "grow_policy": ("depthwise", "lossguide"),
}
"""Text parameters of which the library would accept more than is safe."""


@dataclass(frozen=True)
class Allowed:
    """Classes of one module. Each may set those of `parameters` that it takes.

    `defaults` replace the library's, where those would be unbounded, sparse, noisy or about to change.
    """

    family: str
    module: str
    names: str
    parameters: str = ""
    defaults: dict[str, Any] = field(default_factory=dict)

    @property
    def library(self) -> str:
        return self.module.partition(".")[0]

    @property
    def available(self) -> bool:
        return importlib.util.find_spec(self.library) is not None


def _pair(stem: str) -> str:
    return f"{stem}Classifier {stem}Regressor"


_LINEAR = "fit_intercept max_iter tol class_weight"
_TREE = (
    "max_depth min_samples_split min_samples_leaf min_weight_fraction_leaf max_features max_leaf_nodes "
    "min_impurity_decrease class_weight ccp_alpha"
)
_BOOSTER = "n_estimators learning_rate max_depth min_child_weight subsample colsample_bytree"
_BOOSTER += " reg_alpha reg_lambda"
_LINEAR_MODEL, _ENSEMBLE = "sklearn.linear_model", "sklearn.ensemble"
_PREPROCESSING, _SELECTION = "sklearn.preprocessing", "sklearn.feature_selection"

# fmt: off
_ENTRIES = (
    Allowed("linear", _LINEAR_MODEL, "LinearRegression Ridge RidgeClassifier Lasso ElasticNet",
          f"{_LINEAR} alpha l1_ratio positive solver"),
    Allowed("linear", _LINEAR_MODEL, "HuberRegressor PoissonRegressor BayesianRidge",
          f"{_LINEAR} alpha epsilon"),
    Allowed("linear", _LINEAR_MODEL, "RidgeCV LassoCV ElasticNetCV", f"{_LINEAR} alphas l1_ratio positive cv"),
    Allowed("linear", _LINEAR_MODEL, "LogisticRegression", f"{_LINEAR} C alpha l1_ratio penalty solver"),
    Allowed("linear", _LINEAR_MODEL, "LogisticRegressionCV", f"{_LINEAR} Cs alphas l1_ratios solver scoring cv",
          {"l1_ratios": (0.0,), "scoring": "neg_log_loss", "use_legacy_attributes": False}),
    Allowed("linear", _LINEAR_MODEL, _pair("SGD"),
          f"{_LINEAR} loss penalty alpha l1_ratio epsilon learning_rate eta0 power_t average early_stopping"),
    Allowed("discriminant", "sklearn.discriminant_analysis",
          "LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis",
          "solver shrinkage priors reg_param tol"),
    Allowed("naive_bayes", "sklearn.naive_bayes", "GaussianNB BernoulliNB MultinomialNB ComplementNB",
          "priors var_smoothing alpha binarize fit_prior class_prior norm"),
    Allowed("neighbours", "sklearn.neighbors", _pair("KNeighbors"), "n_neighbors weights algorithm p metric"),
    Allowed("svm", "sklearn.svm", "SVC SVR", "C kernel degree gamma coef0 epsilon shrinking tol class_weight",
          {"max_iter": 10_000_000}),
    Allowed("svm", "sklearn.svm", "LinearSVC LinearSVR", f"{_LINEAR} C penalty loss dual epsilon"),
    Allowed("tree", "sklearn.tree", _pair("DecisionTree"), f"{_TREE} criterion splitter"),
    Allowed("forest", _ENSEMBLE, f"{_pair('RandomForest')} {_pair('ExtraTrees')}",
          f"{_TREE} criterion n_estimators bootstrap max_samples"),
    Allowed("bagging", _ENSEMBLE, _pair("Bagging"),
          "estimator n_estimators max_samples max_features bootstrap bootstrap_features"),
    Allowed("boosting", _ENSEMBLE, _pair("AdaBoost"), "estimator n_estimators learning_rate loss"),
    Allowed("boosting", _ENSEMBLE, _pair("GradientBoosting"),
          f"{_TREE} loss learning_rate n_estimators subsample alpha n_iter_no_change"),
    Allowed("boosting", _ENSEMBLE, _pair("HistGradientBoosting"),
          f"{_TREE} loss quantile learning_rate max_iter l2_regularization max_bins early_stopping"),
    Allowed("boosting", "xgboost", _pair("XGB"),
          f"{_BOOSTER} gamma max_leaves max_bin grow_policy colsample_bylevel scale_pos_weight",
          {"verbosity": 0}),
    Allowed("boosting", "lightgbm", _pair("LGBM"),
          f"{_BOOSTER} boosting_type num_leaves min_child_samples min_split_gain subsample_freq class_weight",
          {"verbosity": -1, "deterministic": True, "force_col_wise": True}),
    Allowed("mlp", "sklearn.neural_network", _pair("MLP"),
          "hidden_layer_sizes activation solver alpha batch_size learning_rate learning_rate_init max_iter "
          "max_fun tol momentum early_stopping n_iter_no_change"),
    Allowed("calibration", "sklearn.calibration", "CalibratedClassifierCV", "estimator method cv ensemble"),
    Allowed("search", "sklearn.model_selection", "GridSearchCV", "estimator param_grid scoring cv",
          {"error_score": "raise"}),
    Allowed("search", "sklearn.model_selection", "TunedThresholdClassifierCV", "estimator scoring thresholds cv"),
    Allowed("dummy", "sklearn.dummy", _pair("Dummy"), "strategy constant quantile"),
    Allowed("scaler", _PREPROCESSING, "StandardScaler MinMaxScaler MaxAbsScaler RobustScaler Normalizer",
          "with_mean with_std feature_range clip with_centering with_scaling quantile_range norm"),
    Allowed("scaler", _PREPROCESSING, "PowerTransformer QuantileTransformer",
          "method standardize n_quantiles output_distribution"),
    Allowed("expansion", _PREPROCESSING, "PolynomialFeatures SplineTransformer",
          "degree interaction_only include_bias n_knots extrapolation"),
    Allowed("expansion", _PREPROCESSING, "KBinsDiscretizer", "n_bins strategy", {"encode": "onehot-dense"}),
    Allowed("imputer", "sklearn.impute", "SimpleImputer KNNImputer",
          "strategy fill_value add_indicator n_neighbors weights"),
    Allowed("encoder", _PREPROCESSING, "OneHotEncoder", "drop min_frequency max_categories handle_unknown",
          {"handle_unknown": "infrequent_if_exist", "sparse_output": False, "max_categories": 100}),
    Allowed("encoder", _PREPROCESSING, "OrdinalEncoder", "min_frequency max_categories",
          {"handle_unknown": "use_encoded_value", "unknown_value": -1}),
    Allowed("encoder", _PREPROCESSING, "TargetEncoder", "smooth cv"),
    Allowed("reduction", "sklearn.decomposition", "PCA TruncatedSVD", "n_components whiten svd_solver"),
    Allowed("selection", _SELECTION, "VarianceThreshold SelectKBest SelectPercentile",
          "threshold score_func k percentile"),
    Allowed("selection", _SELECTION, "SelectFromModel RFE",
          "estimator threshold max_features n_features_to_select step"),
)
# fmt: on

ENTRIES = {name: entry for entry in _ENTRIES for name in entry.names.split()}
_TRANSFORMERS = {"scaler", "expansion", "imputer", "encoder", "reduction", "selection"}
_CLASSIFIER_MARKS = ("Classifier", "Logistic", "Discriminant", "NB", "SVC")

Purpose = Literal["classifier", "regressor", "transformer", "search"]


def role(name: str) -> Purpose:
    """A search is whatever its estimator is."""
    if name == "GridSearchCV":
        return "search"
    if ENTRIES[name].family in _TRANSFORMERS:
        return "transformer"
    return "classifier" if any(mark in name for mark in _CLASSIFIER_MARKS) else "regressor"


def estimator_class(name: str) -> Any:
    """The class behind an allow-listed name. The module comes from the table, never from the caller."""
    return getattr(importlib.import_module(ENTRIES[name].module), name)


@cache
def library_defaults(name: str) -> dict[str, Any]:
    """Every parameter that the class takes."""
    cls = estimator_class(name)
    if ENTRIES[name].library != "sklearn":  # they take further keywords, which the signature hides
        return dict(cls().get_params())
    return {key: value.default for key, value in inspect.signature(cls).parameters.items()}


def allowed_parameters(name: str) -> list[str]:
    known = library_defaults(name) | PORTABLE_DEFAULTS.get(name, {})
    return [key for key in ENTRIES[name].parameters.split() if key in known]


def _shown(default: Any) -> Any:
    """A default as JSON."""
    if isinstance(default, tuple):
        return list(default)
    if default is inspect.Parameter.empty or default == "deprecated" or default is math.nan:
        return None
    return default.__name__ if callable(default) else default


def _describe(name: str, entry: Allowed) -> EstimatorInfo:
    defaults = (
        library_defaults(name) | PORTABLE_DEFAULTS.get(name, {}) | entry.defaults if entry.available else {}
    )
    keys = allowed_parameters(name) if entry.available else entry.parameters.split()
    return EstimatorInfo(
        type=name,
        role=role(name),
        family=entry.family,
        library="scikit-learn" if entry.library == "sklearn" else entry.library,
        available=entry.available,
        parameters=[
            ParameterInfo(name=key, default=_shown(defaults.get(key)), maximum=MAXIMA.get(key))
            for key in keys
        ],
    )


@cache
def catalogue() -> list[EstimatorInfo]:
    return [_describe(name, entry) for name, entry in ENTRIES.items()]
