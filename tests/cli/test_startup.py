import subprocess
import sys

import pytest

JOB = """
import sys
from booteval_cli import app
app(["evaluate", sys.argv[1], "--json"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
from scipy import special, stats
assert special.comb(5, 2) == 10 and abs(stats.t(3).ppf(0.975) - 3.182446) < 1e-6
"""


@pytest.mark.slow
def test_a_job_imports_no_compiler_and_leaves_scipy_whole(tmp_path):
    (tmp_path / "rows.csv").write_text("y_true,y_score\n" + "".join(f"{i % 2},{i / 50}\n" for i in range(50)))
    for _ in range(2):  # the first may have to compile
        ran = subprocess.run(
            [sys.executable, "-c", JOB, tmp_path / "rows.csv"], capture_output=True, text=True
        )
    assert ran.returncode == 0, ran.stderr
    assert not {"numba", "sklearn", "pyarrow", "scipy.special._basic"} & set(ran.stderr.split())
