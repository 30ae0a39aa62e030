"""A request resolved against its table: the rows, the target, the learners and the metrics."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from booteval.errors import InputError, quote
from booteval.jobs.out_of_bag import roles
from booteval.jobs.out_of_bag.estimators.fitting import Template
from booteval.jobs.out_of_bag.estimators.specs import build_steps
from booteval.jobs.out_of_bag.estimators.trainer import Trainer, from_object, from_steps
from booteval.jobs.out_of_bag.features import Features, as_numbers, numbers_rows
from booteval.jobs.out_of_bag.learner import Learner
from booteval.jobs.out_of_bag.splits import Splitter
from booteval.jobs.out_of_bag.supplied import Supplied
from booteval.jobs.out_of_bag.target import Target
from booteval.limits import Limits
from booteval.metrics import Metric
from booteval.metrics.registry import choose_metrics
from booteval.schema.out_of_bag import OutOfBagRequest
from booteval.tables.columns import Column

_SYMMETRIC = ("roc_auc", "brier", "log_loss")  # of scores, and the same whichever class is positive
_REMEDIES = {
    "y_pred": "predicted labels. Send y_pred, or set threshold",
    "y_score": "scores, which it does not give. Choose another metric",
    "probabilities": "probabilities, which it does not give. Wrap an estimator in CalibratedClassifierCV",
    "value": "ready scores. Choose another metric",
}


@dataclass(frozen=True)
class Problem:
    request: OutOfBagRequest
    splitter: Splitter
    target: Target
    features: Features | None
    row_numbers: list[str]
    """Columns that would have been features."""
    learners: dict[str, Learner]
    metrics: list[Metric]

    @property
    def needs_scores(self) -> bool:
        return any(metric.needs != "y_pred" for metric in self.metrics)

    @property
    def n_resamples(self) -> int:
        return roles.resample_count(self.request)


def read_problem(request: OutOfBagRequest, frame: pl.DataFrame, limits: Limits) -> Problem:
    roles.check_request(request, frame.height, limits)
    names = roles.feature_names(request, frame.columns)
    splitter = Splitter(request, frame, request.target, limits)
    if (request.cross_validation or 0) + splitter.ordered > splitter.scheme.units:
        detail = f"{splitter.scheme.units} rows, clusters or points in time are too few for so many folds."
        raise InputError("too_few_rows", detail, "/cross_validation")
    column = Column.of(frame, request.target, "/target", splitter.sampling.kept)
    classify = roles.classifies(request)
    classify = _holds_classes(request, column) if classify is None else classify
    target = Target.read(request, column, classify, splitter.sampling.weight, limits)

    row_numbers = [] if request.features else [name for name in names if numbers_rows(frame[name])]
    features = None
    if names:
        if len(row_numbers) == len(names):
            raise roles.no_features(frame.columns)
        limits.require(
            "max_job_memory_bytes", 16 * splitter.rows * len(names), "bytes of features", "/features"
        )
        kept, source = splitter.sampling.kept, splitter.source
        columns = (frame[name] for name in names if name not in row_numbers)
        features = Features.read(
            [Column(c if kept is None else c.gather(source), "/features", kept) for c in columns]
        )

    learners = {name: _learner(request, name, features, target, splitter) for name in request.learners()}
    return Problem(
        request, splitter, target, features, row_numbers, learners, _metrics(request, target, learners)
    )


def _holds_classes(request: OutOfBagRequest, column: Column) -> bool:
    """Where the request does not tell: text holds classes, as do two whole numbers."""
    numbers = as_numbers(column)
    if numbers is None or request.labels or request.positive_label is not None:
        return True
    if (numbers != np.rint(numbers)).any():
        return False
    found = set(numbers.tolist())
    sent = [own.full.y_pred or [] for learner in request.learners().values() if (own := learner.predictions)]
    if len(found) <= 2:
        return True
    if sent and not found.issuperset(sent[0]):
        return False
    detail = f"Column {quote(column.series.name)} may hold classes or amounts. Set task, or name the metrics."
    raise InputError("task_required", detail, "/task")


def _learner(
    request: OutOfBagRequest, name: str, features: Features | None, target: Target, splitter: Splitter
) -> Learner:
    own, pointer = request.learners()[name], roles.pointer_of(request, name)
    threshold = request.threshold if own.threshold is None else own.threshold
    learner: Learner
    if threshold is not None:
        if target.task != "binary" or target.classes is None:
            raise InputError("invalid_threshold", "threshold is for binary tasks.", f"{pointer}/threshold")
        if target.positive is None:
            raise target.classes.ask_for_positive("threshold")
    if own.predictions:
        learner = Supplied(own.predictions, threshold, target, splitter, f"{pointer}/predictions")
    else:
        assert features is not None
        assert own.estimator is not None
        at = f"{pointer}/estimator"
        estimator, inputs = (
            from_steps(build_steps(own.estimator, at), features, target, at)
            if roles.is_spec(own)
            else from_object(own.estimator, features)
        )
        learner = Trainer(name, Template(estimator, inputs, target, splitter), threshold)
    if threshold is not None and "y_score" not in learner.outputs:
        detail = f"threshold needs scores, which {quote(name)} does not give."
        raise InputError("invalid_threshold", detail, f"{pointer}/threshold")
    return learner


def _metrics(request: OutOfBagRequest, target: Target, learners: dict[str, Learner]) -> list[Metric]:
    available = frozenset.intersection(*(learner.outputs for learner in learners.values()))
    sample = target.sample(target.blank(1, scores=False))
    metrics = choose_metrics(request, sample, available, target.positive is not None)
    for metric in metrics:
        for name in (name for name, learner in learners.items() if metric.needs not in learner.outputs):
            detail = f"For {metric.name}, {quote(name)} needs {_REMEDIES[metric.needs]}."
            raise InputError("missing_output", detail, "/metrics")
        one_sided = metric.needs_positive or (metric.needs != "y_pred" and metric.name not in _SYMMETRIC)
        if one_sided and target.task == "binary" and target.classes and target.positive is None:
            raise target.classes.ask_for_positive(metric.name)
    if not metrics:
        raise InputError("missing_output", "The models' outputs have no metric in common.", "/models")
    return [replace(metric, **metric.adapt([sample])) for metric in metrics]
