"""Whether the labelled rows can stand for the others, as far as their predictions show."""

import numpy as np

from booteval.arrays import Floats
from booteval.intervals.interval import critical
from booteval.jobs.labelling.pool import Pool

_FALSE_ALARMS = 0.001


def is_biased(pool: Pool, weight: Floats | None = None, count: Floats | None = None) -> bool:
    """Whether the labelled rows, with their `weight`, miss the pool's mean of a feature by more than chance would.

    The yardstick is their own sampling error, so a few odd rows without a label do not count. `count` is how many
    independent rows each of the pool's is.
    """
    n, features = pool.labelled, list(pool.features())
    ours = pool.mass[:n] * (1 if weight is None else weight)
    ours, share = ours / ours.sum(), pool.mass / pool.mass.sum()
    spread = np.append(ours, share[n:] * np.sqrt(1 - 1 / np.maximum(pool.mass[n:], 1)))  # or that of thinning
    if count is not None:
        spread /= np.sqrt(count)
    z = critical(_FALSE_ALARMS / max(len(features), 1))
    for feature in features:
        centred = feature - share @ feature
        variance = float(
            np.maximum((spread @ spread) * (share @ centred**2), np.sum((spread * centred) ** 2))
        )
        if pool.cluster is not None:
            sizes, totals = (np.bincount(pool.cluster, each) for each in (share, share * centred))
            seen = np.bincount(pool.cluster[:n], ours)
            variance = max(variance, float((seen @ seen) * np.sum(totals**2 / np.maximum(sizes, 1e-300))))
        if abs(ours @ centred[:n]) > z * np.sqrt(variance) + 1e-9:
            return True
    return False


def chance_of_an_answer(chosen: Pool, chance: Floats) -> Floats:
    """For each labelled row of the `chosen`: how likely such a row is to get its label, by logistic regression."""
    from sklearn.linear_model import LogisticRegression

    features = np.column_stack([*chosen.features(), np.log(chance)])
    fit = LogisticRegression(max_iter=1000).fit(features, np.arange(len(chosen)) < chosen.labelled)
    answered: Floats = fit.predict_proba(features[: chosen.labelled])[:, 1]
    return answered
