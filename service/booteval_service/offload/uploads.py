"""Spooled bodies: files to store, and JSON that is too large for the API process."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from booteval.errors import InputError
from booteval.limits import MIB
from booteval.schema.job import Dataset
from booteval.schema.out_of_bag import ResamplesRequest
from booteval.schema.validation import validate
from booteval.tables.inline import from_python
from booteval.tables.options import ReadOptions
from booteval.tables.readers.files import read_file
from booteval.tables.table import INLINE, Table
from booteval_workers import parsing, submission
from booteval_workers.store import datasets
from booteval_workers.store.connection import Store

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def refusing_a_full_disk() -> Iterator[None]:
    """Answer 503 when the block fails for want of disk space, whatever error a library makes of that."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause and not (isinstance(cause, OSError) and cause.errno in NO_ROOM):
            cause = cause.__cause__ or cause.__context__
        if cause is None:
            raise
        detail = "The service has no disk space for this body. Try again later."
        raise InputError("storage_full", detail, status=503) from None


def add_dataset(
    store: Store, owner: str, path: Path, content_type: str, charset: str | None, header: bool
) -> Dataset:
    """Read a spooled upload and store it."""
    # Temporary files go beside the upload, where the API removes them even if this process is killed.
    usual, tempfile.tempdir = tempfile.tempdir, str(path.parent)
    try:
        with refusing_a_full_disk():
            if parse_options_header(content_type)[0].lower() == b"multipart/form-data":
                path, content_type = _form_file(path, content_type)
            named = parse_options_header(content_type)[1].get(b"charset", b"").decode("latin-1")
            table = read_file(path, store.settings, ReadOptions(charset or named or None, header))
    finally:
        tempfile.tempdir = usual
    return datasets.add(store, owner, table)


def _form_file(body: Path, content_type: str) -> tuple[Path, str]:
    """A form's field `file` as a file beside the body, and that field's content type."""
    target, types, ended = body.with_name("file"), [], []

    def keep(part: Field | File) -> None:
        if part.field_name == b"file":
            types.append(part.content_type or "")
            if isinstance(part, Field):
                target.write_bytes(part.value or b"")
            elif part.actual_file_name:
                os.replace(part.actual_file_name, target)
            else:  # an empty one never reaches the disk
                target.touch()
        part.close()

    boundary = parse_options_header(content_type)[1].get(b"boundary")
    on_disk = {"MAX_MEMORY_FILE_SIZE": 0, "UPLOAD_DELETE_TMP": False}
    with suppress(FormParserError), body.open("rb") as source:
        parser = FormParser(
            "multipart/form-data", keep, keep, lambda: ended.append(True), boundary, config=on_disk
        )
        while block := source.read(MIB):
            parser.write(block)
    if len(types) != 1 or not ended:
        detail = (
            "A multipart body must be whole, and hold one field named 'file'. Or send the file as the body."
        )
        raise InputError("invalid_form", detail, status=400)
    return target, types[0]


def submit(
    store: Store, owner: str, path: Path, idempotency_key: str | None, job_id: str
) -> submission.Accepted:
    """Queue the job in a spooled body."""
    return submission.submit(store, owner, path.read_bytes(), idempotency_key, job_id=job_id)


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
