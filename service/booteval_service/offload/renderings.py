"""A finished job as a download, a report, a plot or an export."""

from typing import Literal
from urllib.parse import urlencode

import orjson

from booteval.errors import InputError
from booteval.jobs.kinds import KINDS
from booteval.schema.kinds import JobResult
from booteval.schema.result import ExportFormat, PlotFormat
from booteval_workers.store import blobs, jobs
from booteval_workers.store.connection import Store
from booteval_workers.store.record import moment

FrameFormat = Literal["csv", "parquet"]


def download(store: Store, owner: str, job_id: str, name: str, format: FrameFormat) -> bytes:
    """A job's `replicates` or `rows`."""
    from booteval.report.exports import frame_bytes

    key = f"files:{job_id}"
    has_replicates, present = store.read(key, "replicates", name)
    if not has_replicates:
        detail = (
            "This job's downloads have expired (BOOTEVAL_DOWNLOAD_TTL_SECONDS), or gave way to newer data "
            "(BOOTEVAL_MAX_STORED_BYTES). Submit it again."
        )
        raise InputError("download_expired", detail, status=410)
    if not present:
        raise InputError(
            "no_rows", "Only an out-of-bag job, or one with runs, has per-row output.", status=404
        )
    return frame_bytes(blobs.unpack_download(*blobs.read(store, key, [name])), format)


def report(store: Store, owner: str, job_id: str) -> str:
    """A job's report, with links to the service's other pages."""
    from booteval.report.page import render_report
    from booteval.report.wording import series_of

    (created,), prefix = store.read(f"job:{job_id}", "created"), store.settings.path_prefix
    result, metadata = _result(store, owner, job_id)
    links = {"All jobs": f"{prefix}/"}
    if pair := series_of(metadata):
        links["History"] = f"{prefix}/history?{urlencode({'metadata': '='.join(pair)})}"
    links["Run again with changes"] = f"{prefix}/new?job={job_id}"
    return render_report(result, metadata, (job_id, moment(created)), links)


def plot(store: Store, owner: str, job_id: str, name: str, format: PlotFormat) -> bytes:
    """One of the plots of a job's report."""
    from booteval.report.plots import render_plot

    return render_plot(_result(store, owner, job_id)[0], name, format)


def export(
    store: Store, owner: str, job_id: str, format: ExportFormat, model: str | None
) -> tuple[bytes, str]:
    """A job's result in another tool's format, and its media type."""
    from booteval.report import exports

    result, metadata = _result(store, owner, job_id)
    return exports.export(result, format, metadata | {"model": model} if model else metadata)


def request(store: Store, owner: str, job_id: str) -> bytes:
    """A job's request, with what it left open taken from its result."""
    record = jobs.get(store, owner, job_id)
    fields = orjson.loads(jobs.stored_request(store, job_id))
    if record.result and record.kind != b"choose_rows":
        result = orjson.loads(record.result_json())
        resolved = {name: result.get(name) for name in ("task", "positive_label")} | {
            "n_resamples": result["provenance"]["n_resamples"],
            "metrics": list(
                dict.fromkeys(e["metric"] for e in result["estimates"] if e.get("label") is None)
            ),
            "features": result.get("feature_columns") or None,
        }
        fields |= {name: value for name, value in resolved.items() if fields.get(name, "") is None}
    return orjson.dumps(fields)


def _result(store: Store, owner: str, job_id: str) -> tuple[JobResult, dict[str, str]]:
    record = jobs.get(store, owner, job_id)
    result = KINDS[record.kind.decode()].result.model_validate_json(record.result_json())
    if result.kind == "choose_rows":
        detail = (
            "A job that chooses rows has no report. Its result lists them, and so does its download of rows."
        )
        raise InputError("not_available", detail, status=404)
    return result, orjson.loads(record.metadata)
