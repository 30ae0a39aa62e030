"""An out-of-bag job as chunks of fits: on the full data, the resamples, the folds and the hold-outs."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from booteval.arrays import Bools
from booteval.jobs.out_of_bag import row_sums
from booteval.jobs.out_of_bag.curves import CURVE_FITS, trace
from booteval.jobs.out_of_bag.estimators.trainer import Trainer
from booteval.jobs.out_of_bag.importance import KINDS, Importances
from booteval.jobs.out_of_bag.learner import FitBatch
from booteval.jobs.out_of_bag.result import finish
from booteval.jobs.out_of_bag.scoring import VIEWS, group_influence, no_information, score_rows, score_splits
from booteval.jobs.out_of_bag.setup import read_setup
from booteval.jobs.out_of_bag.splits import HOLDOUT_REPEATS, PAIRING, Splits
from booteval.jobs.out_of_bag.target import Predicted
from booteval.jobs.steps import SUM, Chunk, Outcome, cut, merge, only_table, require_affordable
from booteval.jobs.subsets import Subset
from booteval.limits import Limits
from booteval.metrics.scorer import distinct_statistics
from booteval.schema.out_of_bag import OutOfBagRequest, OutOfBagResult
from booteval.tables.table import Tables

_BATCH_CELLS = 1 << 17  # predictions in a batch, which then stays in the cache


class OutOfBagPlan:
    """Fits are numbered: -1 for the full data, and from 0 for the rest."""

    holds_interpreter: ClassVar[bool] = True

    def __init__(self, request: OutOfBagRequest, tables: Tables, limits: Limits) -> None:
        self.setup = setup = read_setup(request, tables[only_table(request, tables)].frame, limits)
        self._tables = tables
        self._passes = sum(subset.size.rows for subset in setup.scored.values()) / setup.splitter.rows
        """How often each row is scored."""
        self._resamples = range(setup.n_resamples)
        self._folds = range(self._resamples.stop, self._resamples.stop + (request.cross_validation or 0))
        self._holdouts = range(
            self._folds.stop, self._folds.stop + (HOLDOUT_REPEATS if request.holdout else 0)
        )
        self._batch = max(1, _BATCH_CELLS // setup.splitter.rows // max(1, len(setup.target.labels) // 4))

        fits = self._holdouts.stop + 1
        self.seconds = fits * self._seconds_per_fit()
        remedy = "Use fewer resamples, rows or features, or a smaller model."
        require_affordable(limits, self.seconds, self._memory(), remedy, "/n_resamples")
        sum_bytes = 8 * setup.splitter.rows * self._passes * len(setup.learners) * (3 + len(setup.metrics))
        parts = cut(fits, self.seconds, sum_bytes=sum_bytes)
        self._chunks = [range(part.start - 1, part.stop - 1) for part in parts]
        self.chunk_sizes = [len(_overlap(chunk, self._resamples)) for chunk in self._chunks]

    def _seconds_per_fit(self) -> float:
        setup = self.setup
        rows, sample = setup.splitter.rows, setup.target.sample(setup.target.blank(1, scores=False))
        passes = sum(
            m.statistic.passes(sample, 0) for m in distinct_statistics(setup.metrics) if not m.is_mean
        )
        scoring = rows * (1e-8 + 3e-9 * len(setup.metrics) + 4e-8 * passes)
        scoring *= self._passes * (1 if len(setup.learners) == 1 else 3)
        scoring += 2e-4 * (len(setup.scored) - 1) * len(setup.metrics) / self._batch
        scoring += len(setup.curves) * (1e-3 + 2e-7 * rows) * min(CURVE_FITS / setup.n_resamples, 1)
        seconds = sum(learner.cost.seconds + scoring for learner in setup.learners.values())
        if setup.request.feature_importance and setup.features:
            features, width = len(setup.features.columns), int(setup.features.widths.sum())
            shuffling = len(setup.learners) * (3e-4 + 3e-9 * rows * features * width)
            seconds += shuffling + 0.02 * features * seconds
        return seconds

    def _memory(self) -> float:
        setup = self.setup
        rows, classes, models = setup.splitter.rows, len(setup.target.labels), len(setup.learners)
        fitting = max(learner.cost.bytes for learner in setup.learners.values())
        per_row = 24 * self._passes * models * (3 + 2 * classes + len(setup.metrics)) + 300 + 64 * classes
        per_resample = len(setup.metrics) * len(VIEWS) * len(setup.scored)
        if setup.request.feature_importance and setup.features:
            per_resample += 2 * len(KINDS) * len(setup.features.columns)
        longest = max(map(len, setup.request.resamples or ()), default=0)
        return (
            fitting * max(1, longest / rows) + rows * per_row + 24 * models * setup.n_resamples * per_resample
        )

    def run(self, index: int) -> Chunk:
        return merge(self._pieces(self._chunks[index]))

    def finish(self, merged: Chunk) -> Outcome[OutOfBagResult]:
        return finish(self.setup, merged, self._tables)

    def _pieces(self, fits: range) -> Iterator[Chunk]:
        request, splitter, target = self.setup.request, self.setup.splitter, self.setup.target
        classes = target.values if target.classes else None
        if -1 in fits:
            yield from self._full_fits()
        for places, numbers in self._batches(fits, self._resamples):
            given = request.resamples and request.resamples[places.start : places.stop]
            yield from self._resample_fits(
                splitter.given(given) if given else splitter.resamples(places), numbers
            )
        for places, numbers in self._batches(fits, self._folds):
            yield from self._split_fits(
                "cross_validation", splitter.folds(len(self._folds), places, classes), numbers
            )
        for places, numbers in self._batches(fits, self._holdouts):
            yield from self._split_fits(
                "holdout", splitter.holdouts(request.holdout or 0, places, classes), numbers
            )

    def _batches(self, fits: range, kind: range) -> Iterator[tuple[range, range]]:
        """The fits of one kind in batches: numbered within that kind, and within the job."""
        wanted = _overlap(fits, kind)
        for start in range(0, len(wanted), self._batch):
            numbers = wanted[start : start + self._batch]
            yield range(numbers.start - kind.start, numbers.stop - kind.start), numbers

    def _full_fits(self) -> Iterator[Chunk]:
        setup = self.setup
        for model, learner in enumerate(setup.learners.values()):
            batch = learner.fit_all_rows(setup.needs_scores)
            yield _remarks(batch, model)
            for index, subset in setup.scored.items():
                target, predicted = setup.target.on(subset.rows), batch.predicted.on(subset.rows)
                rng = np.random.default_rng([setup.splitter.seed, PAIRING])
                yield {
                    f"{model}/{index}:apparent": score_rows(target, setup.metrics, predicted)[:, 0],
                    f"{model}/{index}:no_information": no_information(target, setup.metrics, predicted, rng),
                }
            if setup.curves:
                every_row = np.ones((1, setup.splitter.rows), np.bool_)
                yield trace(setup, batch.predicted, every_row, f"{model}:apparent curve")

    def _resample_fits(self, splits: Splits, numbers: range) -> Iterator[Chunk]:
        setup, shares = self.setup, splits.test.mean(axis=1)
        yield {"shares": shares}
        for model, learner in enumerate(setup.learners.values()):
            visit = None
            if setup.request.feature_importance and isinstance(learner, Trainer):
                visit = Importances(setup, learner.inputs, splits, numbers)
            batch = learner.fit(splits, numbers, setup.needs_scores, visit)
            used = (shares > 0) & splits.train.any(axis=1)
            used[list(batch.failures)] = False
            scored = Splits(splits.train, splits.test & used[:, None])
            yield _remarks(batch, model) | {f"{model}:used": used}
            for index, subset in setup.scored.items():
                yield from self._scores(f"{model}/{index}", subset, batch.predicted, scored, used)
            if setup.curves and numbers.start < CURVE_FITS:
                yield trace(
                    setup, batch.predicted, scored.test[: CURVE_FITS - numbers.start], f"{model}:curve"
                )
            if visit:
                yield {f"{model}:importance": visit.values}

    def _scores(
        self, key: str, subset: Subset, predicted: Predicted, splits: Splits, used: Bools
    ) -> Iterator[Chunk]:
        setup, rows = self.setup, subset.rows
        target, predicted = setup.target.on(rows), predicted.on(rows)
        splits = Splits(
            np.ascontiguousarray(splits.train[:, rows]), np.ascontiguousarray(splits.test[:, rows])
        )
        scores, losses = score_splits(target, setup.metrics, predicted, splits)
        scores[~used] = np.nan
        yield {f"{key}:scores": scores} | row_sums.add_up(target, predicted, splits.test, losses, key)
        if len(setup.learners) > 1 and not setup.splitter.ordered and (subset.slice or not subset.scorer):
            groups = setup.splitter.groups[rows]
            yield {
                f"{SUM}influence:{key}": group_influence(
                    target, setup.metrics, predicted, splits.test, groups
                )
            }

    def _split_fits(self, kind: str, splits: Splits, numbers: range) -> Iterator[Chunk]:
        setup = self.setup
        for model, learner in enumerate(setup.learners.values()):
            batch = learner.fit(splits, numbers, setup.needs_scores)
            scores = score_splits(setup.target, setup.metrics, batch.predicted, splits)[0][:, :, 0]
            scores[list(batch.failures)] = np.nan
            yield _remarks(batch, model) | {f"{model}/0:{kind}": scores}


def _overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def _remarks(batch: FitBatch, model: int) -> Chunk:
    """Each distinct error with how often it was raised, and each kind of warning with a message."""
    remarks: Chunk = {}
    if batch.failures:
        errors, times = np.unique(list(batch.failures.values()), return_counts=True)
        remarks |= {f"{model}:errors": errors, f"{model}:error_times": times}
    if batch.warnings:
        remarks[f"{model}:warnings"] = np.array(list(batch.warnings.items()))
    return remarks
