"""A request resolved against its table: the rows, the target, the learners and the metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from booteval.arrays import Floats
from booteval.errors import InputError, quote, quote_all
from booteval.jobs.curves import curve_metrics
from booteval.jobs.metric_choice import choose_metrics
from booteval.jobs.notices import Notices
from booteval.jobs.out_of_bag import roles
from booteval.jobs.out_of_bag.design import cluster_by_id, group_by_features
from booteval.jobs.out_of_bag.estimators.fitting import Template
from booteval.jobs.out_of_bag.estimators.specs import build_steps
from booteval.jobs.out_of_bag.estimators.trainer import Trainer, from_object, from_steps
from booteval.jobs.out_of_bag.features import Features, id_columns
from booteval.jobs.out_of_bag.learner import Fitter
from booteval.jobs.out_of_bag.splits import Splitter
from booteval.jobs.out_of_bag.supplied import Supplied
from booteval.jobs.out_of_bag.target import Target
from booteval.jobs.slicing import empty_slices, read_slicings
from booteval.jobs.subsets import Subset, list_subsets, shown
from booteval.limits import Limits
from booteval.metrics.curves import CurveMetric
from booteval.metrics.metric import Metric
from booteval.metrics.own.formulas import RAW
from booteval.metrics.sample import Sample
from booteval.schema.out_of_bag import OutOfBagRequest
from booteval.schema.result import Slice
from booteval.tables.columns import Column
from booteval.tables.selection import matching
from booteval.tasks.reading import Reading
from booteval.tasks.roles import Role, RunRoles

_REMEDIES = {
    "y_pred": "predicted labels. Send y_pred, or set threshold",
    "y_score": "scores, which it does not give. Choose another metric",
    "probabilities": "probabilities, which it does not give. Wrap an estimator in CalibratedClassifierCV",
    "value": "ready scores. Choose another metric",
}


@dataclass(frozen=True)
class Setup:
    request: OutOfBagRequest
    splitter: Splitter
    target: Target
    features: Features | None
    ids: list[str]
    """Columns that only name the rows, and would have been features."""
    learners: dict[str, Fitter]
    metrics: list[Metric]
    curves: list[CurveMetric]
    subsets: list[Subset]
    empty_slices: list[Slice]
    notices: Notices

    @property
    def needs_scores(self) -> bool:
        return bool(self.curves) or any(metric.reads.output != "y_pred" for metric in self.metrics)

    @cached_property
    def rests(self) -> dict[int, int]:
        """By place in `subsets`: each slice's remaining rows, if there are any. Of two slices, that is the other."""
        return {
            index: index + 1 - 2 * subset.group if subset.rest - index == 2 else subset.rest
            for index, subset in enumerate(self.subsets)
            if subset.rest and self.subsets[subset.rest].size.rows
        }

    @cached_property
    def scored(self) -> dict[int, Subset]:
        """The subsets that each fit is scored on, by their places."""
        return {index: self.subsets[index] for index in sorted({*shown(self.subsets), *self.rests.values()})}

    @property
    def n_resamples(self) -> int:
        return roles.resample_count(self.request)


def read_setup(request: OutOfBagRequest, frame: pl.DataFrame, limits: Limits) -> Setup:
    roles.check_request(request, frame.height, limits)
    names = roles.feature_names(request, frame.columns)
    splitter = Splitter(request, frame, request.target, limits)
    column = Column.of(frame, request.target, "/target", splitter.sampling.kept)
    target = Target.read(roles.possible(request), _reading(request, column, limits), splitter.sampling.weight)
    taking_part = frame if splitter.sampling.kept is None else frame[np.unique(splitter.source)]
    ids = [] if request.features else id_columns(taking_part, names)
    groups = cluster_by_id(request, frame, splitter, target)
    unused, features = (
        [name for name in names if name in ids or (name in groups and not request.features)],
        None,
    )
    if names:
        if len(unused) == len(names):
            raise roles.no_features(frame.columns)
        limits.require(
            "max_job_memory_bytes", 16 * splitter.rows * len(names), "bytes of features", "/features"
        )
        kept, source = splitter.sampling.kept, splitter.source
        columns = (frame[name] for name in names if name not in unused)
        features = Features.read(
            [Column(c if kept is None else c.gather(source), "/features", kept) for c in columns]
        )
        if not (request.states_design or request.count or splitter.sampling.assumed):
            group_by_features(request, features, splitter, target)
    if (request.cross_validation or 0) + splitter.ordered > splitter.scheme.units:
        detail = f"{splitter.scheme.units} rows, clusters or points in time are too few for so many folds."
        raise InputError("too_few_rows", detail, "/cross_validation")
    learners = {
        name: _learner(request, frame, name, features, target, splitter) for name in request.learners()
    }
    metrics, notices, kept = _metrics(request, target, learners), Notices(), splitter.sampling.kept
    curves = curve_metrics(
        request.curves, target.task.name, target.sample(target.blank(1, bool(target.classes)))
    )
    _require_outputs(curves, target, learners, "/curves")
    slicings = read_slicings(request, frame, kept, limits)
    subsets = list_subsets(Sample({"y_true": target.values}), splitter.scheme, slicings)
    among = np.flatnonzero(matching(frame, request.where)) if request.where else None
    empty = empty_slices(request, frame, kept, notices, among)
    return Setup(request, splitter, target, features, ids, learners, metrics, curves, subsets, empty, notices)


