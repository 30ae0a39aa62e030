"""Gates: whether each model's intervals lie wholly on the right side of every rule."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from booteval.comparison.corrections import baseline_of, correction_factors
from booteval.comparison.gaps import Widest
from booteval.digits import UNDEFINED, confidence, rounded_like, span, stated
from booteval.errors import InputError
from booteval.intervals.interval import Interval, finite
from booteval.metrics.registry import resolve
from booteval.schema.base import Verdict
from booteval.schema.request import JobFields, Rule
from booteval.schema.result import Condition, GateOutcome, RuleOutcome, Slice

_WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")
_UNSEEN = {"unseen_row": "one bad row", "unseen_cluster": "one bad cluster", "unseen_class": "a rare class"}


@dataclass(frozen=True)
class Claim:
    """A metric, or a difference in it, on all rows or on one slice."""

    interval: Interval
    rows: int
    slice: Slice | None = None


Claims = Callable[[str, str, str | None], Sequence[Claim]]
"""From a model, a metric's key and a baseline or None, to the claim on all rows and then on each slice."""
Gaps = Callable[[str, str], Sequence[Widest]]
"""From a model and a metric's key, to the gap within each sliced column."""


def check_gate(request: JobFields, models: Sequence[str], has_slices: bool) -> None:
    """Refuse rules that could not be judged."""
    baseline_of(request, models)
    for index, rule in enumerate(request.gate):
        metric, problem = resolve(rule.metric, f"/gate/{index}/metric", request), None
        if rule.versus_baseline and (request.baseline is None or len(models) < 2):
            problem = "versus_baseline needs several models, and baseline to name the one to beat."
        elif (
            rule.versus_baseline
            and metric.scale.direction == "neither"
            and (metric.reads.output == "value" or metric.family == "own")
        ):
            problem = (
                f'versus_baseline needs the direction of {metric.name}. Set better to "higher" or "lower".'
            )
        elif rule.versus_baseline and metric.scale.direction == "neither":
            problem = (
                f"Neither a higher nor a lower {metric.name} is better. Bound it with at_least and at_most."
            )
        elif (rule.every_slice or rule.gap_at_most) and not has_slices:
            problem = f"{'gap_at_most' if rule.gap_at_most else 'every_slice'} needs slices."
        if problem:
            raise InputError("invalid_gate", problem, f"/gate/{index}")


def worst(verdicts: Iterable[Verdict]) -> Verdict | None:
    """One failure fails, and only all passes pass."""
    return min(verdicts, key=_WORST_FIRST.index, default=None)


def judge(
    request: JobFields, models: Sequence[str], claims: Claims, omitted: Collection[str], gaps: Gaps
) -> list[GateOutcome]:
    """A verdict for each model but a named baseline. The `omitted` models left rows out, and cannot pass.

    A pass needs every check at once, so checks cost no alpha; the candidates share it by Holm's method.
    One check is enough to fail, so a failure must stand Bonferroni's correction over the model's checks.
    """
    if not request.gate:
        return []
    candidates = [model for model in models if model != request.baseline] or list(models)
    checks = {
        model: [_checks(rule, model, request, claims, gaps) for rule in request.gate] for model in candidates
    }
    factors = [1.0]
    if len(candidates) > 1:
        weakest = [max(check.p_value() for rule in checks[model] for check in rule) for model in candidates]
        factors = correction_factors(weakest, "holm")
    outcomes = []
    for model, factor in zip(candidates, factors, strict=True):
        usual, n_checks = 1 - request.confidence_level, sum(map(len, checks[model]))
        rules = [_deciding(rule, usual, factor, n_checks) for rule in checks[model]]
        for judged, asked, (check, *_) in zip(rules, request.gate, checks[model], strict=True):
            judged.condition = _condition(asked, check)
        if model in omitted:
            for rule in (rule for rule in rules if rule.verdict == "pass"):
                rule.verdict = "inconclusive"
                rule.message += " But the model omitted rows, so it cannot pass."
        outcomes.append(
            GateOutcome(model=model, verdict=worst(r.verdict for r in rules) or "pass", rules=rules)
        )
    if passing := [outcome for outcome in outcomes if outcome.verdict == "pass"]:
        max(passing, key=lambda outcome: checks[outcome.model][0][0].room).winner = True
    return outcomes


def _condition(rule: Rule, check: "_Check") -> Condition:
    return Condition(
        on="gap" if rule.gap_at_most else "difference" if rule.versus_baseline else "estimate",
        at_least=finite(check.at_least + 0.0),  # which turns -0.0 into 0.0
        at_most=finite(check.at_most + 0.0),
        strict=check.strict,
        every_slice=rule.every_slice,
    )


