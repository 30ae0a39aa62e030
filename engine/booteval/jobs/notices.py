"""The coded warnings, and those that every kind of job gives alike."""

from collections.abc import Iterable, Sequence

from booteval.errors import quote, quote_all
from booteval.intervals.interval import BY_DEFINITION
from booteval.metrics.metric import Metric
from booteval.metrics.registry import resolve
from booteval.resampling.sampling import Sampling
from booteval.resampling.scheme import Scheme
from booteval.schema.base import Label
from booteval.schema.out_of_bag import OutOfBagEstimate
from booteval.schema.predictions import Estimate
from booteval.schema.request import JobFields
from booteval.schema.result import Notice, Slice

SMALL_CLASS, SMALL_SLICE = 5, 30
FEW_UNITS = 10
CODES = {
    "design_assumed": "The rows showed clusters, runs or a time series that nobody stated. `independent` undoes it.",
    "small_class": "A class has under 5 rows, so metrics that depend on it say very little.",
    "few_clusters": "There are under 10 clusters, or under 10 blocks' worth of rows.",
    "heavy_tails": "A few rows dominate a loss. The interval allows for worse ones, but no method can be sure.",
    "no_variation": "The rows cannot give a limit, so it is `null`: they are too few, or all alike.",
    "unusable_rows": "A metric left rows out, as the calibration slope does with probabilities of 0 and 1.",
    "unknown_class": "A predicted class never occurs in the truth, and is common or looks like another spelling.",
    "wrong_side": "A gate bounds a metric only on its good side, so a worse model passes more easily.",
    "small_slice": "A slice has under 30 rows. Its estimates carry `small_slice`.",
    "empty_slice": "All rows of a slice were left out, so no rule with `every_slice` passes.",
    "undefined_metric": "A metric has no value on these rows, so it is `null`.",
    "undefined_groups": "`average_over` left out the groups on which the metric has no value.",
    "undefined_resamples": "Over 5% of the resamples have no value, such as with one class only. They are left out.",
    "reversed_scores": "The AUC is below 0.5: the score may belong to the other class. It is never flipped.",
    "too_few_resamples": "Under 25 resamples lie beyond each limit, so the limits move with the seed.",
    "method_replaced": "The named method does not work for a metric. `method` names the one used.",
    "scores_reread": "A model's own labels show another order or meaning of its scores, which was followed.",
    "empty_text": "Some outputs or references are empty. They were scored as empty texts.",
    "unranked_queries": "A run lacks some judged queries, which score 0.",
    "rows_not_scored": "A log's other splits or unsubmitted instances, or detections in other images, were left out.",
    "missing_truth": "Rows without a true value were not scored.",
    "biased_labels": "The labelled rows clearly differ from the unlabelled ones in their predictions. No rule passes.",
    "unchosen_labels": "Some labelled rows have no `label_chance`, so their labels were not used.",
    "random_choice": "`choose_rows` cannot tell which rows matter to a metric, so for that one all count alike.",
    "guessed_width": "`choose_rows` has neither labels nor probabilities to go by, so its widths are rough.",
    "dropped_rows": "Rows without a prediction were left out for all models. The model passes no gate.",
    "row_number_ignored": "Out-of-bag: A column of row numbers or unique ids was not used as a feature.",
    "id_like_feature": "Out-of-bag: A feature has another value in nearly every row, as an id has.",
    "target_like_feature": "Out-of-bag: A feature all but equals the target, so the scores are probably too good.",
    "merged_categories": "Out-of-bag: Values of a text feature that differ only in letter case were taken as one.",
    "pooled_categories": "Out-of-bag: A text feature has over 100 values. The rarest share one column.",
    "fit_failures": "Out-of-bag: The estimator raised an error on some resamples or splits. They are left out.",
    "not_converged": "Out-of-bag: Some fits stopped before they converged.",
    "estimator_warning": "Out-of-bag: The estimator gave another warning. Each kind is reported once.",
    "skipped_resamples": "Out-of-bag: Some resamples leave no row out. They are left out.",
    "undefined_splits": "Out-of-bag: A metric has no value on some folds or hold-out splits. They are left out.",
    "positive_assumed": "Out-of-bag: No class is the positive one, so coefficients are signed towards the class named.",
    "never_left_out": "Out-of-bag: Over 5% of the rows were never left out, so no out-of-bag score reflects them.",
}
_UNDEFINED_SHARE = 0.05
_TAIL_RESAMPLES = 25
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
        """So many rows were not scored."""
        if rows:
            self.add("missing_truth", f"{rows:,} rows have no true value, so they were not scored.")

    def check_classes(self, labels: Sequence[Label], sizes: Iterable[float]) -> None:
        """Warn of small classes."""
        if small := [label for label, size in zip(labels, sizes, strict=False) if 0 < size < SMALL_CLASS]:
            message = f"Under {SMALL_CLASS} rows belong to {'each of ' * (len(small) > 1)}{quote_all(small)}"
            self.add("small_class", f"{message}, so metrics that depend on a single class are imprecise.")

    def check_job(
        self,
        request: JobFields,
        sampling: Sampling,
        schemes: Sequence[Scheme],
        slices: Iterable[tuple[Slice | None, int]],
    ) -> None:
        """What every kind of job warns of alike. `slices` are each one's name and its rows."""
        if small := [where for where, rows in slices if where and rows < SMALL_SLICE]:
            names = quote_all(", ".join(map("=".join, where.items())) for where in small)
            message = f"These slices have under {SMALL_SLICE} rows, which is too few to judge: {names}."
            self.add("small_slice", message)
        self._check_design(sampling, min(schemes, key=lambda each: each.size / (each.block_length or 1)))
        self.check_request(request)

    def check_request(self, request: JobFields) -> None:
        """Warn of a gate that only a worse model is sure to pass."""
        sides: dict[str, set[str]] = {}
        for rule in request.gate:
            metric = resolve(rule.metric, request=request)
            keeps = {"higher": rule.at_least, "lower": rule.at_most}.get(metric.scale.direction, 0)
            sides.setdefault(metric.key, set()).add(
                metric.scale.direction
                if keeps is None and not (rule.versus_baseline or rule.gap_at_most)
                else ""
            )
        for key, (direction, *others) in sides.items():
            if direction and not others:
                wanted = "at_least" if direction == "higher" else "at_most"
                message = f"A {direction} {key} is better, so its bound is on the wrong side and a worse model passes."
                self.add("wrong_side", f"{message} Did you mean {wanted}?")

    def _check_design(self, sampling: Sampling, scheme: Scheme) -> None:
        """Say what was assumed, and warn of few clusters or blocks."""
        if sampling.assumed:
            self.add(
                "design_assumed",
                f"{sampling.assumed} State cluster, block or independent to decide yourself.",
            )
        units, what = (
            scheme.size / (scheme.block_length or 1),
            "blocks" if scheme.block_length else "clusters",
        )
        if not scheme.independent_rows and units < FEW_UNITS:
            message = (
                f"The rows make only {units:.0f} {what}, so the width of each interval is itself uncertain."
            )
            remedy = " A block is a stretch of time in which errors are alike, so evaluate a longer period."
            self.add("few_clusters", message + remedy * bool(scheme.block_length))

    def check_tails(self, resamples: int, alpha: float) -> None:
        """Warn where few resamples lie beyond each limit."""
        self.check_resamples(resamples, round(2 * _TAIL_RESAMPLES / alpha))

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
        is_point = estimate.low == estimate.high and estimate.method != BY_DEFINITION
        if estimate.low is None or estimate.high is None or is_point:
            self.add(
                "no_variation",
                f"These rows cannot show how uncertain {subject} is: they are too few, or too alike."
                + " If value has a range, state it." * (metric.reads.output == "value"),
            )

    def withdraw(self, *codes: str) -> None:
        """Forget the warnings of some codes."""
        self._messages = {code: messages for code, messages in self._messages.items() if code not in codes}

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
