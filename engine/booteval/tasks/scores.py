"""A ready score per row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Floats
from booteval.errors import InputError, quote
from booteval.metrics.metric import Arguments, Metric, Summary
from booteval.metrics.perplexity import TOKENS
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.tallies import tally_column
from booteval.metrics.suites import ALL_RUNS
from booteval.schema.request import ends_of
from booteval.tables.columns import OUTCOMES, Column
from booteval.tasks.reading import Reading
from booteval.tasks.roles import RunRoles
from booteval.tasks.task import Task

_INFINITE = "\0infinite"
_MOST_TOKENS = 10**6  # in any vocabulary
_DOMAINS = {
    "perplexity": (
        np.greater,
        "is no log-likelihood, which is 0 or less. Send minus the loss times the tokens.",
    ),
    "geometric_mean": (np.less_equal, "is not above 0, as a geometric mean needs. Choose iqm or median."),
    "skill_score": (np.less, "is below 0, so it has no ratio to the baseline's. Choose win_rate."),
}
"""By metric: how a score that it cannot take compares with 0, and the problem."""


def _values(reading: Reading, run: RunRoles, names: set[str]) -> Floats:
    column, (low, high) = reading.one(run.outputs["value"]), ends_of(reading.value_range)
    only_quantiles = reading.metrics and all(metric.computation.ranked for metric in reading.metrics)
    if reading.is_learning and only_quantiles:
        values = reading.noted(run.model, column, column.numbers(OUTCOMES, infinite=True))
    else:
        if column.series.dtype.is_float():
            problem = "has no mean. Correct the value, or ask only for the median."
            column.refuse(np.isinf(column.series.to_numpy()), "not_finite", problem)
        values = reading.numbers(run.model, run.outputs["value"], words=OUTCOMES)
    if reading.value_range:
        problem = f"is outside the range from {low:g} to {high:g}. Correct the value, or range."
        column.refuse((values < low) | (values > high), "out_of_range", problem)
    for is_wrong, problem in (_DOMAINS[name] for name in sorted(names & _DOMAINS.keys())):
        column.refuse(is_wrong(values, 0), "out_of_range", problem)
    if "perplexity" in names and TOKENS not in run.further and reading.is_learning:
        _require_single_tokens(column, values[~np.isnan(values)])
    return values


def _require_single_tokens(column: Column, values: Floats) -> None:
    """No model is worse at a token than a blind guess. lm-evaluation-harness's `perplexity` is by document."""
    if column.stored.name != "perplexity" and -values.sum() > len(values) * np.log(_MOST_TOKENS):
        detail = (
            f"The log-likelihoods in {quote(column.stored.name)} average {values.mean():.3g}, so they are of whole "
            "texts. perplexity needs each row's number of tokens: call that column tokens, or name it in columns."
        )
        raise InputError("unknown_column", detail, "/columns")


def _against_baseline(reading: Reading, metric: Metric, runs: Floats, baseline: Floats) -> Floats:
    """`[runs, rows]`, whose mean over the runs is that over all pairs of a run and one of the baseline's.

    Each run also takes on how far one of the baseline's runs lies from their mean, so that both spreads count.
    """
    name, of_pair = metric.name, metric.reads.against_baseline
    assert of_pair is not None
    better = getattr(reading.request, "better", None) or ("lower" if name == "skill_score" else None)
    if better is None:
        raise InputError("better_required", f'{name} needs better, which is "higher" or "lower".', "/better")
    pairs = of_pair(runs[:, None], baseline, 1 if better == "higher" else -1)
    theirs = pairs.mean(axis=0)[np.arange(len(runs)) % len(baseline)]
    values: Floats = pairs.mean(axis=1) + theirs - theirs.mean(axis=0)
    return values


def _with_infinities_apart(samples: list[Sample]) -> list[Sample]:
    """Resamples need finite numbers, so there an infinite score lies beyond all others by their whole span.

    A quantile's limits are read off the scores as they were given.
    """
    if not any(np.isinf(sample["value"]).any() for sample in samples):
        return samples
    values = np.concatenate([sample["value"] for sample in samples])
    low, high = (values[np.isfinite(values)].min(initial=0), values[np.isfinite(values)].max(initial=0))
    ends = low - (high - low or 1), high + (high - low or 1)
    return [
        s.with_columns(**{"value": s["value"].clip(*ends), _INFINITE: np.isinf(s["value"])}) for s in samples
    ]


def _as_given(sample: Sample, _: Arguments) -> Floats:
    return np.where(sample[_INFINITE], np.copysign(np.inf, sample["value"]), sample["value"])


class ScoresTask(Task):
    """There is no truth: each model's `value` says how well it did on a row."""

    name = "scores"
    defaults = ("mean",)
    shared = ()
    outputs = ("value",)
    options = ("better", "range")
    order = 50

    def recognises(self, reading: Reading) -> bool:
        return True

    def read(self, reading: Reading) -> list[Sample]:
        names = {metric.name for metric in reading.metrics if metric.family != "own"}
        values: dict[str, list[Floats]] = {}
        for run in reading.runs:
            values.setdefault(run.model, []).append(_values(reading, run, names))
        baseline, samples = values.get(reading.request.baseline or "", next(iter(values.values()))), []
        for runs in values.values():
            columns = [{"value": run} for run in runs]
            for metric in (each for each in reading.metrics if each.reads.against_baseline):
                if len(values) < 2:
                    raise InputError(
                        "invalid_models",
                        f"{metric.name} needs several models, one of them the baseline.",
                        "/models",
                    )
                for of_run, each in zip(
                    columns,
                    _against_baseline(reading, metric, np.array(runs), np.array(baseline)),
                    strict=True,
                ):
                    of_run[tally_column(metric.name, {})] = each
            pooled = {ALL_RUNS: np.column_stack(runs)} if "iqm" in names and runs[1:] else {}
            samples += [Sample(of_run | pooled) for of_run in columns]
        return _with_infinities_apart(samples)

    def adapt(self, metric: Metric, samples: Sequence[Sample]) -> Metric:
        if _INFINITE not in samples[0].columns:
            return super().adapt(metric, samples)
        finite = np.concatenate([sample["value"][~sample[_INFINITE]] for sample in samples])

        def formula(summary: Summary) -> Floats:
            """A quantile that is itself infinite has no value."""
            is_finite = (finite.min(initial=np.inf) <= summary.observed) & (
                summary.observed <= finite.max(initial=-np.inf)
            )
            return np.where(is_finite, summary.values, np.nan)

        changed = replace(metric.computation, formula=formula, ranked=_as_given)
        return replace(metric, computation=changed)

    def ensemble(self, runs: Sequence[Sample], threshold: float | None) -> Sample:
        names = [name for name in runs[0].columns if name == "value" or name.startswith("\0")]
        means = {name: np.mean([run[name] for run in runs], axis=0) for name in names}
        return replace(
            runs[0], columns={n: c for n, c in {**runs[0].columns, **means}.items() if n != ALL_RUNS}
        )

    def errors(self, sample: Sample, metric: Metric) -> Floats:
        return sample["value"]


TASKS = [ScoresTask()]
