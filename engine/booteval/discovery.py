"""Finding modules: those of a folder, so that adding a file is all it takes, and one of a library's on its own."""

import pkgutil
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any


def declared_in(package: str, name: str) -> list[Any]:
    """The items of the list called `name` in each of the package's modules that has one."""
    found = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    return [item for module in found for item in getattr(import_module(module.name), name, ())]


def import_alone(name: str) -> Any:
    """A module that needs nothing of the packages around it, whose import would take far longer."""
    if name not in sys.modules:
        library, *folders, _ = name.split(".")
        root = Path(getattr(find_spec(library), "origin", "")).parent
        spec = PathFinder.find_spec(name, [str(root.joinpath(*folders))])
        assert spec is not None
        assert spec.loader is not None
        spec.loader.exec_module(module := module_from_spec(spec))
        sys.modules[name] = module
    return sys.modules[name]
