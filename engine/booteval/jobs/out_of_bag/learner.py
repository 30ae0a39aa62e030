"""What a job needs of a learning algorithm, wherever its fits are made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from booteval.arrays import Bools, Floats
from booteval.jobs.out_of_bag.splits import Splits
from booteval.jobs.out_of_bag.target import Predicted
from booteval.schema.catalogue import Need


@dataclass(frozen=True)
class Cost:
    seconds: float
    bytes: float
    kept: float = 0.0
    """The part of `bytes` that the fitted model holds on to. The rest is copies of the data."""


@dataclass(frozen=True)
class ModelImportance:
    """What a model says of each feature, and the sizes by which the features rank."""

    kind: Literal["coefficient", "importance"]
    values: Floats
    sizes: Floats
    signed: Bools
    """Which values are one coefficient with its sign. The others are never negative, so noise only adds to them."""


@dataclass(frozen=True)
class Fit:
    """One fitted model, which predicts scores if it can.

    It has no own importance if its columns cannot be traced to the features.
    """

    predict: Callable[[Any], Predicted]
    model_importance: Callable[[], ModelImportance | None]


Visit = Callable[[int, Fit], None]
"""Called with each fit's place in the batch while the model is at hand."""


@dataclass(frozen=True)
class FitBatch:
    """Predictions for every row; the error of each fit that failed; and a message per kind of warning."""

    predicted: Predicted
    failures: dict[int, str] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)


class Fitter(Protocol):
    """An estimator, or predictions made elsewhere."""

    @property
    def outputs(self) -> frozenset[Need]:
        """What it can give to metrics."""

    @property
    def cost(self) -> Cost:
        """Of one fit."""

    def fit_all_rows(self, scores: bool) -> FitBatch:
        """The model of the full data. Its failure is an `InputError`."""

    def fit(
        self, splits: Splits, numbers: Sequence[int], scores: bool, visit: Visit | None = None
    ) -> FitBatch:
        """One model per split. `numbers` count the job's fits from 0, the resamples first."""
