"""The columns that the fields of a request stand for."""

from dataclasses import dataclass, field

from booteval.schema.predictions import Columns


@dataclass(frozen=True)
class Role:
    """The column that a request field stands for, or its column per label."""

    table: str
    columns: Columns
    pointer: str
    positional: bool = False
    """Whether the keys only number the columns of an array."""
    patterned: bool = False
    """Whether a pattern found them, which may have matched other columns too."""

    def names(self) -> list[str]:
        return [self.columns] if isinstance(self.columns, str) else list(self.columns.values())


@dataclass(frozen=True)
class RunRoles:
    """The outputs of one trained model that the job reads, by field name."""

    model: str
    table: str
    outputs: dict[str, Role]
    threshold: float | None = None
    further: dict[str, Role] = field(default_factory=dict)
    """The other columns that the metrics read."""
    unread_labels: Role | None = None
    """The model's labels where no metric reads them. They still show what its scores mean."""

    @property
    def cut(self) -> float:
        """The score from which a row is positive."""
        return 0.5 if self.threshold is None else self.threshold
