"""Python functions among a call's metrics."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from booteval.errors import InputError
from booteval.schema.request import MetricSpec
from booteval.schema.validation import validate


def metric(
    function: Callable[..., Any],
    *,
    name: str | None = None,
    needs: Literal["y_pred", "y_score", "value"] = "y_pred",
    better: Literal["higher", "lower"] | None = None,
    range: Sequence[float | None] | None = None,
) -> MetricSpec:
    """A function of the true values and the output that it `needs`, as a metric of a local call.

    With `weight` it is also given `sample_weight`. `better` lets models be ranked and gated against a baseline.
    """
    called = name or getattr(getattr(function, "func", function), "__name__", "metric").strip("<>")
    fields = {"name": called, "function": function, "needs": needs, "better": better}
    return validate(MetricSpec, fields | {"range": None if range is None else list(range)})


def as_spec(given: Any) -> Any:
    """A metric as a request holds it. One of scikit-learn's that the catalogue has becomes its name."""
    if not callable(given):
        return given
    if getattr(given, "__module__", "").startswith("sklearn.metrics") and hasattr(given, "__name__"):
        from booteval.metrics.aliases import catalogue_name  # a client is otherwise spared these
        from booteval.metrics.registry import REGISTRY

        try:
            name = catalogue_name(given.__name__, REGISTRY, "/metrics")
        except InputError:
            return metric(given)
        if {"binary", "multiclass", "regression"} & set(REGISTRY[name].reads.tasks):
            return name
    return metric(given)
