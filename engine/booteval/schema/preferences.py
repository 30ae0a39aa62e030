"""The request and the result of a preferences job."""

from typing import Annotated, Literal

from pydantic import Field

from booteval.schema.base import COLUMN, Name
from booteval.schema.breakdown import Sliced
from booteval.schema.predictions import Estimate
from booteval.schema.request import JobFields
from booteval.schema.result import ResultFields


class PreferencesRequest(JobFields, Sliced):
    """Rate models from votes on pairs of their answers."""

    heading = "Columns"

    kind: Literal["preferences"] = "preferences"
    model_a: Annotated[Name, COLUMN] = Field(
        "model_a", description="The column that names one model of each pair."
    )
    model_b: Annotated[Name, COLUMN] = Field("model_b", description="The column that names the other.")
    winner: Annotated[Name, COLUMN] = Field(
        "winner", description="The column that names the winner or its side, or says tie."
    )


class PreferencesResult(ResultFields):
    """Each model's rating, from the best down, and how sure that is."""

    kind: Literal["preferences"] = "preferences"
    estimates: list[Estimate]
