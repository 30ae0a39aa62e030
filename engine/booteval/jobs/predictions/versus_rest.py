"""Each slice against the remaining rows."""

from booteval.comparison.corrections import differences
from booteval.intervals.differences import apart, unpaired_delong
from booteval.intervals.interval import Interval
from booteval.intervals.methods import named_difference
from booteval.jobs.predictions.inference import Inferences
from booteval.jobs.predictions.runs import with_run_variance
from booteval.schema.result import Difference


def minus_rest(inferences: Inferences, model: str, metric: int, subset: int) -> Interval:
    """One slice minus the remaining rows."""
    inside, rest = (
        inferences.at(model, metric, i or 0) for i in (subset, inferences.units.subsets[subset].rest)
    )
    pair = inside.minus(rest, correlated=not inferences.units.scheme.independent_rows)
    interval = named_difference(pair.e, inside.method) or apart(
        inside.default, rest.default, pair.correlation
    )
    return with_run_variance(interval, inside.runs - rest.runs)


def compare_slices(inferences: Inferences, model: str, metric: int) -> dict[int, Difference]:
    """By subset, each slice minus the remaining rows. A model's slices on one metric are one family."""
    family, tests, subsets = {}, {}, inferences.units.subsets
    for index, subset in enumerate(subsets):
        if subset.rest is None or not subsets[subset.rest].size.rows:
            continue
        inside, rest = inferences.at(model, metric, index), inferences.at(model, metric, subset.rest)
        family[index] = minus_rest(inferences, model, metric, index)
        if inside.method == "delong" or subset.rest - index == 2:  # many slices would each sort all the rows
            tests[index] = unpaired_delong(inside.evidence, rest.evidence, inferences.alpha)
    if not family:
        return {}
    found = differences(list(family.values()), inferences.alpha, inferences.request.correction)
    for index, difference in zip(family, found, strict=True):
        difference.delong = tests.get(index)
    return dict(zip(family, found, strict=True))
