"""Scoring items batch by batch, until a gate has its verdict."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import polars as pl

from booteval.api.client import Client
from booteval.api.local import evaluate
from booteval.api.results import PredictionsResult
from booteval.errors import InputError
from booteval.limits import local_limits
from booteval.report.progress import OnProgress, progress_bar
from booteval.schema.request import Design
from booteval.schema.validation import validate
from booteval.tables.sources import read_source

if TYPE_CHECKING:
    from booteval.api.keywords import PredictionsKeywords

Item = TypeVar("Item")


def evaluate_until_clear(
    items: Iterable[Item],
    score: Callable[[list[Item]], Any],
    *,
    batch_size: int = 50,
    progress: OnProgress | None = None,
    client: Client | None = None,
    **fields: "Unpack[PredictionsKeywords]",
) -> PredictionsResult:
    """Score the `items` in random order, a batch at a time, and stop as soon as the `gate` has a verdict.

    `score` takes a list of items, and gives their rows in any form that `evaluate` takes: one row for each item or,
    with `cluster`, one cluster. A data frame's rows go to it as dicts, and those of one cluster or id go together.
    The other keywords are those of `evaluate`, and `planned_rows` is by default the number of items. `progress`
    replaces the bar, and a `client` has a service do the statistics.

        evaluate_until_clear(questions, ask_both_models, models=models, baseline="old", gate=gate)

    If an error ends the run, its `scored` holds the rows so far.
    """
    design = validate(Design, {"cluster": fields.get("cluster"), "block": fields.get("block")})
    order = _grouped(items, design, fields.get("id"))
    if not order or batch_size < 1 or not fields.get("gate") or design.block or design.is_crossed:
        detail = "It takes some items, a batch_size of 1 or more and a gate."
        raise InputError("invalid_request", f"{detail} A time series or a crossed design cannot be shuffled.")
    planned = fields.get("planned_rows") or len(order)
    fields["planned_rows"] = planned = planned if planned == "open" else min(int(planned), len(order))
    random.Random(fields.get("seed", 0)).shuffle(order)
    order = order if planned == "open" else order[: int(planned)]
    batches: list[pl.DataFrame] = []
    with nullcontext(progress) if progress else progress_bar() as report:
        try:
            for start in range(0, len(order), batch_size):
                report(start, len(order))
                batch = [item for group in order[start : start + batch_size] for item in group]
                batches.append(read_source(score(batch), local_limits()).frame)
                if batches[-1].height > len(batch) and not fields.get("cluster"):
                    detail = (
                        f"{len(batch)} items gave {batches[-1].height} rows. Name each row's item in cluster."
                    )
                    raise InputError("invalid_data", detail, "/cluster")
                rows = pl.concat(batches, how="diagonal_relaxed")
                result = (client.evaluate if client else evaluate)(rows, **fields)
                if not result.go_on:
                    break
        except BaseException as error:  # what was scored may have been dear
            vars(error)["scored"] = pl.concat(batches, how="diagonal_relaxed") if batches else None
            raise
        report(min(start + batch_size, len(order)), len(order))
    return result


def _grouped(items: Iterable[Any], design: Design, ids: Any) -> list[list[Any]]:
    """The items that are scored together: a frame's rows by their cluster or id, and otherwise each alone."""
    if not hasattr(items, "columns"):
        return [[item] for item in items]
    frame = read_source(items, local_limits()).frame
    rows = frame.to_dicts()
    for key in (*design.groupings, [ids] if isinstance(ids, str) else ids):
        if isinstance(key, list) and set(key) <= set(frame.columns):
            groups = defaultdict(list)
            for row, name in zip(rows, frame.select(key).iter_rows(), strict=True):
                groups[name].append(row)
            return list(groups.values())
    return [[row] for row in rows]
