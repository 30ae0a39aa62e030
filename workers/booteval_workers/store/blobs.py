"""Large values, kept in pieces so that no one command holds Redis up.

A blob called NAME is the fields `NAME/0`, `NAME/1`, … of a hash, and `NAME`, which counts them.
"""

import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import orjson
import polars as pl
import redis

from booteval.errors import InputError
from booteval.jobs.steps import Chunk
from booteval.limits import MIB
from booteval_workers.store.connection import Store

PIECE_BYTES = MIB
"""The least that Redis's `proto-max-bulk-len` can be."""
BATCH_BYTES = 4 * MIB
COUNTER = "resample"
QUICK_BYTES = MIB // 8
"""A download this small belongs to a job for which the better compression would take noticeable time."""
Blobs = Iterable[tuple[str, bytes]]


def send_ahead(blobs: Blobs, send: Callable[[dict[str, bytes]], object]) -> dict[str, bytes]:
    """`send` the fields of blobs in batches, and return the last batch, which belongs in the commit."""
    batch: dict[str, bytes] = {}
    counts: dict[str, bytes] = {}
    size = 0
    for name, blob in blobs:
        starts = range(0, len(blob), PIECE_BYTES)
        counts[name] = b"%d" % len(starts)
        for number, start in enumerate(starts):
            piece = blob[start : start + PIECE_BYTES]
            if size + len(piece) > BATCH_BYTES:
                send(batch)
                batch, size = {}, 0
            batch[f"{name}/{number}"] = piece
            size += len(piece)
    return batch | counts


def admit(store: Store, operation: str, arguments: Mapping[str, object], key: str, blobs: Blobs) -> Any:
    """Store a caller's blobs under `key` through an operation that adopts them, or leave nothing."""
    staged, size, quota = 0, 0, store.settings.max_stored_bytes

    def send(name: str, batch: dict[str, bytes]) -> Any:
        nonlocal staged, size
        added = sum(map(len, batch.values()))
        size += added
        room = {"key": key, "staged": staged, "batch": added, "bytes": size, "quota": quota}
        answer = store.run(name, {**arguments, **room}, batch)
        staged += len(batch)
        return answer

    try:
        return send(operation, send_ahead(blobs, lambda batch: send("intake.stage", batch)))
    finally:
        if size > BATCH_BYTES:
            with suppress(redis.RedisError):
                store.run("intake.unstage", {"key": key})


def read(store: Store, key: str, names: Sequence[str]) -> Iterator[bytes]:
    """The named blobs of a hash, one at a time."""
    step = BATCH_BYTES // PIECE_BYTES
    for group in (names[start : start + step] for start in range(0, len(names), step)):
        heads = store.read(key, *group, *(f"{name}/0" for name in group))
        for name, count, first in zip(group, heads, heads[len(group) :], strict=False):
            rest, pieces = [f"{name}/{number}" for number in range(1, int(count or 0))], [first]
            for start in range(0, len(rest), step):
                pieces += store.read(key, *rest[start : start + step])
            if count is None or None in pieces:
                raise InputError("data_gone", "The stored data has expired or been deleted.", status=410)
            yield b"".join(pieces)


def pack_frame(frame: pl.DataFrame, compression: Literal["zstd", "lz4"] = "zstd") -> bytes:
    """A frame as a compressed Arrow stream."""
    buffer = io.BytesIO()
    frame.write_ipc_stream(buffer, compression=compression)
    return buffer.getvalue()


def unpack_frame(blob: bytes) -> pl.DataFrame:
    """The inverse of `pack_frame`."""
    return pl.read_ipc_stream(blob)


def pack_download(frame: pl.DataFrame) -> bytes:
    """A first column that only counts the rows would take most of the time and space, so it is stored empty."""
    if frame.columns[0] == COUNTER and np.array_equal(frame[COUNTER].to_numpy(), np.arange(frame.height)):
        frame = frame.clone().replace_column(0, pl.Series(COUNTER, [None]).new_from_index(0, frame.height))
    return pack_frame(frame, "lz4" if frame.estimated_size() <= QUICK_BYTES else "zstd")


def unpack_download(blob: bytes) -> pl.DataFrame:
    """The inverse of `pack_download`."""
    frame = unpack_frame(blob)
    is_counter = frame.schema.get(COUNTER) == pl.Null
    return frame.with_columns(pl.int_range(pl.len()).alias(COUNTER)) if is_counter else frame


def pack_chunk(chunk: Chunk) -> bytes:
    """A line of JSON with each array's name, type and shape, and then their bytes."""
    header = orjson.dumps([(name, array.dtype.str, array.shape) for name, array in chunk.items()])
    return b"".join([header, b"\n", *(array.tobytes() for array in chunk.values())])


def unpack_chunk(blob: bytes) -> Chunk:
    """The inverse of `pack_chunk`."""
    offset = blob.index(b"\n") + 1
    chunk: Chunk = {}
    for name, dtype, shape in orjson.loads(blob[:offset]):
        chunk[name] = np.frombuffer(blob, dtype, math.prod(shape), offset).reshape(shape).copy()
        offset += chunk[name].nbytes
    return chunk
