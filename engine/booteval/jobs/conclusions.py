"""What every kind of job concludes from its intervals: comparisons, a ranking and verdicts."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, TypedDict

from booteval.arrays import Floats
from booteval.comparison.checks import Claim
from booteval.comparison.corrections import differences, pairs_of
from booteval.comparison.gaps import Widest, widest_gap
from booteval.comparison.gate import goes_on, judge, worst
from booteval.comparison.looks import Looks
from booteval.comparison.ranks import ranking
from booteval.intervals.interval import Interval, finite, undefined
from booteval.metrics.metric import Metric
from booteval.schema.base import Verdict
from booteval.schema.request import JobFields
from booteval.schema.result import Comparison, Gap, GateOutcome, Ranking, Slice


@dataclass(frozen=True)
class Contrast:
    """One model minus another: the interval, and the other fields of its `Comparison`."""

    interval: Interval
    details: Callable[[], dict[str, Any]] = dict


class Scoreboard(Protocol):
    """A job's intervals. A metric goes by its index, and so does a part: 0 is all rows, and the slices follow."""

    @property
    def models(self) -> Sequence[str]: ...

    @property
    def metrics(self) -> Sequence[Metric]: ...

    @property
    def parts(self) -> Sequence[tuple[Slice | None, int]]:
        """Each part's slice and its rows."""

    def decisive(self, model: str, metric: int, part: int) -> Interval:
        """The interval that a gate judges."""

    def contrast(self, model: str, baseline: str, metric: int, part: int) -> Contrast: ...

    def resampled(self, metric: int) -> Floats:
        """`[models, resamples]`, on all rows."""


class Conclusions(TypedDict):
    """Fields of a result."""

    comparisons: list[Comparison]
    ranking: list[Ranking]
    gaps: list[Gap]
    gate: list[GateOutcome]
    verdict: Verdict | None
    go_on: bool | None


def conclude(
    request: JobFields,
    board: Scoreboard,
    omitted: Collection[str] = (),
    empty_slices: Sequence[Slice] = (),
    linked: Callable[[str, int], Floats | None] = lambda model, metric: None,
    *,
    judged: Scoreboard | None = None,
    holds: Callable[[str, int], bool] = lambda model, part: True,
    clusters: int = 0,
    biased: str = "",
) -> Conclusions:
    """The `omitted` models lack some rows, and the `empty_slices` have none left. Neither can pass.

    A metric's comparisons on all rows are one family for the correction, and those on slices another.
    `linked` gives a model's `[parts, resamples]` on a metric, where the slices depend on each other.
    The gate goes by `judged` where there is one. `holds` says whether a model has rows in a part.
    A plan counts the `clusters` where the request states them. If the labels are `biased`, that says how, and no
    model passes.
    """
    whole = {metric.key: index for index, metric in enumerate(board.metrics) if metric.label is None}
    pairs, parts, contrast = pairs_of(request, board.models), board.parts, cache(board.contrast)
    comparisons = []
    for key, metric in whole.items() if pairs else ():
        for among in (range(1), range(1, len(parts))):
            family = [
                (model, baseline, metric, part)
                for model, baseline in pairs
                for part in among
                if holds(model, part) and holds(baseline, part)
            ]
            found = differences(
                [contrast(*each).interval for each in family],
                1 - request.confidence_level,
                request.correction,
            )
            for (model, baseline, _, part), difference in zip(family, found, strict=True):
                details = vars(difference) | contrast(model, baseline, metric, part).details()
                comparisons.append(
                    Comparison(model=model, baseline=baseline, metric=key, slice=parts[part][0], **details)
                )

    gated, gated_contrast = (judged, judged.contrast) if judged else (board, contrast)

    def claims(model: str, key: str, baseline: str | None) -> list[Claim]:
        def interval(part: int) -> Interval:
            if baseline is None:
                return gated.decisive(model, whole[key], part)
            return gated_contrast(model, baseline, whole[key], part).interval

        found = [
            Claim(interval(part), rows, where)
            for part, (where, rows) in enumerate(parts)
            if holds(model, part)
        ]
        return found + [Claim(undefined(), 0, empty) for empty in empty_slices]

    @cache
    def gaps(model: str, key: str, for_gate: bool) -> list[Widest]:
        of = gated if for_gate else board
        return _gaps(
            of, model, whole[key], empty_slices, linked(model, whole[key]) if parts[1:] else None, holds
        )

    looks = Looks(parts[0][1], request.planned_rows)
    if request.cluster and clusters:
        looks = Looks(clusters, request.planned_rows, "clusters")
    barred = dict.fromkeys(omitted, "the model omitted rows, so it cannot pass.")
    barred |= dict.fromkeys(gated.models if biased else (), f"no rule can pass. {biased}")
    gate = judge(
        request, gated.models, claims, lambda model, key: gaps(model, key, bool(judged)), looks, barred
    )
    ranks, alpha = [], 1 - request.confidence_level
    for metric in whole.values() if pairs else ():
        if board.metrics[metric].scale.direction != "neither":
            ranks += _ranking(board, metric, contrast, set(pairs), alpha)
    return {
        "comparisons": comparisons,
        "ranking": ranks,
        "gaps": [
            _as_result(m, key, gap, alpha)
            for m in board.models
            for key in whole
            for gap in gaps(m, key, False)
        ],
        "gate": gate,
        "verdict": worst(o.verdict for o in gate),
        "go_on": goes_on(gate, looks, barred),
    }


def _ranking(
    board: Scoreboard,
    metric: int,
    contrast: Callable[[str, str, int, int], Contrast],
    compared: Collection[tuple[str, str]],
    alpha: float,
) -> list[Ranking]:
    def difference(model: str, other: str) -> Interval:
        """A pair that is not `compared` is not kept either, since there may be thousands."""
        if (other, model) in compared:
            return -contrast(other, model, metric, 0).interval
        return (contrast if (model, other) in compared else board.contrast)(model, other, metric, 0).interval

    intervals = {model: board.decisive(model, metric, 0) for model in board.models}
    return ranking(board.metrics[metric], intervals, board.resampled(metric), difference, compared, alpha)


def _gaps(
    board: Scoreboard,
    model: str,
    metric: int,
    empty: Sequence[Slice],
    values: Floats | None,
    holds: Callable[[str, int], bool],
) -> list[Widest]:
    """One for each column, or combination of columns, that is sliced."""
    families: dict[tuple[str, ...], dict[int, Slice]] = {}
    for part, where in enumerate([*(where for where, _ in board.parts), *empty]):
        if where and (part >= len(board.parts) or holds(model, part)):
            families.setdefault(tuple(where), {})[part] = where
    return [
        widest_gap(
            list(family.values()),
            [
                board.decisive(model, metric, part) if part < len(board.parts) else undefined()
                for part in family
            ],
            None if values is None else values.take(list(family), axis=0, mode="clip"),
        )
        for family in families.values()
    ]


def _as_result(model: str, metric: str, gap: Widest, alpha: float) -> Gap:
    estimate, low, high = map(finite, (gap.interval.estimate, *gap.interval.at(alpha)))
    return Gap(
        model=model,
        metric=metric,
        estimate=estimate,
        low=low,
        high=high,
        columns=gap.columns,
        highest=gap.highest,
        lowest=gap.lowest,
    )
