"""A request or a result of any kind of job."""

from typing import Annotated

from pydantic import Field

from booteval.schema.choose_rows import ChooseRowsRequest, ChooseRowsResult
from booteval.schema.out_of_bag import OutOfBagRequest, OutOfBagResult
from booteval.schema.predictions import PredictionsRequest, PredictionsResult
from booteval.schema.preferences import PreferencesRequest, PreferencesResult

JobRequest = Annotated[
    PredictionsRequest | OutOfBagRequest | PreferencesRequest | ChooseRowsRequest, Field(discriminator="kind")
]
JobResult = Annotated[PredictionsResult | OutOfBagResult | PreferencesResult, Field(discriminator="kind")]
"""Of a job that measures something."""
AnyResult = Annotated[
    PredictionsResult | OutOfBagResult | PreferencesResult | ChooseRowsResult, Field(discriminator="kind")
]
