"""Giving each row any number of labels."""

import numpy as np

from booteval.arrays import Array, Bools
from booteval.errors import InputError, quote_all
from booteval.metrics.sample import Sample
from booteval.tasks.classification import Classification
from booteval.tasks.reading import Reading, Role


class Multilabel(Classification):
    """Each role has a column per label."""

    name = "multilabel"
    defaults = ("accuracy", "f1_micro", "f1_macro", "hamming_loss", "roc_auc_ovr")
    order = 10
    by_class = "binary"

    def recognises(self, reading: Reading) -> bool:
        return isinstance(reading.truth.columns, dict)

    def read(self, reading: Reading) -> list[Sample]:
        truth = reading.truth
        if isinstance(truth.columns, str):
            detail = "A multilabel task maps each label to a column of 0 and 1."
            raise InputError("invalid_columns", detail, truth.pointer)
        keys, samples = list(truth.columns), []
        true = Sample({"y_true": _indicators(reading, None, truth, keys)}, len(keys))
        reading.labels = list(range(len(keys))) if truth.positional else list(keys)
        reading.probabilities = False
        for run in reading.runs:
            sample = true
            if role := run.outputs.get("y_score"):
                scores = [reading.numbers(run.model, role, name) for name in _names(role, keys)]
                sample = sample.with_columns(y_score=np.column_stack(scores))
            if role := run.outputs.get("y_pred"):
                samples.append(sample.with_columns(y_pred=_indicators(reading, run.model, role, keys)))
            else:
                samples.append(self.at_threshold(reading, run, sample))
        return samples

    def decide(self, sample: Sample, threshold: float) -> Array:
        return sample.score >= threshold


def _names(role: Role, keys: list[str]) -> list[str]:
    if isinstance(role.columns, str) or set(role.columns) != set(keys):
        detail = f"This must map the same labels to columns as y_true does: {quote_all(keys)}."
        raise InputError("invalid_columns", detail, role.pointer)
    return [role.columns[key] for key in keys]


def _indicators(reading: Reading, model: str | None, role: Role, keys: list[str]) -> Bools:
    flags = []
    for name in _names(role, keys):
        values = reading.numbers(model, role, name)
        wrong = (values != 0) & (values != 1) & ~np.isnan(values)
        reading.column(role, name).refuse(
            wrong, "not_a_label", "is not 0 or 1. Send probabilities as y_score."
        )
        flags.append(values == 1)
    return np.column_stack(flags)


TASKS = [Multilabel()]
