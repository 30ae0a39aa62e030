"""Metrics of predicted labels. Most are formulas on each class's true and false positives and negatives."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from booteval.arrays import Array, Bools, Floats
from booteval.metrics.metric import (
    CLASSIFICATION,
    CORRELATION,
    WITH_LABELS,
    Arguments,
    Computation,
    Formula,
    IntervalFamily,
    Metric,
    Parameter,
    Reads,
    Scale,
    Summary,
)
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.sums import SHARE, Sums, Terms, mean_of

POSITIVE_LABELS = Reads(("binary",), "y_pred", positive_class=True)
ABSENT_CLASS = "a class is absent or never predicted"
_metric = partial(Metric, family="labels", reads=Reads(WITH_LABELS, "y_pred"), undefined_since=ABSENT_CLASS)


def _outcome_terms(sample: Sample, _: Arguments) -> Terms:
    """Bins 3k, 3k + 1 and 3k + 2 hold class k's TP, FP and FN. Multilabel rows are counted in a last bin."""
    truth, prediction, rows = sample.truth, sample.prediction, np.arange(len(sample))
    if sample.truth.ndim == 2:
        row, label = np.nonzero(truth | prediction)
        bins = [3 * label + ~truth[row, label] + 2 * ~prediction[row, label], rows * 0 + 3 * sample.n_classes]
        members = [row, rows]
    else:
        wrong = truth != prediction
        bins, members = [3 * truth + 2 * wrong, 3 * prediction[wrong] + 1], [rows, rows[wrong]]
    return Terms([1.0], np.concatenate(bins), 3 * sample.n_classes + 1, np.concatenate(members))


CONFUSION = Sums(_outcome_terms, keys=lambda sample, _: [sample.truth, sample.prediction], cost=1.5)


class Confusion(NamedTuple):
    """Each `[groups, classes, resamples]`."""

    tp: Floats
    fp: Floats
    fn: Floats
    total: Floats

    @classmethod
    def of(cls, sums: Floats, sample: Sample, only: int | None = None) -> "Confusion":
        """Unpack the `CONFUSION` statistic, for all classes or `only` one."""
        tp, fp, fn = (sums[:, kind:-1:3, 0] for kind in range(3))
        total = sums[:, -1:, 0] if sample.truth.ndim == 2 else (tp + fn).sum(axis=1, keepdims=True)
        chosen = slice(None) if only is None else slice(only, only + 1)
        return cls(tp[:, chosen], fp[:, chosen], fn[:, chosen], total)

    @property
    def tn(self) -> Floats:
        """The rows that neither belong to the class nor are predicted as it."""
        rest = self.total - self.tp - self.fp - self.fn
        return np.where(rest > 1e-13 * self.total, rest, 0)


Fraction = Callable[[Confusion, Arguments], tuple[Floats, Floats]]


def _fbeta(o: Confusion, arguments: Arguments) -> tuple[Floats, Floats]:
    square = arguments.get("beta", 1) ** 2
    return (1 + square) * o.tp, (1 + square) * o.tp + square * o.fn + o.fp


def _jaccard(o: Confusion, _: Arguments) -> tuple[Floats, Floats]:
    return o.tp, o.tp + o.fp + o.fn


def of_one_class(fraction: Fraction, summary: Summary) -> tuple[Floats, Floats]:
    """A fraction's two parts for the metric's class, or else the positive one."""
    label = summary.sample.positive if summary.metric.label is None else summary.metric.label
    above, below = fraction(Confusion.of(summary.values, summary.sample, label), summary.metric.arguments)
    return above[:, 0], below[:, 0]


def _denominator(fraction: Fraction, summary: Summary) -> Floats:
    return of_one_class(fraction, summary)[1]


def _counted_rows(fraction: Fraction, sample: Sample, metric: Metric) -> Bools:
    true, predicted = (
        sample.members(metric.label),
        sample.with_columns(y_true=sample.prediction).members(metric.label),
    )
    kinds = np.array([true & predicted, ~true & predicted, true & ~predicted, np.ones(len(true))], np.float64)
    each_row = Confusion(*kinds)
    return fraction(each_row, metric.arguments)[1] > 0


def _per_class(fraction: Fraction, summary: Summary) -> tuple[Floats, Floats]:
    """Each class's value and its true weight. As in scikit-learn, 0 / 0 scores 0 inside an average."""
    outcomes = Confusion.of(summary.values, summary.sample)
    above, below = fraction(outcomes, summary.metric.arguments)
    return np.where(below > 0, above / below, 0), outcomes.tp + outcomes.fn


