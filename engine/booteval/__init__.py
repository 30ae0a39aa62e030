"""How good a machine-learning model really is, and how sure that is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from booteval.api import forks as forks  # it must be watching before the program forks

if TYPE_CHECKING:
    from booteval.api.calculators import proportion, sample_size
    from booteval.api.client import Client, ServiceError
    from booteval.api.local import choose_rows, evaluate, out_of_bag, preferences
    from booteval.api.mlflow import log_predictions
    from booteval.api.own_metrics import metric
    from booteval.api.results import ChooseRowsResult, OutOfBagResult, PredictionsResult, PreferencesResult
    from booteval.api.until_clear import evaluate_until_clear
    from booteval.errors import InputError
    from booteval.limits import Limits
    from booteval.tables.paths import File

__all__ = [
    "ChooseRowsResult",
    "Client",
    "File",
    "InputError",
    "Limits",
    "OutOfBagResult",
    "PredictionsResult",
    "PreferencesResult",
    "ServiceError",
    "choose_rows",
    "evaluate",
    "evaluate_until_clear",
    "log_predictions",
    "metric",
    "out_of_bag",
    "preferences",
    "proportion",
    "sample_size",
]

_NAMES_BY_MODULE = {
    "api.calculators": ("proportion", "sample_size"),
    "api.client": ("Client", "ServiceError"),
    "api.local": ("choose_rows", "evaluate", "out_of_bag", "preferences"),
    "api.mlflow": ("log_predictions",),
    "api.own_metrics": ("metric",),
    "api.results": ("ChooseRowsResult", "OutOfBagResult", "PredictionsResult", "PreferencesResult"),
    "api.until_clear": ("evaluate_until_clear",),
    "errors": ("InputError",),
    "limits": ("Limits",),
    "tables.paths": ("File",),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a client loads no numerical library."""
    if name == "client":
        return import_module("booteval.client")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"booteval.{module}"), name))
    raise AttributeError(f"module 'booteval' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
