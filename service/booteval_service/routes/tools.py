"""The calls that answer at once: calculators, resampling plans and catalogues."""

import asyncio

from fastapi import APIRouter, Request, Response

from booteval.api import calculators
from booteval.jobs.out_of_bag.estimators import catalogue as estimators
from booteval.metrics import registry as metrics
from booteval.schema.calculators import (
    ProportionRequest,
    ProportionResult,
    SampleSizeRequest,
    SampleSizeResult,
)
from booteval.schema.catalogue import MetricInfo
from booteval.schema.out_of_bag import EstimatorInfo, ResamplesRequest, ResamplesResult
from booteval_service import bodies, openapi
from booteval_service.offload import uploads

router = APIRouter(prefix="/v1", tags=["tools"], responses=openapi.errors(401, 403))


@router.post(
    "/proportion",
    responses=openapi.errors(*openapi.BODY_ERRORS),
    openapi_extra=openapi.json_body(ProportionRequest, examples={"accuracy": {"successes": 850, "n": 1000}}),
)
async def proportion(request: Request) -> ProportionResult:
    """An interval for so many successes in so many trials."""
    return await asyncio.to_thread(calculators.proportion, await bodies.parse(request, ProportionRequest))


@router.post(
    "/sample-size",
    responses=openapi.errors(*openapi.BODY_ERRORS),
    openapi_extra=openapi.json_body(
        SampleSizeRequest, examples={"margin": {"expected": 0.85, "margin": 0.02}}
    ),
)
async def sample_size(request: Request) -> SampleSizeResult:
    """The rows needed for a margin, or to detect a difference."""
    return await asyncio.to_thread(calculators.sample_size, await bodies.parse(request, SampleSizeRequest))


@router.post(
    "/resamples",
    response_model=ResamplesResult,
    responses=openapi.errors(*openapi.BODY_ERRORS, 404, 429, 503),
    openapi_extra=openapi.json_body(ResamplesRequest, examples={"rows": {"rows": 10, "n_resamples": 3}}),
)
async def resamples(request: Request) -> Response:
    """A seeded resampling plan, as row indices, for callers who train elsewhere."""
    return Response(await bodies.spooled(request, uploads.resamples), media_type="application/json")


@router.get("/metrics")
def list_metrics() -> list[MetricInfo]:
    """Every metric."""
    return metrics.catalogue()


@router.get("/estimators")
def list_estimators() -> list[EstimatorInfo]:
    """Every estimator that an out-of-bag job may name, with its parameters."""
    return estimators.catalogue()
