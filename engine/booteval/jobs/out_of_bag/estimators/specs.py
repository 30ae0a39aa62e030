"""From an estimator's JSON to scikit-learn objects, within the allow-list's bounds."""

import copy
import inspect
import math
from itertools import product
from typing import Any

from pydantic import ValidationError

from booteval.errors import InputError, quote, quote_all, suggest
from booteval.jobs.out_of_bag.estimators import catalogue
from booteval.jobs.out_of_bag.estimators.catalogue import CHOICES, ENTRIES, LIST_LENGTHS, MAXIMA
from booteval.jobs.out_of_bag.estimators.fit_warnings import collected_warnings
from booteval.jobs.out_of_bag.estimators.releases import as_installed
from booteval.schema.out_of_bag import EstimatorSpec

MAX_NESTING = 2
MAX_GRID = 200  # of a search; and `alphas` and `Cs` may give the size of a grid in place of its values


def build_steps(estimator: EstimatorSpec | list[EstimatorSpec], pointer: str) -> list[Any]:
    """The unfitted steps of a pipeline: any transformers, then one model."""
    specs = estimator if isinstance(estimator, list) else [estimator]
    pointers = [f"{pointer}/{i}" for i in range(len(specs))] if isinstance(estimator, list) else [pointer]
    steps = [_build(spec, at, depth=0) for spec, at in zip(specs, pointers, strict=True)]
    for spec, at in zip(specs, pointers, strict=True):
        if (catalogue.role(spec.type) == "transformer") == (at == pointers[-1]):
            detail = (
                f"{spec.type} is a {catalogue.role(spec.type)}, but a pipeline is any number of "
                "transformers followed by one classifier or regressor."
            )
            raise InputError("invalid_estimator", detail, at)
    if sum(ENTRIES[spec.type].family == "encoder" for spec in specs) > 1:
        raise InputError("invalid_estimator", "A pipeline takes at most one encoder.", pointer)
    return steps


def _build(spec: EstimatorSpec, pointer: str, depth: int) -> Any:
    entry = ENTRIES.get(spec.type)
    if entry is None:
        detail = f"Unknown estimator {quote(spec.type)}.{suggest(spec.type, ENTRIES)}"
        detail += f" The known ones are {', '.join(ENTRIES)}."
        raise InputError("unknown_estimator", detail, f"{pointer}/type")
    if not entry.available:
        detail = f"{spec.type} needs {entry.library}. Install booteval with its 'boosting' extra."
        raise InputError("unknown_estimator", detail, f"{pointer}/type")

    taken, allowed = catalogue.library_defaults(spec.type), catalogue.allowed_parameters(spec.type)
    params = entry.defaults | ({"n_jobs": 1} if entry.library != "sklearn" else {})
    for key, value in spec.params.items():
        at = f"{pointer}/params/{key}"
        if key == "random_state" and key in taken:
            raise InputError("invalid_estimator", "Every fit is seeded from the job's seed: set that.", at)
        if key not in allowed:
            detail = f"{spec.type} takes no {quote(key)} here.{suggest(key, allowed)}"
            detail += f" It takes {', '.join(allowed) or 'none'}."
            raise InputError("invalid_estimator", detail, at)
        if key != "param_grid":
            params[key] = (
                _nested(value, at, depth) if key == "estimator" else _bounded(spec.type, key, value, at)
            )
    if taken.get("estimator") is inspect.Parameter.empty and params.get("estimator") is None:
        raise InputError("invalid_estimator", f"{spec.type} needs the parameter 'estimator'.", pointer)
    if "param_grid" in taken:
        params["param_grid"] = _grid(spec, params["estimator"], f"{pointer}/params/param_grid", depth)

    try:
        step = catalogue.estimator_class(spec.type)(**as_installed(spec.type, params, taken))
        if entry.library == "sklearn":
            _check_parameters(step)
    except ValueError as error:
        raise InputError("invalid_estimator", str(error), f"{pointer}/params") from None
    return step


def _check_parameters(step: Any) -> None:
    """Raise what `fit` would say of the parameters, before any job is accepted.

    scikit-learn checks them before it looks at the data, and its error for them alone is of both these types.
    """
    try:
        with collected_warnings():
            copy.deepcopy(step).fit(None, None)
    except Exception as error:
        if isinstance(error, ValueError) and isinstance(error, TypeError):
            raise


