import shutil

import pytest


@pytest.fixture
def checkout(tmp_path, monkeypatch, pytestconfig):
    """A scratch working folder with the examples in it, and their data files at the top too."""
    examples = shutil.copytree(pytestconfig.rootpath / "examples", tmp_path / "examples")
    for file in examples.glob("*.csv"):
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