def _macro(fraction: Fraction, summary: Summary, predicted_too: bool = True) -> Floats:
    """The classes are those of the data themselves; a resample that lacks a true one is undefined."""
    values, support = _per_class(fraction, summary)
    observed = Confusion.of(summary.observed, summary.sample)
    true = observed.tp + observed.fn > 0
    included = true | (observed.fp > 0) if predicted_too else true
    mean = (values * included).sum(axis=1) / included.sum(axis=1)
    return np.where(((support == 0) & true).any(axis=1), np.nan, mean)


def true_classes(sample: Sample) -> Bools:
    """The classes that the truth holds."""
    return sample.class_sizes() > 0


def true_or_predicted(sample: Sample) -> Bools:
    """The classes that the truth or the predictions hold."""
    return true_classes(sample) | true_classes(sample.with_columns(y_true=sample.prediction))


def _macro_trials(fraction: Fraction, summary: Summary) -> Floats:
    """One error is a false positive of one class and a false negative of another, and both may count."""
    arguments, one_error = summary.metric.arguments, Confusion(*np.array([[0.0], [1], [1], [2]]))
    _, below = fraction(Confusion.of(summary.values, summary.sample), arguments)
    return mean_of_classes_trials(below / fraction(one_error, arguments)[1])


def mean_of_classes_trials(below: Floats) -> Floats:
    """A mean of K proportions is worth K² / Σ (1 / trials), given `[groups, classes, resamples]` of denominators."""
    inverse = np.divide(1, below, where=below > 0, out=np.zeros(below.shape))
    trials: Floats = (below > 0).sum(axis=1) ** 2 / np.maximum(inverse.sum(axis=1), 1e-300)
    return trials


def _weighted(fraction: Fraction, summary: Summary) -> Floats:
    values, support = _per_class(fraction, summary)
    mean: Floats = (values * support).sum(axis=1) / support.sum(axis=1)
    return mean


def _micro(fraction: Fraction, summary: Summary) -> Floats:
    o = Confusion.of(summary.values, summary.sample)
    tp, fp, fn = (part.sum(axis=1) for part in (o.tp, o.fp, o.fn))
    pooled = Confusion(tp, fp, fn, o.total[:, 0] * summary.sample.n_classes)
    above, below = fraction(pooled, summary.metric.arguments)
    return above / below


def _with_averages(
    name: str,
    title: str,
    description: str,
    fraction: Fraction,
    shape: str = "proportion",
    proportion: Fraction | None = None,
    parameters: Mapping[str, Parameter] | None = None,
) -> list[Metric]:
    """A metric of the positive class, and its three averages over all classes.

    `proportion` is the fraction of rows on which its interval rests, where there is one.
    """
    common = partial(_metric, per_class=name, parameters=parameters or {})

    def averaged(
        kind: str, average: Callable[[Fraction, Summary], Floats], how: str, trials: Formula | None = None
    ) -> Metric:
        return common(
            f"{name}_{kind}",
            f"{title}, {kind}",
            f"`{name}` {how}.",
            computation=Computation(CONFUSION, partial(average, fraction)),
            interval=IntervalFamily(
                "bounded",
                trials=trials,
                averaged=true_or_predicted if trials else None,
                within_classes=bool(trials) and fraction is _recall,
            ),
        )

    single = common(
        name,
        title,
        description,
        reads=POSITIVE_LABELS,
        computation=Computation(
            CONFUSION,
            lambda summary: np.divide(*of_one_class(fraction, summary)),
            each_class=lambda s: np.divide(*fraction(Confusion.of(s.values, s.sample), s.metric.arguments)),
        ),
        interval=IntervalFamily(
            shape,
            trials=proportion and partial(_denominator, proportion),
            counted=proportion and partial(_counted_rows, proportion),
        ),
    )
    return [
        single,
        averaged("macro", _macro, "averaged over the classes", partial(_macro_trials, fraction)),
        averaged("weighted", _weighted, "averaged over the classes, by their true rows"),
        averaged("micro", _micro, "on the counts of all classes together"),
    ]


def proportions(name: str, title: str, description: str, fraction: Fraction) -> list[Metric]:
    """A share of some of the rows, and its averages over the classes."""
    return _with_averages(name, title, description, fraction, proportion=fraction)


def _agreement(summary: Summary) -> tuple[Floats, Floats, Floats, Floats]:
    """The share of correct rows, and that expected by chance: truth with prediction, and each with itself."""
    o = Confusion.of(summary.values, summary.sample)
    true, predicted = o.tp + o.fn, o.tp + o.fp
    true, predicted = true / true.sum(axis=1, keepdims=True), predicted / predicted.sum(axis=1, keepdims=True)
    return (o.tp / o.total).sum(axis=1), (true * predicted).sum(1), (true**2).sum(1), (predicted**2).sum(1)


