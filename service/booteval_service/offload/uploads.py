"""Spooled bodies: files to store, and JSON that is too large for the API process."""

import tempfile
from pathlib import Path

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from booteval.errors import InputError
from booteval.limits import MIB
from booteval.schema.job import Dataset
from booteval.schema.out_of_bag import ResamplesRequest
from booteval.schema.validation import validate
from booteval.tables.inline import from_python
from booteval.tables.readers.files import read_file
from booteval.tables.table import INLINE, Table
from booteval_workers import parsing, submission
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import blobs, datasets
from booteval_workers.store.connection import Store
from booteval_workers.store.record import Record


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
    from booteval.jobs.out_of_bag import resample_rows

    request = validate(ResamplesRequest, parsing.decode(path.read_bytes(), store.settings))
    tables: dict[str, Table] = {}
    if request.dataset:
        names = [column.name for column in datasets.get(store, owner, request.dataset).columns]
        tables[request.dataset] = datasets.Loader(store).table(request.dataset, names)
    elif request.data is not None:
        tables[INLINE] = from_python(request.data, store.settings)
    return resample_rows.resamples(request, tables, store.settings).model_dump_json().encode()
