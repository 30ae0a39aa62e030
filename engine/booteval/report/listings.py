"""A result as tables of formatted text, which the terminal, Markdown and the page each draw their way.

To add a table, add one entry in `listings`: its items, and the function that gives an item's cells.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from booteval.comparison.group_words import where_in_words
from booteval.digits import UNDEFINED, figures, number, p_value, percent, stated, with_interval
from booteval.report import wording
from booteval.report.priority import ORDINARY, Priority, Rank, by_verdict, first, shown
from booteval.report.wording import AnyEstimate, printable
from booteval.schema.explanation import Confusion, Finding, RowChanges, TradeOff
from booteval.schema.kinds import JobResult
from booteval.schema.out_of_bag import FeatureImportance, OutOfBagEstimate
from booteval.schema.predictions import Estimate
from booteval.schema.result import Comparison, Distribution, Gap, GateOutcome, RuleOutcome
from booteval.schema.selection import Candidate, ChosenScore, Selection

if TYPE_CHECKING:
    import polars as pl

MAX_ROWS = 1_000

T = TypeVar("T")
E = TypeVar("E", bound=AnyEstimate | Comparison)
Cells = dict[str, str]

_WORDS = {
    "Model",
    "Baseline",
    "Metric",
    "Class",
    "Slice",
    "Method",
    "Verdict",
    "Rule",
    "Feature",
    "Measure",
    "Note",
    "Sliced by",
    "Highest",
    "Lowest",
    "Group",
    "True",
    "Predicted",
    "Cost",
    "Quality",
    "Unbeaten on both",
}
_MEASURES = {"permutation": "loss in {metric} when shuffled", "importance": "share of the model's importance"}


@dataclass(frozen=True)
class Listing:
    """A titled table, with the rows that matter most first. `omitted` counts those left out."""

    title: str
    header: list[str]
    rows: list[list[str]]
    omitted: int

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it is set flush right."""
        return [name not in _WORDS for name in self.header]

    @property
    def remark(self) -> str:
        """What to say under the table."""
        return f"The full result has {self.omitted:,} more rows." if self.omitted else ""


def listings(result: JobResult) -> dict[str, Listing]:
    """The tables that have rows, by name, in reading order."""
    interval, priority = f"{wording.level(result)} interval", Priority(result)
    named = wording.model_names(result) != ["model"]
    places = wording.places(result)
    chances = {(each.model, each.metric): percent(each.chance_first) for each in result.ranking}

    def table(
        title: str,
        items: Sequence[T],
        cells: Callable[[T], Cells],
        rank: Callable[[T], Rank] = lambda _: ORDINARY,
    ) -> Listing:
        rows = list(map(cells, items[: shown(list(map(rank, items)), MAX_ROWS)]))
        used = [name for name in dict.fromkeys(chain(*rows)) if any(row.get(name) for row in rows)]
        used = [name for name in used if named or name != "Model"]
        return Listing(
            title,
            [interval if name == "Interval" else name for name in used],
            [[printable(row.get(name, "")) for name in used] for row in rows],
            len(items) - len(rows),
        )

    def measured(title: str, items: Iterable[E], cells: Callable[[E], Cells]) -> Listing:
        ordered = first(items, priority, lambda each: (each.metric, bool(each.slice)))
        return table(title, ordered, cells, priority)

    def ranked(each: AnyEstimate) -> Cells:
        return _estimate(each) | {
            "Rank": places.get((each.model, each.metric), ""),
            "Chance best": chances.get((each.model, each.metric), ""),
            "Method": each.method,
        }

    predicted = [each for each in result.estimates if isinstance(each, Estimate)]
    rules = [(outcome, rule) for outcome in by_verdict(result.gate) for rule in outcome.rules]
    made = wording.selection_of(result)
    scores = [(made, each) for each in (made, *made.others)] if made else []
    changes = wording.list_of(result, "changes")
    confusions = [(each, confusion) for each in changes for confusion in each.confusions]
    tables = {
        "gate": table("Gate", rules, lambda pair: _rule(*pair), lambda _: Rank(0)),
        "selection": table("Selection", scores, lambda pair: _chosen(*pair)),
        "candidates": table(
            "Candidates", [c for c in made.candidates if c.share] if made else [], _candidate
        ),
        "findings": table("Findings", wording.list_of(result, "findings"), _finding),
        "trade_offs": table("Cost against quality", wording.list_of(result, "trade_offs"), _trade_off),
        "estimates": measured("Estimates", wording.untabulated(result), ranked),
        "thresholds": table("Thresholds", wording.by_threshold(result), lambda row: _at_threshold(*row)),
        "differences": measured(
            "Differences", sorted(result.comparisons, key=lambda c: bool(c.slice)), _comparison
        ),
        "changes": table("Labelled rows fixed and broken", changes, _changes),
        "confusions": table("Confusions that grew", confusions, lambda pair: _confusion(*pair)),
        "classes": measured("Classes", wording.per_class(result), _estimate),
        "slices": measured(
            "Slices", (each for each in result.estimates if each.slice), lambda each: _slice(each, result)
        ),
        "gaps": table("Gaps between slices", result.gaps, _gap),
        "runs": measured("Runs", (each for each in predicted if each.runs), _runs),
        "out_of_bag": measured("Out-of-bag estimates", fitted_estimates(result), _out_of_bag),
        "features": table("Features", by_importance(wording.list_of(result, "features")), _feature),
    }
    return {name: listing for name, listing in tables.items() if listing.rows}


