"""What it takes to get a result's numbers again."""

import hashlib
from functools import cache
from importlib.metadata import version

import numpy as np
import polars as pl

from booteval.arrays import Array
from booteval.resampling.scheme import Scheme
from booteval.schema.request import JobFields
from booteval.schema.result import Provenance
from booteval.tables.table import Tables


@cache
def installed_version(package: str) -> str:
    """A package's version, which takes milliseconds to look up."""
    return version(package)


def provenance(
    request: JobFields, tables: Tables, scheme: Scheme, n_resamples: int, *packages: str
) -> Provenance:
    """`packages` are those that shape this job's numbers, beyond the ones that shape every job's."""
    digests = sorted({table.sha256 for table in tables.values()})
    return Provenance(
        seed=request.seed,
        n_resamples=n_resamples,
        confidence_level=request.confidence_level,
        scheme=scheme.name,
        block_length=scheme.block_length,
        data_sha256=digests[0]
        if len(digests) == 1
        else hashlib.sha256("".join(digests).encode()).hexdigest(),
        versions={name: installed_version(name) for name in ("booteval", "numpy", "scipy", *packages)},
    )


def digest_of_test_set(truth: Array, ids: pl.DataFrame | None = None) -> str | None:
    """The same for every model's file on one test set. With `ids`, the order of the rows does not matter."""
    if ids is not None:
        order = ids.with_row_index("\n").sort(ids.columns, maintain_order=True).to_series()
        truth = truth[order.to_numpy()] if len(truth) else np.array([ids[order].write_csv()], object)
    if not len(truth):
        return None
    content = repr(truth.tolist()).encode() if truth.dtype == object else np.ascontiguousarray(truth).data
    return hashlib.sha256(content).hexdigest()[:16]