def _reading(request: OutOfBagRequest, target: Column, limits: Limits) -> Reading:
    """The target, and any predictions for it that were sent and may show whether it holds amounts."""
    columns, runs = {"/target": target}, []
    sent = [
        given.full.y_pred or [] for learner in request.learners().values() if (given := learner.predictions)
    ]
    if sent and any(isinstance(value, float) and not value.is_integer() for value in sent[0]):
        columns["/predictions"] = Column(
            pl.Series("y_pred", sent[0], pl.Float64, strict=False), "/predictions"
        )
        runs.append(RunRoles("", "", {"y_pred": Role("", "y_pred", "/predictions")}))
    truth = {"y_true": Role("", target.series.name, "/target")}
    return Reading(request, truth, runs, lambda role, _: columns[role.pointer], [], limits)


def _learner(
    request: OutOfBagRequest,
    frame: pl.DataFrame,
    name: str,
    features: Features | None,
    target: Target,
    splitter: Splitter,
) -> Fitter:
    stated, pointer = request.learners()[name], roles.pointer_of(request, name)
    threshold = request.threshold if stated.threshold is None else stated.threshold
    learner: Fitter
    if threshold is not None:
        if not target.one_score or target.classes is None:
            raise InputError("invalid_threshold", "threshold is for binary tasks.", f"{pointer}/threshold")
        if target.positive is None:
            raise target.classes.ask_for_positive("threshold")
    if stated.predictions:
        learner = Supplied(stated.predictions, threshold, target, splitter, f"{pointer}/predictions")
    else:
        assert features is not None
        assert stated.estimator is not None
        at = f"{pointer}/estimator"
        estimator, inputs = (
            from_steps(build_steps(stated.estimator, at), features, target, at)
            if roles.is_spec(stated)
            else from_object(stated.estimator, features)
        )
        learner = Trainer(
            name,
            Template(estimator, inputs, target, splitter, _fit_weights(request, frame, splitter)),
            threshold,
        )
    if threshold is not None and "y_score" not in learner.outputs:
        detail = f"threshold needs scores, which {quote(name)} does not give."
        raise InputError("invalid_threshold", detail, f"{pointer}/threshold")
    return learner


def _fit_weights(request: OutOfBagRequest, frame: pl.DataFrame, splitter: Splitter) -> Floats | None:
    """The weights as they were given, since their scale decides how much a penalty counts."""
    if not (request.weighted_fits and request.weight):
        return None
    return Column.of(frame, request.weight, "/weight", splitter.sampling.kept).numbers()


def _of_fits(metric: Metric, target: Target) -> Metric:
    """A formula's columns are a fit's outputs."""
    if metric.reads.output != "columns":
        return metric
    if RAW + "y_score" in metric.reads.columns and not target.one_score:
        raise InputError(
            "metric_unsuited", f"{metric.name} reads y_score, so it needs a binary task.", "/metrics"
        )
    reads = replace(metric.reads, output="y_score" if RAW + "y_score" in metric.reads.columns else "y_pred")
    return replace(metric, reads=reads, computation=replace(metric.computation, on_rows_only=True))


def _metrics(request: OutOfBagRequest, target: Target, learners: dict[str, Fitter]) -> list[Metric]:
    available = frozenset.intersection(*(learner.outputs for learner in learners.values()))
    sample = target.sample(target.blank(1, scores=bool(target.classes)))
    metrics = choose_metrics(request, target.task, [sample], available, target.positive is not None)
    metrics = [_of_fits(metric, target) for metric in metrics]
    for metric in metrics:
        if metric.family == "forecasts":
            detail = f"{metric.name} needs a forecast's quantiles or history, which fits do not give."
            raise InputError("metric_unsuited", detail, "/metrics")
        if further := {name.removeprefix(RAW) for name in metric.reads.columns} - {
            "y_true",
            "y_pred",
            "y_score",
        }:
            detail = f"Fits give {metric.name} y_true, y_pred and y_score, not {quote_all(sorted(further))}."
            raise InputError("metric_unsuited", detail, "/metrics")
    _require_outputs(metrics, target, learners, "/metrics")
    return metrics


def _require_outputs(
    metrics: Sequence[Metric], target: Target, learners: dict[str, Fitter], pointer: str
) -> None:
    for metric in metrics:
        for name in (
            name for name, learner in learners.items() if metric.reads.output not in learner.outputs
        ):
            detail = f"For {metric.name}, {quote(name)} needs {_REMEDIES[metric.reads.output]}."
            raise InputError("missing_output", detail, pointer)
        one_sided = metric.reads.positive_class or (
            metric.reads.output != "y_pred" and not metric.reads.symmetric
        )
        if one_sided and target.one_score and target.classes and target.positive is None:
            raise target.classes.ask_for_positive(metric.name)
