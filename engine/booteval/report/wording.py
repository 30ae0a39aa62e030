"""The names and sentences that every form of a result shares."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from booteval.digits import UNDEFINED, confidence, figures, number, percent, with_interval
from booteval.errors import InputError
from booteval.schema.base import Label, Verdict
from booteval.schema.kinds import JobResult
from booteval.schema.out_of_bag import OutOfBagEstimate
from booteval.schema.predictions import Estimate
from booteval.schema.result import Comparison, Difference, RuleOutcome, Slice
from booteval.schema.selection import Selection

AnyEstimate = Estimate | OutOfBagEstimate

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_MODEL_KEYS = ("mlflow_model", "model", "model_name")
_VERSION_KEYS = ("mlflow_version", "version", "model_version")
_USUAL_THRESHOLD = 0.5
_MAX_SENTENCES = 6
_MAX_CAUTIONS = 3
_MAX_FEATURES = 100
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_THRESHOLD = re.compile(r"(.+?)(?:\(|(, ))threshold=([-+.\de]+)\)")
_VERDICTS = {
    "pass": "The data shows that every rule is met.",
    "fail": "At least one rule is not met.",
    "inconclusive": "There is too little evidence to say that every rule is met.",
}


def printable(text: str) -> str:
    """A caller's text on one line, without the characters that steer a terminal or are illegal in XML."""
    return _CONTROLS.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def level(result: JobResult) -> str:
    """The confidence level, such as `95%`."""
    return confidence(result.provenance.confidence_level)


def series_of(metadata: Mapping[str, str]) -> tuple[str, str] | None:
    """The pair of a job's metadata under which it has a history: its model or, failing that, its title."""
    return next(((key, metadata[key]) for key in (*_MODEL_KEYS, "title") if metadata.get(key)), None)


def version_of(metadata: Mapping[str, str]) -> str:
    """The version that a job's metadata names, or nothing."""
    return next(filter(None, map(metadata.get, _VERSION_KEYS)), "")


def title_of(metadata: Mapping[str, str]) -> str:
    """A job's title, or else its model and version."""
    model, version = series_of(metadata), version_of(metadata)
    named = ", ".join(filter(None, [model and model[1], version and f"version {version}"]))
    return metadata.get("title") or named or "Evaluation report"


def label_name(label: Label | None) -> str:
    """A class as JSON spells it."""
    return "" if label is None else str(label).lower() if isinstance(label, bool) else str(label)


def slice_name(part: Slice | None) -> str:
    """Such as `region=north`."""
    return ", ".join(f"{column}={value}" for column, value in (part or {}).items())


def list_of(result: JobResult, name: str) -> list[Any]:
    """A list that only some kinds of result have, such as `curves`."""
    return getattr(result, name, [])


def selection_of(result: JobResult) -> Selection | None:
    """What the job chose, if it was asked to."""
    return getattr(result, "selection", None)


def choice(result: JobResult) -> str:
    """The selection in a sentence, or nothing."""
    if (made := selection_of(result)) is None:
        return ""
    name = made.model if made.threshold is None else f"The threshold {number(made.threshold)}"
    name += f" of {made.model}" * (made.threshold is not None and len(model_names(result)) > 1)
    score = figures(made.estimate, made.low, made.high)
    if made.among == "passed":
        return f"{name} wins: of the models that pass every rule, it has the best {made.metric}, {score}."
    return f"{name} has the best {made.metric}. Allowing for that choice, it is {score}."


def per_class(result: JobResult) -> list[AnyEstimate]:
    """The estimates of single classes, on all rows."""
    return [each for each in result.estimates if each.label is not None and not each.slice]


def rules_of(result: JobResult) -> list[RuleOutcome]:
    """The outcome of each rule on each model."""
    return [rule for outcome in result.gate for rule in outcome.rules]


def overall(result: JobResult) -> list[AnyEstimate]:
    """The estimates on all rows and classes. Where models are ranked, the best comes first."""
    whole = [each for each in result.estimates if each.label is None and not each.slice]
    ranks = {(each.model, each.metric): each.rank or math.inf for each in result.ranking}
    groups = [group for _, group in grouped(whole, lambda each: each.metric)] if ranks else [whole]
    return [
        each for group in groups for each in sorted(group, key=lambda e: ranks.get((e.model, e.metric), 0))
    ]


def places(result: JobResult) -> dict[tuple[str, str], str]:
    """By model and metric: the rank, and those that the data leave possible."""
    return {
        (each.model, each.metric): f"{each.rank}"
        + f" ({each.rank_low} to {each.rank_high})" * (each.rank_low != each.rank_high)
        for each in result.ranking
        if each.rank
    }


