import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from booteval.kernels.compiler import kernel


class Pair(NamedTuple):
    values: np.ndarray
    factor: float


@kernel
def _echo(pair, flag, big, small):
    scaled = pair.values * pair.factor
    return scaled[1:, ::2], (not flag, big + np.uint64(1), small - 1, scaled.sum())


@kernel
def _room(size):
    return np.zeros(size, np.bool_)


def test_arguments_and_results_cross_unchanged():
    values = np.arange(24.0).reshape(4, 6).T  # not C-ordered
    part, numbers = _echo(Pair(values, -0.5), True, np.uint64(2**64 - 2), np.int32(-7))
    np.testing.assert_array_equal(part, -0.5 * values[1:, ::2])
    assert numbers == (False, 2**64 - 1, -8, -138.0)
    assert list(map(type, numbers)) == [bool, int, int, float]


def test_an_error_in_a_kernel_is_raised():
    assert _room(0).shape == (0,)
    with pytest.raises(MemoryError):
        _room(2**60)
    with pytest.raises(ValueError, match="negative dimensions"):
        _room(-1)


def multiply(folder, factor=None, **settings):
    """The result of a kernel in a new process, and whether that process needed Numba."""
    if factor:
        code = f"from booteval.kernels.compiler import kernel\ntimes = kernel(lambda x: {factor} * x)"
        (folder / "times.py").write_text(code)
    command = [sys.executable, "-Bc", "import sys, times; print(times.times(4), 'numba' in sys.modules)"]
    settings = os.environ | {"NUMBA_CACHE_DIR": "", "PYTHONPATH": str(folder)} | settings
    return subprocess.check_output(command, env=settings, text=True).strip()


@pytest.mark.slow
def test_stored_code_is_used_without_numba_until_it_is_stale_or_damaged(tmp_path):
    assert multiply(tmp_path, 2) == "8 True"
    assert multiply(tmp_path) == "8 False"
    assert multiply(tmp_path, 3) == "12 True"
    (stored,) = (tmp_path / "__pycache__").iterdir()
    stored.write_bytes(stored.read_bytes()[:-9])
    assert multiply(tmp_path) == "12 True"


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file where each folder would be, which stops root too
    assert multiply(tmp_path, 2, XDG_CACHE_HOME=str(blocked)) == "8 True"
