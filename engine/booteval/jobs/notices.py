"""The coded warnings, and those that every kind of job gives alike."""

from collections.abc import Iterable, Sequence

from booteval.errors import quote, quote_all
from booteval.metrics.metric import Metric
from booteval.resampling.scheme import Scheme
from booteval.schema.base import Label
from booteval.schema.out_of_bag import OutOfBagEstimate
from booteval.schema.predictions import Estimate
from booteval.schema.result import Notice, Slice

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
    "scores_reread": "A model's own labels show another order or meaning of its scores, which was followed.",
    "missing_truth": "Rows without a true value were left out.",
    "dropped_rows": "Rows without a prediction were left out for all models. The model passes no gate.",
    "unknown_class": "A predicted class never occurs in the truth, which often means another spelling.",
    "row_number_ignored": "Out-of-bag: A row-number column was not used as a feature.",
    "id_like_feature": "Out-of-bag: A feature has another value in nearly every row, as an id has.",
    "target_like_feature": "Out-of-bag: A feature all but equals the target, so the scores are probably too good.",
    "merged_categories": "Out-of-bag: Values of a text feature that differ only in letter case were taken as one.",
    "pooled_categories": "Out-of-bag: A text feature has over 100 values. The rarest share one column.",
    "fit_failures": "Out-of-bag: The estimator raised an error on some resamples or splits. They are left out.",
    "not_converged": "Out-of-bag: Some fits stopped before they converged.",
    "estimator_warning": "Out-of-bag: The estimator gave another warning. Each kind is reported once.",
    "early_stopping_off": "Out-of-bag: Early stopping was turned off, since copies of a row would leak.",
    "skipped_resamples": "Out-of-bag: Some resamples leave no row out. They are left out.",
    "undefined_splits": "Out-of-bag: A metric has no value on some folds or hold-out splits. They are left out.",
    "positive_assumed": "Out-of-bag: No class is the positive one, so coefficients are signed towards the class named.",
    "never_left_out": "Out-of-bag: Over 5% of the rows were never left out, so no out-of-bag score reflects them.",
}
_UNDEFINED_SHARE = 0.05
_SHOWN_PER_CODE = 5


class Notices:
    """Collects a job's warnings, with each message once and only the first few of a code."""

    def __init__(self) -> None:
        self._messages: dict[str, dict[str, None]] = {}

    def add(self, code: str, message: str) -> None:
        """Note a warning, whose code must be in the documented table."""
        if code not in CODES:
            raise KeyError(code)
        self._messages.setdefault(code, {})[message] = None

    def without_truth(self, rows: int) -> None:
        """So many rows were left out."""
        if rows:
            self.add("missing_truth", f"{rows:,} rows have no true value and were left out.")

    def check_classes(self, labels: Sequence[Label], sizes: Iterable[float]) -> None:
        """Warn of small classes."""
        if small := [label for label, size in zip(labels, sizes, strict=False) if 0 < size < SMALL_CLASS]:
            message = f"Under {SMALL_CLASS} rows belong to {'each of ' * (len(small) > 1)}{quote_all(small)}"
            self.add("small_class", f"{message}, so metrics that depend on a single class are imprecise.")

    def check_scheme(self, scheme: Scheme) -> None:
        """Warn of few clusters or blocks."""
        units, (few, what) = (
            scheme.units / (scheme.block_length or 1),
            (FEW_BLOCKS, "blocks") if scheme.block_length else (FEW_CLUSTERS, "clusters"),
        )
        if not scheme.independent_rows and units < few:
            message = (
                f"The rows make only {units:.0f} {what}, so the width of each interval is itself uncertain."
            )
            self.add("few_clusters", message)

    def check_resamples(self, resamples: int, wanted: int) -> None:
        """Warn of fewer resamples than the intervals need."""
        if resamples < wanted:
            self.add(
                "too_few_resamples",
                f"Limits from {resamples:,} resamples move with the seed. Use {wanted:,} or more.",
            )

    def check_estimate(
        self,
        subject: str,
        metric: Metric,
        estimate: Estimate | OutOfBagEstimate,
        defined: int,
        resamples: int,
    ) -> None:
        """Warn of an estimate that has no value, has none on many resamples, or has no spread."""
        if estimate.estimate is None:
            self.add("undefined_metric", f"{subject} has no value, since {metric.undefined_since}.")
            return
        if resamples - defined > _UNDEFINED_SHARE * resamples:
            message = f"{subject} has no value on {resamples - defined:,} of {resamples:,} resamples"
            self.add(
                "undefined_resamples", f"{message}, as when a rare class is not drawn. They were left out."
            )
        if estimate.low is None or estimate.high is None or estimate.low == estimate.high:
            self.add(
                "no_variation", f"These rows cannot show how uncertain {subject} is: too few of them differ."
            )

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


def subject_of(
    estimate: Estimate | OutOfBagEstimate, several_models: bool, where: Slice | None = None
) -> str:
    """What a warning calls an estimate."""
    subject = estimate.metric + ("" if estimate.label is None else f" for {quote(estimate.label)}")
    subject += f" of {quote(estimate.model)}" if several_models else ""
    return subject + "".join(f" where {column} is {quote(value)}" for column, value in (where or {}).items())