def by_threshold(result: JobResult) -> list[tuple[str, float, dict[str, AnyEstimate]]]:
    """Where metrics have several thresholds of their own: each model and threshold, with its metrics by name."""
    rows: dict[tuple[str, float], dict[str, AnyEstimate]] = {}
    for each in result.estimates:
        if each.label is None and not each.slice and (match := _THRESHOLD.fullmatch(each.metric)):
            rows.setdefault((each.model, float(match[3])), {})[match[1] + ")" * bool(match[2])] = each
    several = len({threshold for _, threshold in rows}) > 1
    return [(*key, rows[key]) for key in sorted(rows, key=lambda key: key[1])] if several else []


def tabulated(result: JobResult) -> set[str]:
    """The metrics in the table over thresholds that no gate judges."""
    in_table = {each.metric for *_, row in by_threshold(result) for each in row.values()}
    return in_table - {rule.metric for rule in rules_of(result)}


def untabulated(result: JobResult) -> list[AnyEstimate]:
    """The estimates of the other metrics on all rows."""
    elsewhere = tabulated(result)
    return [each for each in overall(result) if each.metric not in elsewhere]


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


def winner(result: JobResult) -> str | None:
    """The model to ship, if any passes. Format 1 marked none, so there it must be the only one that passes."""
    passing = [outcome for outcome in result.gate if outcome.verdict == "pass"]
    return next((each.model for each in passing if each.winner or len(passing) == 1), None)


def standing(result: JobResult) -> tuple[str, str]:
    """A verdict to colour the result by, and its words. One model that fails does not hide another's pass."""
    return standing_of(result.verdict, [outcome.verdict for outcome in result.gate])


def standing_of(verdict: str | None, of_models: Sequence[Verdict]) -> tuple[str, str]:
    """As `standing`, from a job's verdict and those of its models."""
    if 0 < (passed := of_models.count("pass")) < len(of_models):
        return "pass", f"{passed} of {len(of_models)} pass"
    return verdict or "", (verdict or "").capitalize()


def gate_notes(result: JobResult) -> list[str]:
    """What a reader of the rules would otherwise take for a mistake."""
    notes = []
    if standing(result)[0] != (result.verdict or ""):
        notes.append(f"The verdict of the whole job is that of its worst model: {result.verdict}.")
    if result.go_on is not None:
        notes.append(
            "The gate's intervals hold however often it is asked, so they are wider than those shown elsewhere. "
            + ("Go on scoring rows." if result.go_on else "No more rows need scoring.")
        )
    if any(
        (rule.confidence_level or 0) > result.provenance.confidence_level + 1e-9 for rule in rules_of(result)
    ):
        notes.append(
            f"Some of the gate's intervals are adjusted, and so wider than the {level(result)} intervals elsewhere. "
            "Each further model, rule or slice is one more chance of a wrong verdict, so the gate asks more of each."
        )
    return notes


def cautions(result: JobResult) -> list[str]:
    """What is said beside the verdict: the first few groups that are clearly worse, unless a rule names them."""
    named = [
        (each.model, rule.slice) for each in result.gate for rule in each.rules if rule.verdict == "fail"
    ]
    worse = [each for each in result.worse_slices if (each.model, each.slice) not in named]
    findings = list_of(result, "findings")
    searched = [
        (each.model, {name: label_name(value) for name, value in each.where.items()}) for each in findings
    ]
    groups = [*findings, *(each for each in worse if (each.model, each.slice) not in searched)]
    best = winner(result)
    sentences = [each.message for each in sorted(groups, key=lambda each: each.model != best)]
    more = len(sentences) - _MAX_CAUTIONS
    return [*sentences[:_MAX_CAUTIONS], f"{more:,} more groups are clearly worse."] if more > 1 else sentences


def nothing_found(result: JobResult) -> list[str]:
    """For the first few searches without a finding, what they could have missed."""
    with_findings = {(each.model, each.metric) for each in list_of(result, "findings")}
    return [
        each.message for each in list_of(result, "searches") if (each.model, each.metric) not in with_findings
    ][:_MAX_CAUTIONS]


def headline(result: JobResult) -> str:
    """The result in a few words. A pass does not hide a group that is clearly worse."""
    best, groups = winner(result), (*result.worse_slices, *list_of(result, "findings"))
    is_mixed = best is not None and any(each.model == best for each in groups)
    return _in_short(result) + " But some rows are clearly worse." * is_mixed


