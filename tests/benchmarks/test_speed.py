import pytest

from benchmarks.speed import timing
from benchmarks.speed.inputs import given
from benchmarks.speed.results import record
from benchmarks.speed.works import FEATURES, READERS


def test_a_run_that_is_cut_short_keeps_what_it_measured_and_the_other_cells(tmp_path):
    path = tmp_path / "figures.csv"
    record(path, [{"work": name, "rows": 100, "ms": 1.0} for name in "ab"], complete=True)

    def interrupted():
        yield {"work": "a", "rows": 100, "ms": 2.3456}
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        record(path, interrupted(), complete=True)
    assert path.read_text().split() == ["work,rows,ms", "a,100,2.35", "b,100,1.0"]
    record(path, [{"work": "b", "rows": 100, "ms": 3.0}], complete=True)
    assert path.read_text().split() == ["work,rows,ms", "b,100,3.0"]


@pytest.mark.parametrize("name", [*FEATURES, *READERS])
def test_the_work_is_a_job_that_runs(tmp_path, monkeypatch, name):
    work = (FEATURES | READERS)[name]
    monkeypatch.setattr(timing, "typical", lambda action: action())
    result = timing.in_python(
        work.job(100) | {"n_resamples": 64}, given(tmp_path, work, 100), bool(work.form)
    )
    assert result.estimates[0].estimate is not None
