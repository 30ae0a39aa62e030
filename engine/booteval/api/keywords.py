"""The keywords of the Python calls, for editors and type checkers. `scripts/generate` writes this file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Required, TypeAlias, TypedDict

from booteval.schema import request

Column: TypeAlias = Any
"""A column's name, or the column itself."""
Source: TypeAlias = Any
"""A path, or a table in memory."""
ArrayLike: TypeAlias = Any
"""A list, or an array of any library."""
Metric: TypeAlias = str | Mapping[str, Any] | request.MetricSpec | Callable[..., Any]


class Block(TypedDict, total=False):
    """Resample runs of neighbouring rows, for a time series."""

    scheme: Literal["stationary", "circular", "moving"]
    """Runs of random length, or of one length with or without wrapping round. Default: 'stationary'."""
    length: int | None
    """The mean length of a run. Default: chosen from the data."""
    order_by: str | None
    """A column of dates or numbers. Default: row order."""


class Cut(TypedDict, total=False):
    """A column of numbers in `bins`, or of dates by period."""

    column: Required[str]
    """The column to cut."""
    bins: ArrayLike
    """For numbers: the values at which a new slice starts."""
    every: Literal["day", "week", "month", "quarter", "year"] | None
    """For dates: the period of a slice."""


class Rule(TypedDict, total=False):
    """One condition of a gate: `at_least`, `at_most`, `versus_baseline` or `gap_at_most`."""

    metric: Required[str | Metric]
    """The metric that is judged."""
    at_least: float | None
    """The whole interval must lie at or above this."""
    at_most: float | None
    """The whole interval must lie at or below this."""
    versus_baseline: Literal["better", "not_worse"] | None
    """What the difference from `baseline` must show."""
    margin: float
    """How much better it must be, or how much worse it may be. Default: 0.0."""
    gap_at_most: float | None
    """No two slices of a column may differ by more."""
    every_slice: bool
    """The rule must hold in each slice too. Default: False."""
    alarm: bool
    """Fail on a clear breach, and otherwise pass. Default: False."""


class Select(TypedDict, total=False):
    """Pick the model, or the threshold, that does best on a metric."""

    metric: Required[str | Metric]
    """The metric to choose by."""
    over: Literal["model", "threshold"]
    """What is chosen. Default: 'model'."""
    among: Literal["all", "passed"]
    """All models, or those that pass the gate. Default: 'all'."""


class Run(TypedDict, total=False):
    """The columns that hold one trained model's output. Each defaults to a column of its own name."""

    y_pred: Column
    """The predicted label, number or text. Default: the column `y_pred`."""
    y_score: Column
    """The positive class's score; or a column per class, by label or as `p_*`. Default: the column
    `y_score`."""
    value: Column
    """A ready score per row, such as a rating or a cost. Default: the column `value`."""
    gold: Column
    """Trusted scores, blank on most rows, that correct the judge in `value`."""
    columns: Mapping[str, str]
    """The column that a name in a formula stands for."""
    dataset: Source
    """A model's or a run's own table: an upload's id, a URL, or in Python any data."""


class ModelColumns(Run, total=False):
    """One model: its columns, or those of several training runs."""

    runs: Sequence[Run | Mapping[str, Any]] | None
    """The columns of several training runs, whose mean is judged."""
    threshold: float | None
    """A score at or above it is positive. Default: 0.5, for scores from 0 to 1."""


class Learner(TypedDict, total=False):
    """A learning algorithm: an estimator to fit, or the predictions of fits made elsewhere."""

    estimator: Any
    """The model to fit: one spec, or a list of them as a pipeline."""
    predictions: Mapping[str, Any] | None
    """In place of `estimator`: the output of models that you trained."""
    threshold: float | None
    """A score at or above it is positive. Default: the estimator's own labels."""


class Sliced(TypedDict, total=False):
    """A request whose results can be given by slice."""

    slices: Sequence[str | Cut | Mapping[str, Any] | Sequence[Any]] | Cut | Mapping[str, Column]
    """Columns to break the results down by. An item may be a cut, or a list to combine."""


