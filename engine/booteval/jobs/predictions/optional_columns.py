"""The columns that a metric finds by their names, and of which a table may have any number."""

from collections.abc import Mapping

from booteval.metrics.forecasts import quantile_columns
from booteval.metrics.metric import Metric
from booteval.metrics.perplexity import TOKEN_COUNTS, TOKENS
from booteval.tables.columns import bare


def optional_columns(metric: Metric, output: str, names: Mapping[str, str]) -> dict[str, str]:
    """Those that a metric reads beside a model's `output`, by their names in a sample.

    `names` has the candidates, each under the name that it goes by.
    """
    if metric.family == "forecasts" and not metric.reads.columns:
        return quantile_columns(metric, output, names)
    if (metric.family, metric.name) == ("text", "perplexity"):
        counts = [names.get(TOKENS), *(names[name] for name in names if TOKEN_COUNTS.fullmatch(bare(name)))]
        return {TOKENS: column} if (column := next(filter(None, counts), None)) else {}
    return {}
