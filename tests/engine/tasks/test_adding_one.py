"""A task, and a metric, are each one file in their folder."""

import shutil
from pathlib import Path

import httpx
import numpy as np
import pytest

import booteval
from harness import serve

TOYS = Path(__file__).parent / "toys"


@pytest.mark.slow
def test_a_toy_task_and_metric_work_over_http(tmp_path):
    package = shutil.copytree(Path(booteval.__file__).parent, tmp_path / "source/booteval")
    shutil.copy(TOYS / "angles.py", package / "tasks")
    shutil.copy(TOYS / "turns.py", package / "metrics")
    rng = np.random.default_rng(0)
    truth, cost, side = rng.uniform(0, 360, 400), rng.uniform(1, 2, 400), np.arange(400) % 2
    guesses = {"old": truth + rng.normal(0, 40, 400), "new": truth + rng.normal(0, 10, 400)}
    with serve(tmp_path / "data", workers=1, env={"PYTHONPATH": str(package.parent)}) as service:
        listed = httpx.get(f"{service.url}/v1/metrics").json()
        with booteval.Client(service.url) as client:
            result = client.evaluate(
                {"y_true": truth, "cost": cost, "side": side, **guesses},
                task="angles",
                models={name: {"y_pred": name} for name in guesses},
                baseline="old",
                slices=["side"],
                gate=[{"metric": "costly_turn", "versus_baseline": "better", "every_slice": True}],
            )
        page = httpx.get(f"{service.url}/v1/jobs").json()["items"][0]["id"]
        assert "costly_turn" in httpx.get(f"{service.url}/v1/jobs/{page}/report").text
    losses = {name: cost * (1 - np.cos(np.radians(guess - truth))) for name, guess in guesses.items()}
    parts = [side >= 0, side == 0, side == 1]
    assert [metric["tasks"] for metric in listed if metric["name"] == "costly_turn"] == [["angles"]]
    assert (result.task, result.verdict) == ("angles", "pass")
    assert [e.estimate for e in result.estimates] == pytest.approx(
        [loss[rows].mean() for loss in losses.values() for rows in parts]
    )
    assert [c.difference for c in result.comparisons] == pytest.approx(
        [(losses["new"] - losses["old"])[rows].mean() for rows in parts]
    )
