"""The groups of fields that several kinds of job take, and the objects inside them."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    SkipValidation,
    StrictFloat,
    StrictInt,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from booteval.errors import quote_all
from booteval.schema.base import COLUMN, ColumnName, Correction, FieldGroup, Input, Label, Level, Name, Source

InlineData = dict[str, list[Any]] | list[dict[str, Any]]
ColumnNames = Annotated[Name | Annotated[list[Name], Field(min_length=1, max_length=10)] | None, COLUMN]
"""One column, or several whose values count in combination."""


def _as_text(value: Any) -> Any:
    value = value.item() if getattr(value, "shape", None) == () else value  # a NumPy number
    return str(value).lower() if isinstance(value, bool | int | float) else value


Note = Annotated[
    Annotated[str, Field(max_length=1024)],
    BeforeValidator(_as_text, json_schema_input_type=str | float | bool),
]
"""A value of `metadata`. A number, such as a version, is kept as its text."""


def _rising(ends: list[float | None]) -> list[float | None]:
    if ends[0] is not None and ends[1] is not None and ends[0] >= ends[1]:
        raise ValueError("A range is its lowest value and then its highest.")
    return ends


Range = Annotated[list[float | None], Field(min_length=2, max_length=2), AfterValidator(_rising)]


Between = Annotated[dict[Literal["from", "under"], StrictInt | StrictFloat | Name], Field(min_length=1)]
"""The numbers or dates from one on, and under another."""
Wanted = Label | Annotated[list[Label], Field(min_length=1, max_length=1000)] | Between | None
Where = dict[Name, Wanted]


def ends_of(stated: Range | None) -> tuple[float, float]:
    """A range as two numbers."""
    low, high = stated or (None, None)
    return -math.inf if low is None else low, math.inf if high is None else high


class MetricSpec(Input):
    """A metric with parameters, such as `{"name": "fbeta", "beta": 2}`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float | Name] = Field(init=False)

    name: Name = Field(description="A metric of the catalogue, or the name of your formula.")
    formula: str | None = Field(
        None, max_length=1000, description="Defines a metric of your own, as `sum(errors) / sum(words)`."
    )
    better: Literal["higher", "lower"] | None = Field(
        None, description="For a formula: which way it is better."
    )
    range: Range | None = Field(
        None, description="For a formula: its lowest and highest value; null for an open end."
    )
    function: SkipJsonSchema[Callable[..., Any] | None] = None  # only Python can give one
    needs: SkipJsonSchema[Literal["y_pred", "y_score", "value"]] = "y_pred"

    @model_validator(mode="after")
    def _defined_or_named(self) -> Self:
        if self.is_own and self.model_extra:
            raise ValueError(f"A formula takes better and range, and not {quote_all(self.model_extra)}.")
        if not self.is_own and (self.better or self.range):
            raise ValueError("better and range go with a formula here. For value, set them beside metrics.")
        return self

    @property
    def is_own(self) -> bool:
        """Whether the request defines the metric."""
        return self.formula is not None or self.function is not None


class Block(Input):
    """Resample runs of neighbouring rows, for a time series."""

    scheme: Literal["stationary", "circular", "moving"] = Field(
        "stationary", description="Runs of random length, or of one length with or without wrapping round."
    )
    length: int | None = Field(
        None, ge=1, le=10**9, description="The mean length of a run. Default: chosen from the data."
    )
    order_by: Name | None = Field(None, description="A column of dates or numbers. Default: row order.")


class Either(Input):
    """Each row pairs two subjects of one set."""

    either: list[Name] = Field(
        min_length=2, max_length=2, description="The two columns that name a row's subjects."
    )


Combination = Annotated[list[Name], Field(min_length=1, max_length=10)]


class Rule(Input):
    """One condition of a gate: `at_least`, `at_most`, `versus_baseline` or `gap_at_most`."""

    metric: Name | MetricSpec = Field(description="The metric that is judged.")
    at_least: float | None = Field(None, description="The whole interval must lie at or above this.")
    at_most: float | None = Field(None, description="The whole interval must lie at or below this.")
    versus_baseline: Literal["better", "not_worse"] | None = Field(
        None, description="What the difference from `baseline` must show."
    )
    margin: float = Field(0.0, ge=0, description="How much better it must be, or how much worse it may be.")
    gap_at_most: float | None = Field(None, gt=0, description="No two slices of a column may differ by more.")
    every_slice: bool = Field(False, description="The rule must hold in each slice too.")
    alarm: bool = Field(False, description="Fail on a clear breach, and otherwise pass.")

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        bounded = self.at_least is not None or self.at_most is not None
        if bounded + (self.versus_baseline is not None) + (self.gap_at_most is not None) != 1:
            raise ValueError(
                "A rule takes either a bound (at_least, at_most), versus_baseline or gap_at_most."
            )
        if self.margin and not self.versus_baseline:
            raise ValueError("margin goes with versus_baseline.")
        if self.at_least is not None and self.at_most is not None and self.at_least >= self.at_most:
            raise ValueError("at_least must be below at_most.")
        return self


