"""The request and the result of an out-of-bag job, and the plan handed to callers who train elsewhere."""

import re
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from booteval.schema.base import COLUMN, FieldGroup, Input, Label, Name, Output
from booteval.schema.breakdown import Breakdown, Curve
from booteval.schema.request import Design, TaskFields
from booteval.schema.result import Difference, Distribution, EstimateFields, ResultFields

MAX_STEPS = 10

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    """NumPy arrays and pandas or Polars series stand for lists."""
    return value.__array__().tolist() if hasattr(value, "__array__") else value


Values = Annotated[list[T], Field(fail_fast=True), BeforeValidator(_as_list)]


class EstimatorSpec(Input):
    """A class that `GET /v1/estimators` lists, with its parameters."""

    type: Name = Field(description="The class's name, such as `LogisticRegression`.")
    params: dict[Name, JsonValue] = Field(
        default_factory=dict, max_length=50, description="Its parameters, under its library's names."
    )


def _specs_or_object(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    """In Python an estimator object passes as it is. JSON cannot produce anything with a `fit`."""
    if isinstance(value, type):
        raise ValueError(f"Pass an instance, such as {value.__name__}(), not the class.")
    return value if callable(getattr(value, "fit", None)) else handler(value)


Estimator = Annotated[
    EstimatorSpec | Annotated[list[EstimatorSpec], Field(min_length=1, max_length=MAX_STEPS)],
    WrapValidator(_specs_or_object),
]


class FitOutput(Input):
    """What one trained model predicts for every row of the data, in row order."""

    y_pred: Values[Label] | None = Field(None, description="The predicted label or number of each row.")
    y_score: Values[float] | dict[Name, Values[float]] | None = Field(
        None, description="The positive class's score, or the scores of each label."
    )

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.y_pred is None and self.y_score is None:
            raise ValueError("Send y_pred, y_score or both.")
        return self


class OwnPredictions(Input):
    """The output of models that the caller trained."""

    full: FitOutput = Field(description="Of the model trained on all rows.")
    resamples: list[FitOutput] = Field(min_length=2, description="Of the model trained on each resample.")


class Learner(FieldGroup):
    """A learning algorithm: an estimator to fit, or the predictions of fits made elsewhere."""

    heading = "Fitting"

    estimator: Estimator | None = Field(
        None, description="The model to fit: one spec, or a list of them as a pipeline."
    )
    predictions: OwnPredictions | None = Field(
        None, description="In place of `estimator`: the output of models that you trained."
    )
    threshold: float | None = Field(
        None, description="A score at or above it is positive. Default: the estimator's own labels."
    )

    def described(self) -> str:
        """The estimator on one line, such as `StandardScaler() → Ridge(alpha=2)`."""
        return " → ".join(
            f"{step.type}({', '.join(f'{name}={value!r}' for name, value in step.params.items())})"
            if isinstance(step, EstimatorSpec)
            else " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", repr(step)).split())
            for step in (self.estimator if isinstance(self.estimator, list) else [self.estimator])
        )


class OutOfBagRequest(TaskFields, Breakdown, Learner):
    """Fit a model on each resample and score it on the rows left out."""

    heading = "Fitting"

    kind: Literal["out_of_bag"] = "out_of_bag"
    target: Annotated[Name, COLUMN] = Field("target", description="The column to predict.")
    features: list[Name] | None = Field(
        None,
        min_length=1,
        description="The columns to predict from. Default: every column without a role, less ids.",
    )
    models: dict[Name, Learner] | None = Field(
        None, min_length=1, description="Several algorithms by name, fitted on the same resamples."
    )
    resamples: Values[Values[NonNegativeInt]] | None = Field(
        None, min_length=2, description="The training rows of each resample, counted from 0."
    )
    cross_validation: int | None = Field(
        None, ge=2, le=1000, description="Add a cross-validation with this many folds."
    )
    holdout: float | None = Field(None, gt=0, lt=1, description="Add 30 random splits with this test share.")
    weighted_fits: bool = Field(False, description="Pass `weight` to each fit as `sample_weight`.")
    feature_importance: bool = Field(False, description="Add how much each feature matters.")
    top_k: int = Field(3, ge=1, description="How high a feature must rank to count in `top_k_share`.")

    @model_validator(mode="after")
    def _one_source_of_predictions(self) -> Self:
        if self.models and (self.estimator is not None or self.predictions):
            raise ValueError("With models, put estimator or predictions inside each model.")
        for learner in self.learners().values():
            if (learner.estimator is None) == (learner.predictions is None):
                raise ValueError("Set estimator, or else send predictions made elsewhere, but not both.")
            if learner.predictions and self.resamples is None:
                raise ValueError("predictions need the resamples that the models were trained on.")
            if learner.predictions and (self.cross_validation or self.holdout or self.feature_importance):
                raise ValueError("cross_validation, holdout and feature_importance need an estimator to fit.")
        fitted = any(learner.estimator is not None for learner in self.learners().values())
        if self.weighted_fits and not (self.weight and fitted):
            raise ValueError("weighted_fits needs weight, and an estimator to fit.")
        if self.features and not fitted:
            raise ValueError("features would go unused, since no estimator is fitted.")
        if self.resamples and self.n_resamples not in (None, len(self.resamples)):
            raise ValueError(f"n_resamples is {self.n_resamples}, but resamples holds {len(self.resamples)}.")
        return self

    def learners(self) -> dict[str, Learner]:
        """The algorithms by name. A single one is called `model`."""
        return self.models or {"model": self}


