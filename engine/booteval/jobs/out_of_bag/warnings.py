"""What the caller should know about a finished out-of-bag job."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from booteval.errors import InputError, quote, quote_all
from booteval.intervals.replicates import Replicates
from booteval.jobs.notices import Notices, subject_of
from booteval.jobs.out_of_bag.row_sums import RowMeans
from booteval.jobs.out_of_bag.setup import Setup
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


def require_usable(setup: Setup, merged: Chunk) -> None:
    """Fail a job in which a model was scored on no resample."""
    if not merged["shares"].any():
        remedy = "Shorten the blocks." if setup.splitter.gap else "Use more rows, or other resamples."
        raise InputError("nothing_left_out", f"No resample leaves a row out to score. {remedy}")
    for model, name in enumerate(setup.learners):
        if not merged[f"{model}:used"].any():
            cause = "".join(error for error, _ in _errors(merged, model).most_common(1))
            detail = f"{quote(name)} cannot be fitted on any resample that leaves a row out. {cause}"
            raise InputError("fit_failed", detail.strip())


def warnings_of(setup: Setup, merged: Chunk, estimates: Sequence[OutOfBagEstimate]) -> list[Notice]:
    notices = Notices()
    notices.extend(setup.notices.collected())
    _check_data(setup, notices)
    _check_resamples(setup, merged, notices)
    for model, name in enumerate(setup.learners):
        _check_fits(setup, merged, model, name, notices)
        if not setup.target.classes and _heavy_tails(RowMeans.of(setup.target, merged, f"{model}/0")):
            message = f"A few rows dominate the errors of {quote(name)}, so the truth may lie outside its intervals."
            notices.add("heavy_tails", message)
        used = int(merged[f"{model}:used"].sum())
        for estimate, metric in zip(
            (e for e in estimates if e.model == name and not e.slice), setup.metrics, strict=True
        ):
            subject = subject_of(estimate, len(setup.learners) > 1)
            notices.check_estimate(subject, metric, estimate, estimate.out_of_bag.n_valid, used)
            _check_splits(subject, estimate, notices)
    return notices.collected()


def _check_data(setup: Setup, notices: Notices) -> None:
    splitter, target = setup.splitter, setup.target
    if setup.features:
        setup.features.warn(target.values, len(target.labels), notices)
    if setup.request.feature_importance and target.one_score and target.positive is None:
        message = f"Any coefficients are signed towards {quote(target.labels[target.scored_class])}."
        notices.add("positive_assumed", f"{message} Set positive_label to choose the class.")
    if setup.ids:
        message = f"Taken for ids, and not used unless features lists them: {quote_all(setup.ids)}."
        notices.add("row_number_ignored", message)
    notices.without_truth(splitter.without_target)
    if target.classes:
        notices.check_classes(target.labels, np.bincount(target.values))
    slices = ((subset.slice, subset.size.rows) for subset in setup.subsets)
    notices.check_job(setup.request, splitter.sampling, [splitter.scheme], slices)


def _check_resamples(setup: Setup, merged: Chunk, notices: Notices) -> None:
    requested = setup.n_resamples
    if empty := int((merged["shares"] == 0).sum()):
        notices.add("skipped_resamples", f"{empty:,} of {requested:,} resamples leave no row out to score.")
    notices.check_resamples(requested, _FEW_RESAMPLES)
    rows = setup.splitter.rows
    never = rows - min(
        len(RowMeans.of(setup.target, merged, f"{model}/0").rows) for model in range(len(setup.learners))
    )
    if never > _NOTABLE_SHARE * rows:
        notices.add("never_left_out", f"{never:,} of {rows:,} rows were never scored out of bag.")


def _check_fits(setup: Setup, merged: Chunk, model: int, name: str, notices: Notices) -> None:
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


def _heavy_tails(means: RowMeans) -> bool:
    """Whether the rows' squared errors are too skewed for their number, and far more so than normal errors'."""
    squares = means.mean("squares")
    return Replicates(squares).skewness > max(0.4 * len(squares) ** 0.5, 5)


def _check_splits(subject: str, estimate: OutOfBagEstimate, notices: Notices) -> None:
    for splits, what in ((estimate.cross_validation, "folds"), (estimate.holdout, "hold-out splits")):
        if splits and (undefined := splits.scores.count(None)):
            message = f"{subject} has no value on {undefined:,} of {len(splits.scores):,} {what}"
            notices.add("undefined_splits", f"{message}, as with one class only. They are left out.")
