"""The one guard of every default interval: half a row that the sample lacks may be as bad as a row can be.

After Gaffke (2005), and Learned-Miller and Thomas (2019). Were the rows weighted by a Dirichlet draw with that half
row added, its weight would follow Beta(½, n). The guard's arm is that weight's quantile times the way to the worst
value, and it joins the arm of the rows seen as independent errors do. On 0/1 scores that is close to Jeffreys' limit.
`worst_cases.py` says what the worst value is.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

from scipy import special

from booteval.schema.result import Cause

Move = Callable[[float, int], float]
"""How far an estimate moves to a side, −1 or 1, if a share of the population has the worst value on that side."""


@lru_cache(maxsize=1024)
def unseen_share(alpha: float, size: float) -> float:
    """The weight that half an unseen row exceeds with a chance of alpha / 2, beside so many seen: about 2.5 / size."""
    return float(special.betainccinv(0.5, size, alpha / 2)) if size > 0 else 1.0


@dataclass(frozen=True)
class Unseen:
    """One thing that a sample may lack."""

    cause: Cause
    share: Callable[[float, int], float]
    """From alpha and a side, to the share of the population that it may make up."""
    move: Move
    narrowed_by: str | None = None
    """A field of the request that could replace the worst case by what the caller knows."""
    allowed_for: float = math.inf
    """A score interval's effective size. Such an interval has room for half of one of those trials already."""

    @classmethod
    def among(cls, cause: Cause, size: float, move: Move, narrowed_by: str | None = None) -> "Unseen":
        """Half of a row or cluster, beside `size` equally weighted ones that were seen."""
        return cls(cause, lambda alpha, _: unseen_share(alpha, size), move, narrowed_by)

    def arm(self, alpha: float, side: int) -> float:
        """How far it may move the estimate, beyond what the base interval allows for."""
        share = self.share(alpha, side)
        if self.allowed_for < math.inf:
            share = math.sqrt(max(share**2 - unseen_share(alpha, self.allowed_for) ** 2, 0))
        return max(self.move(share, side), 0) if share else 0.0

    def times(self, factor: float) -> "Unseen":
        """The same, where it moves the estimate only so many times as far."""
        return replace(self, move=lambda share, side: factor and factor * self.move(share, side))

    def __neg__(self) -> "Unseen":
        """The same, for an estimate that is subtracted."""
        return replace(
            self,
            share=lambda alpha, side: self.share(alpha, -side),
            move=lambda share, side: self.move(share, -side),
        )


@dataclass(frozen=True)
class Guard:
    """What a sample may lack. Of its rows and clusters, the one that would move the estimate furthest counts."""

    terms: tuple[Unseen, ...] = ()

    def __sub__(self, other: "Guard") -> "Guard":
        """Of a difference, which either estimate may move."""
        return Guard((*self.terms, *(-term for term in other.terms)))

    def lengthen(self, arm: float, alpha: float, side: int) -> float:
        """An arm of the base interval, with the guard.

        Unseen classes are no sampling error but a part of the average that is missing, so their share is added.
        """
        rows = (term.arm(alpha, side) for term in self.terms if term.cause != "unseen_class")
        arm = math.hypot(arm, max(rows, default=0))
        for term in self.terms:
            if term.cause == "unseen_class":
                arm += max(term.arm(alpha, side) - term.share(alpha, side) * arm, 0)
        return arm

    def cause(self, arm: float, alpha: float, side: int) -> Cause | None:
        """What reaches further than this `arm` of the base interval."""
        furthest = self.furthest(alpha, side)
        return furthest.cause if furthest and furthest.arm(alpha, side) > arm else None

    def furthest(self, alpha: float, side: int) -> Unseen | None:
        """The term that may move the estimate furthest."""
        return max(self.terms, key=lambda term: term.arm(alpha, side), default=None)
