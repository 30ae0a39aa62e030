"""The variance and covariance of AUCs in closed form (DeLong, DeLong and Clarke-Pearson 1988)."""

import numpy as np

from booteval.arrays import Bools, Floats
from booteval.kernels.compiler import kernel
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.sweeps import sorted_scores


def delong_terms(sample: Sample, label: int, by_row: bool = True) -> Floats | None:
    """A term per row, such that the covariance of two AUCs is their dot product.

    It is the row's placement, the share of the other class on its right side, less the AUC and scaled.
    There are none for weighted rows or a pilot sample, or with under two rows in a class.
    One AUC's variance needs them in no order, and is quicker without `by_row`.
    """
    positive = sample.against_rest(label)[0]
    positives = np.count_nonzero(positive) if sample.count is None else sample.count @ positive
    sizes = np.array([sample.n - positives, positives], np.float64)
    if sample.weight is not None or sample.is_pilot or sizes.min() < 2:
        return None
    order, scores = sorted_scores(sample, label)
    terms = np.empty(len(order))
    _terms(scores, positive[order], np.ones(1) if sample.count is None else sample.count[order], sizes, terms)
    if by_row:
        terms[order] = terms.copy()
    return terms


@kernel
def _terms(score: Floats, positive: Bools, count: Floats, sizes: Floats, terms: Floats) -> None:
    """All stand in the order of the scores. A single count is every row's."""
    step, start, placed = len(count) > 1, 0, 0.0
    negatives = positives = negatives_below = positives_below = 0.0
    for row in range(len(score)):
        positives += count[row * step] * positive[row]
        negatives += count[row * step] * (1 - positive[row])
        if row + 1 == len(score) or score[row + 1] != score[row]:
            of_negative = 1 - (positives_below + positives) / (2 * sizes[1])
            of_positive = (negatives_below + negatives) / (2 * sizes[0])
            placed += (positives - positives_below) * of_positive
            for member in range(start, row + 1):
                terms[member] = of_positive if positive[member] else of_negative
            negatives_below, positives_below, start = negatives, positives, row + 1
    auc, scale = placed / sizes[1], 1 / np.sqrt(sizes * (sizes - 1))
    for row in range(len(score)):
        terms[row] = (
            (terms[row] - auc) * scale[np.uint8(positive[row])] * (np.sqrt(count[row]) if step else 1.0)
        )