def _in_short(result: JobResult) -> str:
    models, estimates = model_names(result), overall(result)
    if (made := selection_of(result)) and made.among == "passed":
        return choice(result)
    if result.verdict:
        passed, tried = sum(outcome.verdict == "pass" for outcome in result.gate), len(result.gate)
        if tried > 1 and (best := winner(result)):
            if passed == 1:
                return f"{best} wins: it is the only one of {tried} models that passes every rule."
            metric = result.gate[0].rules[0].metric
            return f"{best} wins: it does best on {metric} of the {passed} models that pass every rule."
        if tried > 1 and passed < tried:
            return f"{passed or 'None'} of the {tried} models pass{'es' * (not passed)} every rule."
        if result.verdict == "pass" and any(rule.may_hide_breach for rule in rules_of(result)):
            return f"No rule is shown to be broken, so no alarm went off. {choice(result)}".rstrip()
        return f"{_VERDICTS[result.verdict]} {choice(result)}".rstrip()
    if chosen := choice(result):
        return chosen
    if result.threshold == _USUAL_THRESHOLD:  # which nobody may have asked for
        estimates.sort(key=lambda each: _takes_the_jobs_threshold(each.metric))
    order = [each.metric for each in estimates if any(r.metric == each.metric for r in result.ranking)]
    ranked = [each for each in result.ranking if [each.metric] == order[:1] and each.chance_first]
    if len(models) > 1 and ranked:
        top = max(ranked, key=lambda each: each.chance_first or 0)
        return f"{top.model} has the best {top.metric}, with {percent(top.chance_first)} confidence."
    if len(models) > 1 or not estimates:
        rows = "the same" if getattr(result, "paired", True) else "separate samples, with a total of"
        return f"{len(models)} model{'s' * (len(models) > 1)} on {rows} {result.rows:,} rows."
    first = estimates[0]
    point, interval = with_interval(first.estimate, first.low, first.high)
    if first.estimate is None:
        return f"{first.metric} is undefined on these rows."
    return f"{first.metric} is {point}" + (
        ", and these rows put no limits on it." if interval == UNDEFINED else f", plausibly {interval}."
    )


def _takes_the_jobs_threshold(key: str) -> bool:
    from booteval.metrics.registry import resolve  # which a client loads only for this

    with suppress(InputError):  # a formula's name
        return resolve(key).reads.output == "y_pred" and not _THRESHOLD.fullmatch(key)
    return False


def meaning(result: JobResult) -> str:
    """What the intervals say, in plain words."""
    if result.kind == "preferences":
        return (
            "Ratings are on the Elo scale, and average 1,000. A model that leads another by 100 points wins 64% of "
            f"their votes, and by 400 points 91%. Each {level(result)} interval is the range of ratings that a model "
            f"could plausibly get from unlimited new votes like these {result.rows:,}."
        )
    subject = "a model fitted on all rows" if hasattr(result, "resamples") else "a model"
    events = (
        f", with {result.events:,} events" if result.task == "survival" and result.events is not None else ""
    )
    return (
        f"Each {level(result)} interval is the range of scores that {subject} could plausibly get on "
        f"unlimited new data like these {result.rows:,} rows{events}. Intervals made this way aim to hold the true "
        f"value in {level(result)} of such samples."
    )


def clear_differences(result: JobResult) -> list[str]:
    """A sentence for each metric, baseline and direction in which models clearly differ."""
    comparisons = [each for each in result.comparisons if not each.slice]
    clear = [each for each in comparisons if is_clear(each, result)]
    groups = list(grouped(clear, lambda each: (each.metric, each.baseline, (each.difference or 0) > 0)))
    sentences = [_clear_difference(group, higher) for (*_, higher), group in groups[:_MAX_SENTENCES]]
    if len(groups) > _MAX_SENTENCES:
        sentences.append(f"In all, {len(clear)} of {len(comparisons)} differences are clear.")
    if comparisons and not clear:
        sentences.append("No difference between the models is larger than chance could explain.")
    return sentences


def _clear_difference(group: list[Comparison], higher: bool) -> str:
    first = group[0]
    claim = f"a clearly {'higher' if higher else 'lower'} {first.metric} than {first.baseline}"
    if len(group) > 1:
        return f"{len(group)} models have {claim}."
    return f"{first.model} has {claim}: {figures(first.difference, first.low, first.high, signed=True)}."


def footnote(result: JobResult) -> str:
    """How the numbers were made, on one line."""
    made, positive = result.provenance, label_name(result.positive_label)
    task = f"{result.task} (positive label {positive})" if positive else result.task
    if isinstance(result.threshold, float):
        task += f", threshold {result.threshold:.6g}"
    units = made.scheme.replace("_", " ")
    signatures = "".join(f"; {metric} {signature}" for metric, signature in made.signatures.items())
    rows = f"{result.rows:,} rows{' read in passes' * made.in_passes}"
    return f"{rows}, {task}, {made.n_resamples:,} resamples of {units}, seed {made.seed}{signatures}"


def fitted(result: JobResult) -> dict[str, str]:
    """Where the job fitted models: with what, and on which columns."""
    estimators: dict[str, str] = getattr(result, "estimators", {})
    facts = {"Estimator" + f" of {name}" * (len(estimators) > 1): each for name, each in estimators.items()}
    if features := list_of(result, "feature_columns"):
        more = f" and {len(features) - _MAX_FEATURES:,} more" * (len(features) > _MAX_FEATURES)
        facts["Features"] = ", ".join(features[:_MAX_FEATURES]) + more
    return facts
