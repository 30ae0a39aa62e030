"""A model's estimates over its versions, as charts and as the rows of a table."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from booteval.digits import figures
from booteval.report.charts import TrendPoint, trend_panel
from booteval.report.drawing import PALETTE, panel_svg
from booteval.report.wording import grouped, version_of
from booteval.schema.history import History, HistoryItem, SummaryEstimate

_MAX_METRICS = 12
_NUMBERED = re.compile(r"(\D*?)[vV]?(\d{1,20}(?:[-._]\d{1,20})*)")
_BEST_FIRST = ("pass", None, "inconclusive", "fail")


def history_view(history: History, report_address: Callable[[str], str]) -> dict[str, Any]:
    """What the history page shows. `report_address` gives the address of a job's report from its id."""
    items = _in_version_order(history.items)
    named_lines = _lasting_names(items)
    labels = [_label(item, named_lines) for item in items]
    points = [(i, e) for i, item in enumerate(items) for e in item.estimates if e.model in _models(item)]
    newest_first = sorted(points, key=lambda pair: -pair[0])
    gated = [metric for item in reversed(items) for metric in item.gate_metrics]
    present = dict.fromkeys(each.metric for _, each in newest_first)
    metrics = list(dict.fromkeys([*(metric for metric in gated if metric in present), *present]))

    def point(step: int, each: SummaryEstimate) -> TrendPoint:
        item = items[step]
        verdict, numbers = item.verdicts.get(each.model), figures(each.estimate, each.low, each.high)
        name = labels[step] + f", {each.model}" * (len(_models(item)) > 1 and each.model != labels[step])
        return TrendPoint(
            step,
            each.estimate,
            each.low,
            each.high,
            verdict,
            joined=each.model in named_lines
            or (each.model == _foremost(item, named_lines) and verdict != "fail"),
            tooltip=f"{name}: {numbers}" + f", {verdict}" * bool(verdict),
            address=report_address(item.id) if item.job_stored else None,
        )

    images, lines_in_all = [], {each.model if each.model in named_lines else "" for _, each in points}
    for metric in metrics[:_MAX_METRICS]:
        of_metric = (pair for pair in points if pair[1].metric == metric)
        lines = [
            (
                (name or "Other models") * (len(lines_in_all) > 1),
                PALETTE[[*named_lines, ""].index(name)],
                [point(*pair) for pair in pairs],
            )
            for name, pairs in grouped(of_metric, lambda pair: pair[1].model * (pair[1].model in named_lines))
        ]
        last = max(each.step for *_, line in lines for each in line)
        latest = [each.tooltip for *_, line in lines for each in line if each.step == last]
        images.append((panel_svg(trend_panel(metric, labels, lines)), f"Latest, {'; '.join(latest[:3])}"))
    rows = [
        {
            "item": items[step],
            "version": labels[step],
            "model": model,
            "verdict": items[step].verdicts.get(model),
            "figures": {each.metric: figures(each.estimate, each.low, each.high) for _, each in pairs},
        }
        for (step, model), pairs in grouped(newest_first, lambda pair: (pair[0], pair[1].model))
    ]
    return {
        "items": items,
        "metrics": metrics[:_MAX_METRICS],
        "other_metrics": metrics[_MAX_METRICS:],
        "images": images,
        "rows": rows,
        "test_sets": list(dict.fromkeys(item.test_set for item in items if item.test_set)),
        "tried": history.items[-1].challengers_tried if items else None,
    }


def _models(item: HistoryItem) -> list[str]:
    """A named baseline is left out, since it was a version of its own.

    Summaries up to commit 97ca1dd, which lack `gate_metrics`, also left one out where a job without a gate named none.
    """
    if item.verdict or "gate_metrics" in item.model_fields_set:
        return item.challengers
    return list(dict.fromkeys(each.model for each in item.estimates))


def _lasting_names(items: Sequence[HistoryItem]) -> list[str]:
    """The models that get a line each. Any other name is taken for that of one version, as `v2` and `v3` are."""
    jobs = Counter(model for item in items for model in _models(item))
    lasting = [name for name, n in jobs.most_common() if n > len(items) / 2 or (n > 1 and not _number(name))]
    return lasting[: len(PALETTE) - 1]


def _foremost(item: HistoryItem, named_lines: Sequence[str]) -> str | None:
    """Of a job's models without a line of their own, the one that counts: by its verdict, and then by its number."""
    names = sorted((name for name in _models(item) if name not in named_lines), key=_number, reverse=True)
    return min(names, key=lambda name: _BEST_FIRST.index(item.verdicts.get(name)), default=None)


def _label(item: HistoryItem, named_lines: Sequence[str]) -> str:
    named = version_of(item.metadata) or _foremost(item, named_lines) or item.metadata.get("title")
    return named or f"{item.created_at:%Y-%m-%d}"


def _number(version: str) -> tuple[int, ...]:
    """The parts of a version such as `12`, `v1.10.2` or `2026-03-01`. A commit's hash has none."""
    match = _NUMBERED.fullmatch(version)
    return tuple(map(int, re.findall(r"\d+", match[2]))) if match else ()


def _in_version_order(items: Sequence[HistoryItem]) -> list[HistoryItem]:
    """Numbered versions of one series take each other's places. Any other job stays where it arrived."""
    named_lines, ordered = _lasting_names(items), list(items)
    versions = [version_of(item.metadata) or _foremost(item, named_lines) or "" for item in items]
    numbered = [(match[1], place) for place, v in enumerate(versions) if (match := _NUMBERED.fullmatch(v))]
    for _, series in grouped(numbered, lambda pair: pair[0]):
        places = [place for _, place in series]
        for place, source in zip(places, sorted(places, key=lambda p: _number(versions[p])), strict=True):
            ordered[place] = items[source]
    return ordered
