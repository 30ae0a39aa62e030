"""What a result says of where and why a model is worse."""

from pydantic import Field

from booteval.schema.base import Label, Output
from booteval.schema.request import Where


class Finding(Output):
    """A group where a model is clearly worse than the baseline or, without one, than on the other rows."""

    model: str
    baseline: str | None
    metric: str
    where: Where = Field(description="Selects the group, as the request's `where` does.")
    n: int
    difference: float
    low: float | None = Field(description="The interval holds for all the groups searched at once.")
    high: float | None
    share: float | None = Field(description="Of all that was lost; null where a metric has no best value.")
    message: str


class Search(Output):
    """The search for one model's findings on one metric."""

    model: str
    metric: str
    columns: list[str]
    left_out: dict[str, str] = Field(description="The columns that were not searched, each with the reason.")
    groups: int = Field(description="How many were tried.")
    could_miss: float | None = Field(
        description="Without a finding: by how much a group of 5% of the rows could still be worse."
    )
    message: str


class Confusion(Output):
    """A mistake that a model makes on `more` rows than the baseline does."""

    truth: Label
    predicted: Label
    more: int


class RowChanges(Output):
    """The rows that only the model gets right, and those that only the baseline does."""

    model: str
    baseline: str
    fixed: int
    broken: int
    confusions: list[Confusion] = Field(description="The five that grew most.")


class TradeOff(Output):
    """A metric of cost against one of quality."""

    cost: str
    quality: str
    unbeaten: list[str] = Field(description="The models whose two estimates no other model beats together.")