def chance_corrected_trials(true: Floats) -> Floats:
    """From `[groups, classes, resamples]` of true rows. One error costs 1 / (n − Σ nₖ² / n), of a range of 2."""
    rows = true.sum(axis=1)
    trials: Floats = 2 * (rows - (true * true).sum(axis=1) / np.maximum(rows, 1e-300))
    return trials


def _agreement_trials(summary: Summary) -> Floats:
    o = Confusion.of(summary.values, summary.sample)
    return chance_corrected_trials(o.tp + o.fn)


BEYOND_CHANCE = IntervalFamily("bounded", trials=_agreement_trials)
"""Of a measure of agreement on the `CONFUSION` statistic, which is 0 for chance."""


def _mcc(summary: Summary) -> Floats:
    correct, chance, true, predicted = _agreement(summary)
    value = np.where(predicted < 1, (correct - chance) / np.sqrt((1 - true) * (1 - predicted)), 0)
    return np.where(true < 1, np.clip(value, -1, 1), np.nan)


def _kappa(summary: Summary) -> Floats:
    correct, chance, _, _ = _agreement(summary)
    return np.clip((correct - chance) / (1 - chance), -1, 1)


def _correct(sample: Sample, _: Arguments) -> Array:
    same: Bools = sample.truth == sample.prediction
    return np.all(same, axis=1) if same.ndim == 2 else same


def _wrong_share(sample: Sample, _: Arguments) -> Array:
    wrong: Array = sample.truth != sample.prediction
    return wrong.mean(axis=1) if wrong.ndim == 2 else wrong


def _recall(o: Confusion, _: Arguments) -> tuple[Floats, Floats]:
    return o.tp, o.tp + o.fn


_of_table = partial(_metric, reads=Reads(CLASSIFICATION, "y_pred"), interval=BEYOND_CHANCE)

METRICS = [
    _metric(
        "accuracy",
        "Accuracy",
        "The share of rows predicted correctly; with several labels, correct in all of them.",
        computation=mean_of(_correct),
        interval=SHARE,
    ),
    _metric(
        "error_rate",
        "Error rate",
        "1 − accuracy.",
        scale=Scale("lower"),
        computation=mean_of(lambda sample, arguments: ~_correct(sample, arguments)),
        interval=SHARE,
    ),
    _of_table(
        "balanced_accuracy",
        "Balanced accuracy",
        "The mean recall of the classes that occur in the truth.",
        computation=Computation(CONFUSION, partial(_macro, _recall, predicted_too=False)),
        interval=IntervalFamily(
            "bounded", trials=partial(_macro_trials, _recall), averaged=true_classes, within_classes=True
        ),
        per_class="recall",
    ),
    *proportions("precision", "Precision", "TP / (TP + FP).", lambda o, _: (o.tp, o.tp + o.fp)),
    *(
        replace(metric, undefined_since="there are no positives: no row truly belongs to the class")
        for metric in proportions("recall", "Recall", "TP / (TP + FN); also called sensitivity.", _recall)
    ),
    *proportions("specificity", "Specificity", "TN / (TN + FP).", lambda o, _: (o.tn, o.tn + o.fp)),
    *proportions("npv", "Negative predictive value", "TN / (TN + FN).", lambda o, _: (o.tn, o.tn + o.fn)),
    *_with_averages("f1", "F1", "2 TP / (2 TP + FP + FN).", _fbeta, "f1", proportion=_jaccard),
    *_with_averages(
        "fbeta",
        "F-beta",
        "F1 with recall `beta` times as important as precision.",
        _fbeta,
        shape="bounded",
        proportion=_jaccard,
        parameters={"beta": Parameter(1, 0, 1000)},
    ),
    *proportions("jaccard", "Jaccard", "TP / (TP + FP + FN).", _jaccard),
    _of_table(
        "mcc",
        "Matthews correlation",
        "The correlation of truth and prediction; 0 for a constant prediction.",
        computation=Computation(CONFUSION, _mcc),
        scale=CORRELATION,
    ),
    _of_table(
        "cohen_kappa",
        "Cohen's kappa",
        "Agreement beyond chance.",
        computation=Computation(CONFUSION, _kappa),
        scale=CORRELATION,
    ),
    _metric(
        "hamming_loss",
        "Hamming loss",
        "The share of labels predicted wrongly.",
        scale=Scale("lower"),
        interval=IntervalFamily("bounded"),
        computation=mean_of(_wrong_share),
    ),
]
