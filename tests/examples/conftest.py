import shutil
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def checkout(checkouts, monkeypatch, pytestconfig):
    """A scratch working folder with the examples in it."""
    folder = Path(tempfile.mkdtemp(dir=checkouts))
    shutil.copytree(pytestconfig.rootpath / "examples", folder / "examples")
    monkeypatch.chdir(folder)
    return folder
