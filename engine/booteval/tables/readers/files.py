"""A file to a table. The format is found from the content, never from the name."""

import bz2
import codecs
import errno
import gzip
import hashlib
import json
import lzma
import re
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from booteval.errors import InputError, quote, quote_all
from booteval.limits import MIB, Limits
from booteval.tables.background import in_background
from booteval.tables.frames import FEWER_COLUMNS, not_a_table, require_bytes
from booteval.tables.options import USUAL, ReadOptions
from booteval.tables.paths import PARQUET_MARK, open_file
from booteval.tables.readers.conll_files import is_conll, read_conll
from booteval.tables.readers.delimited import read_delimited
from booteval.tables.readers.inspect_logs import is_inspect_archive, read_inspect_archive
from booteval.tables.readers.json_files import read_json
from booteval.tables.readers.no_tables import (
    SEND_INSTEAD,
    is_binary,
    is_prose_only,
    pickle_refused,
    refuse_messages,
    refuse_other_formats,
    refuse_summaries,
    unsupported,
)
from booteval.tables.readers.numpy_files import read_npy, read_npz
from booteval.tables.readers.trec_files import read_trec, trec_layout
from booteval.tables.table import Table


def _open_zstd(path: Path) -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.open(path)


_COMPRESSIONS: dict[bytes, tuple[str, Callable[[Path], Any]]] = {
    rb"\x1f\x8b": ("gzip", gzip.open),
    rb"BZh[1-9]1AY": ("bzip2", bz2.open),
    rb"\xfd7zXZ\x00": ("xz", lzma.open),
    rb"\x28\xb5\x2f\xfd": ("Zstandard", _open_zstd),
}
_ARROW = rb"PAR1[\x00-\x1f]|ARROW1\x00|\xff\xff\xff\xff"
_NO_ROWS = ("ragged_row", "missing_header", "malformed_csv", "duplicate_column")
_JSON = re.compile(r"""\s*(?:(?://|```).*\n\s*)?(\{\s*["'}]|\[\s*[\[\]{"0-9])""")


def read_file(path: str | PathLike[str], limits: Limits, options: ReadOptions = USUAL) -> Table:
    """Read a file of any supported format."""
    path = Path(path)
    file = open_file(path)

    def digest() -> str:
        with file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    sha256 = in_background(digest, path.stat().st_size)
    return Table(_read(path, limits, replace(options, path=path.absolute()), layers=2), sha256())


def _read(path: Path, limits: Limits, options: ReadOptions, layers: int) -> pl.DataFrame:
    """`layers` is how many compressed files may still be inside one another."""
    with path.open("rb") as file:
        start = file.read(4096)
    if not (options.wanted and start.startswith(PARQUET_MARK)):  # there, only the columns that are read count
        require_bytes(path.stat().st_size, limits)
    for magic, (name, unpack) in _COMPRESSIONS.items():
        if re.match(magic, start):
            with blaming_damage(name), unpack(path) as stream:
                return _read_packed(stream, limits, options, layers)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with blaming_damage("zip, .xlsx or .npz"), zipfile.ZipFile(path) as archive:
            return _read_archive(path, archive, limits, options, layers)
    if re.match(_ARROW, start):
        from booteval.tables.readers.arrow_files import read_arrow, read_parquet

        name, read = ("Parquet", read_parquet) if start.startswith(PARQUET_MARK) else ("Arrow", read_arrow)
        with blaming_damage(name):
            return read(path, limits, options)
    if start.startswith(b"\x93NUMPY"):
        with blaming_damage(".npy"):
            return read_npy(path, limits)
    refuse_other_formats(start)
    with blaming_damage("text"):
        return _read_text(path, limits, options)


@contextmanager
def blaming_damage(name: str) -> Iterator[None]:
    """Parsers fail on damaged bytes with errors of every class."""
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        detail = (
            f"Reading the file takes more memory than there is. It is damaged or too large. {FEWER_COLUMNS}"
        )
        raise InputError("limit_exceeded", detail) from None
    except (Exception, pl.exceptions.PanicException) as error:
        if isinstance(error, OSError) and (error.errno not in (None, errno.EINVAL) or "AWS" in str(error)):
            raise  # the disk or S3 has failed
        detail = f"The file starts as {name}, but it is damaged or cut short. Save or copy it again."
        raise InputError("damaged_file", detail) from error


