"""Telling two classes apart."""

import numpy as np

from booteval.arrays import Ints
from booteval.errors import InputError, quote_all
from booteval.metrics.registry import resolve
from booteval.metrics.sample import Sample
from booteval.tasks.class_columns import ClassColumns
from booteval.tasks.classification import Classification
from booteval.tasks.reading import Reading


class Binary(Classification):
    """A score is the positive class's."""

    name = "binary"
    defaults = ("accuracy", "precision", "recall", "f1", "roc_auc", "brier")
    options = ("labels", "per_class", "threshold", "positive_label")
    order = 30
    fitted_by = "classifier"

    def recognises(self, reading: Reading) -> bool:
        return reading.once(ClassColumns).count == 2

    def target(self, reading: Reading) -> Sample:
        columns = reading.once(ClassColumns)
        if columns.count > 2:
            detail = (
                f"A binary task has two classes, not {columns.count}: {quote_all(columns.classes.labels)}."
            )
            raise InputError("too_many_classes", detail, "/task")
        truth = columns.truth()
        reading.positive = columns.classes.positive(reading.request.positive_label)
        return Sample({"y_true": truth}, 2, 1 if reading.positive is None else reading.positive)

    def read(self, reading: Reading) -> list[Sample]:
        request, true, columns = reading.request, self.target(reading), reading.once(ClassColumns)
        if reading.positive is None:
            gated = [resolve(rule.metric, request=request) for rule in request.gate]
            whole = gated if request.per_class else reading.metrics
            needy = [metric.name for metric in whole if metric.reads.positive_class]
            if needy or any("y_score" in run.outputs for run in reading.runs):
                raise columns.classes.ask_for_positive(needy[0] if needy else "y_score")
        samples = []
        for index, run in enumerate(reading.runs):
            sample = true
            if "y_score" in run.outputs:
                (name,) = columns.score_names(index, [true.positive], single=True)
                sample = self.with_scores(reading, run, sample, columns.score(index, name))
            if "y_pred" in run.outputs:
                samples.append(sample.with_columns(y_pred=columns.prediction(index)))
            else:
                samples.append(self.at_threshold(reading, run, sample))
        return samples

    def decide(self, sample: Sample, threshold: float) -> Ints:
        labels: Ints = ((sample.score >= threshold) == bool(sample.positive)).astype(np.int32)
        return labels


TASKS = [Binary()]
