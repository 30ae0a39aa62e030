"""Metrics of forecasts: errors scaled by each series' past, and scores of predicted quantiles."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from booteval.arrays import Floats, Indices, Reducer
from booteval.errors import InputError, quote
from booteval.metrics.metric import LOSS, Arguments, Computation, Metric, Parameter, Reads, RowValues, Scale
from booteval.metrics.sample import Layout, Sample
from booteval.metrics.statistics.sums import SHARE, Sums, Terms, mean_of
from booteval.metrics.statistics.tallies import mean_where, of_totals
from booteval.tables.columns import combinations, distinct

NAIVE_MAE, NAIVE_MSE, WINDOW = "naive_mae", "naive_mse", "forecast_number"
"""Columns: the errors of the seasonal naive forecast on the series' past, and which rows were forecast together."""
QUANTILE_COLUMN = re.compile(r"(?:(.+)-)?(?:(lo|hi|q)-(\d+(?:\.\d+)?)|median|ql(0\.\d+))")
"""As Nixtla's packages name them: the model, and then `lo-80`, `hi-80`, `q-10`, `ql0.1` or `median`."""
_QUANTILE = "\0quantile "


def _quantile(share: float) -> str:
    return f"{_QUANTILE}{share:.6g}"


def _tail(arguments: Arguments) -> float:
    """The share on each side of a central interval, whose level is in per cent or a fraction."""
    return (1 - arguments["level"] / (100 if arguments["level"] >= 1 else 1)) / 2


def quantile_columns(metric: Metric, output: str, names: Mapping[str, str]) -> dict[str, str]:
    """The columns of quantiles that a metric reads beside a model's `output`, by their names in a sample."""
    columns = {}
    for name, column in names.items():
        if (match := QUANTILE_COLUMN.fullmatch(name)) and match[1] in (output, None):
            number = float(match[3] or 0) / 100
            shares = {
                "lo": (1 - number) / 2,
                "hi": (1 + number) / 2,
                "q": number,
                None: float(match[4] or 0.5),
            }
            columns[_quantile(shares[match[2]])] = column
    tail = _tail(metric.arguments) if "level" in metric.arguments else None
    wanted = list(columns) if tail is None else [_quantile(tail), _quantile(1 - tail)]
    if not wanted or not columns.keys() >= set(wanted):
        low, high = (quote(f"{output}-{side}-{100 - 200 * (tail or 0.1):g}") for side in ("lo", "hi"))
        detail = (
            f"{metric.name} needs the prediction intervals of {quote(output)}, in columns such as {low} and {high}. "
            "Add them, or name only the models that have such columns in y_pred (--y-pred NAME)."
        )
        raise InputError("unknown_column", detail, "/metrics")
    return {name: columns[name] for name in wanted}


def _scaled(errors: Floats, scale: Floats) -> Floats:
    scaled: Floats = np.divide(errors, scale, out=np.zeros(len(errors)), where=scale > 0)
    return scaled


def _scaled_error(sample: Sample, _: Arguments) -> Floats:
    return _scaled(np.abs(sample.truth - sample.prediction), sample[NAIVE_MAE])


def _root_of_window(sample: Sample, _: Arguments, group: Indices | None = None) -> Floats:
    """Values whose mean in each forecast is its RMSSE, and which follow that to first order.

    A slice, such as one horizon, cuts a forecast into its rows in each `group`.
    """
    window = distinct(sample[WINDOW].astype(np.int64))[0]
    window = window if group is None else combinations([window, group.astype(np.int32)])
    squares = _scaled((sample.truth - sample.prediction) ** 2, sample[NAIVE_MSE])
    mass = np.ones(len(sample)) if sample.mass is None else sample.mass
    root = np.sqrt(np.bincount(window, squares * mass) / np.bincount(window, mass))[window]
    return (root + _scaled(squares, root)) / 2


class _RootSums(Sums):
    """The roots are taken within each slice."""

    def prepare(self, sample: Sample, layout: Layout, arguments: Arguments) -> Reducer:
        terms = Terms([_root_of_window(sample, arguments, layout.group), 1.0 * (sample[NAIVE_MSE] > 0)])
        return Sums(lambda *_: terms).prepare(sample, layout, arguments)


