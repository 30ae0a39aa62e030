"""Coded warnings."""

from collections.abc import Mapping

from booteval.schema.result import Notice

SMALL_CLASS = 50
FEW_CLUSTERS = 30
FEW_BLOCKS = 20
CODES = {
    "small_class": "A class has under 50 rows, so metrics that depend on it are imprecise.",
    "small_slice": "A slice has under 30 rows. Its estimates carry `small_slice`.",
    "empty_slice": "All rows of a slice were left out, so no rule with `every_slice` passes.",
    "few_clusters": "There are under 30 clusters, or under 20 blocks' worth of rows.",
    "heavy_tails": "A few rows dominate a loss, or none shows the costly kind of error. The truth may be worse.",
    "undefined_metric": "A metric has no value on these rows, so it is `null`.",
    "undefined_resamples": "Over 5% of the resamples have no value, such as with one class only. They are left out.",
    "no_variation": "The metric is the same on every resample, so the data cannot show its uncertainty.",
    "too_few_rows": "A quantile's limit is only the smallest or largest value. Gates and p-values take it as open.",
    "reversed_scores": "The AUC is below 0.5: the score may belong to the other class. It is never flipped.",
    "too_few_resamples": "Under 25 resamples lie beyond each limit, so the limits move with the seed.",
    "serial_dependence": "Neighbouring rows have similar errors, but were resampled as independent.",
    "methods_disagree": "The percentiles and the closed form differ materially, for the likely reason given.",
    "method_replaced": "The named method does not work for a metric. `method` names the one used.",
    "missing_truth": "Rows without a true value were left out.",
    "dropped_rows": "Rows without a prediction were left out for all models. The model passes no gate.",
    "unknown_class": "A predicted class never occurs in the truth, which often means another spelling.",
}
_SHOWN_PER_CODE = 5


class Notices:
    """Collects a job's warnings, with each message once and only the first few of a code."""

    def __init__(self, more_codes: Mapping[str, str] | None = None) -> None:
        self._codes = {**CODES, **(more_codes or {})}
        self._messages: dict[str, dict[str, None]] = {}

    def add(self, code: str, message: str) -> None:
        """Note a warning, whose code must be in the documented table."""
        if code not in self._codes:
            raise KeyError(code)
        self._messages.setdefault(code, {})[message] = None

    def extend(self, notices: list[Notice]) -> None:
        """Note warnings that were collected earlier."""
        for notice in notices:
            self.add(notice.code, notice.message)

    def collected(self) -> list[Notice]:
        """The warnings, as a result gives them."""
        notices = []
        for code, messages in self._messages.items():
            shown = list(messages)[:_SHOWN_PER_CODE]
            if len(messages) > len(shown):
                shown[-1] += f" There are {len(messages) - len(shown)} more warnings of this kind."
            notices += [Notice(code=code, message=message) for message in shown]
        return notices