def _nested(value: Any, pointer: str, depth: int) -> Any:
    if value is None:
        return None
    if depth == MAX_NESTING:
        raise InputError("limit_exceeded", f"Estimators nest at most {MAX_NESTING} deep.", pointer)
    try:
        spec = EstimatorSpec.model_validate(value)
    except ValidationError:
        detail = 'An inner estimator is one spec, such as {"type": "Ridge", "params": {}}.'
        raise InputError("invalid_estimator", detail, pointer) from None
    step = _build(spec, pointer, depth + 1)
    if catalogue.role(spec.type) == "transformer":
        raise InputError("invalid_estimator", f"{spec.type} is no classifier or regressor.", pointer)
    return step


def _grid(search: EstimatorSpec, base: Any, pointer: str, depth: int) -> list[dict[str, list[Any]]]:
    """Each candidate is built as a spec of its own, so it keeps to the same bounds. It is what that changes."""
    stated, inner = search.params.get("param_grid"), EstimatorSpec.model_validate(search.params["estimator"])
    grids: list[Any] = stated if isinstance(stated, list) and stated else [stated]
    if not all(
        isinstance(g, dict) and g and all(isinstance(v, list) and v for v in g.values()) for g in grids
    ):
        detail = (
            'GridSearchCV needs param_grid, with a list of values for each parameter: {"C": [0.1, 1, 10]}.'
        )
        raise InputError("invalid_estimator", detail, pointer)
    if sum(math.prod(map(len, grid.values())) for grid in grids) > MAX_GRID:
        raise InputError("limit_exceeded", f"A grid holds at most {MAX_GRID} combinations.", pointer)
    if catalogue.role(inner.type) == "search" or any(
        isinstance(v, dict) for g in grids for each in g.values() for v in each
    ):
        raise InputError(
            "invalid_estimator", "A grid varies numbers and words of one model, not objects.", pointer
        )
    usual, candidates = base.get_params(deep=False), []
    for settings in (
        dict(zip(grid, values, strict=True)) for grid in grids for values in product(*grid.values())
    ):
        try:
            built = _build(EstimatorSpec(type=inner.type, params=inner.params | settings), pointer, depth + 1)
        except (InputError, ValidationError) as error:
            detail = (
                error.detail if isinstance(error, InputError) else "param_grid names an unknown parameter."
            )
            raise InputError("invalid_estimator", detail, pointer) from None
        each = built.get_params(deep=False)
        candidates.append(
            {k: [v] for k, v in each.items() if k != "estimator" and v is not usual[k] and v != usual[k]}
        )
    return candidates


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < 2**63


def _bounded(name: str, key: str, value: Any, pointer: str) -> Any:
    """A parameter as the class takes it."""

    def refuse(expected: str) -> InputError:
        return InputError(
            "invalid_estimator", f"{key} of {name} must be {expected}, not {quote(value)}.", pointer
        )

    if key in CHOICES:
        if value not in CHOICES[key]:
            raise refuse(f"one of {quote_all(CHOICES[key])}")
        if key == "score_func":
            from sklearn import feature_selection

            return getattr(feature_selection, value)
        return value
    if key == "class_weight":
        weights = isinstance(value, dict) and all(_is_number(w) and w >= 0 for w in value.values())
        if not (weights or value in (None, "balanced")):
            raise refuse("'balanced' or a weight per label")
        return value
    if key == "C" and value == "inf":  # no penalty, which JSON has no number for
        return float("inf")
    if isinstance(value, str):
        if ENTRIES[name].library != "sklearn":  # they would paste it into a configuration text
            raise refuse("a number")
        if len(value) > 256:
            raise refuse("shorter")
        return value
    if value is None:
        return None

    if (name, key) == ("RidgeCV", "alphas") and not isinstance(value, list):
        value = [value]  # a strength, where the other classes take the size of a grid
    listed = isinstance(value, list) and key in LIST_LENGTHS
    numbers = value if listed else [value]
    if listed and not 0 < len(value) <= LIST_LENGTHS[key]:
        raise refuse(f"a list of 1 to {LIST_LENGTHS[key]} numbers")
    if not all(map(_is_number, numbers)):
        raise refuse("made of finite numbers" if listed else "a single finite number or word")
    maximum = MAX_GRID if key in ("alphas", "Cs") and not listed else MAXIMA.get(key)
    if maximum and not all(0 <= number <= maximum for number in numbers):
        raise refuse(f"between 0 and {maximum:,}")
    return tuple(value) if listed else value
