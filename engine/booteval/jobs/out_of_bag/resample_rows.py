"""The resamples of an out-of-bag job as row numbers, for a caller who trains elsewhere."""

import numpy as np
import polars as pl

from booteval.errors import InputError
from booteval.jobs.out_of_bag.splits import DEFAULT_RESAMPLES, Splitter
from booteval.jobs.steps import only_table
from booteval.limits import Limits
from booteval.schema.out_of_bag import ResamplesRequest, ResamplesResult
from booteval.tables.table import Tables

MAX_ROW_NUMBERS = 5_000_000
"""Rows times resamples in one answer. The predictions for more would not fit into a request."""


def resamples(request: ResamplesRequest, tables: Tables, limits: Limits) -> ResamplesResult:
    """The very resamples that a job with the same design and seed fits."""
    count = request.n_resamples or DEFAULT_RESAMPLES
    limits.require("max_resamples", count, "resamples", "/n_resamples")
    rows = request.rows or tables[only_table(request, tables)].frame.height
    if rows * count > MAX_ROW_NUMBERS:
        detail = f"{count:,} resamples of {rows:,} rows exceed the limit of {MAX_ROW_NUMBERS:,} row numbers."
        raise InputError(
            "limit_exceeded", f"{detail} Ask for fewer, again with another seed.", "/n_resamples"
        )
    if request.count:
        raise InputError(
            "invalid_resamples", "Row numbers cannot go with count. Repeat the rows instead.", "/count"
        )
    if request.block and not (request.block.length or request.target):
        raise InputError(
            "block_length_required", "Set block.length, or name the target to choose it from.", "/block"
        )
    frame = (
        pl.DataFrame({"row": np.arange(rows)}) if request.rows else tables[only_table(request, tables)].frame
    )
    splitter = Splitter(request, frame, request.target, limits)
    splits = splitter.resamples(range(count))
    return ResamplesResult(
        rows=rows,
        seed=request.seed,
        scheme=splitter.scheme.name,
        block_length=splitter.scheme.block_length,
        resamples=[np.repeat(splitter.source, counts).tolist() for counts in splits.train.astype(np.intp)],
        out_of_bag=[splitter.source[test].tolist() for test in splits.test],
    )
