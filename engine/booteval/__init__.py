"""How good a machine-learning model really is, and how sure that is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from booteval.calculators import proportion, sample_size
    from booteval.client import Client, ServiceError
    from booteval.errors import InputError
    from booteval.limits import Limits
    from booteval.local import evaluate, out_of_bag
    from booteval.schema.out_of_bag import OutOfBagResult
    from booteval.schema.predictions import PredictionsResult

__all__ = [
    "Client",
    "InputError",
    "Limits",
    "OutOfBagResult",
    "PredictionsResult",
    "ServiceError",
    "evaluate",
    "out_of_bag",
    "proportion",
    "sample_size",
]

_HOMES = {
    "Client": "client",
    "InputError": "errors",
    "Limits": "limits",
    "OutOfBagResult": "schema.out_of_bag",
    "PredictionsResult": "schema.predictions",
    "ServiceError": "client",
    "evaluate": "local",
    "out_of_bag": "local",
    "proportion": "calculators",
    "sample_size": "calculators",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'booteval' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"booteval.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
