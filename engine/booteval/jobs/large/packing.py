"""Data frames as the arrays of a chunk."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl

from booteval.jobs.steps import Chunk


def packed(name: str, frames: Sequence[pl.DataFrame]) -> Chunk:
    """Those that have rows, under a name."""
    files = [frame.write_ipc_stream(None, compression="zstd").getvalue() for frame in frames if frame.height]
    return {
        name: np.frombuffer(b"".join(files), np.uint8),
        f"{name} sizes": np.array(list(map(len, files)), np.int64),
    }


def unpacked(name: str, merged: Chunk) -> list[pl.DataFrame]:
    """The frames of all chunks, in order."""
    files = np.split(merged[name], np.cumsum(merged[f"{name} sizes"]))[:-1]
    return [pl.read_ipc_stream(io.BytesIO(file.tobytes())) for file in files]
