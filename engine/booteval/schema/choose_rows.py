"""The request and the result of a job that chooses which rows to label."""

from typing import Literal, Self

from pydantic import Field, model_validator

from booteval.schema.base import Output
from booteval.schema.predictions import PredictionsFields
from booteval.schema.result import Notice


class ChooseRowsRequest(PredictionsFields):
    """Choose the rows whose labels would tell most about a gate or, without one, about the metrics."""

    heading = "Data"

    kind: Literal["choose_rows"] = "choose_rows"
    budget: int = Field(ge=1, le=10**6, description="How many more rows will be labelled.")

    @model_validator(mode="after")
    def _single_paired_rows(self) -> Self:
        if self.count or not self.paired:
            raise ValueError(
                "choose_rows takes single rows that all models share. Leave out count and paired."
            )
        return self


class ExpectedWidth(Output):
    """How wide one interval should be once the rows are labelled, if the models' probabilities are about right."""

    metric: str
    model: str
    baseline: str | None = Field(description="Set for a difference.")
    width: float | None
    random_width: float | None = Field(description="With as many random rows.")


class ChooseRowsResult(Output):
    """Which rows to label, and what that will buy."""

    kind: Literal["choose_rows"] = "choose_rows"
    rows: list[int] = Field(description="The rows to label, as positions in the table from 0.")
    chances: list[float] = Field(description="The `label_chance` of each.")
    earlier_rows: list[int] = Field(description="The rows that were chosen or labelled before.")
    earlier_chances: list[float] = Field(description="The `label_chance` that each of those has from now on.")
    table_rows: int
    widths: list[ExpectedWidth]
    warnings: list[Notice]
    confidence_level: float
    data_sha256: str
