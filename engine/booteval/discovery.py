"""Finding the modules of a folder, so that adding a file is all it takes."""

import pkgutil
from importlib import import_module
from typing import Any


def declared_in(package: str, name: str) -> list[Any]:
    """The items of the list called `name` in each of the package's modules that has one."""
    found = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    return [item for module in found for item in getattr(import_module(module.name), name, ())]