def rows_listing(rows: "pl.DataFrame") -> Listing:
    """Some of a job's per-row output."""

    def cell(value: object) -> str:
        return number(value) if isinstance(value, float | None) else printable(str(value))

    return Listing("Rows", list(map(cell, rows.columns)), [list(map(cell, row)) for row in rows.rows()], 0)


def fitted_estimates(result: JobResult) -> list[OutOfBagEstimate]:
    """The estimates on all rows that come from fitting models."""
    return [each for each in wording.overall(result) if isinstance(each, OutOfBagEstimate)]


def estimators(each: OutOfBagEstimate) -> dict[str, float | None]:
    """The ways to estimate one metric that the job ran, by name."""
    splits = {"Cross-validation": each.cross_validation, "Hold-out": each.holdout}
    return {
        ".632+": each.point632_plus,
        ".632": each.point632,
        "Out-of-bag": each.out_of_bag.mean,
        "Leave-one-out": each.leave_one_out,
        "Optimism-corrected": each.optimism_corrected,
        **{name: scores.mean for name, scores in splits.items() if scores},
        "Bagged": each.bagged,
        "Apparent": each.apparent,
    }


def by_importance(features: Iterable[FeatureImportance]) -> list[FeatureImportance]:
    """Each model's features of each kind, the most important first."""
    return sorted(features, key=lambda each: (each.model, each.kind, each.rank_median or float("inf")))


def comparable(each: FeatureImportance) -> tuple[str, Distribution]:
    """What a feature's importance is measured in, on a scale that features share, and its values."""
    if each.standardized:
        return "effect of one standard deviation", each.standardized
    return _MEASURES.get(each.kind, each.kind).format(metric=each.metric), each.importance


def _rule(outcome: GateOutcome, rule: RuleOutcome) -> Cells:
    return {"Model": outcome.model, "Verdict": rule.verdict, "Rule": rule.message}


def _subject(each: AnyEstimate) -> Cells:
    return {
        "Metric": each.metric,
        "Model": each.model,
        "Class": wording.label_name(each.label),
        "Slice": wording.slice_name(each.slice),
    }


def _estimate(each: AnyEstimate) -> Cells:
    point, interval = with_interval(each.estimate, each.low, each.high)
    return _subject(each) | {"Estimate": point, "Interval": interval}


def _slice(each: AnyEstimate, result: JobResult) -> Cells:
    rest = each.versus_rest
    differs = rest is not None and wording.is_clear(rest, result)
    return _estimate(each) | {
        "Rows": f"{each.n:,}",
        "Against the rest": figures(rest.difference, rest.low, rest.high, signed=True) if rest else "",
        "Note": "too small" if each.small_slice else "differs" if differs else "",
    }


