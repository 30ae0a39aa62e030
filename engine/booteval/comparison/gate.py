"""Gates: whether each model's intervals lie wholly on the right side of every rule."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from booteval.comparison.corrections import baseline_of, correction_factors
from booteval.errors import InputError, quote
from booteval.intervals.interval import Interval, finite
from booteval.metrics.registry import resolve
from booteval.schema.base import Verdict
from booteval.schema.request import JobFields, Rule
from booteval.schema.result import GateOutcome, RuleOutcome, Slice

_WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")


@dataclass(frozen=True)
class Claim:
    """A metric, or a difference in it, on all rows or on one slice."""

    interval: Interval
    rows: int
    slice: Slice | None = None


Claims = Callable[[str, str, str | None], Sequence[Claim]]
"""From a model, a metric's key and a baseline or None, to the claim on all rows and then on each slice."""


def check_gate(request: JobFields, models: Sequence[str], has_slices: bool) -> None:
    """Refuse rules that could not be judged."""
    baseline_of(request, models)
    for index, rule in enumerate(request.gate):
        metric, problem = resolve(rule.metric, f"/gate/{index}/metric"), None
        if rule.versus_baseline and (request.baseline is None or len(models) < 2):
            problem = "versus_baseline needs several models, and baseline to name the one to beat."
        elif rule.versus_baseline and metric.direction == "neither":
            problem = (
                f"Neither a higher nor a lower {metric.name} is better. Bound it with at_least and at_most."
            )
        elif rule.every_slice and not has_slices:
            problem = "every_slice needs slices."
        if problem:
            raise InputError("invalid_gate", problem, f"/gate/{index}")


def worst(verdicts: Iterable[Verdict]) -> Verdict | None:
    """One failure fails, and only all passes pass."""
    return min(verdicts, key=_WORST_FIRST.index, default=None)


def judge(
    request: JobFields, models: Sequence[str], claims: Claims, omitted: Collection[str] = ()
) -> list[GateOutcome]:
    """A verdict for each model but a named baseline. The `omitted` models left rows out, and cannot pass.

    A pass needs every check at once, so checks cost no alpha; the candidates share it by Holm's method.
    One check is enough to fail, so a failure must stand Bonferroni's correction over the model's checks.
    """
    if not request.gate:
        return []
    candidates = [model for model in models if model != request.baseline] or list(models)
    checks = {
        model: [_checks(rule, model, request.baseline, claims) for rule in request.gate]
        for model in candidates
    }
    factors = [1.0]
    if len(candidates) > 1:
        weakest = [max(check.p_value() for rule in checks[model] for check in rule) for model in candidates]
        factors = correction_factors(weakest, "holm")
    outcomes = []
    for model, factor in zip(candidates, factors, strict=True):
        alpha, n_checks = (1 - request.confidence_level) / factor, sum(map(len, checks[model]))
        rules = [_deciding([check.outcome(alpha, n_checks) for check in rule]) for rule in checks[model]]
        if model in omitted:
            for rule in (rule for rule in rules if rule.verdict == "pass"):
                rule.verdict = "inconclusive"
                rule.message += " But the model omitted rows, so it cannot pass."
        outcomes.append(
            GateOutcome(model=model, verdict=worst(r.verdict for r in rules) or "pass", rules=rules)
        )
    return outcomes


def _deciding(outcomes: Sequence[RuleOutcome]) -> RuleOutcome:
    deciding = min(outcomes, key=lambda o: (_WORST_FIRST.index(o.verdict), -(o.rows_needed or 0)))
    if len(outcomes) > 1 and deciding.verdict == "pass":
        deciding.message += f" So is each of the {len(outcomes) - 1} slices."
    return deciding


