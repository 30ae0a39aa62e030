"""The first pass: pin the files, find the columns that the job needs, and see whether they fit in memory."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from booteval.errors import TooLarge
from booteval.jobs import kinds
from booteval.jobs.steps import Chunk, Pass, Plan
from booteval.limits import Limits
from booteval.schema.kinds import JobRequest
from booteval.tables.frames import CELL_BYTES
from booteval.tables.listing import list_files
from booteval.tables.manifest import Manifest, PinnedFile, keep_partitions
from booteval.tables.options import USUAL, ReadOptions
from booteval.tables.storage import Storage
from booteval.tables.summary import summarize
from booteval.tables.table import Table, Tables, require_sound


class ListingPass(Pass):
    """`places` are the tables that lie somewhere, `options` say how to read them, and `tables` are the others."""

    chunk_sizes, seconds = (0,), 0.1

    def __init__(
        self,
        request: JobRequest,
        places: Mapping[str, Storage],
        tables: Tables,
        limits: Limits,
        options: Mapping[str, ReadOptions] | None = None,
    ) -> None:
        self._options = options or {}
        self._request, self._places, self._tables, self._limits = request, places, tables, limits

    def run(self, index: int) -> Chunk:
        is_alone = len(self._places) + len(self._tables) == 1  # or else pairing must see what where takes out
        manifests, met = {}, list[str]()
        for key, storage in self._places.items():
            listed = list_files(storage, self._limits)
            if is_alone:
                listed, met = keep_partitions(storage, listed, self._request.where)
            manifests[key] = Manifest.of(storage, listed)
        if all(manifest.is_parquet for manifest in manifests.values()):
            manifests = self._narrowed(manifests, _without(self._request, met))
        stored = {key: (m.parts, m.columns, m.row_bytes, m.versions) for key, m in manifests.items()}
        return {"listing": np.frombuffer(json.dumps([stored, met]).encode(), np.uint8)}

    def _narrowed(self, manifests: dict[str, Manifest], request: JobRequest) -> dict[str, Manifest]:
        """With only the columns that the request needs, which is checked against each table's first rows."""
        first_rows = {key: manifest.first_rows(self._limits) for key, manifest in manifests.items()}
        summaries = {key: summarize(table) for key, table in self._tables.items()}
        for key, frame in first_rows.items():
            summary = summarize(Table(frame, ""))
            columns = [column.model_copy(update={"missing": 0}) for column in summary.columns]
            summaries[key] = summary.model_copy(update={"rows": manifests[key].rows, "columns": columns})
        needed = kinds.check(request, summaries, self._limits)
        for key, manifest in manifests.items():
            require_sound(needed[key], manifest.faulty_columns)
        return {key: manifest.narrowed(needed[key], first_rows[key]) for key, manifest in manifests.items()}

    def following(self, merged: Chunk) -> Pass | Plan[Any]:
        stored, met = json.loads(merged["listing"].tobytes())
        request, limits = _without(self._request, met), self._limits
        manifests = {
            key: Manifest(self._places[key], [PinnedFile(*part) for part in parts], *rest)
            for key, (parts, *rest) in stored.items()
        }
        for manifest in manifests.values():
            if manifest.is_parquet and (excess := _excess(manifest, limits)):
                from booteval.jobs.large.items import first_pass
                from booteval.jobs.large.table import LargeTable

                return first_pass(
                    LargeTable.of(request, manifest, limits, excess, len(manifests) + len(self._tables))
                )
        tables = {
            key: manifest.whole(limits, self._options.get(key, USUAL)) for key, manifest in manifests.items()
        }
        return kinds.plan(request, {**self._tables, **tables}, limits)


def _without(request: JobRequest, met: list[str]) -> JobRequest:
    """The request without the conditions that whole partitions meet."""
    return request.model_copy(update={"where": {k: v for k, v in request.where.items() if k not in met}})


def _excess(manifest: Manifest, limits: Limits) -> str | None:
    """Which limit keeps a table out of memory, as a sentence."""
    size = manifest.rows * max(manifest.row_bytes, CELL_BYTES * len(manifest.columns))
    try:
        limits.require("max_rows", manifest.rows, "rows")
        limits.require("max_decompressed_bytes", size, "bytes of unpacked data")
    except TooLarge as error:
        return error.detail
    return None
