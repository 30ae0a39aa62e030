"""Makes a job's choice again on each resample, and scores that choice on the rows which the resample left out."""

import threading
from functools import cached_property

import numpy as np

from booteval.arrays import Counts, Floats
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.scoring import Scoring, Units
from booteval.kernels.lanes import WIDTH, empty_counts
from booteval.metrics.best_threshold import MOST_CUTS, along_cuts, cuts_of, peak
from booteval.metrics.registry import resolve
from booteval.metrics.scorer import Scorer
from booteval.schema.predictions import PredictionsRequest

SELECTION_RESAMPLES = 2048


class Selector:
    """Maps counts, and the job's values on them, to arrays whose last axis is the resamples."""

    def __init__(self, request: PredictionsRequest, data: JobData, units: Units, scoring: Scoring) -> None:
        assert request.select is not None
        key, models = resolve(request.select.metric, request=request).key, list(data.runs)
        self.metric = next(i for i, m in enumerate(data.metrics) if m.key == key and m.label is None)
        self.sign = 1 if data.metrics[self.metric].scale.direction == "higher" else -1
        self.baseline = models.index(request.baseline) if request.baseline in models else None
        self.candidates = np.array([i for i in range(len(models)) if i != self.baseline] or [0])
        tunes = request.select.over == "threshold"
        self.tuned = [i for i, metric in enumerate(data.metrics) if tunes and metric.reads.output == "y_pred"]
        """The metrics that depend on a chosen threshold."""
        self._units, self._scoring, self._lock = units, scoring, threading.Lock()

    @property
    def seconds(self) -> float:
        """About how long one resample takes."""
        rows, runs = len(self._units.samples[0]), len(self._units.samples)
        return self._scoring.seconds + bool(self.tuned) * runs * (3e-9 * rows + 6e-8 * min(rows, MOST_CUTS))

    @property
    def bytes(self) -> float:
        """About how much memory it needs."""
        rows = len(self._units.samples[0])
        return 2 * WIDTH * rows + bool(self.tuned) * (3 * self._scoring.bytes + 4 * WIDTH * rows)

    def __call__(self, counts: Counts, values: Floats) -> dict[str, Floats]:
        left, resamples = self._left_out(counts), np.arange(counts.shape[1])
        arrays, merit = {}, self.sign * values[:, self.metric, 0]
        scores = np.full(values.shape, np.nan)
        if self.tuned:
            cuts, merit, tuned = map(np.array, zip(*(s(counts, left) for s in self._searches), strict=True))
        chosen = self.best(merit)
        wanted = range(len(values)) if self.tuned else {*chosen.tolist(), self.baseline or 0}
        for model in wanted if len(self.tuned) < values.shape[1] else ():
            scores[model] = self._scoring.of_model(model, left)
        if self.tuned:
            scores[:, self.tuned] = tuned
            arrays = {"tuned": tuned, "cut": cuts[chosen, resamples]}
        picked = [np.moveaxis(scores[chosen, ..., resamples], 0, -1), scores[self.baseline or 0]]
        return arrays | {"chosen": chosen.astype(np.float64), "left_out": np.array(picked)}

    def best(self, merit: Floats) -> Counts:
        """For each column of `[models, resamples]`, the best candidate. Of equals it is the first."""
        among = merit[self.candidates]
        best: Counts = self.candidates[np.where(np.isnan(among), -np.inf, among).argmax(axis=0)]
        return best

    def _left_out(self, counts: Counts) -> Counts:
        """In a time series, rows next to a drawn one are as good as drawn."""
        drawn, left = counts, empty_counts(*counts.shape)
        if gap := (self._units.scheme.block_length or 0) // 2:
            from scipy.ndimage import maximum_filter1d

            drawn = maximum_filter1d(counts, 2 * gap + 1, axis=0)
        np.equal(drawn, 0, out=left.view(np.bool_))
        return left

    @property
    def _searches(self) -> list["_ThresholdSearch"]:
        with self._lock:
            return self._built

    @cached_property
    def _built(self) -> list["_ThresholdSearch"]:
        return [_ThresholdSearch(self, self._units, self._scoring, runs) for runs in self._units.runs]


class _ThresholdSearch:
    """One model's threshold on each resample.

    Each row is scored twice, as predicted positive and as negative, and its count goes to the copy that the
    resample's threshold calls for.
    """

    def __init__(self, selector: Selector, units: Units, scoring: Scoring, runs: list[int]) -> None:
        self._samples, self._unit = [units.samples[run] for run in runs], units.scheme.unit_of_row
        self._cuts, first = cuts_of(self._samples, MOST_CUTS), self._samples[0]
        merit = along_cuts(scoring.metrics[selector.metric], self._cuts, first)
        self._merits = [Scorer(sample, [merit], scheme=units.scheme) for sample in self._samples]
        self._reached = [
            self._cuts.searchsorted(s.score, "right").astype(np.int16)[:, None] for s in self._samples
        ]
        twice, metrics = np.tile(np.arange(len(first)), 2), [scoring.metrics[i] for i in selector.tuned]
        labels = np.repeat(np.array([first.positive, 1 - first.positive], np.int32), len(first))
        both, groups = first.take(twice).with_columns(y_pred=labels), [s.group[twice] for s in units.slicings]
        self._scorers = [Scorer(both, metrics), *(Scorer(both, metrics, g, with_rest=True) for g in groups)]

    def __call__(self, counts: Counts, left: Counts) -> tuple[Floats, Floats, Floats]:
        """The thresholds, their merit on the resamples, and `[metrics, subsets, resamples]` on the rows left out."""
        cut, merit = peak(np.mean([scorer(counts)[0] for scorer in self._merits], axis=0))
        by_row, scores = left if self._unit is None else left[self._unit], []
        both = empty_counts(2 * len(by_row), counts.shape[1])
        flagged, spared = np.split(both, 2)
        for reached in self._reached:
            np.multiply(by_row, reached > cut.astype(np.int16), out=flagged)
            np.subtract(by_row, flagged, out=spared)
            scores.append(np.concatenate([scorer(both) for scorer in self._scorers], axis=1))
        return self._cuts[cut], merit, np.mean(scores, axis=0)
