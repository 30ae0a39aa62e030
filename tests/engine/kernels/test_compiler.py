import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from booteval.kernels import compiler

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    """A kernel that takes a constant from a copy of the folder `kernels`."""
    (tmp_path / "shared").mkdir()
    shutil.copy(compiler.__file__, tmp_path / "shared")
    (tmp_path / "shared/factor.py").write_text("FACTOR = 2")
    imports = "from shared.compiler import kernel\nfrom shared.factor import FACTOR\n"
    (tmp_path / "times.py").write_text(imports + "@kernel\ndef times(x):\n    return FACTOR * x")
    return tmp_path


def multiply(folder: Path, **settings):
    """The kernel's result in a new process, and whether it came from the cache."""
    code = "from times import times; print(times(4), bool(times.stats.cache_hits))"
    settings = os.environ | {"NUMBA_CACHE_DIR": "", "PYTHONPATH": str(folder)} | settings
    return subprocess.check_output([sys.executable, "-Bc", code], env=settings, text=True).strip()


def test_stored_code_is_used_until_what_kernels_share_changes(folder):
    assert multiply(folder) == "8 False"
    assert multiply(folder) == "8 True"
    (folder / "shared/factor.py").write_text("FACTOR = 3")
    assert multiply(folder) == "12 False"


def test_kernels_run_where_no_cache_can_be_written(folder):
    blocked = folder / "__pycache__"
    blocked.touch()  # a file where each folder would be, which stops root too
    assert multiply(folder, XDG_CACHE_HOME=str(blocked)) == "8 False"
