"""What the caller should know about a finished out-of-bag job."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from booteval.errors import InputError, quote, quote_all
from booteval.intervals.replicates import Replicates
from booteval.jobs.notices import FEW_BLOCKS, FEW_CLUSTERS, SMALL_CLASS, Notices
from booteval.jobs.out_of_bag.estimates import METHODS
from booteval.jobs.out_of_bag.estimators.trainer import Trainer
from booteval.jobs.out_of_bag.notices import CODES
from booteval.jobs.out_of_bag.row_sums import RowMeans
from booteval.jobs.out_of_bag.setup import Problem
from booteval.jobs.steps import Chunk
from booteval.schema.out_of_bag import OutOfBagEstimate
from booteval.schema.result import Notice

_FEW_RESAMPLES = 100
_NOTABLE_SHARE = 0.05


def _errors(merged: Chunk, model: int) -> Counter[str]:
    errors: Counter[str] = Counter()
    for error, times in zip(
        merged.get(f"{model}:errors", ()), merged.get(f"{model}:error_times", ()), strict=True
    ):
        errors[str(error)] += int(times)
    return errors


def require_usable(problem: Problem, merged: Chunk) -> None:
    """Fail a job in which a model was scored on no resample."""
    if not merged["shares"].any():
        remedy = "Shorten the blocks." if problem.splitter.gap else "Use more rows, or other resamples."
        raise InputError("nothing_left_out", f"No resample leaves a row out to score. {remedy}")
    for model, name in enumerate(problem.learners):
        if not merged[f"{model}:used"].any():
            cause = "".join(error for error, _ in _errors(merged, model).most_common(1))
            detail = f"{quote(name)} cannot be fitted on any resample that leaves a row out. {cause}"
            raise InputError("fit_failed", detail.strip())


def review(problem: Problem, merged: Chunk, estimates: Sequence[OutOfBagEstimate]) -> list[Notice]:
    notices = Notices(CODES)
    _review_data(problem, notices)
    _review_resamples(problem, merged, notices)
    for model, name in enumerate(problem.learners):
        _review_fits(problem, merged, model, name, notices)
        if not problem.target.classes and _heavy_tails(RowMeans.of(problem.target, merged, model)):
            message = f"A few rows dominate the errors of {quote(name)}, so the truth may lie outside its intervals."
            notices.add("heavy_tails", message)
        used = int(merged[f"{model}:used"].sum())
        for estimate in (estimate for estimate in estimates if estimate.model == name):
            _review_estimate(estimate, used, notices)
    return notices.collected()


def _review_data(problem: Problem, notices: Notices) -> None:
    splitter, target = problem.splitter, problem.target
    if problem.features:
        problem.features.review(target.values, len(target.labels), notices)
    if problem.request.feature_importance and target.task == "binary" and target.positive is None:
        message = f"Any coefficients are signed towards {quote(target.labels[target.scored_class])}."
        notices.add("positive_assumed", f"{message} Set positive_label to choose the class.")
    if problem.row_numbers:
        message = f"Taken for row numbers, and not used as features: {quote_all(problem.row_numbers)}."
        notices.add("row_number_ignored", message)
    if splitter.without_target:
        notices.add("missing_truth", f"Rows left out for having no target: {splitter.without_target:,}.")
    if target.classes:
        sizes = np.bincount(target.values, minlength=len(target.labels))
        if small := [
            label for label, size in zip(target.labels, sizes, strict=True) if 0 < size < SMALL_CLASS
        ]:
            notices.add("small_class", f"Classes with under {SMALL_CLASS} rows: {quote_all(small)}.")
    units, (few, what) = (
        splitter.independent_units,
        (FEW_BLOCKS, "blocks") if splitter.ordered else (FEW_CLUSTERS, "clusters"),
    )
    if not splitter.scheme.independent_rows and units < few:
        notices.add("few_clusters", f"The rows make only {units:.0f} {what}, so the intervals are rough.")


def _review_resamples(problem: Problem, merged: Chunk, notices: Notices) -> None:
    requested, method = problem.n_resamples, problem.request.method
    if empty := int((merged["shares"] == 0).sum()):
        notices.add("skipped_resamples", f"{empty:,} of {requested:,} resamples leave no row out to score.")
    if requested < _FEW_RESAMPLES:
        message = f"With {requested} resamples the figures move with the seed. Use at least {_FEW_RESAMPLES}."
        notices.add("too_few_resamples", message)
    rows = problem.splitter.rows
    never = rows - min(
        len(RowMeans.of(problem.target, merged, model).rows) for model in range(len(problem.learners))
    )
    if never > _NOTABLE_SHARE * rows:
        notices.add("never_left_out", f"{never:,} of {rows:,} rows were never scored out of bag.")
    if method not in METHODS:
        message = (
            f"{method} does not apply to out-of-bag scores. They take {', '.join(METHODS)}; auto was used."
        )
        notices.add("method_replaced", message)


def _review_fits(problem: Problem, merged: Chunk, model: int, name: str, notices: Notices) -> None:
    if errors := _errors(merged, model):
        error, times = errors.most_common(1)[0]
        message = f"{errors.total():,} fits of {quote(name)} failed, {times:,} of them with {error}"
        notices.add("fit_failures", message)
    first: dict[str, str] = {}
    for kind, text in merged[f"{model}:warnings"].tolist() if f"{model}:warnings" in merged else ():
        first.setdefault(kind, text)
    for kind, text in first.items():
        code = "not_converged" if kind == "ConvergenceWarning" else "estimator_warning"
        notices.add(code, f"Fits of {quote(name)} gave a {kind}: {text}")
    learner = problem.learners[name]
    if isinstance(learner, Trainer) and learner.template.stopped_early:
        message = f"{quote(name)} was fitted without early stopping. Set its number of iterations yourself."
        notices.add("early_stopping_off", message)


def _heavy_tails(means: RowMeans) -> bool:
    """Whether the rows' squared errors are too skewed for their number, and far more so than normal errors'."""
    squares = means.mean("squares")
    return Replicates(squares).skewness > max(0.4 * len(squares) ** 0.5, 5)


def _review_estimate(estimate: OutOfBagEstimate, used: int, notices: Notices) -> None:
    subject = f"{estimate.metric} of {quote(estimate.model)}"
    subject += "" if estimate.label is None else f" for class {quote(estimate.label)}"
    undefined = used - estimate.out_of_bag.n_valid
    if estimate.low is None:
        where = "the full data" if estimate.apparent is None else "nearly every resample's left-out rows"
        notices.add("undefined_metric", f"{subject} has no value on {where}.")
    elif undefined > _NOTABLE_SHARE * used:
        message = f"{subject} has no value on {undefined:,} of {used:,} resamples, as with one class only."
        notices.add("undefined_resamples", f"{message} They are left out.")
    elif estimate.low == estimate.high:
        notices.add("no_variation", f"{subject} is the same on every resample.")
    for splits, what in ((estimate.cross_validation, "folds"), (estimate.holdout, "hold-out splits")):
        if splits and (undefined := splits.scores.count(None)):
            message = f"{subject} has no value on {undefined:,} of {len(splits.scores):,} {what}"
            notices.add("undefined_splits", f"{message}, as with one class only. They are left out.")