class DataFields(FieldGroup):
    """The table, and which of its rows count."""

    heading = "Data"

    # The table reader checks inline data, far faster and with the row in its message.
    data: SkipValidation[InlineData | None] = Field(
        None, description="The table itself: an object of columns, or a list of row objects."
    )
    dataset: Source | None = Field(
        None, description="An upload's id, or the URL of data that the operator lets you read."
    )
    where: Where = Field(
        default_factory=dict,
        max_length=50,
        description="Keep the rows with this value, or one of these, in each column; with a range, as "
        '`{"from": 60, "under": 70}`; or with null, an empty cell.',
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.data is not None and self.dataset is not None:
            raise ValueError("Send data or dataset, not both.")
        return self

    def dataset_ids(self) -> list[str]:
        """The uploads and URLs that the request names, each once."""
        return [self.dataset] if self.dataset else []


class ResampleFields(FieldGroup):
    """How many resamples are drawn, and from which seed."""

    heading = "Intervals"

    seed: int = Field(
        0, ge=0, le=2**63 - 1, description="Fixes the resamples, so a request always gives the same answer."
    )
    n_resamples: int | None = Field(
        None,
        ge=2,
        le=10**9,
        description="How many to draw. Default: 10,000, or 2,000 above 100,000 rows; out of bag, 1,000.",
    )


class Design(ResampleFields, DataFields):
    """All that decides the resamples: the table, the seed, and how the rows were sampled."""

    heading = "How the rows were sampled"

    weight: ColumnName = Field(None, description="A column of sampling weights.")
    count: ColumnName = Field(None, description="A column that says how many rows each row stands for.")
    cluster: Annotated[
        Name
        | Annotated[list[Name | Combination | Either], Field(min_length=1, max_length=10)]
        | Either
        | None,
        COLUMN,
    ] = Field(
        None,
        description="The column whose rows belong together, as one patient's do. Several are crossed, a list in the "
        "list is their combination, and `either` names the two sides of a pair.",
    )
    strata: ColumnName = Field(None, description="A column of groups whose sizes the study fixed.")
    block: Block | None = Field(None, description="For a time series: resample runs of neighbouring rows.")
    independent: bool = Field(False, description="The rows are independent, so none are grouped by default.")

    @model_validator(mode="after")
    def _one_design(self) -> Self:
        if self.independent and (self.cluster or self.block):
            raise ValueError("independent contradicts cluster and block. Leave one out.")
        if self.strata and (self.block or self.is_crossed):
            raise ValueError(
                "strata go with one set of clusters, and not with block, crossed clusters or pairs."
            )
        return self

    @property
    def groupings(self) -> list[list[str] | Either]:
        """Each way in which `cluster` groups the rows: by a combination of columns, or by pairs of subjects."""
        stated = self.cluster if isinstance(self.cluster, list) else [self.cluster] if self.cluster else []
        return [[each] if isinstance(each, str) else each for each in stated]

    @property
    def is_crossed(self) -> bool:
        """Whether a row belongs to several groups, which do not nest."""
        groupings = self.groupings
        return len(groupings) + bool(self.block) > 1 or any(isinstance(each, Either) for each in groupings)

    @property
    def states_design(self) -> bool:
        """Whether the request says how the rows depend on each other."""
        return bool(self.independent or self.cluster or self.block or self.strata)


class IntervalFields(FieldGroup):
    """What is measured, and how its intervals are made."""

    heading = "Intervals"

    metrics: list[Name | MetricSpec] | None = Field(
        None, min_length=1, max_length=100, description="What to measure. Default: a usual set for the task."
    )
    method: Name = Field("auto", description="How intervals are made.")
    confidence_level: Level = Field(0.95, description="How often an interval should hold the truth.")


class ComparisonFields(FieldGroup):
    """Which models are compared, and what each must show."""

    heading = "Comparisons and gates"

    baseline: Name | None = Field(
        None, description="The model that the others are compared with. Default: the first."
    )
    compare: Literal["baseline", "all_pairs"] = Field(
        "baseline", description="Which pairs of models are compared."
    )
    correction: Correction = Field("holm", description="How p-values allow for several comparisons.")
    gate: list[Rule] = Field(
        default_factory=list, max_length=50, description="The rules that a model must pass."
    )
    planned_rows: Annotated[int, Field(ge=1, le=10**15)] | Literal["open"] | None = Field(
        None,
        description="The most rows, or clusters, that will ever be scored, or `open`. The verdict then holds "
        "however often it is looked at on the way.",
    )


class ServiceFields(FieldGroup):
    """What a service needs to list a job, and to tell of its end."""

    heading = "Service"

    metadata: dict[Name, Note] = Field(
        default_factory=dict,
        max_length=50,
        description="Your own notes, to find the job by. The report shows them, and `title` heads it.",
    )
    webhook: str | None = Field(None, max_length=2048, description="A URL to notify when the job ends.")


class JobFields(ServiceFields, ComparisonFields, IntervalFields, Design):
    """What every kind of job takes."""


class TaskFields(JobFields):
    """What a job takes that compares predictions with true values."""

    heading = "Task and classes"

    task: Name | None = Field(
        None,
        description="The kind of problem, such as `binary`. Default: inferred from the metrics and columns.",
    )
    positive_label: Label | None = Field(None, description="The positive class, unless it is 1 or true.")
    labels: list[Label] | None = Field(None, min_length=1, description="Every class, exactly as spelled.")
    per_class: bool = Field(False, description="Add an estimate for each class.")


class ValueFields(FieldGroup):
    """What is known of a ready score per row."""

    heading = "Metrics"

    better: Literal["higher", "lower"] | None = Field(None, description="Which way `value` is better.")
    range: Range | None = Field(
        None, description="The lowest and highest that `value` can be; null for an open end."
    )