def _chosen(made: Selection, each: ChosenScore) -> Cells:
    point, interval = with_interval(each.estimate, each.low, each.high)
    return {
        "Metric": each.metric,
        "Model": made.model,
        "Threshold": "" if made.threshold is None else f"{made.threshold:.6g}",
        "Estimate": point,
        "Interval": interval,
        "Apparent": number(each.apparent) * (made.among == "all"),
    }


def _candidate(each: Candidate) -> Cells:
    threshold = "" if each.threshold is None else f"{each.threshold:.6g}"
    return {"Model": each.model, "Threshold": threshold, "Chosen in": percent(each.share)}


def _at_threshold(model: str, threshold: float, estimates: dict[str, AnyEstimate]) -> Cells:
    cells = {name: figures(each.estimate, each.low, each.high) for name, each in estimates.items()}
    return {"Model": model, "Threshold": stated(threshold), **cells}


def _gap(each: Gap) -> Cells:
    point, interval = with_interval(each.estimate, each.low, each.high)
    return {
        "Metric": each.metric,
        "Model": each.model,
        "Sliced by": ", ".join(each.columns),
        "Gap": point,
        "Interval": interval,
        "Highest": ", ".join((each.highest or {}).values()),
        "Lowest": ", ".join((each.lowest or {}).values()),
    }


def _comparison(each: Comparison) -> Cells:
    point, interval = with_interval(each.difference, each.low, each.high, signed=True)
    return {
        "Metric": each.metric,
        "Model": each.model,
        "Baseline": each.baseline,
        "Slice": wording.slice_name(each.slice),
        "Difference": point,
        "Interval": interval,
        "p": p_value(each.p_value),
        "Adjusted p": p_value(each.p_adjusted),
    }


def _finding(each: Finding) -> Cells:
    point, interval = with_interval(each.difference, each.low, each.high, signed=True)
    return {
        "Metric": each.metric,
        "Model": each.model,
        "Group": where_in_words(each.where),
        "Rows": f"{each.n:,}",
        "Difference" if each.baseline else "Against the rest": point,
        "Adjusted interval": interval,
        "Share of the loss": percent(each.share),
    }


def _trade_off(each: TradeOff) -> Cells:
    return {"Cost": each.cost, "Quality": each.quality, "Unbeaten on both": ", ".join(each.unbeaten)}


def _changes(each: RowChanges) -> Cells:
    return {
        "Model": each.model,
        "Baseline": each.baseline,
        "Fixed": f"{each.fixed:,}",
        "Broken": f"{each.broken:,}",
    }


def _confusion(changes: RowChanges, each: Confusion) -> Cells:
    return {
        "Model": changes.model,
        "True": wording.label_name(each.truth),
        "Predicted": wording.label_name(each.predicted),
        "More rows": f"{each.more:+,}",
    }


def _runs(each: Estimate) -> Cells:
    assert each.runs is not None
    return _subject(each) | {
        "Runs": f"{len(each.runs.scores)}{f' by {each.runs.column}' if each.runs.column else ''}",
        "Standard deviation": number(each.runs.std),
        "Variance from runs": percent(each.runs.variance_share_runs),
        "Ensemble": number(each.runs.ensemble),
    }


def _out_of_bag(each: OutOfBagEstimate) -> Cells:
    values = estimators(each) | {"No information": each.no_information}
    return _subject(each) | {name: number(value) for name, value in values.items()}


def _feature(each: FeatureImportance) -> Cells:
    measure, values = comparable(each)
    point, spread = with_interval(values.mean, values.low, values.high)
    return {
        "Model": each.model,
        "Feature": each.feature,
        "Measure": measure,
        "Mean": point,
        "Spread": spread,
        "Coefficient": number(each.importance.mean) if each.standardized else "",
        "Rank": UNDEFINED if each.rank_low is None else f"{each.rank_low} to {each.rank_high}",
        f"In the top {each.top_k}": percent(each.top_k_share),
    }
