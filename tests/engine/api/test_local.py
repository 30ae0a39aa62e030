"""Local calls in the surroundings that they meet: forks, interrupts, settings and read-only installs."""

import os
import signal
import subprocess
import sys
import time

import pytest

import booteval


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        timeout=120,
        env=os.environ | environment,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_pool_forked_after_a_call_gets_the_same_numbers(tmp_path):
    (tmp_path / "p.csv").write_text("y_true,y_pred\n" + "1,1\n0,1\n0,0\n" * 200)
    code = f"""
import multiprocessing, booteval
def low(metric):
    seen, path = [], {str(tmp_path / "p.csv")!r}
    try:
        result = booteval.evaluate(path, metrics=metric, progress=lambda *done: seen.append(done))
    except booteval.InputError as error:
        return error.code
    return result.estimates[0].low, result.replicates().shape, seen[-1]
metrics = ["accuracy", "nonsense", "f1"]
expected = list(map(low, metrics))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(low, metrics).get(60) == expected, expected[1])
"""
    assert python(code) == ["True", "unknown_metric"]


def test_a_fork_is_noticed_before_any_call():
    code = """
import os, polars, booteval
if not os.fork():
    from booteval.api.forks import is_forked
    print(is_forked(), flush=True)
    os._exit(0)
os.wait()
"""
    assert python(code) == ["True"]


def test_a_forked_task_reads_from_its_own_folder_and_environment(tmp_path):
    for name, right in {"good": 19, "bad": 2}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "p.csv").write_text("value\n" + "1\n" * right + "0\n" * (20 - right))
    code = f"""
import multiprocessing, os, booteval
booteval.evaluate(value=[1, 2])
def task(name):
    os.chdir(os.path.join({str(tmp_path)!r}, name))
    os.environ["TASK"] = name
    seen = booteval.metric(lambda value: len(os.environ["TASK"]), name="seen", needs="value")
    return [each.estimate for each in booteval.evaluate("p.csv", metrics=["mean", seen], n_resamples=20).estimates]
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*sum(pool.map_async(task, ["good", "bad"]).get(100), []))
"""
    assert list(map(float, python(code))) == pytest.approx([0.95, 4, 0.1, 3])


def test_ctrl_c_stops_the_counting_of_long_texts():
    code = """
import signal, numpy as np, booteval
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell has it ignored
rng = np.random.default_rng(0)
texts = [" ".join(map(str, rng.integers(50, size=500_000))) for _ in range(4)]
booteval.evaluate(y_true=["a b", "c"], y_pred=["b a", "d"], metrics="cer")
print("counting", flush=True)
booteval.evaluate(y_true=texts[:2], y_pred=texts[2:], metrics="cer")
"""
    assert_stops_at_ctrl_c(code, "counting", after=1)


def assert_stops_at_ctrl_c(code, word, after):
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", code], stdout=pipe, stderr=pipe, text=True) as process:
        try:
            assert process.stdout.readline().startswith(word)
            time.sleep(after)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=10)[1]
        finally:
            process.kill()


def test_ctrl_c_stops_a_native_fit():
    code = """
import signal, numpy as np, booteval
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell has it ignored
from sklearn.linear_model import LogisticRegression
class Endless(LogisticRegression):
    def fit(self, x, y):
        print("fitting", flush=True)
        return LogisticRegression(solver="saga", tol=0, max_iter=10**8).fit(x, y)
rng = np.random.default_rng(0)
x = rng.random((200, 4)) * [1, 1e3, 1e6, 1e-3]
booteval.out_of_bag(x, target=rng.integers(2, size=200), estimator=Endless(), n_resamples=2)
"""
    assert_stops_at_ctrl_c(code, "fitting", after=0.3)


def test_the_variable_that_an_error_names_is_obeyed(monkeypatch):
    columns = {"y_true": [1, 0, 1], "y_pred": [1, 0, 0]}
    monkeypatch.setenv("BOOTEVAL_MAX_ROWS", "2")
    with pytest.raises(booteval.InputError, match="BOOTEVAL_MAX_ROWS"):
        booteval.evaluate(**columns)
    assert booteval.evaluate(**columns, limits=booteval.Limits()).estimates[0].n == 3
    monkeypatch.setenv("BOOTEVAL_MAX_ROWS", "many")
    with pytest.raises(booteval.InputError, match="BOOTEVAL_MAX_ROWS must be a positive number"):
        booteval.evaluate(**columns)


def test_the_client_loads_no_numerical_library():
    code = "import sys, booteval; booteval.Client(); print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(python(code))
    assert "httpx" in loaded
    assert not loaded & {"numba", "scipy", "sklearn", "polars", "numpy", "pyarrow", "pandas"}