class Breakdown(Sliced, total=False):
    """What a job gives beside its metrics on all rows."""

    curves: Sequence[Literal["roc", "precision_recall", "calibration", "smooth_calibration", "decision"]]
    """The curves to draw, each with a band."""
    thresholds: ArrayLike
    """Add a table of the label metrics at these scores."""


class JobFields(TypedDict, total=False):
    """What every kind of job takes."""

    dataset: Source
    """An upload's id, or the URL of data that the operator lets you read."""
    where: Mapping[str, Any]
    """Keep the rows with this value, or one of these, in each column; with a range, as `{"from": 60, "under":
    70}`; or with null, an empty cell."""
    seed: int
    """Fixes the resamples, so a request always gives the same answer. Default: 0."""
    n_resamples: int | None
    """How many to draw. Default: 10,000, or 2,000 above 100,000 rows; out of bag, 1,000."""
    weight: Column
    """A column of sampling weights."""
    count: Column
    """A column that says how many rows each row stands for."""
    cluster: Column
    """The column whose rows belong together, as one patient's do. Several are crossed, a list in the list is
    their combination, and `either` names the two sides of a pair."""
    strata: Column
    """A column of groups whose sizes the study fixed."""
    block: Block | Mapping[str, Any] | None
    """For a time series: resample runs of neighbouring rows."""
    independent: bool
    """The rows are independent, so none are grouped by default. Default: False."""
    metrics: Sequence[Metric] | Metric | None
    """What to measure. Default: a usual set for the task."""
    method: str
    """How intervals are made. Default: 'auto'."""
    confidence_level: float
    """How often an interval should hold the truth. Default: 0.95."""
    baseline: str | None
    """The model that the others are compared with. Default: the first."""
    compare: Literal["baseline", "all_pairs"]
    """Which pairs of models are compared. Default: 'baseline'."""
    correction: Literal["holm", "bonferroni", "fdr_bh", "none"]
    """How p-values allow for several comparisons. Default: 'holm'."""
    gate: Sequence[Rule | Mapping[str, Any]]
    """The rules that a model must pass."""
    planned_rows: int | Literal["open"] | None
    """The most rows, or clusters, that will ever be scored, or `open`. The verdict then holds however often
    it is looked at on the way."""
    metadata: Mapping[str, str | float | bool]
    """Your own notes, to find the job by. The report shows them, and `title` heads it."""
    webhook: str | None
    """A URL to notify when the job ends."""


class TaskFields(JobFields, total=False):
    """What a job takes that compares predictions with true values."""

    task: str | None
    """The kind of problem, such as `binary`. Default: inferred from the metrics and columns."""
    positive_label: Any
    """The positive class, unless it is 1 or true."""
    labels: ArrayLike
    """Every class, exactly as spelled."""
    per_class: bool
    """Add an estimate for each class. Default: False."""


class PredictionsFields(ModelColumns, Breakdown, TaskFields, total=False):
    """What every job takes that reads predictions."""

    y_true: Column
    """The true label, number or text. Default: the column `y_true`."""
    event: Column
    """1 where the time in `y_true` is an event, and 0 if censored."""
    query: Column
    """Groups the rows of a ranking; `y_true` is the relevance."""
    history: str | None
    """For forecasts: a table of the series' past, which scales the errors."""
    season: int | None
    """The steps in a season of `history`. Default: 1."""
    label_chance: Column
    """The chance with which each labelled row was chosen, as `choose_rows` gives it. Default: the column
    `label_chance`."""
    missing: Literal["error", "drop"]
    """What to do with a row that has no prediction. Default: 'error'."""
    models: Mapping[str, ModelColumns | Mapping[str, Any]] | None
    """Several models by name, each with its own columns or dataset."""
    id: Column
    """The column, or columns, that name each row's item and pair several datasets."""
    model_column: Column
    """In a long table, the column that names each row's model."""
    run_column: Column
    """In a long table, the column that names each row's training run, reader or judge. Default: a column
    `seed` or `run` under which the ids repeat."""
    paired_runs: bool
    """The same runs serve every model, as readers do. Default: False."""
    paired: bool
    """If false, each model's dataset is its own sample, with its own truth. Default: True."""
    max_change: float | None
    """The most by which two models' losses, or values, can differ on one row."""
    select: str | Select | Mapping[str, Any] | None
    """Pick the best model or threshold, and allow for the choice."""
    better: Literal["higher", "lower"] | None
    """Which way `value` is better."""
    range: Sequence[float | None] | None
    """The lowest and highest that `value` can be; null for an open end."""
    average_over: Column
    """Each metric is its plain mean over this column's values."""
    bundles: bool
    """Resample many rows in bundles, which is far faster. Default: True."""


