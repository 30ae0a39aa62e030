"""The request and the result of a predictions job."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from booteval.schema.base import COLUMN, ColumnName, FieldGroup, Name, Output, Source
from booteval.schema.breakdown import Breakdown, Curve
from booteval.schema.explanation import Finding, RowChanges, Search, TradeOff
from booteval.schema.request import ColumnNames, TaskFields, ValueFields
from booteval.schema.result import Analytic, Difference, Distribution, EstimateFields, ResultFields
from booteval.schema.selection import Select, Selection

Columns = Name | dict[Name, Name]
"""One column, a pattern such as `p_*`, or a column per label."""


def _each_by_name(columns: Any) -> Any:
    """A list of columns, such as several references."""
    if isinstance(columns, list) and columns and all(isinstance(name, str) for name in columns):
        return {name: name for name in columns} if columns[1:] else columns[0]
    return columns


class Run(FieldGroup):
    """The columns that hold one trained model's output. Each defaults to a column of its own name."""

    heading = "Columns"

    y_pred: Annotated[Columns | None, COLUMN] = Field(
        None, description="The predicted label, number or text. Default: the column `y_pred`."
    )
    y_score: Annotated[Columns | None, COLUMN] = Field(
        None,
        description="The positive class's score; or a column per class, by label or as `p_*`. Default: the column "
        "`y_score`.",
    )
    value: ColumnName = Field(
        None, description="A ready score per row, such as a rating or a cost. Default: the column `value`."
    )
    gold: ColumnName = Field(
        None, description="Trusted scores, blank on most rows, that correct the judge in `value`."
    )
    columns: dict[Name, Name] = Field(
        default_factory=dict, max_length=50, description="The column that a name in a formula stands for."
    )
    dataset: Source | None = Field(
        None, description="A model's or a run's own table: an upload's id, a URL, or in Python any data."
    )


class ModelColumns(Run):
    """One model: its columns, or those of several training runs."""

    runs: list[Run] | None = Field(
        None, min_length=2, description="The columns of several training runs, whose mean is judged."
    )
    threshold: float | None = Field(
        None, description="A score at or above it is positive. Default: 0.5, for scores from 0 to 1."
    )

    @model_validator(mode="after")
    def _columns_or_runs(self) -> Self:
        if self.runs and (self.y_pred or self.y_score or self.value):
            raise ValueError("With runs, name y_pred, y_score or value inside each run.")
        return self


class TruthFields(FieldGroup):
    """The columns that all models are judged by."""

    heading = "Columns"

    y_true: Annotated[
        Columns | None,
        BeforeValidator(_each_by_name, json_schema_input_type=Columns | list[Name] | None),
        COLUMN,
    ] = Field(None, description="The true label, number or text. Default: the column `y_true`.")
    event: ColumnName = Field(
        None, description="1 where the time in `y_true` is an event, and 0 if censored."
    )
    query: ColumnName = Field(None, description="Groups the rows of a ranking; `y_true` is the relevance.")
    history: Source | None = Field(
        None, description="For forecasts: a table of the series' past, which scales the errors."
    )
    season: int | None = Field(
        None, ge=1, le=10**6, description="The steps in a season of `history`. Default: 1."
    )
    label_chance: ColumnName = Field(
        None,
        description="The chance with which each labelled row was chosen, as `choose_rows` gives it. Default: the "
        "column `label_chance`.",
    )
    missing: Literal["error", "drop"] = Field(
        "error", description="What to do with a row that has no prediction."
    )


class PairingFields(FieldGroup):
    """Several models, and how their rows pair."""

    heading = "Several models"

    models: dict[Name, ModelColumns] | None = Field(
        None, min_length=1, description="Several models by name, each with its own columns or dataset."
    )
    id: ColumnNames = Field(
        None, description="The column, or columns, that name each row's item and pair several datasets."
    )
    model_column: ColumnName = Field(
        None, description="In a long table, the column that names each row's model."
    )
    run_column: ColumnName = Field(
        None,
        description="In a long table, the column that names each row's training run, reader or judge. Default: a "
        "column `seed` or `run` under which the ids repeat.",
    )
    paired_runs: bool = Field(False, description="The same runs serve every model, as readers do.")
    paired: bool = Field(
        True, description="If false, each model's dataset is its own sample, with its own truth."
    )
    max_change: float | None = Field(
        None, gt=0, description="The most by which two models' losses, or values, can differ on one row."
    )
    select: Select | None = Field(
        None, description="Pick the best model or threshold, and allow for the choice."
    )


