"""Choosing the best model or threshold, and what a result says of that choice."""

from typing import Literal

from pydantic import Field

from booteval.schema.base import Input, Name, Output
from booteval.schema.request import MetricSpec


class Select(Input):
    """Pick the model, or the threshold, that does best on a metric."""

    metric: Name | MetricSpec = Field(description="The metric to choose by.")
    over: Literal["model", "threshold"] = Field("model", description="What is chosen.")
    among: Literal["all", "passed"] = Field("all", description="All models, or those that pass the gate.")


class Candidate(Output):
    """A model, or a model and a threshold, with the share of the resamples that chose it."""

    model: str
    threshold: float | None = None
    share: float


class ChosenScore(Output):
    """A metric of the choice. `estimate`, `low` and `high` allow for its having been chosen on these rows."""

    metric: str
    apparent: float | None = Field(description="On the rows that chose it, which flatter it.")
    estimate: float | None
    low: float | None
    high: float | None


class Selection(ChosenScore):
    """What does best on all rows, and how it will do on new ones."""

    model: str
    threshold: float | None = None
    among: Literal["all", "passed"] = "all"
    candidates: list[Candidate] = Field(
        description="The most often chosen first; of thresholds, the first 20."
    )
    others: list[ChosenScore] = Field(description="The job's other metrics.")
