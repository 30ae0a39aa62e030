"""NumPy's .npz and .npy files, without pickles."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray

from booteval.errors import InputError, quote
from booteval.limits import Limits
from booteval.tables.frames import require_bytes, require_shape
from booteval.tables.inline import to_frame


def read_npz(archive: zipfile.ZipFile, limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`. Single values, and the list of classes beside a matrix, are left out."""
    require_shape(0, len(archive.infolist()), limits)
    arrays = {}
    for member in archive.infolist():
        with archive.open(member) as file:
            name = member.filename.removesuffix(".npy")
            arrays[name] = _read_array(name, file, limits)
    rows = max((len(array) for array in arrays.values() if array.ndim), default=0)
    widths = {array.shape[1:] for array in arrays.values()} - {(rows,)} | {()}
    return to_frame([(name, array) for name, array in arrays.items() if array.shape not in widths], limits)


def read_npy(path: Path, limits: Limits) -> pl.DataFrame:
    """The frame of a `Table`, from a structured array."""
    with path.open("rb") as file:
        array = _read_array("array", file, limits)
    if not array.dtype.names:
        detail = "A .npy file has no column names. Use numpy.savez(path, y_true=..., y_pred=...)."
        raise InputError("missing_header", detail)
    return to_frame([(name, array[name]) for name in array.dtype.names], limits)


def _read_array(name: str, file: IO[bytes], limits: Limits) -> NDArray[Any]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(
            "pickle_refused",
            f"{quote(name)} holds pickled Python objects, which could run code when read. Save it as "
            "numbers or text, with .astype(float) or .astype(str).",
        )
    require_bytes(math.prod(shape) * max(dtype.itemsize, 1), limits)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
