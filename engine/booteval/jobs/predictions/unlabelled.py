"""How a predictions job's rows came to be labelled, and what follows: their weights, the pool, and any bias."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from booteval.arrays import Bools, Floats, Indices
from booteval.errors import InputError
from booteval.jobs.labelling import outcomes
from booteval.jobs.labelling.bias import chance_of_an_answer, is_biased
from booteval.jobs.labelling.pool import Pool, pool_serves, thinned
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.encoding import Batch, label_chances
from booteval.metrics.own.corrected import GOLD, TRUSTED
from booteval.resampling.sampling import Sampling
from booteval.tables.columns import Column

_BIASED = (
    "The labelled rows clearly differ from the unlabelled ones in their predictions, so they do not stand for them."
    " Label random rows, or those that choose_rows picks; or state label_chance or strata, if that explains it."
)
_UNANSWERED = "The chosen rows that still lack a label clearly differ from the labelled ones. Label them too."


@dataclass(frozen=True)
class Labelling:
    """What the unlabelled rows tell a job."""

    weight: Floats | None = None
    """For each labelled row, the inverse of its chance of having a label."""
    pool: Pool | None = None
    """Where intervals can draw on it."""
    chosen: bool = False
    """Whether the rows were chosen with known chances."""
    biased: str = ""
    """Why the labelled rows cannot stand for the others."""

    def applied(self, batch: Batch) -> Batch:
        """The batch with these weights. Those of a judge's trusted rows are shares of the heaviest."""
        if self.weight is None:
            return batch
        if GOLD in batch.samples[0].columns:
            trusted = np.zeros(len(batch.samples[0]))
            trusted[_trusted(batch)] = self.weight / self.weight.max()
            return replace(batch, samples=[s.with_columns(**{TRUSTED: trusted}) for s in batch.samples])
        weight = self.weight * (1 if batch.sampling.weight is None else batch.sampling.weight)
        scaled = weight / np.average(weight, weights=batch.sampling.count) if np.ptp(weight) else None
        samples = [replace(sample, weight=scaled) for sample in batch.samples]
        return replace(batch, sampling=replace(batch.sampling, weight=scaled), samples=samples)


def read_labelling(batch: Batch, task: str, stands_for: Floats | None = None) -> Labelling:
    """`stands_for` says how many rows of a large table each of a pilot sample's does."""
    table, request = batch.table, batch.table.request
    chance, others = label_chances(table), batch.unlabelled
    rows = np.arange(table.base.height) if batch.sampling.kept is None else batch.sampling.kept
    judged = GOLD in batch.samples[0].columns
    if judged:
        trusted = _trusted(batch)
        rows, others = rows[trusted], rows[~trusted]
    if chance is not None and (stands_for is not None or request.count):
        detail = (
            "label_chance needs a table that fits in memory, and no count. The chosen rows alone will do."
        )
        raise InputError("unsupported_combination", detail, "/label_chance")
    if not (judged or task in (*outcomes.TASKS, "multilabel")) or not len(rows):
        return Labelling() if chance is None else Labelling(1 / chance[rows], chosen=True)
    if chance is None:
        return _unplanned(batch, task, rows, others, stands_for) if len(others) else Labelling()

    weight, biased, waiting = 1 / chance[rows], "", others[~np.isnan(chance[others])]
    every = np.append(weight, 1 / chance[waiting])
    if len(waiting) == len(others) and _add_up(weight, len(every), 2 * np.sqrt(np.sum(every - 1))):
        waiting = others[:0]  # the rows that were not chosen have their chances too
    if len(waiting):
        chosen = _pool(batch, rows, waiting, thin=False)
        weight = weight / chance_of_an_answer(chosen, chance[np.append(rows, waiting)])
        biased = _UNANSWERED * is_biased(chosen)
    pool = _pool(batch, rows, others)
    if len(waiting) < len(others) and is_biased(pool, weight):
        biased = biased or _BIASED
    error = float(pool.mass.sum() * np.sqrt(weight @ (weight - 1)) / weight.sum())
    if len(waiting) == len(others) or not _add_up(weight, pool.mass.sum(), error):
        pool = pool.first(len(rows))  # the table lacks rows that were not chosen
    usable = task in outcomes.TASKS and pool_serves(request, chosen=True)
    tells_more = len(pool) > len(rows) or np.ptp(weight) > 0
    return Labelling(weight, pool if usable and tells_more else None, True, biased)


def _add_up(weight: Floats, rows: float, error: float) -> bool:
    """Whether the labelled rows stand for so many rows, to within two of this standard `error`."""
    return bool(abs(weight.sum() - rows) <= 2 * error + 1)


def _unplanned(
    batch: Batch, task: str, rows: Indices, others: Indices, stands_for: Floats | None
) -> Labelling:
    """Without chances, the labelled rows must be a random sample, unless their weights or their strata explain them."""
    table, request = batch.table, batch.table.request
    if request.count:
        stands_for = np.nan_to_num(Column.of(table.base, request.count, "/count").numbers(), nan=1)
    pool = _pool(batch, rows, others, stands_for)
    count = np.maximum(pool.mass, 1) if request.count else None
    if not is_biased(pool, None, count):
        usable = task in outcomes.TASKS and pool_serves(request, chosen=False)
        return Labelling(pool=pool if usable and stands_for is None else None)
    weight = batch.sampling.weight
    if weight is not None and len(weight) == len(rows) and not is_biased(pool, weight, count):
        return Labelling()
    if request.strata and weight is None:
        stratum = Column.of(table.base, request.strata, "/strata").codes()[0] + 1
        mass = np.ones(len(stratum)) if stands_for is None else stands_for
        seen, unseen = (np.bincount(stratum[each], mass[each], stratum.max() + 1) for each in (rows, others))
        weight = 1 + unseen[stratum[rows]] / np.maximum(seen[stratum[rows]], 1e-300)
        # A large table's batches cannot be weighted by what only its pilot sample shows.
        if (stands_for is None or request.count) and not is_biased(pool, weight, count):
            return Labelling(weight)
    return Labelling(biased=_BIASED)


def _trusted(batch: Batch) -> Bools:
    """The rows on which a judge was checked. Where they were chosen, every model needs a trusted score there."""
    trusted = np.array([sample[TRUSTED] > 0 for sample in batch.samples])
    if (chance := label_chances(batch.table)) is None:
        return np.asarray(trusted.any(axis=0))
    both: Bools = trusted.all(axis=0) & ~np.isnan(
        chance if batch.sampling.kept is None else chance[batch.sampling.kept]
    )
    return both


def _pool(
    batch: Batch, rows: Indices, others: Indices, stands_for: Floats | None = None, thin: bool = True
) -> Pool:
    rng, classes = np.random.default_rng(batch.table.request.seed), batch.samples[0].n_classes
    some = thinned(others, len(rows), classes, rng) if thin else others
    places = np.append(rows, some)
    mass = np.ones(len(places)) if stands_for is None else stands_for[places]
    mass[len(rows) :] *= len(others) / max(len(some), 1)
    return Pool(
        [sample.take(places) for sample in batch.every_row], len(rows), mass, clusters_of(batch.table, places)
    )


def clusters_of(table: Arrangement, rows: Indices) -> Indices | None:
    """The stated cluster of these rows, unless some lack one."""
    design = table.request.model_copy(update={"weight": None, "count": None, "strata": None, "block": None})
    with suppress(InputError):
        return Sampling.read(design, table.base, rows).cluster if design.cluster else None
    return None
