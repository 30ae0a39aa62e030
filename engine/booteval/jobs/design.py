"""The design of a job whose request states none, from what its losses show. Every kind of job asks here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from booteval.arrays import Array, Floats
from booteval.errors import quote
from booteval.resampling.dependence import is_time_series, repeated_ids, strongest_id
from booteval.resampling.sampling import Sampling
from booteval.schema.request import Block
from booteval.tables.columns import Column


def assume_design(
    sampling: Sampling,
    losses: Callable[[], Iterable[Floats]],
    ids: Sequence[Column] = (),
    labels: Sequence[Array] = (),
    sort_keys: Callable[[], Iterable[Array]] | None = None,
    textbook: bool = False,
) -> Sampling:
    """Clusters by the column among `ids` within which the `losses` are most alike, or else blocks where neighbours are.

    A column that only restates the `labels` is no id. Where an order in time is to be looked for, `sort_keys` gives the
    columns that a file may be sorted by. A `textbook` method, which a request names, gets no blocks unasked.
    """
    groups = repeated_ids(ids, labels)
    series = cache(lambda: list(losses())) if groups else losses
    if name := strongest_id(groups, series):
        return sampling.clustered(groups[name], f"Rows with the same {quote(name)}", by_evidence=True)
    if sampling.count is not None or sort_keys is None or not is_time_series(series, sort_keys):
        return sampling
    alike = "Neighbouring rows have similar errors"
    if textbook:
        return replace(sampling, assumed=f"{alike}, but the named method takes them as independent.")
    return replace(
        sampling, block=Block(), assumed=f"{alike}, so they were resampled in blocks, as a time series."
    )
