"""The fields that break a result down: by slice, by threshold and along a curve."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from booteval.schema.base import FieldGroup, Input, Label, Name, Output
from booteval.schema.result import Histogram

CurveName = Literal["roc", "precision_recall", "calibration", "smooth_calibration", "decision"]
Period = Literal["day", "week", "month", "quarter", "year"]


class Cut(Input):
    """A column of numbers in `bins`, or of dates by period."""

    column: Name = Field(description="The column to cut.")
    bins: Annotated[list[float], Field(min_length=1, max_length=200)] | None = Field(
        None, description="For numbers: the values at which a new slice starts."
    )
    every: Period | None = Field(None, description="For dates: the period of a slice.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.bins is None) == (self.every is None):
            raise ValueError("A slice takes either bins, for numbers, or every, for dates.")
        if self.bins and self.bins != sorted(set(self.bins)):
            raise ValueError("bins must rise.")
        return self


def _bins_as_list(value: Any) -> Any:
    """NumPy's arrays stand for lists."""
    if isinstance(value, dict) and hasattr(value.get("bins"), "tolist"):
        return value | {"bins": value["bins"].tolist()}
    return value


SliceSpec = Annotated[
    Name | Cut | Annotated[list[Name | Cut], Field(min_length=1, max_length=5)],
    BeforeValidator(_bins_as_list),
]
"""A column, a cut of one, or several whose combinations are the slices."""


class Sliced(FieldGroup):
    """A request whose results can be given by slice."""

    heading = "Breakdowns"

    slices: list[SliceSpec] = Field(
        default_factory=list,
        max_length=50,
        description="Columns to break the results down by. An item may be a cut, or a list to combine.",
    )

    def sliced_by(self) -> list[list[Name | Cut]]:
        """The parts of each item of `slices`."""
        return [each if isinstance(each, list) else [each] for each in self.slices]

    def sliced_columns(self) -> list[str]:
        """The columns that they name."""
        return [
            part if isinstance(part, str) else part.column for parts in self.sliced_by() for part in parts
        ]


class Breakdown(Sliced):
    """What a job gives beside its metrics on all rows."""

    curves: list[CurveName] = Field(
        default_factory=list, max_length=5, description="The curves to draw, each with a band."
    )
    thresholds: list[float] = Field(
        default_factory=list, max_length=50, description="Add a table of the label metrics at these scores."
    )


class Curve(Output):
    """A curve with a pointwise band."""

    model: str
    name: CurveName
    label: Label | None = None
    x: list[float]
    y: list[float | None]
    low: list[float | None]
    high: list[float | None]
    apparent: list[float | None] | None = Field(None, description="Out of bag: y on the training rows.")
    treat_all: list[float] | None = Field(None, description="The net benefit of treating every row.")
    treat_none: list[float] | None = None
    histogram: Histogram | None = Field(None, description="Of the risks behind a smooth calibration curve.")
