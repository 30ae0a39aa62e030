"""What it takes to get a result's numbers again."""

import hashlib
import sys
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version

import numpy as np
import polars as pl

from booteval.arrays import Array, Indices
from booteval.resampling.scheme import Scheme
from booteval.schema.request import JobFields
from booteval.schema.result import Provenance
from booteval.tables.hashes import text_hashes
from booteval.tables.table import Tables

_MANY_IDS = 100_000


@cache
def installed_version(package: str) -> str:
    """A package's version, which takes milliseconds to look up."""
    module = sys.modules.get(package) if package in ("numpy", "scipy") else None
    return str(module.__version__) if module else version(package)


def data_digest(tables: Tables) -> str:
    """One table's SHA-256, or that of several tables' digests."""
    digests = sorted({table.sha256 for table in tables.values()})
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def provenance(
    request: JobFields,
    tables: Tables,
    scheme: Scheme,
    n_resamples: int,
    *packages: str,
    assumed: str | None = None,
) -> Provenance:
    """`packages` are those that shape this job's numbers, beyond the ones that shape every job's."""
    return Provenance(
        seed=request.seed,
        n_resamples=n_resamples,
        confidence_level=request.confidence_level,
        scheme=scheme.name,
        assumed=assumed,
        block_length=scheme.block_length and scheme.block_length * scheme.unit_length,
        bundles=scheme.units if scheme.bundled else None,
        data_sha256=data_digest(tables),
        table_versions={name: held for table in tables.values() for name, held in table.versions.items()},
        versions={name: installed_version(name) for name in ("booteval", "numpy", "scipy", *packages)},
    )


def _order_of(ids: pl.DataFrame) -> Indices:
    """An order that depends on the ids alone. Many texts are far quicker to hash than to sort."""
    if ids.height > _MANY_IDS and pl.String in ids.dtypes:
        text = ids.select(pl.concat_str(pl.all(), separator="\n", ignore_nulls=True)).to_series()
        ids = pl.DataFrame({"hash": text_hashes(text)})
    return ids.with_row_index("\n").sort(ids.columns, maintain_order=True).to_series().to_numpy()


def digest_of_test_set(truth: Array, ids: pl.DataFrame | None = None) -> str | None:
    """The same for every model's file on one test set. With `ids`, the order of the rows does not matter."""
    if ids is not None:
        order = _order_of(ids)
        truth = truth[order] if len(truth) else np.array([ids[order].write_csv()], object)
    if not len(truth):
        return None
    content = repr(truth.tolist()).encode() if truth.dtype == object else np.ascontiguousarray(truth).data
    return hashlib.sha256(content).hexdigest()[:16]


def described(schemes: Sequence[Scheme]) -> dict[str, object]:
    """The fields of a provenance that tell of the schemes, where several are crossed."""
    length = schemes[-1].block_length
    return {
        "scheme": " × ".join(scheme.name for scheme in schemes),
        "block_length": length and length * schemes[-1].unit_length,
    }