def _with_scale(loss: RowValues, scale: str) -> Computation:
    """A series whose past never changes has no scale, and is left out."""
    computation = mean_where(loss, lambda sample, _: (sample[scale] > 0).astype(np.float64))
    return replace(computation, left_out=lambda sample: sample[scale] <= 0)


def _as_mean(metric: Metric, samples: Sequence[Sample]) -> Metric:
    return replace(metric, computation=mean_of(_scaled_error)) if samples[0][NAIVE_MAE].all() else metric


def _quantile_loss(sample: Sample, _: Arguments) -> Floats:
    """Twice the pinball loss, averaged over the quantiles. With ever more of them, it tends to the CRPS."""
    losses = []
    for name in (name for name in sample.columns if name.startswith(_QUANTILE)):
        share, error = float(name.removeprefix(_QUANTILE)), sample.truth - sample[name]
        losses.append(np.maximum(share * error, (share - 1) * error))
    loss: Floats = 2 * np.mean(losses, axis=0)
    return loss


def _same_quantiles(metric: Metric, samples: Sequence[Sample]) -> Metric:
    if len({frozenset(name for name in s.columns if name.startswith(_QUANTILE)) for s in samples}) > 1:
        detail = f"The models give different quantiles, so {metric.name} cannot compare them. Keep those that all have."
        raise InputError("invalid_columns", detail, "/metrics")
    return metric


def _outside(sample: Sample, arguments: Arguments) -> tuple[Floats, Floats]:
    """How far the truth lies outside the interval, and the interval's width."""
    low, high = (sample[_quantile(share)] for share in (_tail(arguments), 1 - _tail(arguments)))
    return np.maximum(low - sample.truth, 0) + np.maximum(sample.truth - high, 0), high - low


def _interval_score(sample: Sample, arguments: Arguments) -> Floats:
    distance, width = _outside(sample, arguments)
    return width + distance / _tail(arguments)


_LEVEL = {"level": Parameter(80, 0, 100)}
_metric = partial(
    Metric, family="forecasts", reads=Reads(("regression",), "y_pred", quantiles=True), scale=LOSS
)
_NO_SCALE = "no series has a past that changes"

METRICS = [
    _metric(
        "mase",
        "Mean absolute scaled error",
        "The absolute error over that of the seasonal naive forecast on the `history` up to the cutoff.",
        reads=Reads(("regression",), "y_pred", (NAIVE_MAE,)),
        computation=_with_scale(_scaled_error, NAIVE_MAE),
        adapt=_as_mean,
        undefined_since=_NO_SCALE,
    ),
    _metric(
        "rmsse",
        "Root mean squared scaled error",
        "As `mase` for squared errors, with the root taken in each series and cutoff.",
        reads=Reads(("regression",), "y_pred", (NAIVE_MSE, WINDOW)),
        computation=replace(
            _with_scale(_root_of_window, NAIVE_MSE),
            statistic=_RootSums(lambda *_: Terms([]), merges=False),
        ),
        undefined_since=_NO_SCALE,
    ),
    _metric(
        "crps",
        "CRPS",
        "The continuous ranked probability score, as twice the mean pinball loss of the predicted quantiles.",
        computation=mean_of(_quantile_loss),
        adapt=_same_quantiles,
    ),
    _metric(
        "wql",
        "Weighted quantile loss",
        "`crps` over the mean absolute true value.",
        computation=of_totals(
            lambda *given: np.column_stack([_quantile_loss(*given), np.abs(given[0].truth)]),
            lambda totals: totals[0] / totals[1],
        ),
        adapt=_same_quantiles,
        undefined_since="every true value is 0",
    ),
    _metric(
        "interval_coverage",
        "Interval coverage",
        "The share of true values in the prediction interval of this `level`.",
        parameters=_LEVEL,
        computation=mean_of(lambda *given: 1.0 * (_outside(*given)[0] == 0)),
        scale=Scale("neither"),
        interval=SHARE,
    ),
    _metric(
        "interval_score",
        "Interval score",
        "The interval's width, plus 2 / (1 − `level`) times the truth's distance from it (Winkler 1972).",
        parameters=_LEVEL,
        computation=mean_of(_interval_score),
    ),
]
