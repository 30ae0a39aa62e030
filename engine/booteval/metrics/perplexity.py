"""Perplexity, from the log-likelihood that a language model gave each text."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from booteval.arrays import Floats
from booteval.metrics.metric import Arguments, Link, Metric, Reads, Scale
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.sums import mean_of
from booteval.metrics.statistics.tallies import of_totals

TOKENS = "tokens"
"""The column of a sample that holds each row's number of tokens. Without it, a row is one token."""
TOKEN_COUNTS = re.compile(r"(n|num)?tokens|tokencount")
"""The names by which that column is found in a table."""


def _loss_and_tokens(sample: Sample, _: Arguments) -> Floats:
    tokens = sample.columns.get(TOKENS, np.ones(len(sample)))
    return np.column_stack([-sample["value"], tokens])


def _with_tokens(metric: Metric, samples: Sequence[Sample]) -> Metric:
    if not any(TOKENS in sample.columns for sample in samples):
        return metric
    return replace(
        metric, computation=of_totals(_loss_and_tokens, lambda totals: np.exp(totals[0] / totals[1]))
    )


METRICS = [
    Metric(
        "perplexity",
        "Perplexity",
        "exp(−Σ `value` / Σ `tokens`), where `value` is a row's natural log-likelihood.",
        family="text",
        reads=Reads(("scores",), "value"),
        computation=mean_of(lambda sample, _: -sample["value"], Link(np.exp, np.log)),
        scale=Scale("lower", 1, math.inf),
        adapt=_with_tokens,
        undefined_since="there are no tokens",
    )
]
