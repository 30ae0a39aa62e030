"""Gates: whether each model's intervals lie wholly on the right side of every rule."""

import math
from collections.abc import Iterable, Mapping, Sequence

from booteval.comparison.checks import Check, Claims, Gaps, checks_of, in_words
from booteval.comparison.corrections import baseline_of, correction_factors
from booteval.comparison.looks import Looks
from booteval.errors import InputError
from booteval.metrics.registry import resolve
from booteval.schema.base import Verdict
from booteval.schema.request import JobFields
from booteval.schema.result import GateOutcome, RuleOutcome

_WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")


def check_gate(request: JobFields, models: Sequence[str], has_slices: bool) -> None:
    """Refuse rules that could not be judged."""
    baseline_of(request, models)
    if request.planned_rows and not request.gate:
        raise InputError(
            "unused_field", "planned_rows is for a gate. Add a rule, or leave it out.", "/planned_rows"
        )
    for index, rule in enumerate(request.gate):
        metric = resolve(rule.metric, f"/gate/{index}/metric", request)
        has_direction = metric.scale.direction != "neither"
        if rule.versus_baseline and (request.baseline is None or len(models) < 2):
            problem = "versus_baseline needs several models, and baseline to name the one to beat."
        elif rule.versus_baseline and not has_direction:
            problem = (
                f'versus_baseline needs the direction of {metric.name}. Set better to "higher" or "lower".'
                if metric.reads.output == "value" or metric.family == "own"
                else f"Neither a higher nor a lower {metric.name} is better. Bound it with at_least and at_most."
            )
        elif (rule.every_slice or rule.gap_at_most) and not has_slices:
            problem = f"{'gap_at_most' if rule.gap_at_most else 'every_slice'} needs slices."
        else:
            continue
        raise InputError("invalid_gate", problem, f"/gate/{index}")


def worst(verdicts: Iterable[Verdict]) -> Verdict | None:
    """One failure fails, and only all passes pass."""
    return min(verdicts, key=_WORST_FIRST.index, default=None)


def judge(
    request: JobFields,
    models: Sequence[str],
    claims: Claims,
    gaps: Gaps,
    looks: Looks,
    barred: Mapping[str, str],
) -> list[GateOutcome]:
    """A verdict for each model but a named baseline. The `barred` models cannot pass, each for its reason.

    A pass needs every check at once, so checks cost no alpha; the candidates share it by Holm's method.
    One check is enough to fail, so a failure must stand Bonferroni's correction over the model's checks.
    """
    if not request.gate:
        return []
    candidates = [model for model in models if model != request.baseline] or list(models)
    checks = {
        model: [checks_of(rule, model, request, claims, gaps, looks) for rule in request.gate]
        for model in candidates
    }
    factors = [1.0]
    if len(candidates) > 1:
        weakest = [max(check.p_value() for rule in checks[model] for check in rule) for model in candidates]
        factors = correction_factors(weakest, "holm")
    outcomes = []
    for model, factor in zip(candidates, factors, strict=True):
        usual, n_checks = 1 - request.confidence_level, sum(map(len, checks[model]))
        rules = [_deciding(rule, usual, factor, n_checks) for rule in checks[model]]
        doubts = [rule for rule in rules if rule.verdict == "inconclusive" and rule.estimate is not None]
        if model in barred:
            for rule in (rule for rule in rules if rule.verdict != "fail"):
                rule.verdict, rule.planned_rows, rule.hidden_breach = "inconclusive", None, None
                rule.message += f" But {barred[model]}"
        elif doubts and all(rule.verdict != "fail" for rule in rules):
            dearest = max(doubts, key=lambda rule: rule.planned_rows or 0)
            dearest.message += looks.advice(dearest.planned_rows)
        outcomes.append(
            GateOutcome(model=model, verdict=worst(r.verdict for r in rules) or "pass", rules=rules)
        )
    if passing := [outcome for outcome in outcomes if outcome.verdict == "pass"]:
        max(passing, key=lambda outcome: checks[outcome.model][0][0].room).winner = True
    return outcomes


def goes_on(gate: Sequence[GateOutcome], looks: Looks, barred: Mapping[str, str]) -> bool | None:
    """With a plan: whether it has rows left that could change a model's verdict, as they may set off an alarm."""
    if looks.planned is None:
        return None
    return looks.may_go_on and any(
        rule.verdict == "inconclusive" or rule.may_hide_breach
        for outcome in gate
        if outcome.verdict != "fail" and outcome.model not in barred
        for rule in outcome.rules
    )


def _deciding(checks: Sequence[Check], usual: float, factor: float, n_checks: int) -> RuleOutcome:
    """A rule's outcome: on all rows if every check passes, and otherwise on the worst slice."""
    judged = [(check.outcome(usual, factor, n_checks), check.room) for check in checks]
    verdict = worst(outcome.verdict for outcome, _ in judged)
    if verdict == "pass" and any(outcome.may_hide_breach for outcome, _ in judged):
        return max((outcome for outcome, _ in judged), key=_hidden)
    if checks[0].ends is not None:
        place = min(range(len(checks)), key=lambda i: (judged[i][0].verdict != verdict, judged[i][1]))
        outcome, ends = judged[place][0], checks[place].ends or []
        if verdict != "pass" and ends:
            outcome.slices = ends
            outcome.message += (
                f" It is highest where {in_words(ends[0])}, and lowest where {in_words(ends[1])}."
            )
        return outcome
    whole, n_slices = judged[0][0], len(judged) - 1
    if verdict == "pass" and n_slices:
        whole.message += f" It holds in each of the {n_slices:,} slices too."
    # A failure is the worse the further it lies past the bound, and a doubt the more rows it takes to settle.
    ranked = sorted(judged[1:], key=lambda pair: (-(pair[0].rows_needed or math.inf), pair[1]))
    alike = [outcome for outcome, _ in ranked if outcome.verdict == verdict != "pass"]
    if not alike:
        return whole
    deciding = alike[0]
    deciding.slices = [outcome.slice or {} for outcome in alike]
    one, many = ("fails", "fail") if verdict == "fail" else ("is in doubt", "are in doubt")
    deciding.message += (
        f" That is the worst of {len(alike):,} slices that {many}, out of {n_slices:,}."
        if len(alike) > 1
        else f" That is the only slice that {one}, out of {n_slices:,}."
    )
    if whole.verdict == verdict:
        deciding.message += f" The rule {one} on all rows too."
    return deciding


def _hidden(outcome: RuleOutcome) -> float:
    return math.inf if outcome.hidden_breach is None else outcome.hidden_breach