def _deciding(checks: Sequence["_Check"], usual: float, factor: float, n_checks: int) -> RuleOutcome:
    """A rule's outcome: on all rows if every check passes, and otherwise on the worst slice."""
    judged = [(check.outcome(usual, factor, n_checks), check.room) for check in checks]
    verdict = worst(outcome.verdict for outcome, _ in judged)
    if checks[0].ends is not None:
        place = min(range(len(checks)), key=lambda i: (judged[i][0].verdict != verdict, judged[i][1]))
        outcome, ends = judged[place][0], checks[place].ends or []
        if verdict != "pass" and ends:
            outcome.slices = ends
            outcome.message += f" It is highest where {_where(ends[0])}, and lowest where {_where(ends[1])}."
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


@dataclass(frozen=True)
class _Check:
    """One rule on one claim, which must lie between two bounds. It reads: `subject` is `goal`."""

    claim: Claim
    metric: str
    subject: str
    goal: str
    relative: bool
    at_least: float
    at_most: float
    strict: bool
    all_rows: int
    ends: list[Slice] | None = None
    """For a gap: the highest slice and the lowest."""
    lacking: str = ""
    """For a gap: in which slice the metric has no value, and why."""

    @property
    def room(self) -> float:
        """How far the estimate lies inside the nearer bound: negative outside it, and least if undefined."""
        estimate = self.claim.interval.estimate
        return -math.inf if math.isnan(estimate) else min(estimate - self.at_least, self.at_most - estimate)

    def p_value(self) -> float:
        """Against the bound that is hardest to tell from the estimate."""
        interval = self.claim.interval
        bounds = [
            bound for bound in (self.at_least, self.at_most) if interval.floor < bound < interval.ceiling
        ]
        return 1.0 if math.isnan(interval.estimate) else max(map(interval.p_value, bounds), default=1e-30)

    def outcome(self, usual: float, factor: float, n_checks: int) -> RuleOutcome:
        """At the job's `usual` alpha, divided by the model's `factor` and, for a failure, by its checks."""
        interval, alpha = self.claim.interval, usual / factor
        if math.isnan(interval.estimate) or (
            self.lacking and interval.at(alpha / n_checks)[0] <= self.at_most
        ):
            message = self._sentence("cannot be shown to be", self.lacking or "is undefined")
            return RuleOutcome(
                metric=self.metric, verdict="inconclusive", message=message, slice=self.claim.slice
            )
        low, high = interval.at(alpha)
        if high < self.at_least or low > self.at_most:
            alpha /= n_checks
            low, high = interval.at(alpha)
        verdict: Verdict = "inconclusive"
        needed, reason, evidence = None, "", f"is {self._figures(low, high, alpha, usual)}"
        if high < self.at_least or low > self.at_most:
            verdict, verb = "fail", "is not"
        elif self._holds(low, high):
            verdict, verb = "pass", "is"
        else:
            needed, verb = self._rows_needed(alpha), "may or may not be"
            evidence += (
                f"; about {needed:,} rows would settle it"
                if needed
                else "; more rows alone may not settle it"
            )
            reason = self._held_back(alpha, usual)
        return RuleOutcome(
            metric=self.metric,
            verdict=verdict,
            message=self._sentence(verb, evidence) + reason,
            slice=self.claim.slice,
            estimate=interval.estimate,
            low=finite(low),
            high=finite(high),
            limited_by=interval.limited_by(alpha),
            rows_needed=needed,
            confidence_level=1 - alpha,
        )

    def _holds(self, low: float, high: float) -> bool:
        touches = self.strict and (low == self.at_least > -math.inf or high == self.at_most < math.inf)
        return self.at_least <= low and high <= self.at_most and not touches

    def _held_back(self, alpha: float, usual: float) -> str:
        """Where the guard alone keeps the rule from passing: what the rows seen show, and what could undo that."""
        interval, seen = self.claim.interval, self.claim.interval.unguarded.at(alpha)
        side = -1 if interval.at(alpha)[0] <= self.at_least > -math.inf else 1
        term = interval.guard.furthest(alpha, side)
        if term is None or not self._holds(*seen):
            return ""
        ends = tuple(map(finite, interval.at(usual)))
        low, high = rounded_like(
            interval.estimate, (ends[0], ends[1]), *map(finite, seen), signed=self.relative
        )
        (reach,) = rounded_like(interval.estimate, (ends[0], ends[1]), finite(term.arm(alpha, side)))
        what, field = _UNSEEN[term.cause], term.narrowed_by
        return (
            f" The rows seen alone would pass ({span(low, high)}), but {what} that they lack could move it by"
            f" {'any amount' if reach == UNDEFINED else reach}."
            + (f" To narrow that, state {field}, if you know it." if field else "")
        )

    def _sentence(self, verb: str, evidence: str) -> str:
        where = _where(self.claim.slice or {})
        claim = f"{self.subject} {verb} {self.goal}{f' where {where}' if where else ''}"
        return f"{claim}: {'the difference' if self.relative else 'it'} {evidence}."

    def _figures(self, low: float, high: float, alpha: float, usual: float) -> str:
        """With the digits of the result's own interval. A limit that rounds onto a bound says its side."""
        interval = self.claim.interval
        usual_low, usual_high = map(finite, interval.at(usual))
        values = interval.estimate, finite(low), finite(high)
        point, *limits = rounded_like(
            interval.estimate, (usual_low, usual_high), *values, signed=self.relative
        )
        for index, limit in enumerate((low, high)):
            shown = math.nan if limits[index] == UNDEFINED else float(limits[index].replace(",", ""))
            if limit < shown == self.at_least or limit > shown == self.at_most:
                limits[index] = f"just {'under' if limit < shown else 'over'} {limits[index]}"
        words = span(*limits)
        return (
            f"{point} ({confidence(1 - alpha)} interval {'without limits' if words == UNDEFINED else words})"
        )

    def _rows_needed(self, alpha: float) -> int | None:
        """If the estimate stays where it is, rounded up to two digits.

        The arm of the rows seen shrinks as 1/√n, and the guard's as 1/n.
        """
        interval, factors = self.claim.interval, []
        (low, high), estimate = interval.at(alpha), interval.estimate
        crossed = [
            bound for bound in (self.at_least, self.at_most) if low <= bound <= high and math.isfinite(bound)
        ]
        if not crossed or estimate in crossed:
            return None
        for bound in crossed:
            whole, seen = (
                min(abs((each.at(alpha)[bound > estimate] - estimate) / (bound - estimate)), 1e9) ** 2
                for each in (interval, interval.unguarded)
            )
            factors.append(
                seen / 2 + math.sqrt(seen**2 / 4 + max(whole - seen, 0)) if whole < 1e18 else math.inf
            )
        rows = self.all_rows * max(factors) + 1
        if rows > 1e12:
            return None
        step = int(10 ** max(int(math.log10(rows)) - 1, 0))
        return math.ceil(rows / step) * step