def _read_packed(stream: Any, limits: Limits, options: ReadOptions, layers: int) -> pl.DataFrame:
    if not layers:
        raise unsupported("The file is compressed several times over.")
    with tempfile.TemporaryDirectory(prefix="booteval-") as folder:
        path = Path(folder, "unpacked")
        with path.open("wb") as file:
            while block := stream.read(MIB):
                require_bytes(file.tell() + len(block), limits)
                file.write(block)
        return _read(path, limits, options, layers - 1)


def _read_archive(
    path: Path, archive: zipfile.ZipFile, limits: Limits, options: ReadOptions, layers: int
) -> pl.DataFrame:
    require_bytes(sum(member.file_size for member in archive.infolist()), limits)
    names = [
        name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")
    ]
    if "xl/workbook.xml" in names:
        from booteval.tables.readers.workbook import read_workbook

        return read_workbook(path, archive, limits, options)
    if is_inspect_archive(names):
        return read_inspect_archive(path, limits)
    if all(name.endswith(".npy") for name in names):
        return read_npz(archive, limits)
    if any(name.endswith(".pkl") for name in names):  # as torch.save writes
        raise pickle_refused()
    if len(names) > 1:
        raise unsupported(f"The file is an archive of several files: {quote_all(names)}.")
    if archive.getinfo(names[0]).flag_bits & 1:
        raise unsupported("The file is an archive with a password.")
    with archive.open(names[0]) as stream:
        return _read_packed(stream, limits, options, layers)


def encoding_of(start: bytes, charset: str | None) -> str:
    """The charset that a byte-order mark states, or else the one that the caller named, or else UTF-8."""
    if start.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        return json.detect_encoding(start)
    return charset or "utf-8"


def _read_text(path: Path, limits: Limits, options: ReadOptions) -> pl.DataFrame:
    with path.open("rb") as binary:
        first_bytes = binary.read(4096)
    charset, encoding = options.charset, encoding_of(first_bytes, options.charset)

    def open_text() -> TextIO:
        return path.open(encoding=encoding)

    try:
        open_text().close()
    except (LookupError, ValueError):
        detail = f"{quote(charset)} is not a charset. Examples are utf-8, utf-16 and windows-1252."
        raise InputError("unknown_charset", detail) from None
    try:
        with open_text() as file:
            start = file.read(4096)
        if start.count("\x00") > 1:  # UTF-16 and most binary formats
            raise UnicodeError
        if _is_arff(open_text):
            from booteval.tables.readers.arff_files import read_arff

            return read_arff(open_text, limits, options)
        refuse_summaries(start)
        if _JSON.match(start):
            return read_json(open_text, limits, options)
        if options.header and (layout := trec_layout(start)):
            return read_trec(path.read_text(encoding), layout, limits)
        if is_conll(start):
            return read_conll(path.read_text(encoding), limits)
        return _read_rows(open_text, start, limits, options)
    except UnicodeError:
        if is_binary(first_bytes):
            raise unsupported("The file is not text, and in no format of tables that is read.") from None
        raise InputError(
            "wrong_charset",
            f"The file is not {quote(charset) if charset else 'UTF-8'} text. Save it as UTF-8, or name its "
            f"charset, such as windows-1252 or utf-16. If it is not text: {SEND_INSTEAD}",
        ) from None


def _read_rows(
    open_text: Callable[[], TextIO], start: str, limits: Limits, options: ReadOptions
) -> pl.DataFrame:
    """Delimited text, unless the file is no table at all."""
    refuse_messages(start)
    try:
        return read_delimited(open_text, limits, options)
    except InputError as error:
        if error.code in _NO_ROWS and is_prose_only(start):
            raise not_a_table(start.strip().partition("\n")[0]) from None
        raise


def _is_arff(open_text: Callable[[], TextIO]) -> bool:
    with open_text() as file:
        lines = (line.strip() for line in iter(lambda: file.readline(MIB), ""))
        return next((line for line in lines if line[:1] not in "%"), "").lower().startswith("@relation")
