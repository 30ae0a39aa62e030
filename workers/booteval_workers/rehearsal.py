"""Small jobs that a process goes through before it reports ready, so that its first real job is no slower."""

import orjson

_LABELS = {"data": {"y_true": [0, 1, 1] * 100, "y_pred": [0, 1, 0, 1] * 75}, "metrics": ["accuracy"]}
_SCORES = {"data": {"y_true": [0, 1], "y_score": [0.2, 0.7]}, "n_resamples": 64}
_FITS = {
    "kind": "out_of_bag",
    "data": {"x": [1, 2, 3, 4, 5, 6], "target": [0, 1, 0, 1, 1, 0]},
    "estimator": {"type": "LogisticRegression"},
    "n_resamples": 4,
}
_RUNS_TO_SPECIALIZE = 8  # after which the interpreter has adapted its bytecode

BODIES = [orjson.dumps(job) for job in (_FITS, _SCORES, *[_LABELS] * _RUNS_TO_SPECIALIZE)]
