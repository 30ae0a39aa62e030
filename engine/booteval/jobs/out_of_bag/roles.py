"""What an out-of-bag request makes of a table's columns, and the checks that need no data."""

from collections.abc import Mapping, Sequence

from booteval.comparison.gate import check_gate
from booteval.errors import InputError, pointer_step, quote, quote_all
from booteval.intervals.methods import require_method
from booteval.jobs.out_of_bag.estimates import METHODS
from booteval.jobs.out_of_bag.estimators import catalogue
from booteval.jobs.out_of_bag.estimators.specs import build_steps
from booteval.jobs.out_of_bag.splits import DEFAULT_RESAMPLES
from booteval.jobs.steps import only_table
from booteval.limits import Limits
from booteval.metrics.registry import stated_metrics
from booteval.resampling.dependence import names_an_id
from booteval.resampling.sampling import design_columns
from booteval.schema.datasets import TableSummary
from booteval.schema.out_of_bag import EstimatorSpec, Learner, OutOfBagRequest
from booteval.tables.columns import find
from booteval.tasks.registry import TASKS, possible_tasks
from booteval.tasks.task import Task


def check_out_of_bag(
    request: OutOfBagRequest, summaries: Mapping[str, TableSummary], limits: Limits
) -> dict[str, list[str]]:
    """Refuse what the request and its table's summary reveal, and name the columns to load."""
    key = only_table(request, summaries)
    names = [column.name for column in summaries[key].columns]
    check_request(request, summaries[key].rows, limits)
    for name, learner in request.learners().items():
        if is_spec(learner) and learner.estimator is not None:
            build_steps(learner.estimator, f"{pointer_of(request, name)}/estimator")
    return {
        key: list(
            dict.fromkeys(
                [
                    *_with_roles(request, names),
                    *feature_names(request, names),
                    *ids(request, names),
                    *_sliced(request, names),
                ]
            )
        )
    }


def pointer_of(request: OutOfBagRequest, model: str) -> str:
    """Where a model's fields are in the request."""
    return f"/models{pointer_step(model)}" if request.models else ""


def is_spec(learner: Learner) -> bool:
    """Whether the estimator came as JSON, and not as a Python object."""
    return isinstance(learner.estimator, EstimatorSpec | list)


def resample_count(request: OutOfBagRequest) -> int:
    return len(request.resamples) if request.resamples else request.n_resamples or DEFAULT_RESAMPLES


def check_request(request: OutOfBagRequest, rows: int, limits: Limits) -> None:
    learners = request.learners()
    limits.require("max_models", len(learners), "models", "/models")
    limits.require("max_resamples", resample_count(request), "resamples", "/n_resamples")
    possible(request)
    require_method(request.method, METHODS)
    check_gate(request, list(learners), has_slices=bool(request.slices))
    if request.resamples and request.count:
        raise InputError(
            "invalid_resamples", "resamples cannot go with count. Repeat the rows instead.", "/count"
        )
    for number, resample in enumerate(request.resamples or ()):
        if not resample or max(resample) >= rows:
            detail = f"Resample {number} must hold row numbers from 0 to {rows - 1}, and at least one."
            raise InputError("invalid_resamples", detail, f"/resamples/{number}")
    for name, learner in learners.items():
        if learner.predictions and len(learner.predictions.resamples) != resample_count(request):
            sent = len(learner.predictions.resamples)
            detail = f"There are predictions of {sent} fits for {resample_count(request)} resamples."
            raise InputError("unequal_lengths", detail, f"{pointer_of(request, name)}/predictions/resamples")


def possible(request: OutOfBagRequest) -> list[Task]:
    """The tasks that suit the request's metrics and its estimators."""
    suited = possible_tasks(request, stated_metrics(request), fitted=True)
    tasks = [task for task in suited if task.fitted_by]
    if not tasks:
        fitted = " or ".join(name for name, task in TASKS.items() if task.fitted_by)
        raise InputError("task_mismatch", f"An out-of-bag job is {fitted}, not {suited[0].name}.", "/task")
    for name, learner in request.learners().items():
        if (kind := _kind_of(learner)) in ("classifier", "regressor"):
            suited, tasks = tasks, [task for task in tasks if task.fitted_by == kind]
            if not tasks:
                detail = (
                    f"{quote(name)} is a {kind}, but the rest of the request is for a {suited[0].name} task."
                )
                raise InputError("task_mismatch", detail)
    return tasks


def _kind_of(learner: Learner) -> str | None:
    estimator = learner.estimator
    if isinstance(estimator, EstimatorSpec | list):
        last = estimator[-1] if isinstance(estimator, list) else estimator
        inner = last.params.get("estimator") if last.type == "GridSearchCV" else None
        name = str(inner.get("type")) if isinstance(inner, dict) else last.type
        return catalogue.role(name) if name in catalogue.ENTRIES else None
    if learner.predictions:
        return None if learner.predictions.full.y_score is None else "classifier"
    tags = getattr(estimator, "__sklearn_tags__", None)
    return tags().estimator_type if tags else getattr(estimator, "_estimator_type", None)


def _with_roles(request: OutOfBagRequest, names: Sequence[str]) -> list[str]:
    """The target, then the columns of the design."""
    named = {"/target": request.target} | design_columns(request)
    named |= {f"/where{pointer_step(name)}": name for name in request.where}
    return [find(names, name, pointer) for pointer, name in named.items()]


def _sliced(request: OutOfBagRequest, names: Sequence[str]) -> list[str]:
    return [find(names, name, "/slices") for name in request.sliced_columns()]


def feature_names(request: OutOfBagRequest, names: Sequence[str]) -> list[str]:
    """The features that the request lists, or else every column without a role."""
    target, *design = _with_roles(request, names)
    if all(learner.predictions for learner in request.learners().values()):
        return []
    if request.features is None:
        taken = {target, *design}
        if features := [name for name in names if name not in taken]:
            return features
        raise no_features(names)
    features = [find(names, name, f"/features/{i}") for i, name in enumerate(request.features)]
    if target in features:
        detail = f"The target {quote(target)} cannot be a feature too."
        raise InputError("target_in_features", detail, f"/features/{features.index(target)}")
    return list(dict.fromkeys(features))


def ids(request: OutOfBagRequest, names: Sequence[str]) -> list[str]:
    """Where no design is stated: the columns without a role that may group the rows."""
    if request.states_design or request.resamples:
        return []
    taken = {
        *_with_roles(request, names),
        *(name for name in _sliced(request, names) if request.features),
        *(find(names, name, "/features") for name in request.features or ()),
    }
    return [name for name in names if name not in taken and names_an_id(name)]


def no_features(names: Sequence[str]) -> InputError:
    detail = f"None of the columns {quote_all(names)} is left as a feature. Add one, or list it in features."
    return InputError("no_features", detail, "/features")