@dataclass(frozen=True)
class _Check:
    """One rule on one claim, which must lie between two bounds."""

    claim: Claim
    metric: str
    subject: str
    goal: str
    at_least: float
    at_most: float
    strict: bool
    all_rows: int

    def p_value(self) -> float:
        """Against the bound that is hardest to tell from the estimate."""
        interval = self.claim.interval
        bounds = [
            bound for bound in (self.at_least, self.at_most) if interval.floor < bound < interval.ceiling
        ]
        return 1.0 if math.isnan(interval.estimate) else max(map(interval.p_value, bounds), default=1e-30)

    def outcome(self, alpha: float, n_checks: int) -> RuleOutcome:
        interval, where = self.claim.interval, self.claim.slice
        subject = self.subject + "".join(
            f" where {column} is {quote(v)}" for column, v in (where or {}).items()
        )
        if math.isnan(interval.estimate):
            message = f"{subject} is undefined, so it cannot be shown to be {self.goal}."
            return RuleOutcome(metric=self.metric, verdict="inconclusive", message=message, slice=where)
        low, high = interval.at(alpha)
        if high < self.at_least or low > self.at_most:
            low, high = interval.at(alpha / n_checks)
        touches = self.strict and (low == self.at_least > -math.inf or high == self.at_most < math.inf)
        verdict: Verdict = "inconclusive"
        needed = None
        if high < self.at_least or low > self.at_most:
            verdict, finding = "fail", f"so it is not {self.goal}"
        elif self.at_least <= low and high <= self.at_most and not touches:
            verdict, finding = "pass", f"so it is {self.goal}"
        else:
            needed = self._rows_needed(low, high)
            remedy = (
                f"about {needed:,} rows would settle it" if needed else "more rows alone may not settle it"
            )
            finding = f"so it may or may not be {self.goal}; {remedy}"
        return RuleOutcome(
            metric=self.metric,
            verdict=verdict,
            message=f"{subject} is {interval.estimate:.4g} (from {low:.4g} to {high:.4g}), {finding}.",
            slice=where,
            estimate=interval.estimate,
            low=finite(low),
            high=finite(high),
            rows_needed=needed,
        )

    def _rows_needed(self, low: float, high: float) -> int | None:
        """By the 1/√n law, if the estimate stays where it is; rounded up to two digits."""
        estimate = self.claim.interval.estimate
        crossed = [
            bound for bound in (self.at_least, self.at_most) if low <= bound <= high and math.isfinite(bound)
        ]
        if not crossed or estimate in crossed:
            return None
        ratio = max(
            ((high if bound > estimate else low) - estimate) / (bound - estimate) for bound in crossed
        )
        rows = self.all_rows * min(ratio, 1e9) ** 2 + 1
        if rows > 1e12:
            return None
        step = int(10 ** max(int(math.log10(rows)) - 1, 0))
        return math.ceil(rows / step) * step


def _checks(rule: Rule, model: str, baseline: str | None, claims: Claims) -> list[_Check]:
    metric = resolve(rule.metric)
    at_least, at_most = -math.inf, math.inf
    if rule.versus_baseline:
        subject = f"{metric.key} of {quote(model)} minus that of {quote(baseline)}"
        gain = rule.margin if rule.versus_baseline == "better" else -rule.margin
        at_least, at_most = (gain, at_most) if metric.direction == "higher" else (at_least, -gain)
        goal = "better" if rule.versus_baseline == "better" else "as good"
        if rule.margin:
            goal += (
                f" by over {rule.margin:g}"
                if rule.versus_baseline == "better"
                else f" to within {rule.margin:g}"
            )
        goal += f" ({metric.direction} is better)"
    else:
        subject, baseline = f"{metric.key} of {quote(model)}", None
        at_least = at_least if rule.at_least is None else rule.at_least
        at_most = at_most if rule.at_most is None else rule.at_most
        stated = (("at least", rule.at_least), ("at most", rule.at_most))
        goal = " and ".join(f"{words} {bound:g}" for words, bound in stated if bound is not None)
    found = claims(model, metric.key, baseline)
    strict = rule.versus_baseline == "better"
    return [
        _Check(claim, metric.key, subject, goal, at_least, at_most, strict, found[0].rows)
        for claim in (found if rule.every_slice else found[:1])
    ]