class PredictionsKeywords(PredictionsFields, total=False):
    """Evaluate predictions that were already made."""

    explain: bool | Sequence[str]
    """Search the other columns, or these, for groups where a model is worse than the baseline or, with one
    model, than on the other rows. Default: False."""
    truth: Source
    """A table or file of true values, which makes `data` the models' own."""


class OutOfBagKeywords(Learner, Breakdown, TaskFields, total=False):
    """Fit a model on each resample and score it on the rows left out."""

    target: Column
    """The column to predict. Default: 'target'."""
    features: Sequence[str] | None
    """The columns to predict from. Default: every column without a role, less ids."""
    models: Mapping[str, Learner | Mapping[str, Any]] | None
    """Several algorithms by name, fitted on the same resamples."""
    resamples: ArrayLike
    """The training rows of each resample, counted from 0."""
    cross_validation: int | None
    """Add a cross-validation with this many folds."""
    holdout: float | None
    """Add 30 random splits with this test share."""
    weighted_fits: bool
    """Pass `weight` to each fit as `sample_weight`. Default: False."""
    feature_importance: bool
    """Add how much each feature matters. Default: False."""
    top_k: int
    """How high a feature must rank to count in `top_k_share`. Default: 3."""


class PreferencesKeywords(Sliced, JobFields, total=False):
    """Rate models from votes on pairs of their answers."""

    model_a: Column
    """The column that names one model of each pair. Default: 'model_a'."""
    model_b: Column
    """The column that names the other. Default: 'model_b'."""
    winner: Column
    """The column that names the winner or its side, or says tie. Default: 'winner'."""


class ChooseRowsKeywords(PredictionsFields, total=False):
    """Choose the rows whose labels would tell most about a gate or, without one, about the metrics."""

    budget: int
    """How many more rows will be labelled."""


class ProportionKeywords(TypedDict, total=False):
    """So many successes in so many trials."""

    successes: int
    """How many trials succeeded."""
    n: int
    """How many trials there were."""
    method: Literal["auto", "normal", "wilson", "clopper_pearson", "agresti_coull", "jeffreys"]
    """How the interval is made. Default: 'auto'."""
    confidence_level: float
    """How often the interval should hold the truth. Default: 0.95."""


class SampleSizeKeywords(TypedDict, total=False):
    """Give `margin` to size one estimate, or `difference` to size a paired comparison."""

    metric: Literal["proportion", "accuracy", "roc_auc", "mean"]
    """What the study measures. Default: 'proportion'."""
    expected: float | None
    """The proportion (default 0.5) or the AUC; for a difference, the baseline's."""
    margin: float | None
    """Half the width of the interval."""
    difference: float | None
    """The true difference to detect."""
    power: float
    """The chance of detecting `difference`. Default: 0.8."""
    confidence_level: float
    """The level of the study's interval. Default: 0.95."""
    prevalence: float
    """For an AUC: the share of positive rows. Default: 0.5."""
    disagreement: float | None
    """For paired proportions: the share of rows that one model alone gets right."""
    correlation: float
    """The correlation between the two models' estimates. Default: 0.0."""
    std: float | None
    """For a mean: the standard deviation of a row's score, or of its difference."""
    max_change: float | None
    """For a difference of means: the `max_change` that the job will state."""
