"""Parameters that scikit-learn renamed, so that a spec means the same whichever release is installed.

In 1.10, logistic regression's `C` became its inverse `alpha`, `Cs` became `alphas`, `penalty` went in favour
of `l1_ratio`, and the solver `auto` came.
"""

import math
from typing import Any

INVERSES = {"LogisticRegression": ("C", "alpha"), "LogisticRegressionCV": ("Cs", "alphas")}
"""By class: the earlier name, and the later one."""
PORTABLE_DEFAULTS: dict[str, dict[str, Any]] = {
    "LogisticRegression": {"C": 1.0, "alpha": 1.0, "penalty": None},
    "LogisticRegressionCV": {"Cs": 10, "alphas": 10},
}
"""What a spec may set under any release."""

_L1_RATIOS = {"l2": 0.0, "l1": 1.0}


def inverse(strength: float) -> float:
    """`alpha` for `C`, and `C` for `alpha`."""
    return 1 / strength if strength else math.inf


def as_installed(name: str, params: dict[str, Any], taken: dict[str, Any]) -> dict[str, Any]:
    """A spec's parameters for the class whose own are `taken`. A wrong one raises `ValueError`."""
    if name not in INVERSES:
        return params
    params, (earlier, later) = dict(params), INVERSES[name]
    if earlier in params and later in params:
        raise ValueError(f"Set {earlier} or its inverse {later}, not both.")
    given, wanted = (earlier, later) if later in taken else (later, earlier)
    if given in params:
        params[wanted] = _inverted(name, given, params.pop(given))

    penalty = params.pop("penalty", "elasticnet")
    if penalty is None:
        params |= {wanted: 0.0 if wanted == later else math.inf, "l1_ratio": 0.0}
    elif penalty in _L1_RATIOS:
        params["l1_ratio"] = _L1_RATIOS[penalty]
    elif penalty != "elasticnet":
        raise ValueError(f"penalty of {name} must be 'l1', 'l2', 'elasticnet' or null.")

    if later not in taken and params.get("solver", "auto") == "auto":
        ratios = params.get("l1_ratio", params.get("l1_ratios"))
        params["solver"] = "saga" if any(ratios if isinstance(ratios, tuple) else [ratios]) else "lbfgs"
    if taken.get("use_legacy_attributes") == "deprecated":
        del params["use_legacy_attributes"]
    return params


def _inverted(name: str, key: str, value: Any) -> Any:
    if key.endswith("s") and not isinstance(value, tuple):
        return value  # the size of a grid, which is the same under both names
    values = value if isinstance(value, tuple) else [value]
    if not all(
        isinstance(each, int | float) and (each > 0 or (each == 0 and "alpha" in key)) for each in values
    ):
        raise ValueError(f"The {key!r} parameter of {name} must be a positive number.")
    return tuple(map(inverse, value)) if isinstance(value, tuple) else inverse(value)


def logistic_penalty(model: Any) -> float:
    """The strength of a `LogisticRegression` object's penalty."""
    if getattr(model, "penalty", "l2") is None:
        return 0.0
    return float(model.alpha if isinstance(getattr(model, "C", ""), str) else inverse(model.C))
