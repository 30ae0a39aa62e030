import shutil

import pytest


@pytest.fixture
def checkout(tmp_path, monkeypatch, pytestconfig):
    """A scratch working folder with the examples in it."""
    shutil.copytree(pytestconfig.rootpath / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path
