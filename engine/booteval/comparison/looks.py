"""Looking at a gate again and again as rows come in, without raising the chance of a wrong verdict."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from booteval.intervals.interval import Interval, critical, two_sided_p

_LOOKS_COST = 2.5
"""What all looks together multiply the last one's alpha by. At 95% the last look then has z = 2.33."""
_MIXTURE_ROWS = 100
"""Without an end, the boundary is tightest at about 8 times this, and changes slowly from there."""
_LARGEST_Z = 12.0


@dataclass(frozen=True)
class Looks:
    """How far an evaluation has come. Its size is in `unit`s, which are rows or clusters."""

    seen: int
    planned: int | Literal["open"] | None
    unit: str = "rows"

    @property
    def may_go_on(self) -> bool:
        """Whether the plan leaves room for more."""
        return self.planned == "open" or self.seen < (self.planned or 0)

    def level(self, alpha: float) -> float:
        """The alpha of this look, if all looks together may spend `alpha`. It needs no memory of the earlier ones.

        At a share t of the plan, z = c t^(−1/4) (Wang and Tsiatis 1987). Without an end, or past it, z is that of
        Robbins's normal mixture (Waudby-Smith and others 2024).
        """
        if self.planned is None:
            return alpha
        if self.planned != "open" and self.seen <= self.planned:
            z = critical(alpha / _LOOKS_COST) * (self.planned / self.seen) ** 0.25
        else:
            size = self.seen / _MIXTURE_ROWS
            z = math.sqrt((1 + 1 / size) * (math.log1p(size) - 2 * math.log(alpha)))
        return two_sided_p(min(z, _LARGEST_Z))

    def at_every_look(self, interval: Interval) -> Interval:
        """The interval whose level holds for all looks at once."""
        if self.planned is None:
            return interval
        return replace(interval.unguarded, limits=lambda alpha: interval.at(self.level(alpha)))

    def advice(self, planned: int | None) -> str:
        """What to do about an inconclusive rule. `planned` is the size that would likely settle it, if any would."""
        if self.planned == "open":
            return " Go on: add rows in random order, and ask again."
        if self.may_go_on:
            return f" Go on: {self.seen:,} of the {self.planned:,} planned {self.unit} are in."
        if self.planned is not None:
            return (
                f" Stop here: the {self.planned:,} planned {self.unit} are used up, and raising planned_rows now"
                " would let chance decide."
            )
        if planned is None:
            return ' To go on all the same, set planned_rows to "open".'
        return (
            f" To go on, add random {self.unit} up to {planned:,} in all, and ask once more with planned_rows set to"
            " that. Adding rows until it settles would let chance decide."
        )


def level_to_plan_for(alpha: float) -> float:
    """An estimate that clears its bound at this level has a power of 80% at the last look of a plan."""
    return two_sided_p(critical(alpha / _LOOKS_COST) + critical(0.4))
