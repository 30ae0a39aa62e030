"""One rule on one interval: its verdict, and the sentence that gives the reason."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from booteval.comparison.gaps import Widest
from booteval.comparison.looks import Looks, level_to_plan_for
from booteval.digits import UNDEFINED, confidence, number, rounded_like, span, stated
from booteval.intervals.interval import Interval, finite
from booteval.metrics.metric import Metric
from booteval.metrics.registry import resolve
from booteval.schema.base import Verdict
from booteval.schema.request import JobFields, Rule, ends_of
from booteval.schema.result import Condition, RuleOutcome, Slice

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


@dataclass(frozen=True)
class Check:
    """One rule on one claim, which must lie between two bounds. It reads: `subject` is `goal`."""

    claim: Claim
    rule: Rule
    metric: str
    subject: str
    goal: str
    at_least: float
    at_most: float
    all_rows: int
    looks: Looks
    ends: list[Slice] | None = None
    """For a gap: the highest slice and the lowest."""
    lacking: str = ""
    """For a gap: in which slice the metric has no value, and why."""

    @property
    def is_relative(self) -> bool:
        """Whether the claim is a difference from the baseline."""
        return self.rule.versus_baseline is not None

    @property
    def condition(self) -> Condition:
        """What the rule asks, as a result states it."""
        return Condition(
            on="gap" if self.rule.gap_at_most else "difference" if self.is_relative else "estimate",
            at_least=finite(self.at_least + 0.0),  # which turns -0.0 into 0.0
            at_most=finite(self.at_most + 0.0),
            strict=self.rule.versus_baseline == "better",
            every_slice=self.rule.every_slice,
        )

    @property
    def room(self) -> float:
        """How far the estimate lies inside the nearer bound: negative outside it, and least if undefined."""
        estimate = self.claim.interval.estimate
        return -math.inf if math.isnan(estimate) else min(estimate - self.at_least, self.at_most - estimate)

    def p_value(self) -> float:
        """Against the bound that is hardest to tell from the estimate. An alarm shows nothing, so it costs nothing."""
        if self.rule.alarm:
            return 1e-30
        interval = self.looks.at_every_look(self.claim.interval)
        bounds = [
            bound for bound in (self.at_least, self.at_most) if interval.floor < bound < interval.ceiling
        ]
        return 1.0 if math.isnan(interval.estimate) else max(map(interval.p_value, bounds), default=1e-30)

    def outcome(self, usual: float, factor: float, n_checks: int) -> RuleOutcome:
        """At the job's `usual` alpha, divided by the model's `factor` and, for a failure, by its checks."""
        interval, alpha = self.looks.at_every_look(self.claim.interval), usual / factor
        verdict: Verdict = "pass" if self.rule.alarm else "inconclusive"
        outcome = RuleOutcome(metric=self.metric, verdict=verdict, message="", slice=self.claim.slice)
        outcome.alarm, outcome.condition = self.rule.alarm, self.condition
        if math.isnan(interval.estimate) or (
            self.lacking and interval.at(alpha / n_checks)[0] <= self.at_most
        ):
            outcome.message = self._sentence("cannot be shown to be", self.lacking or "is undefined")
            outcome.message += self._no_alarm(None) * self.rule.alarm
            return outcome
        low, high = interval.at(alpha)
        if high < self.at_least or low > self.at_most:
            alpha /= n_checks
            low, high = interval.at(alpha)
        outcome.estimate, outcome.low, outcome.high = interval.estimate, finite(low), finite(high)
        outcome.limited_by = self.claim.interval.limited_by(self.looks.level(alpha))
        outcome.confidence_level = 1 - alpha
        evidence = f"is {self._figures(low, high, alpha, usual)}"
        if high < self.at_least or low > self.at_most:
            outcome.verdict, outcome.message = "fail", self._sentence("is not", evidence)
        elif self._holds(low, high):
            outcome.verdict, outcome.message = "pass", self._sentence("is", evidence)
            outcome.hidden_breach = 0.0 if self.rule.alarm else None
        elif self.rule.alarm:
            below = self.at_least - low if low < self.at_least else 0.0
            outcome.hidden_breach = finite(max(below, high - self.at_most if high > self.at_most else 0.0))
            outcome.message = self._sentence("may or may not be", evidence)
            outcome.message += self._no_alarm(outcome.hidden_breach)
        else:
            self._in_doubt(outcome, evidence, alpha, usual)
        return outcome

    def _in_doubt(self, outcome: RuleOutcome, evidence: str, alpha: float, usual: float) -> None:
        """Say what more rows would likely bring, and how many to plan for."""
        level = self.looks.level(alpha)
        outcome.rows_needed = self._size_needed(level, self.all_rows)
        if outcome.rows_needed is None:
            evidence += "; more rows alone may not settle it"
        else:
            outcome.leaning = "pass" if self.room > 0 else "fail"
            if self.looks.planned is None:
                outcome.planned_rows = self._size_needed(level_to_plan_for(alpha), self.looks.seen)
                evidence += f"; about {outcome.rows_needed:,} rows would settle it as a {outcome.leaning} if that holds"
            else:
                evidence += f"; more rows would lead to a {outcome.leaning} if that holds"
        outcome.message = self._sentence("may or may not be", evidence) + self._held_back(level, usual)

    @staticmethod
    def _no_alarm(hidden: float | None) -> str:
        size = "any size" if hidden is None else f"up to {number(hidden)}"
        return f" That sets off no alarm, but a breach of {size} could be hidden."

    def _holds(self, low: float, high: float) -> bool:
        touches = low == self.at_least > -math.inf or high == self.at_most < math.inf
        return self.at_least <= low and high <= self.at_most and not (touches and self.condition.strict)

    def _held_back(self, alpha: float, usual: float) -> str:
        """Where the guard alone keeps the rule from passing: what the rows seen show, and what could undo that."""
        interval, seen = self.claim.interval, self.claim.interval.unguarded.at(alpha)
        side = -1 if interval.at(alpha)[0] <= self.at_least > -math.inf else 1
        term = interval.guard.furthest(alpha, side)
        if term is None or not self._holds(*seen):
            return ""
        low, high = self._rounded(usual, *seen, signed=self.is_relative)
        (reach,) = self._rounded(usual, term.arm(alpha, side))
        what, field = _UNSEEN[term.cause], term.narrowed_by
        return (
            f" The rows seen alone would pass ({span(low, high)}), but {what} that they lack could move it by"
            f" {'any amount' if reach == UNDEFINED else reach}."
            + (f" To narrow that, state {field}, if you know it." if field else "")
        )

    def _sentence(self, verb: str, evidence: str) -> str:
        where = in_words(self.claim.slice or {})
        claim = f"{self.subject} {verb} {self.goal}{f' where {where}' if where else ''}"
        return f"{claim}: {'the difference' if self.is_relative else 'it'} {evidence}."

    def _rounded(self, usual: float, *values: float, signed: bool = False) -> list[str]:
        """With the digits of the result's own interval."""
        interval = self.claim.interval
        low, high = map(finite, interval.at(usual))
        return rounded_like(interval.estimate, (low, high), *map(finite, values), signed=signed)

    def _figures(self, low: float, high: float, alpha: float, usual: float) -> str:
        """The estimate and its interval. A limit that rounds onto a bound says its side."""
        point, *limits = self._rounded(
            usual, self.claim.interval.estimate, low, high, signed=self.is_relative
        )
        for index, limit in enumerate((low, high)):
            shown = math.nan if limits[index] == UNDEFINED else float(limits[index].replace(",", ""))
            if limit < shown == self.at_least or limit > shown == self.at_most:
                limits[index] = f"just {'under' if limit < shown else 'over'} {limits[index]}"
        words = span(*limits)
        kind = f"{confidence(1 - alpha)} interval{' over all looks' * bool(self.looks.planned)}"
        return f"{point} ({kind} {'without limits' if words == UNDEFINED else words})"

    def _size_needed(self, alpha: float, size: int) -> int | None:
        """What the present `size` must grow to if the estimate stays where it is, rounded up to two digits.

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
        rows = size * max(factors) + 1
        if rows > 1e12:
            return None
        step = int(10 ** max(int(math.log10(rows)) - 1, 0))
        return math.ceil(rows / step) * step


def in_words(part: Slice) -> str:
    return " and ".join(f"{column} is {value!r}" for column, value in part.items())


def checks_of(
    rule: Rule, model: str, request: JobFields, claims: Claims, gaps: Gaps, looks: Looks
) -> list[Check]:
    """One for all rows and, with `every_slice`, one for each slice; or one for each column's gap."""
    metric, whose = resolve(rule.metric, request=request), f" of {model!r}" * (model != "model")
    judged = claims(model, metric.key, request.baseline if rule.versus_baseline else None)
    at_least, at_most, goal = _goal(rule, metric, request.baseline)
    subject, rows = repr(model) if rule.versus_baseline else f"The {metric.key}{whose}", judged[0].rows
    whole = Check(judged[0], rule, metric.key, subject, goal, at_least, at_most, rows, looks)
    if not rule.gap_at_most:
        return [replace(whole, claim=claim) for claim in judged] if rule.every_slice else [whole]
    checks = []
    for gap in gaps(model, metric.key):
        subject = f"The gap in {metric.key}{whose} between the slices of {' and '.join(gap.columns)}"
        lacking = (
            gap.lacking and f"has no value where {in_words(gap.lacking)}, since {metric.undefined_since}"
        )
        claim, ends = Claim(gap.interval, rows), [end for end in (gap.highest, gap.lowest) if end]
        checks.append(replace(whole, claim=claim, subject=subject, ends=ends, lacking=lacking or ""))
    return checks


def _goal(rule: Rule, metric: Metric, baseline: str | None) -> tuple[float, float, str]:
    """The two bounds that a rule sets, and what it asks in words."""
    if not rule.versus_baseline:
        bounds = {"at least": rule.at_least, "at most": rule.gap_at_most or rule.at_most}
        goal = " and ".join(
            f"{words} {stated(bound)}" for words, bound in bounds.items() if bound is not None
        )
        return *ends_of(list(bounds.values())), goal
    better, rises = rule.versus_baseline == "better", metric.scale.direction == "higher"
    goal = f"{'better than' if better else 'as good as'} {baseline!r} on {metric.key}"
    goal += " (lower is better)" * (not rises)
    if rule.margin:
        goal += f" {'by over' if better else 'to within'} {stated(rule.margin)}"
    gain = rule.margin if better else -rule.margin
    return (gain, math.inf, goal) if rises else (-math.inf, -gain, goal)
