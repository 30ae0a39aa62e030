"""Times to an event, of which some are censored."""

import re

import numpy as np

from booteval.arrays import Floats
from booteval.errors import InputError, quote, quote_all
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.tables.columns import bare
from booteval.tables.labels import label_key
from booteval.tasks.classification import outside_unit_range
from booteval.tasks.reading import Reading
from booteval.tasks.task import Task

_SAY_WHICH = "Set positive_label to the value that marks an event."
_CENSORED = re.compile(r"cnsr|(is)?censored")
"""Names of a column in which 0 is an event. CNSR is CDISC's, which numbers the causes of censoring from 1."""


def _events(reading: Reading) -> Floats:
    """1 for an event and 0 for a censored time. `positive_label` may say how the column marks an event."""
    column, marker = reading.one(reading.shared["event"]), reading.request.positive_label
    name = column.series.name
    if marker is not None:
        codes, values = column.codes()
        is_event = [label_key(value) == label_key(marker) for value in values]
        if not any(is_event):
            detail = f"{quote(marker)} is not among the values of {quote(name)}: {quote_all(values)}."
            raise InputError("unknown_label", detail, "/positive_label")
        return reading.noted(None, column, np.array([*is_event, np.nan])[codes])
    flags = reading.numbers(None, reading.shared["event"])
    if _CENSORED.fullmatch(bare(name)):
        reading.assumptions.append(
            f"In {quote(name)}, 0 was taken as an event. positive_label says otherwise."
        )
        return np.where(np.isnan(flags), np.nan, flags == 0)
    if re.search(r"cens(?!us|e)|cnsr", bare(name)):  # data sets and packages differ in what 1 then means
        detail = f"In a column called {quote(name)}, 1 may be an event or a censored time. {_SAY_WHICH}"
        raise InputError("positive_label_required", detail, "/positive_label")
    problem = f"is neither 1, for an event, nor 0, for a censored time. {_SAY_WHICH}"
    column.refuse((flags != 0) & (flags != 1) & ~np.isnan(flags), "out_of_range", problem)
    return flags


class Survival(Task):
    """The truth is a time, `event` says whether it ends in an event, and a higher score is a higher risk."""

    name = "survival"
    defaults = ("c_index",)
    shared = ("y_true", "event")
    outputs = ("y_score",)
    options = ("positive_label",)
    order = 60

    def read(self, reading: Reading) -> list[Sample]:
        time, event = reading.numbers(None, reading.truth), _events(reading)
        reading.one(reading.truth).refuse(
            time < 0, "out_of_range", "is no time to an event, which is 0 or more."
        )
        samples = []
        for run in reading.runs:
            score = reading.numbers(run.model, run.outputs["y_score"])
            improbable = outside_unit_range(score)
            reading.probabilities &= not improbable.any()
            if reading.needs("probabilities"):
                problem = "is not a probability. Send the risk of an event by the horizon, from 0 to 1."
                reading.one(run.outputs["y_score"]).refuse(improbable, "not_a_probability", problem)
            samples.append(Sample({"y_true": time, "event": event, "y_score": score}))
        return samples

    def errors(self, sample: Sample, metric: Metric) -> Floats:
        """The score times the martingale residual under a constant hazard."""
        event, time = sample["event"], sample.truth
        errors: Floats = (sample.score - sample.score.mean()) * (
            event - time * event.sum() / (time.sum() or 1)
        )
        return errors


TASKS = [Survival()]