def _where(part: Slice) -> str:
    return " and ".join(f"{column} is {value!r}" for column, value in part.items())


def _checks(rule: Rule, model: str, request: JobFields, claims: Claims, gaps: Gaps) -> list[_Check]:
    metric, baseline = resolve(rule.metric, request=request), request.baseline
    at_least, at_most = -math.inf, math.inf
    if rule.gap_at_most:
        whose, rows = f" of {model!r}" * (model != "model"), claims(model, metric.key, None)[0].rows
        return [
            _Check(
                Claim(gap.interval, rows),
                metric.key,
                f"The gap in {metric.key}{whose} between the slices of {' and '.join(gap.columns)}",
                f"at most {stated(rule.gap_at_most)}",
                False,
                at_least,
                rule.gap_at_most,
                False,
                rows,
                [end for end in (gap.highest, gap.lowest) if end],
                f"has no value where {_where(gap.lacking)}, since {metric.undefined_since}"
                if gap.lacking
                else "",
            )
            for gap in gaps(model, metric.key)
        ]
    if rule.versus_baseline:
        subject = repr(model)
        gain = rule.margin if rule.versus_baseline == "better" else -rule.margin
        at_least, at_most = (gain, at_most) if metric.scale.direction == "higher" else (at_least, -gain)
        better, margin = rule.versus_baseline == "better", stated(rule.margin)
        goal = f"{'better than' if better else 'as good as'} {baseline!r} on {metric.key}"
        if at_most < math.inf:
            goal += " (lower is better)"
        if rule.margin:
            goal += f" by over {margin}" if better else f" to within {margin}"
    else:
        subject, baseline = f"The {metric.key}" + f" of {model!r}" * (model != "model"), None
        at_least = at_least if rule.at_least is None else rule.at_least
        at_most = at_most if rule.at_most is None else rule.at_most
        bounds = (("at least", rule.at_least), ("at most", rule.at_most))
        goal = " and ".join(f"{words} {stated(bound)}" for words, bound in bounds if bound is not None)
    found = claims(model, metric.key, baseline)
    strict = rule.versus_baseline == "better"
    return [
        _Check(
            claim, metric.key, subject, goal, baseline is not None, at_least, at_most, strict, found[0].rows
        )
        for claim in (found if rule.every_slice else found[:1])
    ]
