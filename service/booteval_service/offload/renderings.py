"""A finished job as a download, a report, a plot or an export."""

from typing import Literal
from urllib.parse import urlencode

import orjson
import polars as pl

from booteval.errors import InputError
from booteval.jobs.kinds import KINDS
from booteval.report import exports
from booteval.report.choice import choice_page
from booteval.report.page import render_report
from booteval.report.plots import render_plot
from booteval.report.wording import series_of
from booteval.schema.kinds import AnyResult, JobResult
from booteval.schema.result import ExportFormat, PlotFormat
from booteval_workers.store import blobs, jobs
from booteval_workers.store.connection import Store
from booteval_workers.store.record import moment

FrameFormat = Literal["csv", "parquet"]


def download(store: Store, owner: str, job_id: str, name: str, format: FrameFormat) -> bytes:
    """A job's `replicates` or `rows`."""
    return exports.frame_bytes(_frame(store, job_id, name), format)


def _frame(store: Store, job_id: str, name: str) -> pl.DataFrame:
    key = f"files:{job_id}"
    has_replicates, present = store.read(key, "replicates", name)
    if not has_replicates:
        detail = (
            "This job's downloads have expired (BOOTEVAL_DOWNLOAD_TTL_SECONDS), or gave way to newer data "
            "(BOOTEVAL_MAX_STORED_BYTES). Submit it again."
        )
        raise InputError("download_expired", detail, status=410)
    if not present:
        detail = (
            "Per-row output needs several models, runs or explain on a table in memory, or an out-of-bag job."
        )
        raise InputError("no_rows", detail, status=404)
    return blobs.unpack_download(*blobs.read(store, key, [name]))


def report(store: Store, owner: str, job_id: str, rows: int = 0) -> str:
    """A job's report, with links to the service's other pages, and so many of its `rows`."""
    (created,), prefix = store.read(f"job:{job_id}", "created"), store.settings.path_prefix
    result, metadata = _any_result(store, owner, job_id)
    if result.kind == "choose_rows":
        return choice_page(result, f"{prefix}/v1/jobs/{job_id}/rows")
    links = {"All jobs": f"{prefix}/"}
    if pair := series_of(metadata):
        links["History"] = f"{prefix}/history?{urlencode({'metadata': '='.join(pair)})}"
    links["Run again with changes"] = f"{prefix}/new?job={job_id}"
    listed = _frame(store, job_id, "rows").head(rows) if rows else None
    return render_report(result, metadata, (job_id, moment(created)), links, listed)


def plot(store: Store, owner: str, job_id: str, name: str, format: PlotFormat) -> bytes:
    """One of the plots of a job's report."""
    return render_plot(_result(store, owner, job_id)[0], name, format)


def export(
    store: Store, owner: str, job_id: str, format: ExportFormat, model: str | None
) -> tuple[bytes, str]:
    """A job's result in another tool's format, and its media type."""
    result, metadata = _result(store, owner, job_id)
    return exports.export(result, format, metadata | {"model": model} if model else metadata)


def request(store: Store, owner: str, job_id: str) -> bytes:
    """A job's request, with what it left open taken from its result."""
    record = jobs.get(store, owner, job_id)
    fields = orjson.loads(jobs.stored_request(store, job_id))
    if record.result and record.kind != b"choose_rows":
        result = orjson.loads(record.result_json())
        metrics = dict.fromkeys(e["metric"] for e in result["estimates"] if e.get("label") is None)
        resolved = {name: result.get(name) for name in ("task", "positive_label")} | {
            "n_resamples": result["provenance"]["n_resamples"],
            "metrics": list(metrics),
            "features": result.get("feature_columns") or None,
        }
        fields |= {name: value for name, value in resolved.items() if fields.get(name, "") is None}
    return orjson.dumps(fields)


def _any_result(store: Store, owner: str, job_id: str) -> tuple[AnyResult, dict[str, str]]:
    record = jobs.get(store, owner, job_id)
    model = KINDS[record.kind.decode()].result
    return model.model_validate_json(record.result_json()), orjson.loads(record.metadata)


def _result(store: Store, owner: str, job_id: str) -> tuple[JobResult, dict[str, str]]:
    result, metadata = _any_result(store, owner, job_id)
    if result.kind == "choose_rows":
        raise InputError("not_available", "A job that chooses rows has no plots or exports.", status=404)
    return result, metadata
