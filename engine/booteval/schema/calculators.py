"""The calls that answer at once, without data: an interval for a proportion, and sample sizes."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from booteval.schema.base import Input, Level, Output, ProportionMethod

Share = Annotated[float, Field(gt=0, lt=1)]
_READ_BY = {
    "std": ("mean",),
    "max_change": ("mean",),
    "prevalence": ("roc_auc",),
    "disagreement": ("proportion", "accuracy"),
    "correlation": ("proportion", "accuracy", "roc_auc"),
}


class ProportionRequest(Input):
    """So many successes in so many trials."""

    successes: int = Field(ge=0, le=10**15, description="How many trials succeeded.")
    n: int = Field(ge=1, le=10**15, description="How many trials there were.")
    method: ProportionMethod = Field("auto", description="How the interval is made.")
    confidence_level: Level = Field(0.95, description="How often the interval should hold the truth.")

    @model_validator(mode="after")
    def _at_most_n(self) -> Self:
        if self.successes > self.n:
            raise ValueError(f"successes ({self.successes}) cannot exceed n ({self.n}).")
        return self


class ProportionResult(Output):
    """A proportion and its interval."""

    estimate: float
    low: float
    high: float
    method: str


class SampleSizeRequest(Input):
    """Give `margin` to size one estimate, or `difference` to size a paired comparison."""

    metric: Literal["proportion", "accuracy", "roc_auc", "mean"] = Field(
        "proportion", description="What the study measures."
    )
    expected: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The proportion (default 0.5) or the AUC; for a difference, the baseline's.",
    )
    margin: float | None = Field(None, gt=0, description="Half the width of the interval.")
    difference: float | None = Field(None, gt=0, description="The true difference to detect.")
    power: float = Field(0.8, ge=0.5, le=0.999, description="The chance of detecting `difference`.")
    confidence_level: Level = Field(0.95, description="The level of the study's interval.")
    prevalence: Share = Field(0.5, description="For an AUC: the share of positive rows.")
    disagreement: float | None = Field(
        None,
        gt=0,
        le=1,
        description="For paired proportions: the share of rows that one model alone gets right.",
    )
    correlation: float = Field(
        0.0, ge=0, lt=1, description="The correlation between the two models' estimates."
    )
    std: float | None = Field(
        None, gt=0, description="For a mean: the standard deviation of a row's score, or of its difference."
    )
    max_change: float | None = Field(
        None, gt=0, description="For a difference of means: the `max_change` that the job will state."
    )

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if (self.margin is None) == (self.difference is None):
            raise ValueError("Give either margin or difference.")
        if self.max_change is not None and self.difference is None:
            raise ValueError("max_change is for a difference. Give difference, or leave it out.")
        for field, metrics in _READ_BY.items():
            if self.metric not in metrics and getattr(self, field) != type(self).model_fields[field].default:
                raise ValueError(
                    f"{field} is for the metric {' or '.join(metrics)}. Set metric, or leave it out."
                )
        return self


class SampleSizeResult(Output):
    """The rows needed."""

    rows: int
    method: str
    message: str
