"""What a metric declares. A metric is a formula on a statistic, and a statistic is a function of counts."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np

from booteval.arrays import Array, Bools, Floats, Reducer
from booteval.metrics.accumulator import Accumulator
from booteval.metrics.sample import Layout, Sample
from booteval.schema.catalogue import Direction, Need

Arguments = Mapping[str, float]

RowValues = Callable[[Sample, Arguments], Floats]
Formula = Callable[["Summary"], Floats]

CLASSIFICATION = ("binary", "multiclass")
WITH_LABELS = ("binary", "multiclass", "multilabel")


class Statistic(ABC):
    """The pass over the rows. Metrics with the same statistic and arguments share it."""

    scratch_bytes: int = 0
    """The memory per row that a pass needs beside the counts."""
    by_pair: bool = False
    """Whether it has a value for each pair of classes."""
    bundles: bool = False
    """Whether a resample of bundles can cost it bundles, and not rows."""
    merges: bool = False
    """Whether it has `accumulators`, so that a table can be read batch by batch."""
    keys: Callable[[Sample, Arguments], Sequence[Array]] | None = None
    """The `distinguishing` columns, where they are not all."""

    @abstractmethod
    def prepare(self, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        """For rows in memory: do what depends on them alone, such as sorting."""

    def accumulators(self, sample: Sample, layout: Layout, arguments: Arguments) -> Iterable[Accumulator]:
        """What to add up over the batches of a table, given its pilot sample."""
        raise NotImplementedError

    def least_totals(self, sample: Sample) -> int:
        """How many numbers its accumulators keep for a group of rows at least, which is known before they are made."""
        return 0

    def combined(self, reducers: Sequence[Reducer], sample: Sample, layout: Layout) -> Reducer:
        """The statistic, from each accumulator's reducer."""
        return reducers[0]

    def distinguishing(self, sample: Sample, arguments: Arguments) -> Sequence[Array]:
        """Rows that agree in these columns are interchangeable."""
        return self.keys(sample, arguments) if self.keys else list(sample.columns.values())

    @abstractmethod
    def passes(self, sample: Sample, rests: int) -> float:
        """The work per row and resample, where one weighted sum is 1, given so many groups' rests."""

    def bundled_work(self, sample: Sample, bundles: int, rests: int) -> float:
        """The work per resample on bundles."""
        return len(sample) * self.passes(sample, rests)


@dataclass(frozen=True)
class Summary:
    """What a formula gets: its statistic on some resamples, and on the data themselves."""

    values: Floats
    observed: Floats
    sample: Sample
    metric: "Metric"


@dataclass(frozen=True)
class Parameter:
    """A number that a request may set, strictly between two bounds."""

    default: float | None
    """None where a request must state it."""
    above: float
    below: float
    whole: bool = False
    quiet: bool = False
    """Whether the name in results leaves it out while it has its default."""
    words: tuple[str, ...] = ()
    """Where a request gives a word instead: the words. The argument is then the word's place among them."""

    @classmethod
    def among(cls, *words: str) -> "Parameter":
        """One of some words, by default the first."""
        return cls(0, -1, len(words), whole=True, quiet=True, words=words)

    def spelled(self, value: float) -> str:
        """An argument as a request gives it."""
        return self.words[int(value)] if self.words else f"{value:.12g}"


@dataclass(frozen=True)
class Link:
    """A rising function of a mean, and its inverse."""

    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]


IDENTITY = Link(np.asarray, np.asarray)


@dataclass(frozen=True)
class Reads:
    """What a metric reads, and so which jobs can have it."""

    tasks: tuple[str, ...]
    output: Need
    """The model's output."""
    columns: tuple[str, ...] = ()
    """Further columns of numbers, under their names in the table."""
    words: tuple[str, ...] = ()
    """Those of the `columns` that it only tests for equality, so that they may hold words."""
    quantiles: bool = False
    """Whether it reads the columns of a forecast's quantiles, which it finds by their names."""
    against_baseline: Callable[[Floats, Floats, float], Floats] | None = None
    """Where it reads the baseline's `value` too: its per-row values from both and the better side, 1 or −1."""
    any_task: bool = False
    """Whether it also goes with every task that is not among `tasks`."""
    positive_class: bool = False
    """Whether it must be told which class is positive."""
    symmetric: bool = False
    """Of a metric of scores: whether it is the same whichever of two classes is positive."""
    class_order: bool = False
    """Whether it depends on the order of the classes."""


