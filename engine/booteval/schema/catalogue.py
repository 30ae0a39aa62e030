"""An entry of the metric catalogue."""

from typing import Literal

from pydantic import Field

from booteval.schema.base import Output

Direction = Literal["higher", "lower", "neither"]
Need = Literal["y_pred", "y_score", "probabilities", "value", "columns"]


class MetricInfo(Output):
    """A metric, as the registry declares it."""

    name: str
    title: str
    family: str
    tasks: list[str]
    needs: Need = Field(description="The model output that it reads.")
    direction: Direction = Field(description="Which values are better.")
    low: float | None = Field(description="The bottom of its range; null if there is none.")
    high: float | None
    parameters: dict[str, float | str | None] = Field(description="Their defaults; null where there is none.")
    choices: dict[str, list[str]] = Field(default_factory=dict, description="For those that take a word.")
    description: str
