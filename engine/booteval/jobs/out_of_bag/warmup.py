"""Everything that a process's first out-of-bag job would otherwise wait for."""

import numpy as np

from booteval.jobs.out_of_bag.estimators import catalogue
from booteval.jobs.out_of_bag.plan import OutOfBagPlan
from booteval.jobs.steps import merge
from booteval.limits import Limits
from booteval.schema.out_of_bag import EstimatorSpec, OutOfBagRequest
from booteval.tables.inline import from_python
from booteval.tables.table import INLINE


def warm_up() -> None:
    """Import scikit-learn's estimators, and run a small job of classes and one of numbers."""
    for name, entry in catalogue.ENTRIES.items():
        if entry.library == "sklearn":
            catalogue.library_defaults(name)
    table = from_python({"x": np.sin(np.arange(20)), "target": np.arange(20) % 2}, Limits())
    for name in ("LogisticRegression", "Ridge"):
        request = OutOfBagRequest(estimator=EstimatorSpec(type=name), n_resamples=4)
        plan = OutOfBagPlan(request, {INLINE: table}, Limits())
        plan.finish(merge(map(plan.run, range(len(plan.chunk_sizes)))))
