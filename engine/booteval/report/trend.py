"""A model's estimates over its versions, as charts and as the rows of a table."""

from typing import Any

from booteval.digits import figures
from booteval.report.charts import TrendPoint, trend_panel
from booteval.report.drawing import PALETTE, WIDTH, Picture, to_svg
from booteval.report.wording import grouped
from booteval.schema.history import History, HistoryItem

_MAX_METRICS = 12
_MAX_LINES = len(PALETTE)
_VERSION_KEYS = ("version", "mlflow_version", "model_version", "title")


def history_view(history: History, plotted: bool) -> dict[str, Any]:
    """What the history page shows. Baselines are left out: each was a version of its own."""
    items = history.items
    points = [(i, e) for i, item in enumerate(items) for e in item.estimates if e.model in item.challengers]
    metrics = list(dict.fromkeys(each.metric for _, each in reversed(points)))[:_MAX_METRICS][::-1]
    models = list(dict.fromkeys(each.model for _, each in points))
    # Where every job names its model anew, the names are versions of one line.
    one_line = all(len(item.challengers) == 1 for item in items) or len(models) > _MAX_LINES
    images = []
    for metric in metrics if plotted else ():
        own = [(index, each) for index, each in points if each.metric == metric]
        lines = [
            (
                name,
                PALETTE[models.index(name) if name else 0],
                [TrendPoint(i, e.estimate, e.low, e.high) for i, e in group],
            )
            for name, group in grouped(own, lambda point: "" if one_line else point[1].model)
        ]
        panel = trend_panel(metric, [_version(item) for item in items], lines)
        images.append(to_svg(Picture(WIDTH, panel.height, [((0, 0), panel)])))
    rows = [
        {
            "item": items[index],
            "version": _version(items[index]),
            "model": model,
            "verdict": items[index].verdicts.get(model),
            "figures": {each.metric: figures(each.estimate, each.low, each.high) for _, each in group},
        }
        for (index, model), group in grouped(points, lambda point: (point[0], point[1].model))
    ]
    return {
        "items": items,
        "metrics": metrics,
        "images": images,
        "rows": rows[::-1],
        "test_sets": list(dict.fromkeys(item.test_set for item in items if item.test_set)),
        "tried": items[-1].challengers_tried if items and plotted else None,
    }


def _version(item: HistoryItem) -> str:
    named = (item.metadata.get(key) for key in _VERSION_KEYS)
    return next(filter(None, named), f"{item.created_at:%Y-%m-%d}")
