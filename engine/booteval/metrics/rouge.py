"""ROUGE (Lin 2004) as the rouge-score package works it out: the mean of the segments' F-scores, without stemming."""

from functools import partial

import numpy as np

from booteval.arrays import Floats
from booteval.metrics.language.ngrams import shared_ngrams
from booteval.metrics.language.segments import Segments
from booteval.metrics.metric import Metric, Parameter, Reads
from booteval.metrics.statistics.sums import mean_of
from booteval.metrics.statistics.tallies import tallied
from booteval.metrics.text import coded_tokens

_ORDERS = {"rouge1": 1, "rouge2": 2}


def rouge_scores(texts: Segments, metric: Metric) -> Floats:
    """`[runs, rows]`: twice what an output shares with its best reference, over the sum of their lengths."""
    coded, references = coded_tokens(texts, metric), len(texts.references)
    if order := _ORDERS.get(metric.name):
        shared = shared_ngrams(coded, references, order)[:, :, :-1, -1].swapaxes(1, 2)
    else:
        from rapidfuzz.distance import LCSseq
        from rapidfuzz.process import cpdist

        columns, order = coded.sequences(), 1
        common = partial(cpdist, scorer=LCSseq.similarity)
        shared = np.array(
            [[common(output, true) for true in columns[:references]] for output in columns[references:]]
        )
    sizes = np.maximum(coded.lengths - (order - 1), 0)
    scores: Floats = (2 * shared / np.maximum(sizes[references:, None] + sizes[:references], 1)).max(axis=1)
    return scores


METRICS = [
    Metric(
        name,
        title,
        f"The segments' mean F-score of {what}, from 0 to 1.",
        family="text",
        reads=Reads(("text",), "y_pred"),
        parameters={"tokenizer": Parameter.among("auto", "ascii", "letters")},
        computation=mean_of(tallied(name)),
    )
    for name, title, what in [
        ("rouge1", "ROUGE-1", "shared words"),
        ("rouge2", "ROUGE-2", "shared pairs of words"),
        ("rouge_l", "ROUGE-L", "the longest common subsequence of words"),
    ]
]
