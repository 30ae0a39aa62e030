"""The one rule for what is shown first.

Whatever decides the verdict comes first, and then whatever stands out. Neither is ever folded or cut.
"""

from collections.abc import Callable, Iterable, Sequence
from statistics import quantiles
from typing import NamedTuple, TypeVar

from booteval.report.wording import AnyEstimate, grouped, is_clear, per_class, slice_name, tabulated
from booteval.schema.kinds import JobResult
from booteval.schema.result import Comparison, GateOutcome

T = TypeVar("T")

_DECIDES, _STANDS_OUT, _OTHER = range(3)


class Rank(NamedTuple):
    """The lower comes first."""

    tier: int = _OTHER
    place: float = 0

    @property
    def essential(self) -> bool:
        """Whether it must be on show."""
        return self.tier < _OTHER


ORDINARY = Rank()


class Priority:
    """Ranks the estimates and comparisons of one result."""

    def __init__(self, result: JobResult) -> None:
        self._result, self._tabulated = result, tabulated(result)
        self._deciding: dict[tuple[str, str, str], int] = {}
        gate = by_verdict(result.gate)
        for outcome in sorted(gate, key=lambda each: each.verdict != "fail"):
            for rule in outcome.rules:
                for part in filter(None, [rule.slice, *rule.slices]):
                    key = outcome.model, rule.metric, slice_name(part)
                    self._deciding.setdefault(key, len(self._deciding))
        self._gated = {rule.metric for outcome in gate for rule in outcome.rules}
        self._models = {outcome.model: place for place, outcome in enumerate(gate)}
        self._quartiles = {
            key: quantiles(values, method="inclusive")
            for key, group in grouped(per_class(result), lambda each: (each.model, each.metric))
            if len(values := [each.estimate for each in group if each.estimate is not None]) > 3
        }

    def __call__(self, item: AnyEstimate | Comparison) -> Rank:
        part, turn = item.slice, self._models.get(item.model, len(self._models))
        if not isinstance(item, Comparison) and item.label is not None and not part:
            return self._among_classes(item)
        if not part and item.metric in self._gated:
            # After the slices that decide, which share a table only with the differences.
            return Rank(_DECIDES, len(self._deciding) + turn)
        if (place := self._deciding.get((item.model, item.metric, slice_name(part)))) is not None:
            return Rank(_DECIDES, place)
        if item.metric in self._tabulated:  # they would repeat one finding for each threshold
            return Rank(_OTHER, len(self._models) + 1)
        gap = item if isinstance(item, Comparison) else item.versus_rest
        if gap and is_clear(gap, self._result):
            return Rank(_STANDS_OUT, -abs(gap.difference or 0))
        return ORDINARY if part else Rank(_OTHER, turn)

    def _among_classes(self, item: AnyEstimate) -> Rank:
        """Classes have no test against the rest, so Tukey's fences pick those that stand out."""
        if item.estimate is None or (item.model, item.metric) not in self._quartiles:
            return ORDINARY
        first, median, third = self._quartiles[item.model, item.metric]
        outside = max(first - item.estimate, item.estimate - third) > 1.5 * (third - first)
        return Rank(_STANDS_OUT, -abs(item.estimate - median)) if outside else ORDINARY


def by_verdict(gate: Iterable[GateOutcome]) -> list[GateOutcome]:
    """The winner, the other models that pass, those in doubt, and those that fail."""
    return sorted(gate, key=lambda each: (not each.winner, each.verdict != "pass", each.verdict == "fail"))


def first(items: Iterable[T], rank: Callable[[T], Rank], group: Callable[[T], object]) -> list[T]:
    """By tier; within a tier each `group` stays together, the one with the foremost item first."""
    ranked = sorted(((rank(item), item) for item in items), key=lambda pair: pair[0])
    groups = grouped(ranked, lambda pair: (pair[0].tier, group(pair[1])))
    return [item for _, pairs in groups for _, item in pairs]


def shown(ranks: Sequence[Rank], room: int) -> int:
    """How many of some ordered items to show: as many as there is `room` for, and every essential one."""
    return max(min(room, len(ranks)), sum(rank.essential for rank in ranks))
