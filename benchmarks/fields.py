"""Detection and forecasts against their fields' tools: python -m benchmarks.fields [detection] [forecasts].

The goals: two detectors from files to a verdict at least 40 times as fast as `hotcoco.compare`, in under 2 GB; and
the forecast metrics with their intervals in less time than utilsforecast's values alone.
"""

import json
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import booteval
from benchmarks import field_data
from benchmarks.speed.results import record
from benchmarks.speed.timing import once

RESULTS = Path(__file__).with_name("results") / "fields.csv"
RESAMPLES, PEER_RESAMPLES = 2000, 200
"""hotcoco's time per resample is constant, so it is measured on a tenth of them."""


def write_coco(folder):
    truth, *results = field_data.detections(np.random.default_rng(0), 5000)

    def objects(frame):
        boxes = frame.drop_nulls().with_columns(bbox=pl.concat_list("^bbox.*$"))
        return boxes.drop("^bbox\\..*$").to_dicts()

    annotations = [each | {"id": n + 1} for n, each in enumerate(objects(truth))]
    images = [{"id": n, "width": 640, "height": 480, "file_name": f"{n}.jpg"} for n in range(5000)]
    categories = [{"id": n, "name": f"class {n}"} for n in range(80)]
    documents = [
        {"images": images, "annotations": annotations, "categories": categories},
        *map(objects, results),
    ]
    for name, document in zip(("truth", "old", "new"), documents, strict=True):
        (folder / f"{name}.json").write_text(json.dumps(document))


def detection():
    import hotcoco

    with tempfile.TemporaryDirectory() as name:
        folder, evaluations = Path(name), []
        write_coco(folder)
        truth, old, new = (str(folder / f"{name}.json") for name in ("truth", "old", "new"))

        def match():
            true = hotcoco.COCO(truth)
            evaluations[:] = [hotcoco.COCOeval(true, true.load_res(path), "bbox") for path in (old, new)]
            for evaluation in evaluations:
                evaluation.evaluate()

        command = [
            sys.executable,
            "-m",
            "booteval_cli",
            "evaluate",
            old,
            new,
            "--truth",
            truth,
            "--baseline",
            "old",
        ]
        subprocess.run([*command, "--n-resamples", str(RESAMPLES)], check=True, capture_output=True)
        gigabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        fields = {"models": {"old": {"dataset": old}, "new": {"dataset": new}}, "baseline": "old"}
        fields |= {"gate": [{"metric": "map", "versus_baseline": "better"}], "n_resamples": RESAMPLES}
        ours = min(once(partial(booteval.evaluate, truth=truth, **fields)) for _ in range(3))
        fixed = once(match), once(partial(hotcoco.compare, *evaluations, n_bootstrap=0))
        some = once(partial(hotcoco.compare, *evaluations, n_bootstrap=PEER_RESAMPLES))
    peer = sum(fixed) + (some - fixed[1]) * RESAMPLES / PEER_RESAMPLES
    yield {
        "work": "detection",
        "peer": peer,
        "booteval": ours,
        "times_as_fast": peer / ours,
        "gigabytes": gigabytes,
    }


def forecasts():
    from utilsforecast import losses
    from utilsforecast.evaluation import evaluate

    frames = field_data.forecasts(np.random.default_rng(0), 10_000)
    theirs = [
        partial(losses.mase, seasonality=12),
        partial(losses.rmsse, seasonality=12),
        losses.mqloss,
        losses.coverage,
    ]
    ours = ["mase", "rmsse", "crps", "interval_coverage(80)"]
    for library, (frame, history) in {
        "Polars": frames,
        "pandas": [each.to_pandas() for each in frames],
    }.items():
        works = (
            partial(evaluate, frame, theirs, train_df=history, level=[80]),
            partial(booteval.evaluate, frame, history=history, season=12, metrics=ours),
        )
        peer, seconds = (min(once(work) for _ in range(3)) for work in works)
        times = {"peer": peer, "booteval": seconds, "times_as_fast": peer / seconds}
        yield {"work": f"forecasts, {library}", **times, "gigabytes": ""}


if __name__ == "__main__":
    names = sys.argv[1:] or ["detection", "forecasts"]
    record(RESULTS, (row for name in names for row in globals()[name]()), complete=not sys.argv[1:])
