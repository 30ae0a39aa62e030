"""A request or a result of any kind of job."""

from typing import Annotated

from pydantic import Field

from booteval.schema.out_of_bag import OutOfBagRequest, OutOfBagResult
from booteval.schema.predictions import PredictionsRequest, PredictionsResult

JobRequest = Annotated[PredictionsRequest | OutOfBagRequest, Field(discriminator="kind")]
JobResult = Annotated[PredictionsResult | OutOfBagResult, Field(discriminator="kind")]
