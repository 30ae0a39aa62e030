"""The warnings of a predictions job."""

import difflib
import re

import numpy as np

from booteval.errors import quote, quote_all
from booteval.intervals.shapes import SHAPES
from booteval.jobs.notices import SMALL_CLASS, Notices, subject_of
from booteval.jobs.predictions.inference import Inference, Inferences
from booteval.metrics.own.averaged import MeanOverGroups
from booteval.schema.base import Label
from booteval.schema.predictions import Estimate

_HEAVY_ACCELERATION = 0.1  # of at most 1/6, which one row alone gives
_COMMON = 0.02  # of the rows


def check_job(inferences: Inferences, notices: Notices) -> None:
    """What holds for the whole job."""
    data, sample = inferences.data, inferences.data.samples[0]
    if data.labels:
        members = sample.class_sizes()
        notices.check_classes(data.labels, members)
        for model, runs in (
            data.runs.items() if sample.truth.ndim == 1 and len(members) > 2 and not members.all() else ()
        ):
            predicted = np.bincount(
                data.samples[runs[0]].prediction.astype(np.intp), sample.count, len(members)
            )
            true = [str(label) for label, size in zip(data.labels, members, strict=True) if size]
            unknown = [
                label
                for label, size, times in zip(data.labels, members, predicted, strict=True)
                if times
                and not size
                and (times >= max(_COMMON * sample.n, SMALL_CLASS) or _misspelt(label, true))
            ]
            if unknown:
                message = f"{quote(model)} predicts {quote_all(unknown)}, which the truth never holds."
                notices.add("unknown_class", f"{message} Check the spelling.")
    schemes = [units.scheme for units in (inferences.units, *inferences.units.others[:-1])]
    notices.check_job(inferences.request, data.sampling, schemes, inferences.parts)
    notices.check_tails(inferences.values.shape[-1], inferences.alpha)


def _misspelt(label: Label, known: list[str]) -> bool:
    """Whether a word is close to a true label, and not just another of a numbered series."""
    word = re.sub(r"\d+", "", str(label)).casefold()
    others = {re.sub(r"\d+", "", name).casefold() for name in known}
    return word not in others and bool(difflib.get_close_matches(word, others, cutoff=0.8))


def check_estimate(
    estimate: Estimate, inference: Inference, inferences: Inferences, notices: Notices
) -> None:
    """What holds for one estimate."""
    e, subject = inference.evidence, subject_of(estimate, len(inferences.models) > 1, estimate.slice)
    notices.check_estimate(subject, e.metric, estimate, e.replicates.n_valid, len(e.values))
    if estimate.estimate is None or inference.is_fixed:
        return
    if inference.method != "auto" and inference.from_rows.method != inference.method:
        notices.add(
            "method_replaced",
            f"{inference.method} does not work for {subject}, so {estimate.method} was used.",
        )
    if estimate.slice:
        return
    if isinstance(e.metric.statistic, MeanOverGroups) and (undefined := int(e.statistic[2])):
        groups = f"{undefined:,} group{'s' * (undefined > 1)} of {quote(inferences.request.average_over)}"
        notices.add("undefined_groups", f"{subject} leaves out {groups}, where {e.metric.undefined_since}.")
    if (chance := SHAPES[e.metric.interval.shape].chance) is not None and e.estimate < chance:
        message = f"{subject} is below {chance}, so the scores may be reversed."
        notices.add(
            "reversed_scores", f"{message} A higher y_score must mean the positive class, or a higher risk."
        )
    if (
        (e.metric.computation.loss or e.metric.computation.moves_with)
        and not e.metric.scale.bounded
        and e.scheme.independent_rows
        and abs(e.acceleration) > _HEAVY_ACCELERATION
    ):
        notices.add(
            "heavy_tails", f"{subject} is dominated by a few rows, so its true value may be far worse."
        )
    if e.metric.computation.left_out and (
        unusable := e.sample().size_of(e.metric.computation.left_out(e.sample())).rows
    ):
        notices.add(
            "unusable_rows", f"{subject} leaves out {unusable:,} rows whose probability is exactly 0 or 1."
        )
