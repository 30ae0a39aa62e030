"""The parts that the results of all kinds of job share."""

from typing import Literal

from pydantic import Field

from booteval.schema.base import Label, Output, Verdict

Slice = dict[str, str]
ResultList = Literal["estimates", "comparisons", "ranking", "gaps", "features", "findings"]
ExportFormat = Literal["markdown", "csv", "flat", "huggingface", "sagemaker", "junit"]
Cause = Literal["unseen_row", "unseen_cluster", "unseen_class"]
PlotFormat = Literal["svg", "png"]


class Notice(Output):
    """A coded warning."""

    code: str
    message: str


class Histogram(Output):
    """Counts in bins of equal width from `start` to `stop`."""

    start: float
    stop: float
    counts: list[int]


class Distribution(Output):
    """The plain summary of a value over resamples; `low` and `high` are percentiles."""

    mean: float | None
    std: float | None
    low: float | None
    high: float | None
    n_valid: int = Field(description="The resamples on which the value is defined.")
    quartiles: list[float] | None = None
    histogram: Histogram | None = None


class LimitedBy(Output):
    """For each limit: what the sample may lack that set it, or null where the rows seen did."""

    low: Cause | None
    high: Cause | None


class EstimateFields(Output):
    """What every kind of estimate holds."""

    model: str
    metric: str
    label: Label | None = None
    slice: Slice | None = None
    n: int | None = None
    estimate: float | None
    low: float | None
    high: float | None
    standard_error: float | None
    method: str
    limited_by: LimitedBy | None = Field(None, description="Null where the rows seen set both limits.")


class Analytic(Output):
    """A closed-form interval."""

    method: str
    low: float | None
    high: float | None


class McNemar(Output):
    """The rows that only one of two models gets right, and McNemar's tests on them."""

    only_model_correct: int
    only_baseline_correct: int
    exact_p: float
    mid_p: float
    chi2: float
    chi2_p: float
    chi2_corrected: float
    chi2_corrected_p: float


class DeLong(Output):
    """DeLong's test of two AUCs."""

    standard_error: float
    z: float
    p_value: float
    low: float
    high: float
    covariance: float


class Difference(Output):
    """A signed difference. The interval excludes 0 exactly when the p-value is below 1 − level."""

    difference: float | None
    low: float | None
    high: float | None
    p_value: float | None
    p_adjusted: float | None
    simultaneous_low: float | None = Field(description="The interval that agrees with `p_adjusted`.")
    simultaneous_high: float | None
    method: str
    limited_by: LimitedBy | None = Field(None, description="Null where the rows seen set both limits.")
    delong: DeLong | None = None


class Comparison(Difference):
    """A model minus its baseline."""

    model: str
    baseline: str
    metric: str
    slice: Slice | None = None
    standard_error: float | None = None
    bootstrap: Distribution | None = None
    mcnemar: McNemar | None = None


class Ranking(Output):
    """A model's place on one metric, where 1 is the best."""

    model: str
    metric: str
    chance_first: float | None = Field(
        description="The confidence that it is the best. Of two models, the leader has 1 − p / 2."
    )
    rank: int | None = None
    rank_low: int | None = Field(None, description="The best rank that the data leave possible.")
    rank_high: int | None = None


class Gap(Output):
    """The highest of a column's slices minus the lowest. The interval allows for having picked those two."""

    model: str
    metric: str
    columns: list[str]
    highest: Slice | None
    lowest: Slice | None
    estimate: float | None
    low: float | None
    high: float | None


class Condition(Output):
    """What a rule asks, as bounds on a figure of the result."""

    on: Literal["estimate", "difference", "gap"]
    at_least: float | None
    at_most: float | None
    strict: bool = Field(description="Whether a bound itself is not enough.")
    every_slice: bool


class RuleOutcome(Output):
    """One rule on one model. With `every_slice`, the figures are those of the slice that decided it."""

    metric: str
    verdict: Verdict
    message: str
    slice: Slice | None = None
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    limited_by: LimitedBy | None = None
    rows_needed: int | None = Field(None, description="About how many rows in all would settle it.")
    leaning: Literal["pass", "fail"] | None = Field(
        None, description="What those rows would bring, if the estimate holds."
    )
    planned_rows: int | None = Field(None, description="What to plan for, to settle it with a chance of 80%.")
    alarm: bool = False
    hidden_breach: float | None = Field(
        None,
        description="For an alarm that passes: the largest breach that the rows leave possible; null for any.",
    )
    confidence_level: float | None = Field(
        None, description="Of `low` and `high`. Above the job's where several models or checks were tried."
    )
    slices: list[Slice] = Field(
        default_factory=list, description="Unless it passes: the slices with this verdict, the worst first."
    )
    condition: Condition | None = None

    @property
    def may_hide_breach(self) -> bool:
        """Whether it is an alarm whose rule the rows do not show to be met."""
        return self.alarm and self.hidden_breach != 0


class GateOutcome(Output):
    """Whether a model ships."""

    model: str
    verdict: Verdict
    rules: list[RuleOutcome]
    winner: bool = Field(False, description="Of the models that pass, it does best on the first rule.")


class WorseSlice(Output):
    """A named slice in which a model is clearly worse than the baseline, or than on the other rows."""

    model: str
    metric: str
    slice: Slice
    message: str


class Provenance(Output):
    """What it takes to get the same numbers again."""

    seed: int
    n_resamples: int
    confidence_level: float
    scheme: str
    block_length: int | None = None
    bundles: int | None = Field(None, description="How many were resampled in place of the rows or clusters.")
    in_passes: bool = Field(False, description="Whether the table was too large for memory.")
    assumed: str | None = Field(
        None, description="The design that was taken from the data, where none was stated."
    )
    data_sha256: str
    table_versions: dict[str, str] = Field(
        default_factory=dict,
        description="For each Delta, Iceberg or streamed table, the version that was read.",
    )
    test_set: str | None = Field(None, description="A digest of the true values, or else of the ids.")
    versions: dict[str, str]
    signatures: dict[str, str] = Field(
        default_factory=dict, description="For each text metric, its settings."
    )


class ResultFields(Output):
    """What every kind of result holds."""

    task: str
    rows: int
    positive_label: Label | None = None
    events: int | None = Field(
        None, description="The rows of the positive class, or with an event in survival."
    )
    labels: list[Label] | None = None
    threshold: float | dict[str, float] | None = Field(
        None, description="The score from which a row was positive; by model unless all share one."
    )
    verdict: Verdict | None = Field(None, description="The worst verdict in `gate`; null without a gate.")
    go_on: bool | None = Field(None, description="With `planned_rows`: whether to score more rows.")
    comparisons: list[Comparison] = Field(default_factory=list)
    ranking: list[Ranking] = Field(default_factory=list)
    gaps: list[Gap] = Field(default_factory=list)
    gate: list[GateOutcome] = Field(default_factory=list)
    worse_slices: list[WorseSlice] = Field(default_factory=list, description="Of the models in `gate`.")
    warnings: list[Notice] = Field(default_factory=list)
    provenance: Provenance