@dataclass(frozen=True)
class Computation:
    """How a metric is computed: a formula on a statistic, and what jobs can make use of in that."""

    statistic: Statistic
    formula: Formula
    """`[groups, resamples]`, with NaN where the metric is undefined."""
    _: KW_ONLY
    each_class: Formula | None = None
    """`[groups, classes, resamples]`: the formula for every class at once."""
    loss: RowValues | None = None
    """Per-row values, where the metric is `link` of their weighted mean."""
    link: Link = IDENTITY
    moves_with: RowValues | None = None
    """For a metric that is no mean: per-row values whose mean it equals, and follows to first order."""
    ranked: RowValues | None = None
    """Per-row values, where the metric is their quantile."""
    is_total: bool = False
    """Whether it changes when every row is repeated, as a sum does and a mean does not."""
    on_rows_only: bool = False
    """Whether it may be unable to take weights, so that no weighted rows can stand in for others."""
    two_moments: bool = False
    """Whether it depends on truth and prediction only through their means, variances and covariance."""
    left_out: Callable[[Sample], Bools] | None = None
    """The rows that it cannot use, and skips."""
    undefined_rows: Callable[[Sample], Bools] | None = None
    """The rows whose true value leaves it undefined."""


@dataclass(frozen=True)
class Scale:
    """A metric's range, and which way it is better."""

    direction: Direction = "higher"
    low: float = 0.0
    high: float = 1.0

    @property
    def bounded(self) -> bool:
        """Whether both ends of the range are finite."""
        return math.isfinite(self.high - self.low)


LOSS = Scale("lower", 0, math.inf)
CORRELATION = Scale("higher", -1, 1)
UNBOUNDED = Scale("neither", -math.inf, math.inf)


@dataclass(frozen=True)
class IntervalFamily:
    """What `intervals/` must know of a metric."""

    shape: str = "smooth"
    """How its estimates are distributed: a key of `intervals.shapes.SHAPES`."""
    _: KW_ONLY
    trials: Formula | None = None
    """A proportion's denominator; for another metric, the weight of the rows that it rests on."""
    counted: Callable[[Sample, "Metric"], Bools] | None = None
    """The rows in that denominator, where they are not all rows."""
    averaged: Callable[[Sample], Bools] | None = None
    """For a plain mean over classes: those that a sample has a value for."""
    within_classes: bool = False
    """Whether it is a mean of the true classes' own shares, so that a weight per class leaves it as it is."""
    capped: bool = False
    """Whether the far end of the range only comes from clipping, so that the values are as good as unbounded."""
    unseen_excess: Callable[[Sample, Arguments], float] | None = None
    """Without an upper end: how far above that mean a row may lie, however light the sample's tail."""


@dataclass(frozen=True, eq=False)
class Metric:
    """One entry of the registry. A request's arguments, and a class, bind a copy of it."""

    name: str
    title: str
    description: str
    _: KW_ONLY
    family: str
    """Its heading in the catalogue, or "own" for a metric that a request defines."""
    reads: Reads
    computation: Computation
    scale: Scale = Scale()
    interval: IntervalFamily = IntervalFamily()

    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    undefined_since: str = "the rows do not determine it"
    per_class: str | None = None
    """The metric whose classes this one averages or picks from."""
    adapt: Callable[["Metric", Sequence[Sample]], "Metric"] = lambda metric, _: metric
    """The metric as it is on a job's data."""

    arguments: Arguments = field(default_factory=dict)
    label: int | None = None

    @property
    def key(self) -> str:
        """The name in results, such as `fbeta(beta=2)`."""
        stated = ", ".join(
            f"{name}={parameter.spelled(value)}"
            for name, value in self.arguments.items()
            if (parameter := self.parameters.get(name))
            and not (parameter.quiet and value == parameter.default)
        )
        return f"{self.name}({stated})" if stated else self.name

    def word(self, parameter: str) -> str:
        """The argument of a parameter that takes words."""
        return self.parameters[parameter].spelled(self.arguments[parameter])

    def suits(self, task: str) -> bool:
        """Whether a job of this task can have the metric."""
        return self.reads.any_task or task in self.reads.tasks

    @property
    def statistic(self) -> Statistic:
        """Its pass over the rows."""
        return self.computation.statistic

    @property
    def is_mean(self) -> bool:
        """Whether the metric is `link` of the weighted mean of `loss`."""
        return self.computation.loss is not None

    def with_range(self, **ends: float) -> "Metric":
        """With another `low` or `high`."""
        return replace(self, scale=replace(self.scale, **ends))  # type: ignore[arg-type]

    def from_mean(self, mean: float) -> float:
        """The metric's value at a limit for the mean that it is a function of."""
        lowest = float(self.computation.link.back(np.array(self.scale.low)))
        return float(self.computation.link.forward(np.array(max(mean, lowest))))
