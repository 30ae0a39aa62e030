"""Out-of-bag estimates for a model that booteval never sees, over plain HTTP.

    python examples/trained_elsewhere.py [URL]

A small neural network stands for any model that you train yourself, in any framework or language.
"""

import os
import sys

import httpx
from sklearn.datasets import make_moons
from sklearn.neural_network import MLPClassifier

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"
key = os.environ.get("BOOTEVAL_API_KEY")
headers = {"Prefer": "wait=30"} | ({"Authorization": f"Bearer {key}"} if key else {})
x, y = make_moons(150, noise=0.3, random_state=0)


def train_and_predict(rows):
    """Train on `rows`, repeats included, and predict every row."""
    network = MLPClassifier((8,), "tanh", solver="lbfgs", alpha=0.3, max_iter=2000, tol=1e-2, random_state=0)
    return {"y_score": network.fit(x[rows], y[rows]).predict_proba(x)[:, 1].tolist()}


with httpx.Client(base_url=url, headers=headers, timeout=60) as service:
    plan = service.post("/v1/resamples", json={"rows": len(y), "n_resamples": 100}).raise_for_status().json()
    request = {
        "kind": "out_of_bag",
        "data": {"target": y.tolist()},
        "metrics": ["accuracy", "roc_auc"],
        "resamples": plan["resamples"],
        "predictions": {
            "full": train_and_predict(list(range(len(y)))),
            "resamples": [train_and_predict(rows) for rows in plan["resamples"]],
        },
    }
    job = service.post("/v1/jobs", json=request).raise_for_status().json()
    while not job["done"]:
        job = service.get(f"/v1/jobs/{job['id']}").raise_for_status().json()

if job["status"] != "succeeded":
    sys.exit(f"The job did not succeed: {job['error'] or job['status']}")
for estimate in job["result"]["estimates"]:
    print("{metric}: {estimate:.3f} ({low:.3f} to {high:.3f}), apparent {apparent:.3f}".format(**estimate))
