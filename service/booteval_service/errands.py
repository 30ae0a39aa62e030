"""What the helper subprocesses do. Each errand takes the store and the caller's name first."""

import tempfile
from pathlib import Path
from typing import Literal

import orjson
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from booteval.errors import InputError
from booteval.limits import MIB
from booteval.schema.job import Dataset
from booteval.schema.out_of_bag import OutOfBagResult, ResamplesRequest
from booteval.schema.predictions import PredictionsResult
from booteval.schema.presentable import ExportFormat, PlotFormat
from booteval.tables.files import read_file
from booteval.tables.inline import from_python
from booteval.tables.table import INLINE, Table
from booteval_workers import parsing, submission
from booteval_workers.settings import Settings
from booteval_workers.store import blobs, datasets, jobs
from booteval_workers.store.connection import Store
from booteval_workers.store.record import Record

FrameFormat = Literal["csv", "parquet"]


def rehearse(settings: Settings) -> None:
    """Load what the first upload would otherwise wait for."""
    blobs.pack_frame(from_python({"y_true": [0, 1]}, settings).frame)


def add_dataset(store: Store, owner: str, path: Path, content_type: str, charset: str | None) -> Dataset:
    """Read a spooled upload and store it."""
    media_type, options = parse_options_header(content_type)
    if media_type.lower() == b"multipart/form-data":
        path, options = _form_file(path, options.get(b"boundary", b""))
    charset = charset or options.get(b"charset", b"").decode("latin-1") or None
    # The reader's temporary files go beside the upload, where the API removes them even if we are killed.
    usual, tempfile.tempdir = tempfile.tempdir, str(path.parent)
    try:
        return datasets.add(store, owner, read_file(path, store.settings, charset))
    finally:
        tempfile.tempdir = usual


def _form_file(body: Path, boundary: bytes) -> tuple[Path, dict[bytes, bytes]]:
    """Copy a form's field `file` beside the body. Also gives the options of that field's content type."""
    header = bytearray()
    headers: dict[bytes, dict[bytes, bytes]] = {}
    files: list[dict[bytes, bytes]] = []
    ended: list[bool] = []

    def end_header() -> None:
        name, _, value = bytes(header).partition(b":")
        headers[name.lower()] = parse_options_header(value)[1]
        header.clear()

    def is_file() -> bool:
        return headers.get(b"content-disposition", {}).get(b"name") == b"file"

    with body.open("rb") as source, body.with_name("file").open("wb") as target:
        callbacks = {
            "on_part_begin": headers.clear,
            "on_header_field": lambda data, start, end: header.extend(data[start:end]),
            "on_header_value": lambda data, start, end: header.extend(
                b":" * (b":" not in header) + data[start:end]
            ),
            "on_header_end": end_header,
            "on_part_data": lambda data, start, end: is_file() and target.write(data[start:end]),
            "on_part_end": lambda: files.append(headers.get(b"content-type", {})) if is_file() else None,
            "on_end": lambda: ended.append(True),
        }
        try:
            parser = MultipartParser(boundary, callbacks)  # type: ignore[arg-type]
            while block := source.read(MIB):
                parser.write(block)
        except FormParserError:
            ended.clear()
    if len(files) != 1 or not ended:
        detail = (
            "A multipart body must be whole, and hold one field named 'file'. Or send the file as the body."
        )
        raise InputError("invalid_form", detail, status=400)
    return body.with_name("file"), files[0]


def submit(store: Store, owner: str, path: Path, idempotency_key: str | None) -> tuple[str, Record]:
    """Queue the job in a spooled body."""
    return submission.submit(store, owner, path.read_bytes(), idempotency_key)


def resamples(store: Store, owner: str, path: Path) -> bytes:
    """The resampling plan that a spooled body asks for, as JSON."""
    from booteval.oob import handout

    request = parsing.validate(ResamplesRequest, parsing.decode(path.read_bytes(), store.settings))
    tables: dict[str, Table] = {}
    if request.dataset:
        names = [column.name for column in datasets.get(store, owner, request.dataset).columns]
        tables[request.dataset] = datasets.Loader(store).table(request.dataset, names)
    elif request.data is not None:
        tables[INLINE] = from_python(request.data, store.settings)
    return handout.resamples(request, tables, store.settings).model_dump_json().encode()


def download(store: Store, owner: str, job_id: str, name: str, format: FrameFormat) -> bytes:
    """A job's `replicates` or `rows`."""
    from booteval.report.exports import frame_bytes

    key = f"files:{job_id}"
    has_replicates, present = store.read(key, "replicates", name)
    if not has_replicates:
        detail = "This job's downloads are no longer stored (BOOTEVAL_DOWNLOAD_TTL_SECONDS). Submit it again."
        raise InputError("download_expired", detail, status=410)
    if not present:
        raise InputError(
            "no_rows", "Only an out-of-bag job, or one with runs, has per-row output.", status=404
        )
    return frame_bytes(blobs.unpack_frame(*blobs.read(store, key, [name])), format)


def report(store: Store, owner: str, job_id: str) -> str:
    """A job's report."""
    from booteval.report.page import render_report

    return render_report(*_result(store, owner, job_id))


def plot(store: Store, owner: str, job_id: str, name: str, format: PlotFormat) -> bytes:
    """One of the plots of a job's report."""
    from booteval.report.plots import render_plot

    return render_plot(_result(store, owner, job_id)[0], name, format)


def export(store: Store, owner: str, job_id: str, format: ExportFormat) -> tuple[bytes, str]:
    """A job's result in another tool's format, and its media type."""
    from booteval.report import exports

    result, metadata = _result(store, owner, job_id)
    return exports.export(result, format, metadata)


def _result(
    store: Store, owner: str, job_id: str
) -> tuple[PredictionsResult | OutOfBagResult, dict[str, str]]:
    record = jobs.get(store, owner, job_id)
    model = PredictionsResult if record.kind == b"predictions" else OutOfBagResult
    return model.model_validate_json(record.result or b""), orjson.loads(record.metadata)
