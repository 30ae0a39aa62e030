"""The entry to both kinds of job, for callers that run the three steps themselves."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from booteval.limits import Limits
from booteval.schema.datasets import TableSummary
from booteval.schema.out_of_bag import OutOfBagRequest, OutOfBagResult
from booteval.schema.predictions import PredictionsRequest, PredictionsResult
from booteval.steps import Plan
from booteval.tables.table import Tables

JobRequest = Annotated[PredictionsRequest | OutOfBagRequest, Field(discriminator="kind")]
JobResult = Annotated[PredictionsResult | OutOfBagResult, Field(discriminator="kind")]


def check(request: JobRequest, summaries: Mapping[str, TableSummary], limits: Limits) -> dict[str, list[str]]:
    """Refuse what the request and its tables' summaries reveal, and name the columns each table must load."""
    if isinstance(request, PredictionsRequest):
        from booteval.predictions.roles import check_predictions

        return check_predictions(request, summaries, limits)
    from booteval.oob.roles import check_out_of_bag

    return check_out_of_bag(request, summaries, limits)


def plan(request: JobRequest, tables: Tables, limits: Limits) -> Plan[JobResult]:
    """Check the data, resolve the defaults and cut the work into chunks."""
    if isinstance(request, PredictionsRequest):
        from booteval.predictions.plan import PredictionsPlan

        return PredictionsPlan(request, tables, limits)
    from booteval.oob.plan import OutOfBagPlan

    return OutOfBagPlan(request, tables, limits)


def dataset_ids(request: JobRequest) -> list[str]:
    """The uploads that a request names, each once."""
    named = [request.dataset]
    if isinstance(request, PredictionsRequest) and request.models:
        named += [model.dataset for model in request.models.values()]
    return [dataset for dataset in dict.fromkeys(named) if dataset]
