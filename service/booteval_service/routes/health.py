"""Liveness, readiness and Prometheus's metrics."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import orjson
from fastapi import APIRouter, Query, Request, Response
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from booteval.errors import InputError
from booteval.schema.base import Output
from booteval_service import openapi
from booteval_service.backend import context
from booteval_workers.runtime import logs
from booteval_workers.store import rights
from booteval_workers.store.connection import Store

router = APIRouter(tags=["operation"])


class Health(Output):
    """All is well."""

    status: Literal["ok"] = "ok"


@router.get("/health/live")
async def live() -> Health:
    """The API process answers."""
    return Health()


@router.get("/health/ready", responses=openapi.errors(422, 503))
async def ready(
    request: Request,
    workers: Annotated[bool, Query(description="`false` asks only whether jobs can be accepted.")] = True,
) -> Health:
    """Redis answers and grants what booteval needs, and a worker is alive and warm."""
    backend, _ = context(request)
    if missing := await backend.call(rights.what_is_missing):
        logs.event(missing, logging.ERROR)
        raise InputError(
            "storage_unavailable", "Redis denies a right that is needed. The log names it.", status=503
        )
    if workers and not await backend.call(Store.run, "upkeep.live_workers", {}):
        raise InputError("no_workers", "No worker that can run jobs is ready. They wait for one.", status=503)
    return Health()


@router.get(
    "/metrics",
    response_class=Response,
    responses={**openapi.content({"text/plain": openapi.TEXT}), **openapi.errors(401, 403, 503)},
)
async def prometheus(request: Request) -> Response:
    """The state of the whole service. Every API process gives the same figures."""
    page = await context(request)[0].call(lambda store: generate_latest(_Collector(store)))
    return Response(page, media_type="text/plain; version=0.0.4")


@dataclass
class _Collector:
    store: Store

    def collect(self) -> Iterator[Metric]:
        state = orjson.loads(self.store.run("upkeep.statistics", {}))
        counters = {name: int(value) for name, value in state["counters"].items()}
        gauges = {
            "queue_depth": ("Jobs that are queued or running.", state["unfinished"]),
            "queue_age_seconds": ("The age of the oldest of them.", state["oldest_milliseconds"] / 1000),
            "live_workers": ("Workers that are ready.", state["workers"]),
            "busy_processes": ("Pool processes that hold a unit of work.", state["busy_processes"]),
            "pending_calls": ("Webhooks and other outgoing calls still to be made.", state["calls"]),
            "redis_memory_bytes": ("The memory that Redis uses.", state["used_memory"]),
            "redis_max_memory_bytes": ("Its maxmemory; 0 if it has none.", state["max_memory"]),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"booteval_{name}", meaning, value)
        waiting = GaugeMetricFamily(
            "booteval_waiting_units", "Units that wait for a process.", labels=["queue"]
        )
        for queue, units in sorted(state["waiting"].items()):
            waiting.add_metric([queue], units)
        yield waiting
        yield CounterMetricFamily(
            "booteval_retries", "Units that were interrupted and queued again.", counters["retries"]
        )
        ended = CounterMetricFamily("booteval_jobs", "Jobs that have ended.", labels=["status"])
        for status in ("succeeded", "failed", "canceled"):
            ended.add_metric([status], counters[f"ended:{status}"])
        yield ended
        yield HistogramMetricFamily(
            "booteval_job_duration_seconds",
            "From acceptance to the end.",
            buckets=state["durations"],
            sum_value=counters["milliseconds"] / 1000,
        )
