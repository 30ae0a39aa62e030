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
from booteval.tables.manifest import Manifest, Part
from booteval.tables.storage import Storage
from booteval.tables.summary import summarize
from booteval.tables.table import Table, Tables


class Listing(Pass):
    """`places` are the tables that lie somewhere, and `tables` the job's others."""

    chunk_sizes, seconds = (0,), 0.1

    def __init__(
        self, request: JobRequest, places: Mapping[str, Storage], tables: Tables, limits: Limits
    ) -> None:
        self._request, self._places, self._tables, self._limits = request, places, tables, limits

    def run(self, index: int) -> Chunk:
        request, limits = self._request, self._limits
        alone = (
            len(self._places) + len(self._tables) == 1
        )  # or else a filter must show which items it takes out
        listed = {
            key: Manifest.of(own, limits, request.where if alone else {}) for key, own in self._places.items()
        }
        manifests, met = (
            {key: own for key, (own, _) in listed.items()},
            [n for _, own in listed.values() for n in own],
        )
        if all(manifest.is_parquet for manifest in manifests.values()):
            glances = {key: manifest.glance(limits) for key, manifest in manifests.items()}
            summaries = {key: summarize(table) for key, table in self._tables.items()}
            for key, glance in glances.items():
                summary = summarize(Table(glance, ""))
                columns = [column.model_copy(update={"missing": 0}) for column in summary.columns]
                summaries[key] = summary.model_copy(update={"rows": manifests[key].rows, "columns": columns})
            needed = kinds.check(_without(request, met), summaries, limits)
            manifests = {key: own.narrowed(needed[key], glances[key]) for key, own in manifests.items()}
        found = {key: (own.parts, own.columns, own.row_bytes) for key, own in manifests.items()}
        return {"listing": np.frombuffer(json.dumps([found, met]).encode(), np.uint8)}

    def following(self, merged: Chunk) -> Pass | Plan[Any]:
        found, met = json.loads(merged["listing"].tobytes())
        request, limits = _without(self._request, met), self._limits
        manifests = {
            key: Manifest(self._places[key], [Part(*part) for part in parts], columns, row_bytes)
            for key, (parts, columns, row_bytes) in found.items()
        }
        for manifest in manifests.values():
            if manifest.is_parquet and (excess := _excess(manifest, limits)):
                from booteval.jobs.large.survey import Survey
                from booteval.jobs.large.table import LargeTable

                return Survey(
                    LargeTable.of(request, manifest, limits, excess, len(manifests) + len(self._tables))
                )
        tables = {key: manifest.whole(limits) for key, manifest in manifests.items()}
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
