"""Choosing one of several classes."""

import numpy as np

from booteval.arrays import Floats, Ints
from booteval.errors import InputError
from booteval.metrics.sample import Sample
from booteval.tasks.class_columns import ClassColumns
from booteval.tasks.classification import Classification, total_is_off
from booteval.tasks.reading import Reading


class Multiclass(Classification):
    """There is a score for each class."""

    name = "multiclass"
    defaults = ("accuracy", "balanced_accuracy", "f1_macro", "roc_auc_ovr", "log_loss")
    options = ("labels", "per_class")
    order = 40
    fitted_by = "classifier"
    by_class = "binary"

    def recognises(self, reading: Reading) -> bool:
        return True

    def target(self, reading: Reading) -> Sample:
        columns = reading.once(ClassColumns)
        return Sample({"y_true": columns.truth()}, columns.count)

    def read(self, reading: Reading) -> list[Sample]:
        true, columns, samples = self.target(reading), reading.once(ClassColumns), []
        for index, run in enumerate(reading.runs):
            sample = true
            if "y_score" in run.outputs:
                sample = self.with_scores(reading, run, true, _scores(reading, index))
            labels = columns.prediction(index) if "y_pred" in run.outputs else self.decide(sample, run.cut)
            samples.append(sample.with_columns(y_pred=labels))
        return samples

    def decide(self, sample: Sample, threshold: float) -> Ints:
        labels: Ints = sample.score.argmax(axis=1).astype(np.int32)
        return labels


def _scores(reading: Reading, index: int) -> Floats:
    columns = reading.once(ClassColumns)
    names = columns.score_names(index, range(len(columns.classes.labels)))
    if len(names) < 2:
        pointer = reading.runs[index].outputs["y_score"].pointer
        raise InputError(
            "invalid_columns", "A multiclass task needs scores for two classes or more.", pointer
        )
    score = np.column_stack([columns.score(index, name) for name in names])
    problem = "and the other classes' scores do not add up to 1. Send probabilities."
    columns.improbable(index, names[0], total_is_off(score), problem)
    return score


TASKS = [Multiclass()]