class SplitScores(Output):
    """A metric on the test rows of each fold or hold-out split."""

    mean: float | None
    std: float | None
    scores: list[float | None]


class OutOfBagEstimate(EstimateFields):
    """One metric of one algorithm. `low` and `high` bound the full model's performance on new data."""

    estimate: float | None = Field(description="The .632+ value.")
    out_of_bag: Distribution = Field(description="The spread of the per-resample scores.")
    apparent: float | None = Field(description="Of the model fitted on all rows, on those rows.")
    leave_one_out: float | None
    point632: float | None
    point632_plus: float | None
    no_information: float | None = Field(description="Were the predictions unrelated to the target.")
    relative_overfitting: float | None
    optimism_corrected: float | None
    bagged: float | None = Field(description="Of each row's averaged out-of-bag prediction.")
    cross_validation: SplitScores | None = None
    holdout: SplitScores | None = None
    small_slice: bool = False
    versus_rest: Difference | None = Field(None, description="This slice minus the remaining rows.")


class ResampleCounts(Output):
    """A resample is skipped when it leaves no row out, or when a model cannot be fitted on it."""

    requested: int
    used: int
    skipped: int
    out_of_bag_share: float | None


class FeatureImportance(Output):
    """How much one original column matters to one model, over the resamples."""

    model: str
    feature: str
    kind: Literal["permutation", "coefficient", "importance"]
    metric: str | None = Field(None, description="What worsens when the column is permuted.")
    importance: Distribution
    standardized: Distribution | None = Field(
        None, description="A coefficient times its feature's standard deviation, to compare features by."
    )
    rank_median: float | None = Field(description="1 is the most important.")
    rank_low: int | None
    rank_high: int | None
    top_k: int
    top_k_share: float | None = Field(description="How often it ranks among the first `top_k`.")


class OutOfBagResult(ResultFields):
    """How well a learning algorithm will do on new data, and how sure that is."""

    kind: Literal["out_of_bag"] = "out_of_bag"
    estimates: list[OutOfBagEstimate]
    curves: list[Curve] = Field(default_factory=list)
    resamples: ResampleCounts
    estimators: dict[str, str] = Field(default_factory=dict, description="Each fitted model, as Python.")
    feature_columns: list[str] = Field(default_factory=list, description="What the models were fitted on.")
    features: list[FeatureImportance] = Field(default_factory=list)


class ResamplesRequest(Design):
    """Ask for the rows of each resample, of a table or of a plain number of rows."""

    rows: int | None = Field(None, ge=2, description="In place of data, when no column has a role.")
    target: Name | None = Field(None, description="Rows without a value in this column are never drawn.")

    @model_validator(mode="after")
    def _rows_or_table(self) -> Self:
        if self.rows is not None and (self.data is not None or self.dataset):
            raise ValueError("Send rows, data or dataset, and only one of them.")
        return self


class ResamplesResult(Output):
    """A seeded resampling plan. Rows count from 0."""

    rows: int
    seed: int
    scheme: str
    block_length: int | None = None
    resamples: list[list[int]] = Field(description="The training rows of each resample, with repeats.")
    out_of_bag: list[list[int]] = Field(description="The rows on which each resample is scored.")


class ParameterInfo(Output):
    """A parameter that a request may set."""

    name: str
    default: JsonValue
    maximum: float | None = Field(None, description="The service's bound, where it sets one.")


class EstimatorInfo(Output):
    """An entry of the estimator catalogue."""

    type: str
    role: Literal["classifier", "regressor", "transformer", "search"]
    family: str
    library: str
    available: bool = Field(description="False if it needs the `boosting` extra, and that is not installed.")
    parameters: list[ParameterInfo]
