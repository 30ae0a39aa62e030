"""What the tasks that predict classes share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Bools, Floats, Ints
from booteval.errors import InputError, quote
from booteval.kernels.compiler import kernel
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.tasks.reading import Reading
from booteval.tasks.roles import RunRoles
from booteval.tasks.task import Task, majority


class Classification(Task):
    """A model gives labels, scores or both."""

    options: tuple[str, ...] = ("labels", "per_class", "threshold")
    outputs = ("y_pred", "y_score")

    @abstractmethod
    def decide(self, sample: Sample, threshold: float) -> Ints | Bools:
        """The labels that a sample's scores give."""

    def ensemble(self, runs: Sequence[Sample], threshold: float | None) -> Sample:
        """The averaged score decides, or else a vote."""
        mean = runs[0]
        if scored := all(len(run.score) for run in runs):
            mean = mean.with_columns(y_score=np.mean([run.score for run in runs], axis=0))
        if not all(len(run.prediction) for run in runs):
            return mean
        if scored and threshold is not None:
            return mean.with_columns(y_pred=self.decide(mean, threshold))
        stacked = np.array([run.prediction for run in runs])
        return mean.with_columns(y_pred=np.take_along_axis(stacked, majority(stacked)[None], axis=0)[0])

    def errors(self, sample: Sample, metric: Metric) -> Floats:
        if metric.reads.output == "y_pred":
            wrong: Bools = sample.prediction != sample.truth
            return wrong.mean(axis=1) if wrong.ndim == 2 else wrong.astype(np.float64)
        member, score = sample.against_rest()
        return _margins(member, np.ascontiguousarray(score, np.float64))

    def with_scores(self, reading: Reading, run: RunRoles, sample: Sample, score: Floats) -> Sample:
        """A sample with a run's scores."""
        return replace(
            sample.with_columns(y_score=score), precision=reading.precision(run.outputs["y_score"])
        )

    def at_threshold(self, reading: Reading, run: RunRoles, sample: Sample) -> Sample:
        """A sample of scores with its labels, unless there is no telling where the classes divide."""
        score = sample.score
        if run.threshold is not None or not outside_unit_range(score).any():
            return sample.with_columns(y_pred=self.decide(sample, float(sample.precision(run.cut))))
        if reading.needs("y_pred"):
            detail = (
                f"The scores of {quote(run.model)} run from {np.nanmin(score):g} to {np.nanmax(score):g}, so 0.5 "
                "need not divide the classes. Set threshold to the score from which a row is positive."
            )
            raise InputError("threshold_required", detail, "/threshold")
        return sample


@kernel
def _margins(member: Bools, score: Floats) -> Floats:
    """How much further to its class's side each row scores than that class does on average."""
    members = of_members = of_others = 0.0
    for row in range(len(score)):
        members += member[row]
        of_members += score[row] * member[row]
        of_others += score[row] * (1 - member[row])
    offsets = np.array([-of_others / max(len(score) - members, 1), of_members / max(members, 1)])
    margins = np.empty(len(score))
    for row in range(len(score)):
        side = np.int64(member[row])
        margins[row] = (2 * side - 1) * score[row] - offsets[side]
    return margins


def outside_unit_range(score: Floats) -> Bools:
    """Where a score can be no probability."""
    outside: Bools = score < 0
    outside |= score > 1
    return outside


def total_is_off(scores: Floats) -> Bools:
    """Where a row's scores do not add up to 1, even though each may be rounded to three digits."""
    off: Bools = np.abs(scores.sum(axis=1) - 1) > 0.015 + 0.0005 * scores.shape[1]
    return off
