"""The numbers and sentences that every form of a result shares."""

import math
import re
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from booteval.schema.base import Label
from booteval.schema.kinds import JobResult
from booteval.schema.out_of_bag import OutOfBagEstimate
from booteval.schema.predictions import Estimate
from booteval.schema.result import Comparison, Difference, Slice

AnyEstimate = Estimate | OutOfBagEstimate

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

UNDEFINED = "–"

_MAX_FINDINGS = 6
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_VERDICTS = {
    "pass": "The data shows that every rule is met.",
    "fail": "At least one rule is not met.",
    "inconclusive": "There is too little evidence to say that every rule is met.",
}


def printable(text: str) -> str:
    """A caller's text on one line, without the characters that steer a terminal or are illegal in XML."""
    return _CONTROLS.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def number(value: float | None, width: float | None = None, signed: bool = False, size: float = 0) -> str:
    """Up to four digits of the value, or of `size`; more if an interval's `width` needs them to show two."""
    if value is None:
        return UNDEFINED
    sign, size = "+" if signed and value else "", size or abs(value)
    digits = 3 if size < 10 else 2 if size < 100 else 1 if size < 1000 else 0
    if scale := width or 10 * size:
        digits = max(digits, 1 - math.floor(math.log10(min(scale, 1e300))))
    return f"{value:{sign}.4g}" if digits > 7 or size >= 1e12 else f"{value:{sign}z,.{digits}f}"


def with_interval(
    value: float | None, low: float | None, high: float | None, signed: bool = False
) -> tuple[str, str]:
    """A value and its interval, rounded alike."""
    width = None if low is None or high is None else high - low
    size = max(abs(each or 0) for each in (value, low, high))
    point, start, stop = (number(each, width, signed, size) for each in (value, low, high))
    return point, UNDEFINED if low is None and high is None else f"{start} to {stop}"


def p_value(value: float | None) -> str:
    """A p-value, never rounded to 0."""
    return UNDEFINED if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def percent(share: float | None) -> str:
    """A share as a whole percentage, never rounded to 0% or 100%."""
    if share is None:
        return UNDEFINED
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def level(result: JobResult) -> str:
    """The confidence level, such as `95%`."""
    return f"{100 * result.provenance.confidence_level:g}%"


def label_name(label: Label | None) -> str:
    """A class as JSON spells it."""
    return "" if label is None else str(label).lower() if isinstance(label, bool) else str(label)


def slice_name(part: Slice | None) -> str:
    """Such as `region=north`."""
    return ", ".join(f"{column}={value}" for column, value in (part or {}).items())


def slice_of(estimate: AnyEstimate) -> Slice | None:
    """Only predictions jobs have slices."""
    return estimate.slice if isinstance(estimate, Estimate) else None


def overall(result: JobResult) -> list[AnyEstimate]:
    """The estimates on all rows and classes."""
    return [each for each in result.estimates if each.label is None and not slice_of(each)]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> Iterable[tuple[K, list[T]]]:
    """Each key with its items, in the order in which the keys first appear."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups.items()


def model_names(result: JobResult) -> list[str]:
    """The models, in the request's order."""
    return list(dict.fromkeys(each.model for each in result.estimates))


def is_clear(difference: Difference, result: JobResult) -> bool:
    """Whether a difference stands after the correction for multiple tests."""
    return (
        difference.p_adjusted is not None and difference.p_adjusted < 1 - result.provenance.confidence_level
    )


def headline(result: JobResult) -> str:
    """The result in a few words."""
    models, estimates = model_names(result), overall(result)
    if result.verdict:
        passed = sum(outcome.verdict == "pass" for outcome in result.gate)
        if 0 < passed < len(result.gate):
            return f"{passed} of {len(result.gate)} models pass{'es' * (passed == 1)} every rule."
        return _VERDICTS[result.verdict]
    ranked = [
        each for each in result.ranking if each.metric == result.ranking[0].metric and each.chance_first
    ]
    if len(models) > 1 and ranked:
        best = max(ranked, key=lambda each: each.chance_first or 0)
        return f"{best.model} has the best {best.metric} in {percent(best.chance_first)} of resamples."
    if len(models) > 1 or not estimates:
        return f"{len(models)} model{'s' * (len(models) > 1)} on the same {result.rows:,} rows."
    first = estimates[0]
    point, interval = with_interval(first.estimate, first.low, first.high)
    if first.estimate is None:
        return f"{first.metric} is undefined on these rows."
    return f"{first.metric} is {point}" + ("." if interval == UNDEFINED else f", plausibly {interval}.")


def meaning(result: JobResult) -> str:
    """What the intervals say, in plain words."""
    subject = "a model fitted on all rows" if result.kind == "out_of_bag" else "a model"
    return (
        f"Each {level(result)} interval is the range of scores that {subject} could plausibly get on "
        f"unlimited new data like these {result.rows:,} rows. Intervals made this way aim to hold the true "
        f"value in {level(result)} of such samples."
    )


def findings(result: JobResult) -> list[str]:
    """A sentence for each metric, baseline and direction in which models clearly differ."""
    comparisons = [each for each in result.comparisons if not each.slice]
    clear = [each for each in comparisons if is_clear(each, result)]
    groups = list(grouped(clear, lambda each: (each.metric, each.baseline, (each.difference or 0) > 0)))
    sentences = [_finding(group, higher) for (*_, higher), group in groups[:_MAX_FINDINGS]]
    if len(groups) > _MAX_FINDINGS:
        sentences.append(f"In all, {len(clear)} of {len(comparisons)} differences are clear.")
    if comparisons and not clear:
        sentences.append("No difference between the models is larger than chance could explain.")
    return sentences


def _finding(group: list[Comparison], higher: bool) -> str:
    first = group[0]
    claim = f"a clearly {'higher' if higher else 'lower'} {first.metric} than {first.baseline}"
    if len(group) > 1:
        return f"{len(group)} models have {claim}."
    point, interval = with_interval(first.difference, first.low, first.high, signed=True)
    return f"{first.model} has {claim}: {point} ({interval})."


def footnote(result: JobResult) -> str:
    """How the numbers were made, on one line."""
    made, positive = result.provenance, label_name(result.positive_label)
    task = f"{result.task} (positive label {positive})" if positive else result.task
    units = made.scheme.replace("_", " ")
    return f"{result.rows:,} rows, {task}, {made.n_resamples:,} resamples of {units}, seed {made.seed}"