class ExplainFields(FieldGroup):
    """The search for the groups where a model is worse."""

    heading = "Breakdowns"

    explain: StrictBool | Annotated[list[Name], Field(min_length=1, max_length=1000)] = Field(
        False,
        description="Search the other columns, or these, for groups where a model is worse than the baseline or, "
        "with one model, than on the other rows.",
    )


class PredictionsFields(TaskFields, ValueFields, Breakdown, PairingFields, TruthFields, ModelColumns):
    """What every job takes that reads predictions."""

    heading = "Intervals"

    average_over: ColumnName = Field(
        None, description="Each metric is its plain mean over this column's values."
    )
    bundles: bool = Field(True, description="Resample many rows in bundles, which is far faster.")

    @model_validator(mode="after")
    def _something_to_select(self) -> Self:
        if self.select and not self.paired:
            raise ValueError("select chooses among models on the same rows, so they must be paired.")
        if self.select and self.select.among == "passed" and (not self.gate or self.tunes_threshold):
            raise ValueError('"among": "passed" needs a gate, and chooses a model, not a threshold.')
        models: list[ModelColumns] = [self, *(self.models or {}).values()]
        stated = (model.threshold is not None or model.y_pred for model in models)
        if self.tunes_threshold and (any(stated) or self.average_over):
            raise ValueError(
                "To select a threshold, give y_score, and leave out y_pred, threshold and average_over."
            )
        return self

    @model_validator(mode="after")
    def _history_is_used(self) -> Self:
        if (self.season and not self.history) or (self.history and not self.paired):
            raise ValueError("season goes with history, and history with paired models.")
        return self

    @property
    def selects_in_resamples(self) -> bool:
        """Whether each resample makes the job's choice again."""
        return self.select is not None and self.select.among == "all"

    @property
    def tunes_threshold(self) -> bool:
        """Whether the job chooses each model's threshold."""
        return self.select is not None and self.select.over == "threshold"

    @model_validator(mode="after")
    def _one_model_or_several(self) -> Self:
        if self.models and (self.y_pred or self.y_score or self.value or self.runs):
            raise ValueError("With models, name y_pred, y_score, value or runs inside each model.")
        return self

    def dataset_ids(self) -> list[str]:
        models = [self, *(self.models or {}).values()]
        named = [
            self.dataset,
            self.history,
            *(run.dataset for model in models for run in (model, *(model.runs or ()))),
        ]
        return [dataset for dataset in dict.fromkeys(named) if dataset]


class PredictionsRequest(ExplainFields, PredictionsFields):
    """Evaluate predictions that were already made."""

    heading = "Intervals"

    kind: Literal["predictions"] = "predictions"

    @model_validator(mode="after")
    def _rows_to_explain(self) -> Self:
        if self.explain and not self.paired:
            raise ValueError("explain compares models row by row, so they must be paired.")
        return self


class RunSpread(Output):
    """How several training runs of one model differ."""

    column: str | None = Field(None, description="The column that names the runs, if one does.")
    names: list[str] | None = Field(None, description="Its value for each of the `scores`.")
    scores: list[float | None]
    std: float | None
    variance_share_runs: float | None
    variance_share_rows: float | None
    ensemble: float | None = Field(description="The score of the runs' averaged predictions.")


class Estimate(EstimateFields):
    """One metric of one model. `low` and `high` are the interval to use."""

    n: int
    bootstrap: Distribution
    analytic: Analytic | None = None
    rows_to_halve_width: int | None = Field(None, description="Rows in all; null if rows alone cannot.")
    small_slice: bool = False
    versus_rest: Difference | None = Field(None, description="This slice minus the remaining rows.")
    runs: RunSpread | None = None


class Look(Output):
    """One rule's interval when so many rows were in."""

    rows: int
    model: str
    rule: int = Field(description="Its place in `gate`, from 0.")
    estimate: float | None
    low: float | None
    high: float | None


class PredictionsResult(ResultFields):
    """How good the predictions are, and how sure that is."""

    kind: Literal["predictions"] = "predictions"
    estimates: list[Estimate]
    curves: list[Curve] = Field(default_factory=list)
    selection: Selection | None = None
    findings: list[Finding] = Field(default_factory=list, description="With `explain`; the worst first.")
    searches: list[Search] = Field(default_factory=list)
    changes: list[RowChanges] = Field(default_factory=list)
    trade_offs: list[TradeOff] = Field(default_factory=list)
    paired: bool = True
    looks: list[Look] = Field(default_factory=list, description="Once a run with `planned_rows` is over.")
