"""The columns that a metric finds by their names, and of which a table may have any number."""

import re
from collections.abc import Mapping

from booteval.errors import InputError, quote
from booteval.jobs.predictions.stated import describing_columns, runs_of
from booteval.metrics.forecasts import quantile_columns
from booteval.metrics.metric import Metric
from booteval.metrics.perplexity import TOKEN_COUNTS, TOKENS
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import bare
from booteval.tables.logs import TOOL

_LENGTH_WORDS = "len|lengths?|count|tokens|toks|ntok|words|bytes|chars|size|n"
_LENGTH = re.compile(f"(?i)(?<![a-z])(n|num|seq)?({_LENGTH_WORDS})(?![a-z])")
_OF_A_TOKEN = re.compile(r"token(id|index|idx|text)?")


def optional_columns(
    request: PredictionsRequest, metric: Metric, output: str, names: Mapping[str, str]
) -> dict[str, str]:
    """Those that a metric reads beside a model's `output`, by their names in a sample.

    `names` has the candidates, each under the name that it goes by.
    """
    if metric.reads.quantiles:
        return quantile_columns(metric, output, names)
    if (metric.family, metric.name) == ("text", "perplexity"):
        return _token_counts(request, names)
    return {}


def _token_counts(request: PredictionsRequest, names: Mapping[str, str]) -> dict[str, str]:
    """Without them a row is one token, unless a column may hold its length under another name."""
    counts = [names.get(TOKENS), *(names[name] for name in names if TOKEN_COUNTS.fullmatch(bare(name)))]
    if column := next(filter(None, counts), None):
        return {TOKENS: column}
    if request.weight or request.count or TOOL in names or any(_OF_A_TOKEN.fullmatch(bare(n)) for n in names):
        return {}
    used = [*describing_columns(request), *(run.value for run in runs_of(request) if run.value)]
    if lengths := [name for name in names if _LENGTH.search(name) and bare(name) not in map(bare, used)]:
        detail = (
            f"perplexity needs each row's number of tokens. If {quote(lengths[0])} holds that, rename it to tokens or "
            f'set columns to {{"tokens": "{lengths[0]}"}}. If each row is one token, add a column tokens of ones.'
        )
        raise InputError("unknown_column", detail, "/columns")
    return {}
