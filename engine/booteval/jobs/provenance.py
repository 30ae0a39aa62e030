"""What it takes to get a result's numbers again."""

import hashlib
from functools import cache
from importlib.metadata import version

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
